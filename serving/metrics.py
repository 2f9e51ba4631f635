"""What the service adds to `/metrics`. No label's value comes from a request."""

import threading
from collections import defaultdict
from collections.abc import Mapping
from itertools import chain

from prometheus_client import Counter, Gauge, Histogram

from surespan.backends.cascade import CascadeBackend
from surespan.confidence.drift import FEWEST_WORDS, compare
from surespan.confidence.profile import Profiler
from surespan.extractor import Extractor
from surespan.spans import Entity

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 100, 300)
_SHARES = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1)
_CONFIDENCES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99)
# These name a model or its labels. Drift names neither, and its alert must work for any scraper.
_ABOUT_THE_MODEL = ("surespan_model_", "surespan_entities", "surespan_confidence")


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
_OWN_TEXTS = Counter("surespan_model_texts", "Texts answered", ["name"])
_OWN_ENTITIES = Counter("surespan_model_entities", "Before any threshold", ["name", "label"])
_OWN_CONFIDENCE = Counter("surespan_model_confidence", "Their sum", ["name", "label"])
_OWN_DRIFT = _gauge("surespan_model_drift_distance", "As surespan_drift_distance", "name")
# What the last model of each name has set, which the next must not inherit.
_DRIFT_BY_NAME: dict[str, list[Gauge]] = {}
# The distance is worked out again after this many words. Older text fades beyond the window.
_DRIFT_EVERY, _DRIFT_WINDOW = 200, 20_000


class Traffic:
    """Records what one model answers, and its distance by `surespan check` over recent texts."""

    def __init__(self, extractor: Extractor, worker: int, name: str, *, is_default: bool) -> None:
        self._calibration = extractor.manifest.profiles
        self._profiler = Profiler(extractor.encoder.tokenizer)
        self._due = FEWEST_WORDS
        self._lock = threading.Lock()
        self._drift: list[Gauge] = []
        if self._calibration:
            self._drift.append(_OWN_DRIFT.labels(worker, name))
            if is_default:
                self._drift.append(_DRIFT.labels(worker))
        for gauge in (*self._drift, *_DRIFT_BY_NAME.get(name, ())):
            gauge.set(0)
        _DRIFT_BY_NAME[name] = self._drift
        self._texts = _OWN_TEXTS.labels(name)
        # A series that starts at its first entity would hide that entity from rate().
        self._by_label = {
            label: (
                _ENTITIES.labels(label),
                _CONFIDENCE.labels(label),
                _OWN_ENTITIES.labels(name, label),
                _OWN_CONFIDENCE.labels(name, label),
            )
            for label in extractor.labels
        }
        if isinstance(extractor.backend, CascadeBackend):
            extractor.backend.count = _count_pieces

    def record(self, texts: list[str], found: list[list[Entity]]) -> None:
        _TEXTS.inc(len(texts))
        self._texts.inc(len(texts))
        _CHARACTERS.inc(sum(map(len, texts)))
        by_label = defaultdict(list)
        for entity in chain.from_iterable(found):
            by_label[entity.label].append(entity.confidence)
        for label, confidences in by_label.items():
            entities, histogram, own_entities, own_sum = self._by_label[label]
            entities.inc(len(confidences))
            own_entities.inc(len(confidences))
            own_sum.inc(sum(confidences))
            for confidence in confidences:
                histogram.observe(confidence)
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


def _count_pieces(read: int, sent: int) -> None:
    _PIECES.labels("student").inc(read)
    _PIECES.labels("teacher").inc(sent)


class ModelGauges:
    """1 for each model that runs, and 0 for one that did."""

    def __init__(self, worker: int) -> None:
        self._worker = worker
        self._shown: set[Gauge] = set()

    def show(self, extractors: Mapping[str, Extractor]) -> None:
        running = set()
        for name, own in extractors.items():
            how = own.backend.provider, own.backend.precision
            running.add(_MODEL.labels(self._worker, own.model_id, *how))
            running.add(_SERVED.labels(self._worker, name, own.model_id))
        for gauge in running | self._shown:
            gauge.set(gauge in running)
        self._shown = running


def without_the_model(exposition: str) -> str:
    """Remove the series that describe the model, for a scraper that has no key."""
    kept = [
        line
        # Not splitlines(), which also cuts at characters that a label may hold.
        for line in exposition.split("\n")
        if not line.removeprefix("# HELP ").removeprefix("# TYPE ").startswith(_ABOUT_THE_MODEL)
    ]
    return "\n".join(["# The series that describe the model need the API key.", *kept])
