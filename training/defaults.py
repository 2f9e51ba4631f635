"""The defaults for a small corpus, and for adding to a model. docs/results.md has their figures."""

import math
import statistics
from collections.abc import Iterable, Mapping
from typing import Any

from surespan.corpus import Corpus
from surespan.spans import Example
from surespan.text.sentences import split_sentences
from surespan.training.augment.mentions import MentionReplacer
from surespan.training.config import TrainConfig
from surespan.training.start import Start
from surespan.training.stored import started_with_whole_passes

_FEWEST_UPDATES = 300
_EPOCHS = 6
_PATIENCE = 3
# Up to this many sentences, the batch size. A larger corpus has enough updates in five epochs.
_BATCH_SIZES = {250: 8, 1_000: 16, 1_920: 32}
# Of one example. Only those with entities are copied, and they must not drown out the others.
_MOST_COPIES = 20
# A model that is added to can find names already, and forgets more the longer it trains.
_FEWEST_TAUGHT_UPDATES = 150
_TAUGHT_PASSES = 2
_TAUGHT_BATCH_SIZE = 16


def with_defaults(
    config: TrainConfig, start: Start, train: Corpus, *, started: Mapping[str, Any] | None = None
) -> TrainConfig:
    """Fill in what suits a small corpus or a teacher, unless the recipe sets its own `epochs`.

    Args:
        config: The recipe. What it gives is kept.
        start: Its model.
        train: The training corpus.
        started: The stored settings of an unfinished run or a search, which keeps its schedule.
    """
    is_taught = bool(start.taught_labels(train))
    if is_taught and "head" not in config.model_fields_set:
        config = TrainConfig(**config.model_dump(exclude_unset=True), head=start.head)
    if "epochs" in config.model_fields_set or started_with_whole_passes(started):
        return config
    sentences = count_sentences(train.examples)
    default_batch_size = _small_batch_size(sentences)
    fewest_updates, passes_wanted = _FEWEST_UPDATES, config.epochs
    if is_taught:
        default_batch_size = min(default_batch_size or _TAUGHT_BATCH_SIZE, _TAUGHT_BATCH_SIZE)
        fewest_updates, passes_wanted = _FEWEST_TAUGHT_UPDATES, _TAUGHT_PASSES
    if default_batch_size is None:
        return config

    given = config.model_dump(exclude_unset=True)
    batch_size = given.get("batch_size", default_batch_size)
    # A pass sees a heavier corpus more than once.
    in_a_pass = sentences * statistics.fmean(map(train.weight_of, train.examples))
    # The MRC head reads each sentence once for each label.
    rows_per_sentence = len({*start.labels, *train.labels}) if config.head == "mrc" else 1
    updates = rows_per_sentence * max(fewest_updates, passes_wanted * in_a_pass / batch_size)
    steps = config.steps_per_epoch or math.ceil(updates / _EPOCHS)
    defaults: dict[str, Any] = {
        "epochs": _EPOCHS,
        "steps_per_epoch": steps,
        "batch_size": batch_size,
        "patience": _PATIENCE,
    }
    passes = _EPOCHS * steps * batch_size / (rows_per_sentence * in_a_pass)
    augment_size = _augment_size(train, passes)
    if augment_size > 1 and ("augment" not in given or "mr" in config.augmenters):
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
