"""A recipe's corpora, read and joined into one to learn from and one to judge by."""

from collections.abc import Collection, Sequence
from pathlib import Path

from surespan.corpus import Corpus, read_corpus
from surespan.corpus.dev_set import hold_out
from surespan.corpus.joining import join
from surespan.errors import InputError
from surespan.training.config import TrainConfig


def train_and_dev(config: TrainConfig, known: Collection[str] = ()) -> tuple[Corpus, Corpus]:
    """Read the corpora. Where the recipe names no dev set, one is held out of the others.

    Args:
        config: The recipe.
        known: The labels of the model that training starts from.
    """
    parts = _read(config.train, "train")
    labels = set(known)
    for part in parts:
        labels.update(part.labels)
    train = _joined(parts, labels)
    if config.dev is None:
        return hold_out(train)
    dev_parts = _read(config.dev, "dev")
    for part in dev_parts:
        part.require_gold()
        part.require_labels_within(labels, owner=train.name)
    return train, _joined(dev_parts, labels)


def _read(names: Sequence[Path], role: str) -> list[Corpus]:
    corpora = [read_corpus(name, may_lack=True) for name in names]
    if len(corpora) == 1 and corpora[0].weight != 1:
        raise InputError(
            f"{names[0]} is the only {role} corpus, so its weight has no effect. Leave that out."
        )
    return corpora


def _joined(parts: Sequence[Corpus], labels: set[str]) -> Corpus:
    for part in parts:
        if unknown := sorted((part.scope or set()) - labels):
            raise InputError(
                f"{part.name} has {unknown[0]!r} in labels=, and no training entity has that label "
                f"(the labels are {', '.join(sorted(labels)) or 'none'}). Leave it out, or rename "
                "one with label_map=."
            )
    corpus = join(parts, labels)
    corpus.require_entities()
    return corpus
