"""Write what users of one release have stored, with that release's own code.

    git worktree add ../release 6fd6485
    PYTHONPATH=../release python tests/release/make_fixtures.py tests/release/v1

The folder is made once for each format version, and never again. It also gets `answers.json`, the
release's ids and entities. All text in it is made up here.
"""

import json
import os
import random
import shutil
import string
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import yaml

STORE = "released"
NAMES = {"PER": "ABC", "LOC": "DEF", "ORG": "GHJ"}
WORDS = ["the", "and", "in", "of", "to", "at", "for", "with", "on", "from"]
# These reach the sentence rule, the word rule and the windows.
AWKWARD = [
    "Dr. A of D, Inc. met B-C in the U.S. The G and H\nfrom E.\n\n- A\n- F\tJ",
    "with A's G&H at D1 😀 to E。F and the A\xadB",
    "the A and D of G " * 12,
]
TRAINING = {"train": "train.jsonl", "dev": "dev.jsonl", "model": "encoder", "batch_size": 8}
TRAINING |= {"epochs": 6, "lr": 0.02, "device": "cpu"}
RECIPES = {
    "tagger.yaml": {"out": "tagger-run", "loss": "mom", "augment": "mr"},
    "mrc.yaml": {
        "out": "mrc-run",
        "head": "mrc",
        "descriptions": {label: label[0] for label in NAMES},
        "epochs": 30,
        "patience": 30,
        "lr": 0.005,
    },
    "search.yaml": {"out": "search", "tune": {"search": {"lr": [0.01, 0.02]}}},
    "study.yaml": {
        "out": "study",
        "seeds": 2,
        "tests": {"test": {"data": "test.jsonl", "by": "genre"}},
        "methods": {
            "plain": {"tune": {"search": {"lr": [0.01, 0.02]}}},
            "scaled": {"like": "plain", "confidence": "temperature"},
        },
    },
    "nightly.yaml": {
        "out": "nightly",
        "held_out": "test.jsonl",
        "store": STORE,
        "gates": {"min_f1": 0.6, "max_ece": 0.3, "max_f1_drop": 0.2, "max_ece_rise": 0.2},
        "tune": {"search": {"lr": [0.01, 0.02]}},
        "serving": {"device": "cpu"},
    },
}


def made_up(count, seed):
    """Records that a tiny model learns in seconds. One label in seven is drawn at random."""
    rng = random.Random(seed)
    for number in range(count):
        text, entities = "", []
        for label in rng.choices(list(NAMES), k=3):
            text += " ".join(rng.choices(WORDS, k=2)) + " "
            given = rng.choice(list(NAMES)) if rng.random() < 1 / 7 else label
            entities.append({"start": len(text), "end": len(text) + 1, "label": given})
            text += rng.choice(NAMES[label]) + " "
        yield {"text": text + "now", "entities": entities, "genre": "ab"[number % 2]}


def bulk_input():
    """Three chunks of rows, of which the second holds a bad one. Tests write it again."""
    texts = [record["text"] for record in made_up(25, "bulk")]
    rows = [{"id": n, "text": texts[n // 100] if n % 100 == 0 else "now"} for n in range(2_500)]
    rows[1_501] = {"id": 1_501}
    return "".join(json.dumps(row) + "\n" for row in rows)


def save_encoder(folder):
    import transformers

    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS, "now", *string.ascii_uppercase]
    vocabulary = {piece: index for index, piece in enumerate([*pieces, ".", ",", "-"])}
    transformers.BertTokenizer(vocabulary, do_lower_case=False).save_pretrained(folder)
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    shape |= {"num_hidden_layers": 1, "max_position_embeddings": 32}
    transformers.set_seed(0)
    config = transformers.BertConfig(vocab_size=len(vocabulary), **shape)
    transformers.BertModel(config).save_pretrained(folder)


def run(command, code=0):
    from surespan.cli import main

    try:
        main(command.split())
    except SystemExit as stop:
        if stop.code != code:
            raise


def answers_of(folder, precision):
    """A rounded graph is asked only what it is sure of, since each CPU rounds in its own way."""
    from surespan import Extractor

    extractor = Extractor.load(folder, device="cpu", precision=precision)
    texts = [record["text"] for record in made_up(6, "answers")]
    if precision == "fp32":
        texts += AWKWARD
    entities = [[list(asdict(e).values()) for e in found] for found in extractor.extract(texts)]
    described = {"folder": folder, "precision": precision, "model": extractor.model_id}
    return {**described, "texts": texts, "entities": entities}


def make():
    for name, count in {"train": 100, "dev": 50, "test": 50}.items():
        lines = (json.dumps(record) + "\n" for record in made_up(count, name))
        Path(f"{name}.jsonl").write_text("".join(lines))
    for name, recipe in RECIPES.items():
        Path(name).write_text(yaml.safe_dump(TRAINING | recipe, sort_keys=False))
    save_encoder("encoder")
    for head in ("tagger", "mrc"):
        run(f"train --config {head}.yaml")
        run(f"export {head}-run --data dev.jsonl --out {head}-bundle --precision fp16,int8")
    run(
        "calibrate tagger-bundle --data test.jsonl --method span --target-precision 0.7 "
        "--precision fp32 --out refitted"
    )
    run(
        "calibrate tagger-run --data dev.jsonl --method span --seen-in train.jsonl "
        "--out with-preset --save-preset preset.json"
    )
    models = [("tagger-run", "fp32"), ("mrc-run", "fp32"), ("with-preset", "fp32")]
    for bundle in ("tagger-bundle", "mrc-bundle", "refitted"):
        models += [(bundle, precision) for precision in ("fp32", "fp16", "int8")]
    answers = (json.dumps(answers_of(*model)) for model in models)
    Path("answers.json").write_text("[\n" + ",\n".join(answers) + "\n]\n")
    shutil.rmtree("with-preset")

    Path("rows.jsonl").write_text(bulk_input())
    run("predict tagger-bundle rows.jsonl --precision fp32 --out found.jsonl --max-bad-rows 0", 2)
    Path("rows.jsonl").unlink()
    run("tune search.yaml")
    run("compare study.yaml")
    Path("study/plot.svg").unlink()  # Nothing reads it, and it is large.
    run("retrain nightly.yaml --set seed=1")
    run("retrain nightly.yaml")
    shutil.rmtree("nightly/data")  # Copies of the corpora, which every run writes again.
    shutil.copytree(Path(os.environ["BENTOML_HOME"], "models", STORE), "store")


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    target.mkdir()
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(BENTOML_HOME=home, BENTOML_DO_NOT_TRACK="true")
        os.chdir(target)
        make()
