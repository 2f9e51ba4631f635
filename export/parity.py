"""The one comparison of a graph with PyTorch, behind both the export gate and `parity`."""

import logging
import math
import statistics
import tempfile
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

from surespan.artifacts.locate import Location
from surespan.artifacts.manifest import FITTED, STUDENT, Check, Parity
from surespan.backends.base import Backend, Device
from surespan.backends.cascade import CascadeBackend
from surespan.backends.loading import open_model
from surespan.backends.onnx.on_cpu import CpuBackend
from surespan.backends.references import LOGIT_TOLERANCE, PROBE_TEXTS, largest_gap, reference_gap
from surespan.corpus import Corpus
from surespan.corpus.dev_set import by_sentence
from surespan.errors import BackendError
from surespan.eval.metrics import Outcomes, judge
from surespan.eval.sampling import FEWEST_DOCUMENTS
from surespan.export.limits import LIMITS, entity_checks
from surespan.export.precisions.rounding import write_rounding_graph
from surespan.export.routes import SharedRoutes
from surespan.extractor import Extractor, ScoredText
from surespan.spans import Entity

logger = logging.getLogger(__name__)

# Wider than for the references: this is the worst of any number of words.
LOGIT_CHANGE = 5 * LOGIT_TOLERANCE
THIN_EVIDENCE = 1_000


@dataclass(frozen=True)
class _Answers:
    """One side's answers on the corpus and the shapes. Only the corpus has gold to score on."""

    scored: list[ScoredText]
    entities: list[list[Entity]]
    outcomes: Outcomes


class ParityGate:
    """Runs each side, with its own settings, on a corpus and on built-in shapes."""

    def __init__(self, original: Extractor, corpus: Corpus, *, progress: bool = False) -> None:
        self._original = original
        self._fingerprint = corpus.fingerprint()
        self._corpus = _as_evidence(corpus)
        self._progress = progress
        self._original_logits: dict[tuple[str, ...], list[ScoredText]] = {}

    def check(self, bundle: Location, precision: str, *, device: Device) -> Parity:
        """Compare one graph with PyTorch. It runs on `device`, or on the CPU if it is int8."""
        device = "cpu" if precision == "int8" else device
        provider, gap = "no provider", None
        try:
            # Not Extractor.load: here a graph that misses its references is a result, not an error.
            candidate = Extractor(*open_model(bundle, device=device, precision=precision))
            if precision == "fp16" and candidate.backend.device == "cpu":
                candidate = _rounding(candidate, bundle)
            routes = SharedRoutes()
            provider, scored = candidate.backend.provider, self._score(routes.join(candidate))
            sides = (self._original, candidate)
            # A teacher that is never asked now may be, once the bundle is calibrated again.
            backend = candidate.backend
            every = backend.at(0) if isinstance(backend, CascadeBackend) else backend
            gap = max(reference_gap(side.manifest, every) for side in sides)
        except BackendError as error:
            logger.error("The graph does not run: %s", error)
            checks, entities = {"failed_runs": Check.of(1, "at_most", 0, "count")}, 0
        else:
            checks, entities = self._checks_of(candidate, scored, gap, routes)
        return Parity(
            passed=all(check.passed for check in checks.values()),
            provider=provider,
            entities=entities,
            thin_evidence=entities < THIN_EVIDENCE,
            data=self._fingerprint,
            checks=checks,
            reference_gap=None if gap == math.inf else gap,
        )

    def _checks_of(
        self, candidate: Extractor, scored: list[ScoredText], gap: float, routes: SharedRoutes
    ) -> tuple[dict[str, Check], int]:
        """The checks, and the number of entities that they rest on."""
        original, precision = self._original, candidate.backend.precision
        if candidate.manifest.refitted_from is not None:
            refitted = {name: getattr(candidate.manifest, name) for name in FITTED}
            if candidate.manifest.upgraded_from == original.manifest.rules():
                refitted |= candidate.manifest.rules()
            if (ours := original.manifest.cascade) and (theirs := candidate.manifest.cascade):
                refitted["cascade"] = ours.model_copy(update={"threshold": theirs.threshold})
            original = original.changed(**refitted)
        expected = self._answers(original, self._logits_of(routes.join(original)))
        found = self._answers(candidate, scored)
        checks = self._entity_checks(expected, found, precision)
        if changes := routes.doubt_changes():
            limit = LIMITS[precision].confidence_change
            checks["doubt_change"] = Check.of(statistics.fmean(changes), "at_most", limit)
        # These catch what entities cannot show, such as a label that the data lacks.
        if precision == "fp32":
            logits = ([a for item in s.scored for a in item.logits] for s in (expected, found))
            checks["logit_change"] = Check.of(
                largest_gap(*logits), "at_most", LOGIT_CHANGE, "logit"
            )
            checks["reference_change"] = Check.of(gap, "at_most", LOGIT_TOLERANCE, "logit")
        old, new = original.manifest.settings(), candidate.manifest.settings()
        changed = sum(old.get(name) != new.get(name) for name in old | new)
        checks["settings_changed"] = Check.of(changed, "at_most", 0, "count")
        return checks, len(expected.outcomes.correct)

    def _logits_of(self, original: Extractor) -> list[ScoredText]:
        """Score with PyTorch, once for all the precisions that read text by the same rules.

        A cascade is scored anew each time, as it follows the routes of that precision.
        """
        rules = tuple(original.manifest.rules().values())
        if rules not in self._original_logits or original.manifest.cascade:
            self._original_logits[rules] = self._score(original)
        return self._original_logits[rules]

    def _score(self, side: Extractor) -> list[ScoredText]:
        scored = side.score(self._corpus.texts, progress=self._progress)
        for texts in shape_batches(self._original.manifest.window.size):
            scored += side.score(texts)
        return scored

    def _answers(self, side: Extractor, scored: list[ScoredText]) -> _Answers:
        entities, gold = side.decode_all(scored), self._corpus.gold
        return _Answers(scored, entities, judge(entities[: len(gold)], gold))

    def _entity_checks(
        self, expected: _Answers, found: _Answers, precision: str
    ) -> dict[str, Check]:
        changes = _confidence_changes(expected, found)
        summarise = max if precision == "fp32" else statistics.fmean
        return entity_checks(
            expected.outcomes,
            found.outcomes,
            precision,
            agreement=_agreement(expected, found),
            confidence_change=summarise(changes) if changes else None,
            document=self._corpus.document_numbers(),
        )


def _as_evidence(corpus: Corpus) -> Corpus:
    """Keep one copy of each text, and cut a few long ones into sentences that can be drawn."""
    if len(set(corpus.texts)) < FEWEST_DOCUMENTS:
        corpus = by_sentence(corpus)
    distinct = {example.text: example for example in corpus.examples}
    return replace(corpus, examples=list(distinct.values()))


def _rounding(candidate: Extractor, bundle: Location) -> Extractor:
    """Give an fp16 graph on a CPU the rounding and the overflow that it has on a GPU."""
    manifest = candidate.manifest

    def rounding(name: str, plain: Backend) -> Backend:
        with tempfile.TemporaryDirectory() as scratch:
            graph = Path(scratch, "model.onnx")
            write_rounding_graph(bundle.folder / manifest.graphs["fp16"][name], graph)
            backend = CpuBackend(graph, "fp16")
        backend.may_pad = plain.may_pad
        return backend

    if isinstance(plain := candidate.backend, CascadeBackend):
        student = rounding(STUDENT, plain.student)
        backend: Backend = CascadeBackend(
            student, lambda: rounding(manifest.head, plain.open_teacher()), plain.threshold
        )
    else:
        backend = rounding(manifest.head, plain)
    return Extractor(manifest, candidate.encoder.tokenizer, backend)


def shape_batches(window: int) -> list[list[str]]:
    """Make batches of one word, of mixed lengths, of a full window and of several windows."""
    words = PROBE_TEXTS[-1].rstrip(".").split()

    def run_on(count: int) -> str:
        return " ".join(islice(cycle(words), count))

    mixed = [run_on(count) for count in (2, 3, 5, 8, 13, 21, 34)]
    return [[PROBE_TEXTS[0]], [*PROBE_TEXTS, *mixed], [run_on(window)], [run_on(3 * window)]]


def _agreement(expected: _Answers, found: _Answers) -> float | None:
    spans = ([entity.span for entity in entities] for entities in expected.entities)
    return judge(found.entities, spans).scores().f1


def _confidence_changes(expected: _Answers, found: _Answers) -> list[float]:
    changes = []
    for ours, theirs in zip(expected.entities, found.entities, strict=True):
        known = {entity.span: entity.confidence for entity in ours}
        changes += [abs(e.confidence - known[e.span]) for e in theirs if e.span in known]
    return changes
