import math
from typing import get_args

import numpy as np
import pytest
import torch
from sklearn.utils import compute_class_weight

from surespan.heads.base import IGNORED
from surespan.training.config import BaseLoss, TrainConfig
from surespan.training.losses import ChoiceLoss, make_loss


@pytest.fixture
def batch():
    torch.manual_seed(0)
    tags = torch.randint(0, 4, (6, 9))
    tags[torch.rand(6, 9) < 0.3] = IGNORED
    return torch.randn(6, 9, 4), tags


def test_a_worked_example():
    logits = torch.tensor([[[0.8, 0.2], [0.5, 0.5], [0.75, 0.25], [0.01, 0.99]]]).log()
    tags = torch.tensor([[0, 0, 1, IGNORED]])
    outside, entity = -math.log(0.8) - math.log(0.5), -math.log(0.25)
    expected = 0.3 * (outside + entity) / 3 + 0.7 * outside / 3
    assert ChoiceLoss(outside=0, mom_lambda=0.3)(logits, tags).item() == pytest.approx(expected)


@pytest.mark.parametrize("weight", [1.0, 0.5, 0.05])
def test_mom_is_cross_entropy_weighted_against_entity_tags(batch, weight):
    logits, tags = batch
    weights = torch.tensor([weight, weight, 1, weight])
    total = torch.nn.functional.cross_entropy(logits.mT, tags, weights, reduction="sum")
    found = ChoiceLoss(outside=2, mom_lambda=weight)(logits, tags)
    torch.testing.assert_close(found, total / (tags != IGNORED).sum())


def test_parts_of_one_update_add_up_to_the_whole(batch):
    logits, tags = batch
    loss, words = ChoiceLoss(outside=0, mom_lambda=0.5), (tags != IGNORED).sum()
    parts = loss(logits[:2], tags[:2], words) + loss(logits[2:], tags[2:], words)
    torch.testing.assert_close(parts, loss(logits, tags))


def loss_for(counts=(1, 1), **settings):
    paths = dict.fromkeys(["train", "dev", "model", "out"], "x")
    return make_loss(TrainConfig(**paths, **settings), outside=0, counts=counts)


# Three words' probabilities, whose gold classes are 0, 0 and 1.
P = [[0.8, 0.2], [0.4, 0.6], [0.3, 0.7]]
CE = [-math.log(0.8), -math.log(0.4), -math.log(0.7)]
FOCAL = [0.2**2 * CE[0], 0.6**2 * CE[1], 0.3**2 * CE[2]]
WRONG = [-math.log(0.2), -math.log(0.6), -math.log(0.3)]
Q = [0.8**0.5 * 0.2, 0.4**0.5 * 0.6, 0.3**0.5 * 0.7]
DICE = 1 - (2 * Q[2] + 2) / (sum(q * q for q in Q) + 1 + 2)
ON_DICE = {"head": "mrc", "dice_alpha": 0.5, "dice_gamma": 2}
SQUARED = {"loss": "focal", "focal_gamma": 2}
WORKED = [
    ({"loss": "ce"}, sum(CE) / 3),
    ({"loss": "bce", "head": "mrc"}, sum(CE) / 3),
    ({"loss": "focal"}, (0.2 * CE[0] + 0.6 * CE[1] + 0.3 * CE[2]) / 3),
    ({"loss": "mom"}, (sum(CE[:2]) + 0.75 * CE[2]) / 3),
    (SQUARED, sum(FOCAL) / 3),
    ({"loss": "focal", "focal_gamma": 0}, sum(CE) / 3),
    ({**SQUARED, "focal_alpha": 0.7}, (0.3 * sum(FOCAL[:2]) + 0.7 * FOCAL[2]) / 3),
    ({"loss": "weighted", "counts": [9, 1]}, (10 / 18 * sum(CE[:2]) + 10 / 2 * CE[2]) / 3),
    ({"smoothing": 0.2}, (0.9 * sum(CE) + 0.1 * sum(WRONG)) / 3),
    (
        {"loss": "mom", "mom_base": "focal", "focal_gamma": 2, "mom_lambda": 0.3},
        (sum(FOCAL[:2]) + 0.3 * FOCAL[2]) / 3,
    ),
    ({"loss": "dice", **ON_DICE}, DICE),
    (
        {"loss": "mom", "mom_base": "dice", "mom_lambda": 0.3, **ON_DICE},
        0.3 * DICE + 0.7 * sum(CE[:2]) / 3,
    ),
]


@pytest.mark.parametrize(("settings", "expected"), WORKED, ids=lambda v: str(v)[:60])
def test_each_loss_follows_its_formula_and_ignores_padding(settings, expected):
    logits = torch.tensor([*P, [0.01, 0.99]]).log().requires_grad_()
    found = loss_for(**settings)(logits, torch.tensor([0, 0, 1, IGNORED]))
    assert found.item() == pytest.approx(expected, rel=1e-5)
    found.backward()
    assert logits.grad[:3].all()
    assert not logits.grad[3].any()


def test_smoothing_and_binary_losses_agree_with_pytorch(batch):
    logits, tags = batch
    expected = torch.nn.functional.cross_entropy(logits.mT, tags, label_smoothing=0.1)
    torch.testing.assert_close(loss_for(smoothing=0.1)(logits, tags), expected)
    odds, truth = logits[..., 0], (tags > 1).long()
    expected = torch.nn.functional.binary_cross_entropy_with_logits(odds, truth.float())
    torch.testing.assert_close(loss_for()(torch.stack([0 * odds, odds], -1), truth), expected)


def test_class_weights_are_those_of_scikit_learn():
    expected = compute_class_weight("balanced", classes=np.arange(3), y=[0] * 7 + [1] * 2 + [2])
    weights = loss_for(loss="weighted", counts=[7, 2, 1, 0]).weights
    assert weights[:3] == pytest.approx(expected)


@pytest.mark.parametrize("base", get_args(BaseLoss))
def test_mom_at_lambda_one_is_its_base_loss(batch, base):
    logits, tags = batch[0][..., :2], batch[1].clamp(max=1)
    shared = {"head": "mrc" if base in ("bce", "dice") else "tagger", "counts": [5, 1]}
    plain = loss_for(loss=base, **shared)(logits, tags)
    assert loss_for(loss="mom", mom_base=base, mom_lambda=1, **shared)(logits, tags) == plain
    assert loss_for(loss="mom", mom_base=base, **shared)(logits, tags) != plain


@pytest.mark.parametrize("gold", [0, 1, IGNORED])
@pytest.mark.parametrize("odds", [-1e4, -20.0, 20.0, 1e4])
def test_gradients_are_finite_at_certainty_and_with_no_word(gold, odds):
    steep = [{"loss": "focal", "focal_gamma": 0.1}, {"loss": "dice", "head": "mrc"}]
    for settings in [*(settings for settings, _ in WORKED), *steep]:
        logits = torch.tensor([[0, odds]], requires_grad=True)
        loss = loss_for(**settings)(logits, torch.tensor([gold]))
        loss.backward()
        assert loss.isfinite()
        assert logits.grad.isfinite().all(), settings
