"""Which model answers, and how the rule is chosen."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surespan import Extractor, InputError
from surespan.backends.backend import Backend
from surespan.backends.base import Output, Stage
from surespan.calibration.routing import RoutingGoal, choose_routing
from surespan.calibration.scorer import Scorer
from surespan.confidence.efforts import Routing
from surespan.corpus import Corpus, read_corpus
from surespan.eval.evaluate import evaluate
from tests.support import DEV, confidences, spans


class Known(Stage):
    """Piece n has the logits (sign * n, 0). Padding, being piece 0, is in the most doubt."""

    provider, max_batch_tokens = "known", 6

    def __init__(self, sign):
        self.sign = sign

    def forward(self, pieces, mask, *_):
        return Output(np.stack([self.sign * pieces, 0 * pieces], axis=-1).astype(np.float32))


@given(st.lists(st.lists(st.integers(1, 6), min_size=1, max_size=9)), st.integers(0, 6))
def test_a_row_goes_on_by_its_least_sure_piece(rows, last_doubtful):
    """The second stage is twice as sure as the first, and the third is told by its sign."""
    threshold = 1 / (1 + np.exp(last_doubtful + 0.5))
    backend = Backend(Known(1), [lambda: Known(2), lambda: Known(-1)], Routing(threshold=threshold))
    answers = backend.run(rows)
    for row, logits, stage in zip(rows, answers.logits, answers.stages, strict=True):
        assert stage == (min(row) <= last_doubtful) + (2 * min(row) <= last_doubtful)
        assert logits[:, 0].tolist() == [(1, 2, -1)[stage] * piece for piece in row]


def test_a_stage_that_no_row_can_reach_is_never_opened():
    backend = Backend(Known(1), [pytest.fail])
    backend.warm_up()
    assert backend.run([[0, 1]]).logits[0][:, 0].tolist() == [0, 1]


@pytest.mark.parametrize("precision", ["fp32", "int8"])
def test_a_text_gets_the_same_answer_alone_and_in_a_batch(cascade_bundle, precision):
    extractor, texts = Extractor.load(cascade_bundle, "cpu", precision), read_corpus(DEV).texts
    together, alone = extractor.extract(texts), [extractor.extract([text])[0] for text in texts]
    assert spans(together) == spans(alone)
    tolerance = 1e-5 if precision == "fp32" else 0
    assert confidences(together) == pytest.approx(confidences(alone), abs=tolerance)


def test_the_curve_runs_from_the_student_to_the_teacher_and_tells_the_truth(cascade, on_onnx):
    corpus = read_corpus(DEV)
    routed, curve = choose_routing(cascade, [corpus], RoutingGoal(max_f1_loss=3), Scorer())
    first, last = curve.points[0], curve.points[-1]
    assert (first.threshold, first.teacher_share, last.teacher_share) == (None, 0, 1)
    assert last.f1 == evaluate(on_onnx, corpus, resamples=0).overall.f1
    assert curve.chosen.f1 == evaluate(routed, corpus, resamples=0).overall.f1
    at = curve.points.index(curve.chosen)
    assert all(point.f1 >= last.f1 - 0.03 for point in curve.points[at:])
    assert at == 0 or curve.points[at - 1].f1 < last.f1 - 0.03


def test_several_corpora_count_equally_whatever_their_size(cascade):
    examples = read_corpus(DEV).examples
    corpora = [Corpus("few", examples[:15]), Corpus("many", examples[15:])]
    routed, curve = choose_routing(cascade, corpora, RoutingGoal(teacher_share=0.5), Scorer())
    each = [evaluate(routed, corpus, resamples=0).overall.f1 for corpus in corpora]
    assert each[0] != each[1]
    assert curve.chosen.f1 == pytest.approx(np.mean(each))


@pytest.mark.parametrize(
    ("goal", "message"),
    [
        ({"max_f1_loss": 1, "teacher_share": 0}, "Give one"),
        ({"max_f1_loss": -1}, "is -1. Give points"),
        ({"teacher_share": 20}, "is 20. Give a share"),
    ],
)
def test_a_wrong_goal(goal, message):
    with pytest.raises(InputError, match=message):
        RoutingGoal(**goal)
