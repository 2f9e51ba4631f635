"""Choosing the threshold of doubt from which a row goes on to a model's next stage."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from surespan.backends.backend import Backend
from surespan.backends.base import Rows
from surespan.backends.routing import answers_under
from surespan.calibration.scorer import Scorer
from surespan.corpus import Corpus
from surespan.corpus.joining import labelled_for
from surespan.errors import InputError
from surespan.eval.evaluate import outcomes_of, silent_on_taught
from surespan.extractor import Extractor
from surespan.spans import Entity

logger = logging.getLogger(__name__)

_SHARES = [*np.arange(2.5, 50, 2.5) / 100, 0.5, 0.6, 0.7, 0.8, 0.9]
# In points: what `train` and `distill` let a model lose to its last stage, unless told otherwise.
F1_LOSS = 0.3
# With fewer, a single entity is more than that loss.
_FEWEST_ENTITIES = 300
_ROWS_TO_TIME = 200


@dataclass(frozen=True)
class RoutingGoal:
    """The F1 that may be lost, in points, or else the share of the pieces for the teacher."""

    max_f1_loss: float | None = None
    teacher_share: float | None = None

    def __post_init__(self) -> None:
        loss = self.max_f1_loss
        share = self.teacher_share
        if loss is not None and share is not None:
            raise InputError("--max-f1-loss and --teacher-share each choose the rule. Give one.")
        if loss is not None and not 0 <= loss <= 100:
            raise InputError(f"--max-f1-loss is {loss}. Give points out of 100, such as 0.3.")
        if share is not None and not 0 <= share <= 1:
            raise InputError(f"--teacher-share is {share}. Give a share from 0 to 1, such as 0.2.")


@dataclass(frozen=True)
class Point:
    """What one threshold gives. With None, the first stage answers every row."""

    threshold: float | None
    # For each stage, the share of the pieces that reach it.
    shares: tuple[float, ...]
    f1: float
    # An estimate, with the last stage alone as 1.
    speed: float

    @property
    def teacher_share(self) -> float:
        """The share of the pieces that reach the last stage."""
        return self.shares[-1]


@dataclass(frozen=True)
class Curve:
    """From the first stage alone to the last for all. `stages` has their names."""

    points: list[Point]
    chosen: Point
    stages: list[str]


def choose_routing(
    extractor: Extractor, corpora: Sequence[Corpus], goal: RoutingGoal, scorer: Scorer
) -> tuple[Extractor, Curve]:
    """Choose the threshold that meets a goal. Each stage runs once over the text.

    Args:
        extractor: A model with several stages.
        corpora: The labelled text that F1 is measured on. Several count equally.
        goal: The F1 that may be lost, or the share for the last stage.
        scorer: What runs the model. A fit of the confidence can use it again.

    Returns:
        The model under that threshold, and the whole curve.
    """
    manifest = extractor.manifest
    if len(manifest.stages) == 1:
        raise InputError("this model has no exits and no student. `surespan distill` adds either.")
    for corpus in corpora:
        corpus.require_entities()
    routes = [_Routes(extractor, corpus, scorer) for corpus in corpora]
    costs = _costs(extractor, routes[0].rows)

    thresholds = {_threshold_for(share, routes, past=0) for share in (0, *_SHARES, 1)}
    asked = _threshold_for(goal.teacher_share or 0, routes, past=-1)
    points = {threshold: _point(threshold, routes, costs) for threshold in {*thresholds, asked}}
    curve = sorted(points.values(), key=_order)
    if goal.teacher_share is not None:
        chosen = points[asked]
    else:
        chosen = _fastest_within(curve, (goal.max_f1_loss or 0) / 100)

    routed = manifest.with_routing(chosen.threshold, chosen.shares)
    if routed.masking and routed.for_masking().routing != manifest.for_masking().routing:
        logger.warning("The recall goal held under the old rule; --target-recall finds it anew.")
        routed = routed.changed(masking=None)
    names = [stage.name for stage in manifest.stages]
    return extractor.changed(**dict(routed)), Curve(curve, chosen, names)


def choose_exits(
    extractor: Extractor, dev: Corpus, max_f1_loss: float | None, scorer: Scorer
) -> Extractor:
    """Choose the threshold of a model whose exits are new, and log what it gives.

    Args:
        extractor: The model, in which no row stops early yet.
        dev: The labelled text that F1 is measured on.
        max_f1_loss: In points. With None it is F1_LOSS, if `dev` is large enough to show that.
        scorer: What runs the model.
    """
    if max_f1_loss is None:
        max_f1_loss = F1_LOSS
        if dev.labels.total() < _FEWEST_ENTITIES:
            logger.warning(
                "No sentence stops early: the dev set has %d entities, and it takes %d to show "
                "what that loses. `surespan calibrate --max-f1-loss %g` decides on more text.",
                dev.labels.total(),
                _FEWEST_ENTITIES,
                F1_LOSS,
            )
            return extractor
    routed, curve = choose_routing(extractor, [dev], RoutingGoal(max_f1_loss), scorer)
    logger.info(
        "Stopping early, a bundle is about %.1f times as fast, and dev F1 goes from %.2f to %.2f.",
        curve.chosen.speed,
        100 * curve.points[-1].f1,
        100 * curve.chosen.f1,
    )
    return routed


def _order(point: Point) -> float:
    return -math.inf if point.threshold is None else -point.threshold


class _Routes:
    """Every stage's answers on a corpus, from which those under any threshold follow."""

    def __init__(self, extractor: Extractor, corpus: Corpus, scorer: Scorer) -> None:
        self._extractor = extractor
        self._encoded = extractor.encode(corpus.texts)
        self.rows = rows = self._encoded.rows
        self._sizes = np.array([len(row) for row in rows])
        self._traced = scorer.trace(extractor, rows)
        self._corpus = corpus
        if extractor.manifest.taught_labels:
            in_full = extractor.decode_all(self._encoded.scored(*answers_under(self._traced, 0)))
            self._corpus = _with_taught_entities(corpus, extractor, in_full)
        # [rows, stages - 1]: the highest threshold under which a row gets past each early stage.
        self._least_doubts = np.minimum.accumulate([row.doubts for row in self._traced], axis=1)

    def piece_doubts(self, past: int) -> NDArray[np.float64]:
        """Return, for each piece, the highest threshold under which it gets past a stage."""
        return np.asarray(self._least_doubts[:, past].repeat(self._sizes))

    def under(self, threshold: float | None) -> tuple[float, list[float]]:
        """Return the F1, and for each stage the share of the pieces that reach it."""
        answers = answers_under(self._traced, threshold)
        outcomes = outcomes_of(self._extractor, self._encoded.scored(*answers), self._corpus)
        answered_by = np.array(answers.stages)
        shares = []
        for index in range(self._extractor.backend.stage_count):
            shares.append(float(self._sizes[answered_by >= index].sum() / self._sizes.sum()))
        return outcomes.scores().f1 or 0.0, shares


def _threshold_for(share: float, routes: Sequence[_Routes], *, past: int) -> float | None:
    """Return the threshold that sends about this share of the pieces past an early stage."""
    if share == 0:
        return None
    if share == 1:
        return 0
    doubts = np.concatenate([each.piece_doubts(past) for each in routes])
    return float(f"{np.quantile(doubts, 1 - share):.4g}")


def _point(threshold: float | None, routes: Sequence[_Routes], costs: list[float]) -> Point:
    f1s, by_corpus = zip(*(each.under(threshold) for each in routes), strict=True)
    shares = np.mean(by_corpus, axis=0)
    return Point(threshold, tuple(shares.tolist()), float(np.mean(f1s)), 1 / float(shares @ costs))


def _costs(extractor: Extractor, rows: Rows) -> list[float]:
    """Return each stage's time for a piece, with that of the model without early stages as 1."""
    layers = [stage.layers for stage in extractor.manifest.stages if stage.layers]
    if layers:
        return [float(added) / layers[-1] for added in np.diff(layers, prepend=0)]
    sample = rows[:: math.ceil(len(rows) / _ROWS_TO_TIME)]
    seconds = []
    for index in range(extractor.backend.stage_count):
        alone = Backend(extractor.backend.stage(index))
        alone.warm_up()
        started = time.perf_counter()
        alone.run(sample)
        seconds.append(time.perf_counter() - started)
    return [each / seconds[-1] for each in seconds]


def _with_taught_entities(corpus: Corpus, model: Extractor, found: list[list[Entity]]) -> Corpus:
    """Take the whole model's entities as gold, for the taught labels that a corpus is silent on.

    Otherwise nothing would limit what a student loses on those.
    """
    corpus = silent_on_taught(model, corpus)
    examples = []
    for example, entities in zip(corpus.examples, found, strict=True):
        added = corpus.silent_on(example, model.manifest.taught_labels)
        spans = [entity.span for entity in entities if entity.label in added]
        example = replace(example, entities=tuple(sorted([*example.entities, *spans])))
        scope = {*(corpus.scope_of(example) or model.labels), *added}
        examples.append(labelled_for(example, scope))
    return replace(corpus, examples=examples, scope=None)


def _fastest_within(points: list[Point], loss: float) -> Point:
    """Pick a point whose slower neighbours all keep within the loss too, and so no lucky one."""
    chosen = points[-1]
    for point in reversed(points):
        if point.f1 < points[-1].f1 - loss:
            break
        chosen = point
    return chosen
