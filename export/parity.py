"""The one comparison of a graph with PyTorch, behind both the export gate and `parity`."""

import logging
import math
import statistics
import tempfile
from dataclasses import dataclass, replace
from itertools import cycle, islice
from pathlib import Path

from surespan.artifacts.locate import Location
from surespan.artifacts.manifest import FITTED, Check, Manifest, Parity
from surespan.backends.backend import Backend
from surespan.backends.base import Device, Stage
from surespan.backends.loading import open_model
from surespan.backends.onnx.choice import precisions_here
from surespan.backends.onnx.on_cpu import CpuStage
from surespan.backends.references import LOGIT_TOLERANCE, PROBE_TEXTS, largest_gap, reference_gap
from surespan.corpus import Corpus
from surespan.corpus.dev_set import by_sentence
from surespan.errors import BackendError
from surespan.eval.agreement import confidence_changes, span_agreement
from surespan.eval.evaluate import judged, silent_on_taught
from surespan.eval.metrics import Outcomes, judge
from surespan.eval.sampling import FEWEST_DOCUMENTS
from surespan.export.limits import LIMITS, entity_checks
from surespan.export.precisions.rounding import write_rounding_graph
from surespan.export.routes import SharedRoutes
from surespan.extractor import Extractor, ScoredText, sentence_logits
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
    """Runs each side, under the settings in its manifest, on a corpus and on built-in shapes.

    Args:
        original: The model on PyTorch.
        corpus: Labelled text.
        progress: Whether to show a bar on a terminal.
    """

    def __init__(self, original: Extractor, corpus: Corpus, *, progress: bool = False) -> None:
        self._original = original
        self._fingerprint = corpus.fingerprint()
        self._corpus = _as_evidence(silent_on_taught(original, corpus))
        self._progress = progress
        self._original_logits: dict[tuple[str, ...], list[ScoredText]] = {}

    def check(self, bundle: Location, precision: str, *, device: Device) -> Parity:
        """Compare a bundle's graphs of one precision with PyTorch.

        Args:
            bundle: The bundle that was exported from the original.
            precision: One that the bundle has.
            device: Where the graphs run. The CPU takes a precision that this device lacks.
        """
        if precision not in precisions_here(device):
            device = "cpu"
        provider = "no provider"
        gap = None
        try:
            # Not Extractor.load: here a graph that misses its references is a result, not an error.
            candidate = Extractor(*open_model(bundle, device=device, precision=precision))
            if precision == "fp16" and not candidate.backend.is_gpu:
                candidate = _with_gpu_rounding(candidate, bundle)
            routes = SharedRoutes()
            scored = self._score(routes.join(candidate))
            provider = candidate.backend.provider
            # A stage that no row reaches now may be reached once the bundle is calibrated again.
            every_stage = candidate.backend.with_threshold(0)
            gap = max(
                reference_gap(self._original.manifest, every_stage),
                reference_gap(candidate.manifest, every_stage),
            )
        except BackendError as error:
            logger.error("The graph does not run: %s", error)
            checks = {"failed_runs": Check.of(1, "at_most", 0, "count")}
            entities = 0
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
        """Return the checks, and the number of entities that they rest on."""
        precision = candidate.backend.precision
        original = _refitted_like(candidate.manifest, self._original)
        expected = self._answers(original, self._logits_of(routes.join(original)))
        found = self._answers(candidate, scored)
        checks = self._entity_checks(expected, found, precision)
        if changes := routes.doubt_changes():
            limit = LIMITS[precision].confidence_change
            checks["doubt_change"] = Check.of(statistics.fmean(changes), "at_most", limit)
        # These catch what entities cannot show, such as a label that the data lacks.
        if precision == "fp32":
            logit_gap = largest_gap(sentence_logits(expected.scored), sentence_logits(found.scored))
            checks["logit_change"] = Check.of(logit_gap, "at_most", LOGIT_CHANGE, "logit")
            checks["reference_change"] = Check.of(gap, "at_most", LOGIT_TOLERANCE, "logit")
        # A graph with a broken mask would be run without padding, which hides the fault. On a CPU,
        # the last bits of fp16 and int8 may rightly depend on the padding.
        if precision == "fp32" or candidate.backend.is_gpu:
            leaks = _count_padding_leaks(original.backend, candidate.backend)
            checks["padding_leaks"] = Check.of(leaks, "at_most", 0, "count")
        changed = _count_changed_settings(original.manifest, candidate.manifest)
        checks["settings_changed"] = Check.of(changed, "at_most", 0, "count")
        return checks, len(expected.outcomes.correct)

    def _logits_of(self, original: Extractor) -> list[ScoredText]:
        """Score with PyTorch, once for all the precisions that read text by the same rules.

        A model with several stages is scored anew each time, as it follows that precision's routes.
        """
        rules = tuple(original.manifest.rules().values())
        if rules not in self._original_logits or len(original.manifest.stages) > 1:
            self._original_logits[rules] = self._score(original)
        return self._original_logits[rules]

    def _score(self, side: Extractor) -> list[ScoredText]:
        scored = side.score(self._corpus.texts, progress=self._progress)
        for texts in shape_batches(self._original.manifest.window.size):
            scored += side.score(texts)
        return scored

    def _answers(self, side: Extractor, scored: list[ScoredText]) -> _Answers:
        entities = side.decode_all(scored)
        gold = self._corpus.gold
        outcomes = judge(judged(entities[: len(gold)], self._corpus), gold)
        return _Answers(scored, entities, outcomes)

    def _entity_checks(
        self, expected: _Answers, found: _Answers, precision: str
    ) -> dict[str, Check]:
        changes = confidence_changes(expected.entities, found.entities)
        if not changes:
            confidence_change = None
        elif precision == "fp32":
            confidence_change = max(changes)
        else:
            confidence_change = statistics.fmean(changes)
        return entity_checks(
            expected.outcomes,
            found.outcomes,
            precision,
            agreement=span_agreement(expected.entities, found.entities),
            confidence_change=confidence_change,
            document=self._corpus.document_numbers(),
        )


def _refitted_like(bundle: Manifest, original: Extractor) -> Extractor:
    """Give the original whatever `calibrate` has changed in its bundle since the export."""
    if bundle.refitted_from is None:
        return original
    refitted = {name: getattr(bundle, name) for name in FITTED}
    if bundle.upgraded_from == original.manifest.rules():
        refitted |= bundle.rules()
    if len(bundle.stages) == len(original.manifest.stages):
        refitted["routing"] = bundle.routing
    return original.changed(**refitted)


def _count_padding_leaks(original: Backend, candidate: Backend) -> int:
    """Count the stages whose logits depend on padding in the graph, and not in PyTorch."""
    leaks = 0
    for index in range(min(original.stage_count, candidate.stage_count)):
        leaks += original.stage(index).may_pad and not candidate.stage(index).may_pad
    return leaks


def _count_changed_settings(original: Manifest, bundle: Manifest) -> int:
    old = original.settings()
    new = bundle.settings()
    return sum(old.get(name) != new.get(name) for name in old | new)


def _as_evidence(corpus: Corpus) -> Corpus:
    """Keep one copy of each text, and cut a few long ones into sentences that can be drawn."""
    if len(set(corpus.texts)) < FEWEST_DOCUMENTS:
        corpus = by_sentence(corpus)
    distinct = {example.text: example for example in corpus.examples}
    return replace(corpus, examples=list(distinct.values()))


def _with_gpu_rounding(candidate: Extractor, bundle: Location) -> Extractor:
    """Give fp16 graphs on a CPU the rounding and the overflow that they have on a GPU."""
    manifest = candidate.manifest

    def rounding_stage(index: int, plain: Stage) -> Stage:
        file = manifest.graphs["fp16"][manifest.stages[index].graph]
        with tempfile.TemporaryDirectory() as scratch:
            graph = Path(scratch, "model.onnx")
            write_rounding_graph(bundle.folder / file, graph)
            stage = CpuStage(graph, "fp16")
        stage.may_pad = plain.may_pad
        return stage

    backend = candidate.backend.with_stages(rounding_stage)
    return Extractor(manifest, candidate.encoder.tokenizer, backend)


def shape_batches(window: int) -> list[list[str]]:
    """Make batches of one word, of mixed lengths, of a full window and of several windows."""
    words = PROBE_TEXTS[-1].rstrip(".").split()

    def run_on(count: int) -> str:
        return " ".join(islice(cycle(words), count))

    mixed = [run_on(count) for count in (2, 3, 5, 8, 13, 21, 34)]
    return [[PROBE_TEXTS[0]], [*PROBE_TEXTS, *mixed], [run_on(window)], [run_on(3 * window)]]
