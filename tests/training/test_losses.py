import math

import pytest
import torch

from surespan.tagger.head import IGNORED
from surespan.training.losses import TaggerLoss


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
    assert TaggerLoss(outside=0, mom_lambda=0.3)(logits, tags).item() == pytest.approx(expected)


@pytest.mark.parametrize("weight", [1.0, 0.5, 0.05])
def test_mom_is_cross_entropy_weighted_against_entity_tags(batch, weight):
    logits, tags = batch
    weights = torch.tensor([weight, weight, 1, weight])
    total = torch.nn.functional.cross_entropy(logits.mT, tags, weights, reduction="sum")
    found = TaggerLoss(outside=2, mom_lambda=weight)(logits, tags)
    torch.testing.assert_close(found, total / (tags != IGNORED).sum())


def test_parts_of_one_update_add_up_to_the_whole(batch):
    logits, tags = batch
    loss, words = TaggerLoss(outside=0, mom_lambda=0.5), (tags != IGNORED).sum()
    parts = loss(logits[:2], tags[:2], words) + loss(logits[2:], tags[2:], words)
    torch.testing.assert_close(parts, loss(logits, tags))


@pytest.mark.parametrize("tag", [0, 1, IGNORED])
def test_gradients_are_finite_at_certainty_and_with_no_word(tag):
    logits = torch.tensor([[[1e4, -1e4]]], requires_grad=True)
    TaggerLoss(outside=0, mom_lambda=0.5)(logits, torch.tensor([[tag]])).backward()
    assert logits.grad.isfinite().all()
