"""The one comparison of a graph with PyTorch, behind both the export gate and `parity`."""

import logging
import math
import statistics
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import numpy as np

from surespan.artifacts.history import Check, Parity
from surespan.artifacts.locate import Location
from surespan.artifacts.manifest import FITTED, Manifest
from surespan.backends.backend import Backend
from surespan.backends.base import Device, Logits, Rows, Stage
from surespan.backends.loading import open_model
from surespan.backends.onnx.choice import precisions_here
from surespan.backends.onnx.on_cpu import CpuStage
from surespan.backends.references import LOGIT_TOLERANCE, PROBE_TEXTS, largest_gap, reference_gap
from surespan.backends.routing import RoutedRow, answers_at
from surespan.calibration.scorer import Scorer
from surespan.confidence.efforts import Effort
from surespan.corpus import Corpus
from surespan.corpus.dev_set import by_sentence
from surespan.errors import BackendError
from surespan.eval.agreement import confidence_changes, span_agreement
from surespan.eval.evaluate import judged, silent_on_taught
from surespan.eval.metrics import judge
from surespan.eval.sampling import FEWEST_DOCUMENTS
from surespan.export.limits import LIMITS, entity_checks
from surespan.export.precisions.rounding import write_rounding_graph
from surespan.extractor import EncodedTexts, Extractor, sentence_logits
from surespan.spans import Entity

logger = logging.getLogger(__name__)

# Wider than for the references: this is the worst of any number of words.
LOGIT_CHANGE = 5 * LOGIT_TOLERANCE
THIN_EVIDENCE = 1_000


@dataclass(frozen=True)
class _Traced:
    """What every stage of one side makes of the corpus's rows, and then of the shapes'."""

    model: Extractor
    encoded: EncodedTexts
    rows: list[RoutedRow]

    def entities(self, effort: Effort, *, routed_as: "_Traced") -> list[list[Entity]]:
        """Decode at an effort. Both sides route alike, so that no row on the threshold fails."""
        model = self.model.at(effort)
        deciding = routed_as if routed_as.has_the_rows_of(self) else self
        stages = [row.stage_under(model.manifest.routing.threshold) for row in deciding.rows]
        return model.decode_all(self.encoded.scored(*answers_at(self.rows, stages)))

    def has_the_rows_of(self, other: "_Traced") -> bool:
        is_as_deep = self.model.backend.stage_count == other.model.backend.stage_count
        return is_as_deep and self.encoded.rows == other.encoded.rows

    def word_logits(self) -> list[Logits]:
        """List the logits of each sentence, from each stage."""
        logits = []
        for stage in range(self.model.backend.stage_count):
            logits += sentence_logits(self.encoded.scored(row.logits[stage] for row in self.rows))
        return logits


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
        # PyTorch runs once, for all precisions.
        self._on_pytorch = Scorer(progress=progress)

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
            found = self._trace(
                candidate, partial(candidate.backend.trace, progress=self._progress)
            )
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
            checks, entities = self._checks_of(found, gap)
        return Parity(
            passed=all(check.passed for check in checks.values()),
            provider=provider,
            entities=entities,
            thin_evidence=entities < THIN_EVIDENCE,
            data=self._fingerprint,
            checks=checks,
            reference_gap=None if gap == math.inf else gap,
        )

    def _checks_of(self, found: _Traced, gap: float) -> tuple[dict[str, Check], int]:
        """Return the checks, and the number of entities that they rest on."""
        candidate = found.model
        precision = candidate.backend.precision
        original = _refitted_like(candidate.manifest, self._original)
        expected = self._trace(original, partial(self._on_pytorch.trace, original))
        checks, entities = self._entity_checks(expected, found, precision)
        if original.backend.stage_count > 1:
            checks |= _stage_checks(expected, found, precision)
        # These catch what entities cannot show, such as a label that the data lacks.
        if precision == "fp32":
            logit_gap = largest_gap(expected.word_logits(), found.word_logits())
            checks["logit_change"] = Check.of(logit_gap, "at_most", LOGIT_CHANGE, "logit")
            checks["reference_change"] = Check.of(gap, "at_most", LOGIT_TOLERANCE, "logit")
        # A graph with a broken mask would be run without padding, which hides the fault. On a CPU,
        # the last bits of fp16 and int8 may rightly depend on the padding.
        if precision == "fp32" or candidate.backend.is_gpu:
            leaks = _count_padding_leaks(original.backend, candidate.backend)
            checks["padding_leaks"] = Check.of(leaks, "at_most", 0, "count")
        changed = _count_changed_settings(original.manifest, candidate.manifest)
        checks["settings_changed"] = Check.of(changed, "at_most", 0, "count")
        return checks, entities

    def _trace(self, side: Extractor, trace: Callable[[Rows], list[RoutedRow]]) -> _Traced:
        texts = []
        rows = []
        for batch in (self._corpus.texts, *shape_batches(self._original.manifest.window.size)):
            encoded = side.encode(batch)
            texts += encoded.texts
            rows += trace(encoded.rows)
        return _Traced(side, EncodedTexts(texts), rows)

    def _entity_checks(
        self, expected: _Traced, found: _Traced, precision: str
    ) -> tuple[dict[str, Check], int]:
        sides = [side.entities("balanced", routed_as=found) for side in (expected, found)]
        # Only the corpus has gold to score on.
        gold = self._corpus.gold
        outcomes = [judge(judged(entities[: len(gold)], self._corpus), gold) for entities in sides]
        checks = entity_checks(
            outcomes[0],
            outcomes[1],
            precision,
            agreement=span_agreement(*sides),
            confidence_change=_confidence_change(sides[0], sides[1], precision),
            document=self._corpus.document_numbers(),
        )
        return checks, len(outcomes[0].correct)


def _confidence_change(
    expected: list[list[Entity]], found: list[list[Entity]], precision: str
) -> float | None:
    changes = confidence_changes(expected, found)
    if not changes:
        return None
    return max(changes) if precision == "fp32" else statistics.fmean(changes)


def _stage_checks(expected: _Traced, found: _Traced, precision: str) -> dict[str, Check]:
    """Compare the doubts that route rows, and the entities at the other two efforts."""
    limits = LIMITS[precision]
    checks = {}
    if found.has_the_rows_of(expected):
        doubts = [np.array([row.doubts for row in side.rows]) for side in (expected, found)]
        change = float(np.abs(doubts[0] - doubts[1]).mean())
        checks["doubt_change"] = Check.of(change, "at_most", limits.confidence_change)
    efforts: list[Effort] = ["fast", "best"]
    for effort in efforts:
        agreement = span_agreement(
            *(s.entities(effort, routed_as=found) for s in (expected, found))
        )
        if agreement is not None:
            checks[f"agreement_at_{effort}"] = Check.of(agreement, "at_least", limits.agreement)
    return checks


def _refitted_like(bundle: Manifest, original: Extractor) -> Extractor:
    """Give the original whatever `calibrate` has changed in its bundle since the export."""
    if bundle.refitted_from is None:
        return original
    refitted = {name: getattr(bundle, name) for name in FITTED}
    if bundle.upgraded_from == original.manifest.rules():
        refitted |= bundle.rules()
    if len(bundle.stages) == len(original.manifest.stages):
        refitted |= {"routing": bundle.routing, "efforts": bundle.efforts}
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
