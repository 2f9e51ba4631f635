"""What the service adds to `/metrics`. No label's value comes from a request."""

import json
import os
import threading
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

from prometheus_client import Counter, Gauge, Histogram

from surespan.confidence.drift import FEWEST_WORDS, compare
from surespan.confidence.profile import Profiler
from surespan.extractor import Extractor
from surespan.spans import Entity

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 100, 300)
_SHARES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)
_CONFIDENCES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
# These name a model or its labels. Drift names neither, and its alert must work for any scraper.
_ABOUT_THE_MODEL = ("surespan_model_", "surespan_entities", "surespan_confidence")
_FOLDER = "_SURESPAN_METRICS"


def keep_in(folder: Path) -> None:
    """Make the workers that this process starts keep their metrics in a new folder.

    BentoML's folder is the same for all servers with one BENTOML_HOME, and each empties it.
    """
    folder.mkdir()
    os.environ[_FOLDER] = str(folder)


# This must come before the first metric. The services of one bento go on sharing BentoML's folder.
if _FOLDER in os.environ and len(json.loads(os.environ.get("BENTOML_RUNNER_MAP", "{}"))) == 1:
    os.environ["PROMETHEUS_MULTIPROC_DIR"] = os.environ[_FOLDER]


def _gauge(name: str, meaning: str, *labels: str) -> Gauge:
    # By worker and not by process, so that a restarted worker replaces what the dead one left.
    return Gauge(name, meaning, ["worker", *labels], multiprocess_mode="mostrecent")


_STAGES = Histogram(
    "surespan_stage_seconds", "A request's time in each stage", ["stage"], buckets=_SECONDS
)
STAGE_SECONDS = {name: _STAGES.labels(name) for name in ("encode", "queue", "inference", "decode")}
QUEUE_REQUESTS = _gauge("surespan_queue_requests", "Requests with windows that wait")
QUEUE_SECONDS = _gauge("surespan_queue_seconds", "The work that waits, at the measured speed")
BATCH_FILL = Histogram(
    "surespan_batch_fill", "A batch's pieces, without padding, over the budget", buckets=_SHARES
)
BATCH_PADDING = Histogram(
    "surespan_batch_padding", "The share of a batch that is padding", buckets=_SHARES
)
FAILED_TEXTS = Counter("surespan_failed_texts", "Texts that got an error entry", ["code"])
SHED = Counter("surespan_shed_requests", "Requests that got a 429 before any other layer")
_TEXTS = Counter("surespan_texts", "Texts answered")
_CHARACTERS = Counter("surespan_characters", "Characters in the texts answered")
_PIECES = Counter("surespan_cascade_pieces", "Pieces that each model of a cascade read", ["stage"])
_MODEL = _gauge("surespan_model_info", "What runs", "model", "provider", "precision")
_ENTITIES = Counter("surespan_entities", "Entities, before any threshold or filter", ["label"])
_CONFIDENCE = Histogram(
    "surespan_confidence", "Confidence, before any threshold", ["label"], buckets=_CONFIDENCES
)
_DRIFT = _gauge("surespan_drift_distance", "Of recent text from the calibration data; 1 is far")
# By the name that each model is served under. The series above are of all of them together.
LOADS = Counter("surespan_model_loads", "Changes that --watch has seen", ["name", "outcome"])
BUSY_SECONDS = Counter("surespan_model_seconds", "Time on the cores or the GPU", ["name"])
_SERVED = _gauge("surespan_model_served", "1 for the model id that has the name", "name", "model")
_NAMED_TEXTS = Counter("surespan_model_texts", "Texts answered", ["name"])
_NAMED_ENTITIES = Counter("surespan_model_entities", "Before any threshold", ["name", "label"])
_NAMED_CONFIDENCE = Counter("surespan_model_confidence", "Their sum", ["name", "label"])
_NAMED_DRIFT = _gauge("surespan_model_drift_distance", "As surespan_drift_distance", "name")
# What the last model of each name has set, which the next must not inherit.
_DRIFT_BY_NAME: dict[str, list[Gauge]] = {}
# The distance is worked out again after this many words. Older text fades beyond the window.
_DRIFT_EVERY = 200
_DRIFT_WINDOW = 20_000


class _LabelSeries:
    """The series of one label, over all models and for the one with this name."""

    def __init__(self, name: str, label: str) -> None:
        self._entities = _ENTITIES.labels(label)
        self._confidence = _CONFIDENCE.labels(label)
        self._named_entities = _NAMED_ENTITIES.labels(name, label)
        self._named_confidence = _NAMED_CONFIDENCE.labels(name, label)

    def record(self, confidences: list[float]) -> None:
        self._entities.inc(len(confidences))
        self._named_entities.inc(len(confidences))
        self._named_confidence.inc(sum(confidences))
        for confidence in confidences:
            self._confidence.observe(confidence)


class Traffic:
    """Records what one model answers, and its distance by `surespan check` over recent texts.

    Args:
        extractor: The model.
        worker: The worker's number, from 0.
        name: The name that the model is served under.
        is_default: Whether its drift is also `surespan_drift_distance`.
    """

    def __init__(self, extractor: Extractor, worker: int, name: str, *, is_default: bool) -> None:
        self._calibration = extractor.manifest.profiles
        self._profiler = Profiler(extractor.encoder.tokenizer)
        self._due = FEWEST_WORDS
        self._lock = threading.Lock()
        self._drift: list[Gauge] = []
        if self._calibration:
            self._drift.append(_NAMED_DRIFT.labels(worker, name))
            if is_default:
                self._drift.append(_DRIFT.labels(worker))
        for gauge in self._drift + _DRIFT_BY_NAME.get(name, []):
            gauge.set(0)
        _DRIFT_BY_NAME[name] = self._drift
        self._texts = _NAMED_TEXTS.labels(name)
        # A series that starts at its first entity would hide that entity from rate().
        self._by_label = {label: _LabelSeries(name, label) for label in extractor.labels}

    def record(self, texts: list[str], found: list[list[Entity]]) -> None:
        """Count texts and the entities of each, as found before any threshold or filter."""
        _TEXTS.inc(len(texts))
        self._texts.inc(len(texts))
        _CHARACTERS.inc(sum(map(len, texts)))
        by_label = defaultdict(list)
        for entity in chain.from_iterable(found):
            by_label[entity.label].append(entity.confidence)
        for label, confidences in by_label.items():
            self._by_label[label].record(confidences)
        if self._calibration:
            self._follow_drift(texts, found)

    def _follow_drift(self, texts: list[str], found: list[list[Entity]]) -> None:
        with self._lock:
            self._profiler.add(" ".join(texts), chain.from_iterable(found))
            if self._profiler.words < self._due:
                return
            distance = compare(self._profiler.profile(), self._calibration).distance
            for gauge in self._drift:
                gauge.set(distance or 0)
            if self._profiler.words > 1.2 * _DRIFT_WINDOW:
                self._profiler.forget(1 - _DRIFT_WINDOW / self._profiler.words)
            self._due = self._profiler.words + _DRIFT_EVERY


def count_pieces(stage_names: Sequence[str], stage: int, pieces: int) -> None:
    """Count the pieces that a stage has read, for a model that has several."""
    if len(stage_names) > 1:
        for index, name in enumerate(stage_names):
            # A stage that no row has reached has a series too.
            _PIECES.labels(name).inc(pieces if index == stage else 0)


class ModelGauges:
    """1 for each model that runs, and 0 for one that did."""

    def __init__(self, worker: int) -> None:
        self._worker = worker
        self._by_name: dict[str, list[Gauge]] = {}

    def show(self, name: str, extractor: Extractor) -> None:
        """Record that this model now has the name."""
        backend = extractor.backend
        replaced = set(self._by_name.get(name, ()))
        self._by_name[name] = [
            _MODEL.labels(self._worker, extractor.model_id, backend.provider, backend.precision),
            _SERVED.labels(self._worker, name, extractor.model_id),
        ]
        # The replaced model may still run under another name.
        running = set(chain.from_iterable(self._by_name.values()))
        for gauge in running:
            gauge.set(1)
        for gauge in replaced - running:
            gauge.set(0)


def without_the_model(exposition: str) -> str:
    """Remove the series that describe the model, for a scraper that has no key."""
    kept = ["# The series that describe the model need the API key."]
    # Not splitlines(), which also cuts at characters that a label may hold.
    for line in exposition.split("\n"):
        series = line.removeprefix("# HELP ").removeprefix("# TYPE ")
        if not series.startswith(_ABOUT_THE_MODEL):
            kept.append(line)
    return "\n".join(kept)
