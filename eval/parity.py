"""The one comparison of a graph with PyTorch, behind both the export gate and `parity`."""

import logging
import math
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Literal

from surespan.artifacts.manifest import Check, Parity
from surespan.backends.base import Logits
from surespan.backends.references import LOGIT_TOLERANCE, PROBE_TEXTS, largest_gap, reference_gap
from surespan.corpus import Corpus
from surespan.errors import BackendError
from surespan.eval.calibrate import fingerprint
from surespan.eval.metrics import Scores, judge
from surespan.extractor import Extractor
from surespan.spans import Entity

logger = logging.getLogger(__name__)

# The fp32 gate, as fractions.
AGREEMENT = 0.999
F1_LOSS = 0.0005
ECE_RISE = 0.001
CONFIDENCE_CHANGE = 0.001
# Wider than for the references: this is the worst of any number of words.
LOGIT_CHANGE = 5 * LOGIT_TOLERANCE
THIN_EVIDENCE = 1_000


@dataclass(frozen=True)
class _Answers:
    """One side's answers on the corpus and the shapes. Only the corpus has gold to score on."""

    logits: list[Logits]
    entities: list[list[Entity]]
    scores: Scores


def compare(
    original: Extractor, candidate: Extractor, corpus: Corpus, *, progress: bool = False
) -> Parity:
    """Run both sides, each with its own settings, on the corpus and on built-in shapes."""
    if candidate.manifest.refitted_from is not None:
        original = original.changed(calibration=candidate.manifest.calibration)
    shapes = shape_batches(original.manifest.window.size)
    references = [*original.manifest.references, *candidate.manifest.references]
    ours, theirs = original.manifest.settings(), candidate.manifest.settings()

    expected = _answer(original, corpus, shapes, progress)
    try:
        found = _answer(candidate, corpus, shapes, progress)
        reference_change = reference_gap(references, candidate.backend)
    except BackendError as error:
        logger.error("The graph does not run: %s", error)
        checks = {"failed_runs": _check(1, 0, unit="count")}
    else:
        logit_change = largest_gap(expected.logits, found.logits)
        checks = {
            "agreement": _check(_agreement(expected, found), AGREEMENT, bound="at_least"),
            "f1_loss": _check(_difference(expected.scores.f1, found.scores.f1), F1_LOSS),
            "ece_rise": _check(_difference(found.scores.ece, expected.scores.ece), ECE_RISE),
            "confidence_change": _check(_confidence_change(expected, found), CONFIDENCE_CHANGE),
            # The last three catch what entities cannot show, such as a label that the data lacks.
            "logit_change": _check(logit_change, LOGIT_CHANGE, unit="logit"),
            "reference_change": _check(reference_change, LOGIT_TOLERANCE, unit="logit"),
            "settings_changed": _check(sum(ours[k] != theirs[k] for k in ours), 0, unit="count"),
        }
    return Parity(
        passed=all(check.passed for check in checks.values()),
        provider=candidate.backend.provider,
        entities=expected.scores.predicted,
        thin_evidence=expected.scores.predicted < THIN_EVIDENCE,
        data=fingerprint(corpus),
        checks=checks,
    )


def failures(parity: Parity) -> str:
    return "; ".join(
        f"{name} is {check.value_text()} and must be {check.limit_text()}"
        for name, check in parity.checks.items()
        if not check.passed
    )


def shape_batches(window: int) -> list[list[str]]:
    """One word; mixed lengths; a full window; several windows. Each list is run by itself."""
    words = PROBE_TEXTS[-1].rstrip(".").split()

    def run_on(count: int) -> str:
        return " ".join(islice(cycle(words), count))

    mixed = [run_on(count) for count in (2, 3, 5, 8, 13, 21, 34)]
    return [[PROBE_TEXTS[0]], [*PROBE_TEXTS, *mixed], [run_on(window)], [run_on(3 * window)]]


def _answer(side: Extractor, corpus: Corpus, shapes: list[list[str]], progress: bool) -> _Answers:
    scored = side.score(corpus.texts, progress=progress)
    for texts in shapes:
        scored += side.score(texts)
    entities = [side.decode(item) for item in scored]
    gold = [example.entities for example in corpus.examples]
    return _Answers(
        logits=[logits for item in scored for logits in item.logits],
        entities=entities,
        scores=judge(entities[: len(gold)], gold).scores(),
    )


def _agreement(expected: _Answers, found: _Answers) -> float | None:
    spans = ([entity.span for entity in entities] for entities in expected.entities)
    return judge(found.entities, spans).scores().f1


def _confidence_change(expected: _Answers, found: _Answers) -> float | None:
    changes = []
    for ours, theirs in zip(expected.entities, found.entities, strict=True):
        known = {entity.span: entity.confidence for entity in ours}
        changes += [abs(e.confidence - known[e.span]) for e in theirs if e.span in known]
    return max(changes, default=None)


def _difference(first: float | None, second: float | None) -> float | None:
    return None if first is None or second is None else first - second


def _check(
    value: float | None,
    limit: float,
    *,
    bound: Literal["at_least", "at_most"] = "at_most",
    unit: Literal["fraction", "logit", "count"] = "fraction",
) -> Check:
    if value is not None and not math.isfinite(value):
        return Check(value=None, bound=bound, limit=limit, unit=unit, passed=False)
    passed = value is None or (value >= limit if bound == "at_least" else value <= limit)
    return Check(value=value, bound=bound, limit=limit, unit=unit, passed=passed)
