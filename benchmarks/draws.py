"""The public corpora as the studies of small data read them, and seeded draws from them."""

import random
import sys
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from surespan import Example
from surespan.corpus import Corpus, read_corpus, write_corpus
from surespan.corpus.dev_set import by_sentence
from surespan.pipelines.train import train
from surespan.training.config import TrainConfig

sys.path.append(str(Path(__file__).parents[1] / "tools"))
from natural_text import natural_text

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_EWT = "uner/en_ewt-ud-{}.iob2::labels=PER+LOC+ORG"
# The train, dev and test file of each. MultiCoNER's dev file is its test set here.
_FILES = {
    "conll": ("conll2003/train.txt", "conll2003/valid.txt", "conll2003/test.txt"),
    "ewt": (_EWT.format("train.early"), _EWT.format("dev"), _EWT.format("test")),
    "multiconer": ("multiconer/en_train.conll", None, "multiconer/en_dev.conll"),
    "wnut": (
        "wnut17/wnut17train.conll",
        "wnut17/emerging.dev.conll",
        "wnut17/emerging.test.annotated",
    ),
    "tweebank": ("tweebank/train.bio", "tweebank/dev.bio", None),
    "tab": ("tab/train.jsonl", "tab/dev.jsonl", None),
}
NAMES = tuple(_FILES)
_TUNING_SENTENCES = 1_200


@dataclass
class Source:
    """One corpus in the folder that holds them all, as sentences with no documents."""

    folder: Path
    name: str

    @cached_property
    def _train(self) -> list[Example]:
        return self._sentences(_FILES[self.name][0])

    def shuffled(self, seed: int) -> list[Example]:
        """Return the training sentences in the order of a seed."""
        examples = list(self._train)
        random.Random(seed).shuffle(examples)
        return examples

    def tuning(self, seed: int) -> Corpus:
        """Return dev sentences or, with no dev file, those that follow a seed's first hundred."""
        file = _FILES[self.name][1]
        examples = self._sentences(file) if file else self.shuffled(seed)[100:1_100]
        random.Random(0).shuffle(examples)
        return Corpus(self.name, examples[:_TUNING_SENTENCES])

    def test(self) -> Corpus | None:
        file = _FILES[self.name][2]
        return Corpus(self.name, self._sentences(file)) if file else None

    def _sentences(self, file: str | None) -> list[Example]:
        path = f"{self.folder}/{file}"
        if self.name == "conll":
            examples = natural_text(path)
        elif self.name == "tab":
            examples = by_sentence(read_corpus(path)).examples
        else:
            examples = read_corpus(path).examples
        return [replace(example, document=None) for example in examples if example.text.strip()]


def trained(examples: list[Example], out: Path, *, seed: int, model: str = ENCODER) -> Path:
    """Train a run on these examples with no options, unless `out` holds one."""
    if not out.exists():
        corpus = out.with_name(f"{out.name}.jsonl")
        write_corpus(examples, corpus)
        train(TrainConfig(train=corpus, model=model, out=out, seed=seed))
    return out
