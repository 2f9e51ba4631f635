"""The defaults for a small corpus. docs/results.md has the measurements behind them."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from surespan.corpus import Corpus
from surespan.spans import Example
from surespan.text.sentences import split_sentences
from surespan.training.augment.mentions import MentionReplacer
from surespan.training.config import TrainConfig
from surespan.training.stored import started_with_whole_passes

_FEWEST_UPDATES = 300
_EPOCHS = 6
_PATIENCE = 3
# Up to this many sentences, the batch size. A larger corpus has enough updates in five epochs.
_BATCH_SIZES = {250: 8, 1_000: 16, 1_920: 32}
# Of one example. Only those with entities are copied, and they must not drown out the others.
_MOST_COPIES = 20


def with_defaults(
    config: TrainConfig, train: Corpus, *, started: Mapping[str, Any] | None = None
) -> TrainConfig:
    """Fill in what suits a small corpus, unless the recipe sets the schedule with `epochs`.

    Args:
        config: The recipe. What it gives is kept.
        train: The training corpus.
        started: The stored settings of an unfinished run or a search, which keeps its schedule.
    """
    if "epochs" in config.model_fields_set or started_with_whole_passes(started):
        return config
    sentences = count_sentences(train.examples)
    default_batch_size = _small_batch_size(sentences)
    if default_batch_size is None:
        return config

    given = config.model_dump(exclude_unset=True)
    batch_size = given.get("batch_size", default_batch_size)
    # The MRC head reads each sentence once for each label.
    rows_per_sentence = len(train.labels) if config.head == "mrc" else 1
    updates = rows_per_sentence * max(_FEWEST_UPDATES, config.epochs * sentences / batch_size)
    steps = config.steps_per_epoch or math.ceil(updates / _EPOCHS)
    defaults: dict[str, Any] = {
        "epochs": _EPOCHS,
        "steps_per_epoch": steps,
        "batch_size": batch_size,
        "patience": _PATIENCE,
    }
    passes = _EPOCHS * steps * batch_size / (rows_per_sentence * sentences)
    augment_size = _augment_size(train, passes)
    if augment_size > 1 and "mr" in given.get("augment", ["mr"]):
        defaults["augment"] = "mr"
        defaults["augment_size"] = augment_size
    return TrainConfig(**defaults | given)


def count_sentences(examples: Iterable[Example]) -> int:
    """Count the sentences in the examples' texts."""
    count = 0
    for example in examples:
        count += len(list(split_sentences(example.text)))
    return count


def _small_batch_size(sentences: int) -> int | None:
    """Return the batch size for so many sentences, or None if that is no small corpus."""
    for most_sentences, batch_size in _BATCH_SIZES.items():
        if sentences <= most_sentences:
            return batch_size
    return None


def _augment_size(train: Corpus, passes: float) -> float:
    """Choose how far to grow a corpus that would be seen `passes` times, to see it about twice."""
    replacer = MentionReplacer(train.examples, rate=1)
    sources = sum(replacer.can_change(example) for example in train.examples)
    wanted = max(passes / 2, 1.5)
    most = 1 + _MOST_COPIES * sources / len(train.examples)
    return round(min(wanted, most), 1)
