"""Choosing the threshold of doubt from which a row goes on to a model's next stage."""

import logging
from dataclasses import dataclass, replace

import numpy as np

from surespan.corpus import Corpus
from surespan.corpus.joining import labelled_for
from surespan.errors import InputError
from surespan.eval.evaluate import outcomes_of, silent_on_taught
from surespan.extractor import Extractor
from surespan.spans import Entity

logger = logging.getLogger(__name__)

_SHARES = [*np.arange(2.5, 50, 2.5) / 100, 0.5, 0.6, 0.7, 0.8, 0.9]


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
    """From the student alone to the teacher for all."""

    points: list[Point]
    chosen: Point


def choose_routing(
    extractor: Extractor, corpus: Corpus, goal: RoutingGoal, *, progress: bool = False
) -> tuple[Extractor, Curve]:
    """Choose the threshold that meets a goal. Each stage runs once over the corpus.

    Args:
        extractor: A model with several stages.
        corpus: The labelled text that F1 is measured on.
        goal: The F1 that may be lost, or the share for the last stage.
        progress: Whether to show a bar on a terminal.

    Returns:
        The model under that threshold, and the whole curve.
    """
    manifest = extractor.manifest
    if len(manifest.stages) == 1:
        raise InputError("this model has no student to route to. `surespan distill` makes one.")
    corpus.require_entities()
    routes = _Routes(extractor, corpus, progress=progress)

    points: dict[float | None, Point] = {}
    for share in sorted({0, *_SHARES, 1, goal.teacher_share or 0}):
        threshold = routes.threshold_for(share)
        if threshold not in points:
            points[threshold] = routes.point(threshold)
    curve = list(points.values())
    if goal.teacher_share is not None:
        chosen = points[routes.threshold_for(goal.teacher_share)]
    else:
        chosen = _fastest_within(curve, (goal.max_f1_loss or 0) / 100)

    routed = manifest.with_routing(chosen.threshold, chosen.shares)
    if routed.masking and routed.routing != manifest.routing:
        logger.warning("The recall goal held under the old rule; --target-recall finds it anew.")
        routed = routed.changed(masking=None)
    return extractor.changed(**dict(routed)), Curve(curve, chosen)


class _Routes:
    """Every stage's answers on a corpus, from which those under any threshold follow."""

    def __init__(self, extractor: Extractor, corpus: Corpus, *, progress: bool) -> None:
        self._extractor = extractor
        self._encoded = extractor.encode(corpus.texts)
        self._sizes = np.array([len(row) for row in self._encoded.rows])
        self._traces = extractor.backend.trace(self._encoded.rows, progress=progress)
        self._corpus = corpus
        if extractor.manifest.taught_labels:
            in_full = extractor.decode_all(self._encoded.scored(self._traces[-1].logits))
            self._corpus = _with_taught_entities(corpus, extractor, in_full)
        # [stages - 1, rows]: the highest threshold under which a row gets past each early stage.
        self._least_doubts = np.minimum.accumulate([trace.doubts for trace in self._traces[:-1]])

    def threshold_for(self, share: float) -> float | None:
        """Return the threshold that sends about this share of the pieces to the last stage."""
        if share == 0:
            return None
        if share == 1:
            return 0
        piece_doubts = self._least_doubts[-1].repeat(self._sizes)
        return float(f"{np.quantile(piece_doubts, 1 - share):.4g}")

    def point(self, threshold: float | None) -> Point:
        answered_by = np.zeros(len(self._sizes), dtype=np.intp)
        if threshold is not None:
            answered_by = (self._least_doubts >= threshold).sum(axis=0)
        logits = [self._traces[stage].logits[row] for row, stage in enumerate(answered_by)]
        outcomes = outcomes_of(self._extractor, self._encoded.scored(logits), self._corpus)

        shares = []
        seconds = 0.0
        for index, trace in enumerate(self._traces):
            share = float(self._sizes[answered_by >= index].sum() / self._sizes.sum())
            shares.append(share)
            seconds += share * trace.added_seconds
        speed = self._traces[-1].seconds_alone / seconds
        return Point(threshold, tuple(shares), outcomes.scores().f1 or 0.0, speed)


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
