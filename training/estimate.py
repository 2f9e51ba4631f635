"""How long a run will take."""

import logging
import math
import time
from collections.abc import Sequence
from typing import Any

from transformers import TrainerCallback, TrainerControl, TrainerState, TrainingArguments

from surespan.corpus import Corpus
from surespan.errors import BackendError
from surespan.extractor import Extractor
from surespan.training.rows import TrainingRow

logger = logging.getLogger(__name__)

_ROWS_TO_TIME = 32
# Over the dev set, once training ends: as written, and in part with case changed.
_LAST_PASSES = 1.5


class TimeEstimate(TrainerCallback):
    """Times the first few steps, and says how long all will take, with `scoring` seconds added."""

    # The first step also allocates the optimiser's state, and is not counted.
    _TIMED = 6

    def __init__(self, scoring: float) -> None:
        self._scoring = scoring
        self._ends: list[float] = []

    def on_step_end(
        self, args: TrainingArguments, state: TrainerState, control: TrainerControl, **_: Any
    ) -> None:
        if len(self._ends) > self._TIMED:
            return
        self._ends.append(time.monotonic())
        if len(self._ends) > self._TIMED:
            step = (self._ends[-1] - self._ends[0]) / self._TIMED
            seconds = step * (state.max_steps - state.global_step) + self._scoring
            logger.info("This will take %s, unless it stops early.", _in_words(seconds))


def _in_words(seconds: float) -> str:
    if seconds <= 40:
        return "under a minute"
    if seconds < 90:
        return "about a minute"
    if seconds < 2 * 3600:
        return f"about {seconds / 60:.0f} minutes"
    return f"about {seconds / 3600:.1f} hours"


def scoring_seconds(
    extractor: Extractor, rows: Sequence[TrainingRow], dev: Corpus, epoch_dev: Corpus, epochs: int
) -> float:
    """Estimate the time for scoring each epoch, and then for choosing rules and calibrating.

    Args:
        extractor: The model, which is timed on a few of the `rows`.
        rows: The training rows.
        dev: The whole dev set, which is scored once training ends.
        epoch_dev: The part of it that is scored after each epoch.
        epochs: The most that will run.
    """
    stride = math.ceil(len(rows) / _ROWS_TO_TIME)
    sample = [row.pieces for row in rows[::stride]]
    try:
        # The first pass also sets up the device.
        extractor.backend.run(sample[:1])
        started = time.monotonic()
        extractor.backend.run(sample)
    except BackendError:
        # The first step fails too, and names the cause.
        return 0
    seconds_per_piece = (time.monotonic() - started) / sum(map(len, sample))
    dev_pieces = sum(map(len, extractor.encode(dev.texts).rows))
    epoch_share = sum(map(len, epoch_dev.texts)) / sum(map(len, dev.texts))
    return seconds_per_piece * dev_pieces * (epochs * epoch_share + _LAST_PASSES)
