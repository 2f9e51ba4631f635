"""Write what format version 2 added, with that release's own code.

    git worktree add ../release 60be9d3
    PYTHONPATH=../release python tests/release/make_fixtures_v2.py tests/release/v2

`answers.json` gets the release's ids and entities, and `masked.json` its near misses and its
masking. All text in the folder is made up here, and its verdicts come from the made-up labels.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import yaml
from make_fixtures import AWKWARD, TRAINING, answers_of, bulk_input, made_up, run, save_encoder

from surespan import Extractor


def answer_review(path):
    """Answer all but the last text, as in a review that was left unfinished."""
    gold = {record["text"]: record["entities"] for record in made_up(50, "test")}
    records = [json.loads(line) for line in path.read_text().splitlines()]
    for record in records[:-1]:
        for entity in record["entities"]:
            span = {key: entity[key] for key in ("start", "end", "label")}
            entity["correct"] = span in gold[record["text"]]
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def masking_of(folder):
    extractor = Extractor.load(folder, device="cpu", precision="fp32")
    texts = [record["text"] for record in made_up(6, "answers")] + AWKWARD
    found = extractor.extract(texts, near_misses=True)
    return {
        "folder": folder,
        "texts": texts,
        "masked": [masked.as_dict() for masked in extractor.redact(texts, style="pseudonym")],
        "near_misses": [[entity.as_dict() for entity in entities] for entities in found],
    }


def write_list(name, items):
    Path(name).write_text("[\n" + ",\n".join(map(json.dumps, items)) + "\n]\n")


def make():
    for name, count in {"train": 100, "dev": 50, "test": 50}.items():
        lines = (json.dumps(record) + "\n" for record in made_up(count, name))
        Path(f"{name}.jsonl").write_text("".join(lines))
    recipe = TRAINING | {"out": "tagger-run", "loss": "mom", "augment": "mr"}
    Path("tagger.yaml").write_text(yaml.safe_dump(recipe, sort_keys=False))
    save_encoder("encoder")
    run("train --config tagger.yaml")
    run(
        "distill tagger-run --texts train.jsonl --train train.jsonl --dev dev.jsonl --student "
        "encoder --teacher-share 0.5 --out cascade-run --set sentences=600 --set lr=0.02 "
        "--set batch_size=16 --set mixed_precision=false"
    )
    shutil.rmtree("encoder")
    for name in ("tagger", "cascade"):
        run(f"export {name}-run --data dev.jsonl --out {name}-bundle --precision fp16,int8")
    run(
        "calibrate tagger-bundle --data test.jsonl --method span --target-recall 0.9 "
        "--precision fp32 --out recall-goal --save-preset preset.json"
    )
    run("review tagger-bundle test.jsonl --precision fp32 --out verdicts.jsonl --no-page")
    answer_review(Path("verdicts.jsonl"))
    run("calibrate tagger-bundle --verdicts verdicts.jsonl --precision fp32 --out adjusted")

    models = [("tagger-run", "fp32"), ("cascade-run", "fp32"), ("adjusted", "fp32")]
    for bundle in ("tagger-bundle", "cascade-bundle", "recall-goal"):
        models += [(bundle, precision) for precision in ("fp32", "fp16", "int8", "auto")]
    write_list("answers.json", (answers_of(*model) for model in models))
    write_list("masked.json", map(masking_of, ["tagger-bundle", "cascade-bundle", "recall-goal"]))
    shutil.rmtree("adjusted")

    Path("rows.jsonl").write_text(bulk_input())
    stopping = "rows.jsonl --precision fp32 --max-bad-rows 0"
    run(f"predict tagger-bundle {stopping} --out found.jsonl", 2)
    run(f"redact recall-goal {stopping} --out masked.jsonl", 2)
    Path("rows.jsonl").unlink()


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    target.mkdir()
    os.chdir(target)
    make()
