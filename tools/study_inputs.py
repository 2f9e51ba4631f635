"""Make the subsets and the shallow encoders that the small studies in studies/ read.

    python tools/study_inputs.py CORPORA

CORPORA holds conll2003/, uner/ and multiconer/, with the files under their published names.
Subsets are drawn under seed 0: whole documents, except for training, where single sentences give
more distinct entities. Everything goes to models/studies/inputs.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from natural_text import natural_text
from transformers import AutoModel, AutoTokenizer

from surespan import Example
from surespan.corpus import Corpus, read_corpus, write_corpus
from surespan.corpus.splits import split_corpus

OUT = Path("models/studies/inputs")
# Each keeps the lower half of its layers, which halves the cost of a run.
ENCODERS = {
    "MiniLM-3-layers": "sentence-transformers/all-MiniLM-L6-v2",
    "multilingual-MiniLM-6-layers": "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
}


def subsets(examples: list[Example], *sizes: int) -> list[list[Example]]:
    """Disjoint, and each of about that many sentences."""
    shares = [*sizes, len(examples) - sum(sizes)]
    return split_corpus(Corpus("the corpus", examples), shares, seed=0)[:-1]


def with_genre(example: Example) -> Example:
    assert example.document is not None
    return replace(example, fields={"genre": example.document.partition("-")[0]})


def small_data(
    conll_train: list[Example], conll_dev: list[Example], multiconer: list[Example]
) -> dict[str, list[Example]]:
    """Two sizes of training data, with a dev set, a tuning set, and text whose labels go unread."""
    conll_dev = [replace(example, document=None) for example in conll_dev]
    parts = {
        "conll": subsets(conll_train, 100, 500, 3000) + subsets(conll_dev, 100, 600),
        "multiconer": subsets(multiconer, 100, 500, 3000, 100, 600),
    }
    roles = ("100", "500", "unlabelled", "dev", "tuning")
    return {"conll-all": conll_train, "multiconer-all": multiconer} | {
        f"small-{name}-{role}": examples
        for name, splits in parts.items()
        for role, examples in zip(roles, splits, strict=True)
    }


def corpora(folder: Path) -> dict[str, list[Example]]:
    train, dev, test = (
        natural_text(str(folder / "conll2003" / f"{split}.txt"))
        for split in ("train", "valid", "test")
    )
    multiconer = folder / "multiconer"
    all_english = read_corpus(multiconer / "en_train.conll").examples
    english, held_out = subsets(all_english, 1000, 300)
    web = read_corpus(folder / "uner" / "en_ewt-ud-test.iob2").examples
    sentences = [replace(example, document=None) for example in train]
    return (
        {
            "conll-train": subsets(sentences, 800)[0],
            "conll-train-600": subsets(sentences, 600)[0],
            "conll-dev": subsets(dev, 500)[0],
            "conll-test": test,
            "conll-test-third": subsets(test, len(test) // 3)[0],
            "ewt-test": list(map(with_genre, web)),
            "multiconer-train": english,
            "multiconer-held-out": held_out,
        }
        | small_data(sentences, dev, all_english)
        | {
            f"multiconer-{language}": read_corpus(multiconer / f"{language}_dev.conll").examples
            for language in ("en", "de", "es", "hi")
        }
    )


def save_lower_half(name: str, folder: Path) -> None:
    model = AutoModel.from_pretrained(name)
    model.config.num_hidden_layers //= 2
    model.encoder.layer = model.encoder.layer[: model.config.num_hidden_layers]
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(name).save_pretrained(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    OUT.mkdir(parents=True, exist_ok=True)
    for name, examples in corpora(parser.parse_args().corpora).items():
        write_corpus(examples, OUT / f"{name}.jsonl")
        print(
            f"{name}: {len(examples)} sentences, {sum(len(e.entities) for e in examples)} entities"
        )
    for name, source in ENCODERS.items():
        save_lower_half(source, OUT / name)
