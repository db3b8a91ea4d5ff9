import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from vinebench.data.dataset import IGNORE
from vinebench_trainer.training.loss import SegmentationLoss


@given(st.integers(0, 1000), st.lists(st.floats(0.1, 10), min_size=2, max_size=5))
def test_the_loss_is_weighted_cross_entropy_plus_dice(seed, weights):
    torch.manual_seed(seed)
    logits, masks = 3 * torch.randn(3, len(weights), 6, 7), torch.randint(len(weights) + 1, (3, 6, 7))
    masks[masks == len(weights)] = IGNORE
    probabilities = logits.softmax(1).permute(1, 0, 2, 3)[:, masks != IGNORE]
    truth = masks[masks != IGNORE]
    dice = [
        2 * probabilities[c, truth == c].sum() / (probabilities[c].sum() + (truth == c).sum()) for c in truth.unique()
    ]
    expected = F.cross_entropy(logits, masks, torch.tensor(weights), ignore_index=IGNORE) + 2 * (
        1 - sum(dice) / len(dice)
    )
    loss = SegmentationLoss(weights, 2, log_dice=False)(logits, masks, labelled=2)
    assert float(loss.total) == pytest.approx(float(expected), rel=1e-4)
    assert float(loss.cross_entropy) == pytest.approx(
        float(F.cross_entropy(logits[:2], masks[:2], ignore_index=IGNORE)), rel=1e-4
    )


def test_a_batch_that_is_all_ignored_has_no_loss():
    logits = torch.randn(2, 3, 8, 8, requires_grad=True)
    loss = SegmentationLoss([1, 1, 1])(logits, torch.full((2, 8, 8), IGNORE)).total
    loss.backward()
    assert loss == 0
    assert not logits.grad.any()


def test_log_dice_pulls_hardest_on_a_class_that_is_not_yet_predicted():
    masks = torch.zeros(1, 100, 100, dtype=torch.long)
    masks[0, 0, :20] = 1

    def pull(loss):
        logits = torch.tensor([5.0, 0.0]).view(1, 2, 1, 1).repeat(1, 1, 100, 100).requires_grad_()
        loss(logits, masks).total.backward()
        return -logits.grad[0, 1, 0, :20].sum()

    assert pull(SegmentationLoss([1, 1])) > 20 * pull(SegmentationLoss([1, 1], log_dice=False))


def test_logits_of_half_the_size_are_compared_without_a_shift():
    masks = (torch.arange(9) >= 3).long().expand(2, 9, 9)  # The edge lies in the middle of the second block.
    logits = torch.zeros(2, 2, 4, 4, requires_grad=True)
    SegmentationLoss([1, 1], 0)(logits, masks).total.backward()
    assert logits.grad[:, 1].sum((0, 1)).sign().tolist() == [1, 0, -1, -1]
