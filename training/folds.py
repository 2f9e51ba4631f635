"""Each text of a corpus, scored by a model that has not learnt from it."""

import logging
import math
import random
import tempfile
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from surespan.corpus import Corpus
from surespan.corpus.checks import folded
from surespan.errors import InputError
from surespan.extractor import Extractor, ScoredText
from surespan.formatting import counted
from surespan.training.config import TrainConfig
from surespan.training.defaults import count_sentences
from surespan.training.start import Start
from surespan.training.trainer import fine_tune

logger = logging.getLogger(__name__)

FOLDS = 5
_BATCH_SIZE = 16
# More passes would learn the mistakes too, and agree with their like in the other folds.
_PASSES = 3
_FEWEST_UPDATES = 300


def fold_numbers(corpus: Corpus) -> list[int]:
    """Deal whole documents into folds of like size. A text that recurs stays in its first fold."""
    documents = corpus.document_numbers().tolist()
    sizes: dict[int, int] = defaultdict(int)
    for document, text in zip(documents, corpus.texts, strict=True):
        sizes[document] += len(text)
    order = list(sizes)
    random.Random(0).shuffle(order)
    filled = [0] * FOLDS
    of_document = {}
    for document in order:
        fold = filled.index(min(filled))
        of_document[document] = fold
        filled[fold] += sizes[document]
    of_text: dict[str, int] = {}
    numbers = []
    for document, text in zip(documents, corpus.texts, strict=True):
        numbers.append(of_text.setdefault(folded(text), of_document[document]))
    return numbers


def score_out_of_fold(
    start: Start, corpus: Corpus, settings: Mapping[str, Any], *, progress: bool = False
) -> tuple[Extractor, list[ScoredText]]:
    """Train a model for each fold on the other folds, and let it score that one.

    Args:
        start: The model that each starts from.
        corpus: With a `scope`, so that all have the same labels.
        settings: Those of a training recipe, apart from its data and its folder.
        progress: Show progress bars.

    Returns:
        One of the models, which can decode the scores of all, and each example's scores.
    """
    numbers = fold_numbers(corpus)
    splits = [_split(corpus, numbers, fold) for fold in sorted(set(numbers))]
    scored: dict[int, ScoredText] = {}
    for number, (rest, held_out) in enumerate(splits, start=1):
        logger.info("Fold %d of %d.", number, len(splits))
        with tempfile.TemporaryDirectory() as folder:
            config = _recipe(start, rest, settings, Path(folder, "run"))
            # With one epoch and no rules to choose, the dev set decides nothing.
            dev = replace(rest, examples=[next(one for one in rest.examples if one.entities)])
            model = fine_tune(start, rest, dev, config, choose_rules=False, progress=progress)
        texts = [corpus.examples[index].text for index in held_out]
        scored.update(zip(held_out, model.score(texts), strict=True))
    return model, [scored[index] for index in range(len(numbers))]


def _split(corpus: Corpus, numbers: list[int], fold: int) -> tuple[Corpus, list[int]]:
    """Return the examples outside a fold, and the indices of those in it."""
    rest = replace(corpus, examples=[])
    held_out = []
    for index, example in enumerate(corpus.examples):
        if numbers[index] == fold:
            held_out.append(index)
        else:
            rest.examples.append(example)
    if not rest.labels:
        entities = counted(corpus.labels.total(), "entity", "entities")
        raise InputError(
            f"{corpus.name} has {entities}, in too few distinct texts for some to judge the "
            "others. Label more text."
        )
    return rest, held_out


def _recipe(start: Start, train: Corpus, settings: Mapping[str, Any], out: Path) -> TrainConfig:
    rows = count_sentences(train.examples)
    head = settings.get("head", start.head)
    if head == "mrc":
        rows *= len(train.labels)
    schedule = {
        "head": head,
        "epochs": 1,
        "steps_per_epoch": max(_FEWEST_UPDATES, math.ceil(_PASSES * rows / _BATCH_SIZE)),
        "batch_size": _BATCH_SIZE,
        "checkpoint_minutes": None,
    }
    paths = {"train": train.name, "model": start.location.name, "out": out}
    return TrainConfig(**{**schedule, **settings, **paths})
