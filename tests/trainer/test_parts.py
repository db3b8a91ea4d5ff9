import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from vinebench.data.dataset import IGNORE
from vinebench.errors import UserError
from vinebench.study.recipe import Recipe
from vinebench.study.study_file import Resources
from vinebench_trainer.driver.shares import Node
from vinebench_trainer.hardware import Machine
from vinebench_trainer.training.augment import paper_view, weak_view
from vinebench_trainer.training.freezing import cache_features
from vinebench_trainer.training.loss import segmentation_loss
from vinebench_trainer.training.schedule import phases

CPU = torch.device("cpu")


@pytest.mark.parametrize("view", [weak_view, paper_view])
@given(seed=st.integers(0, 10**6), height=st.integers(24, 90), width=st.integers(24, 90))
def test_a_view_moves_image_and_mask_together(view, seed, height, width):
    mask = torch.zeros(height, width, dtype=torch.uint8)
    mask[: height // 2, : width // 3] = 1
    image, moved = view((mask * 255).expand(3, -1, -1), mask, (32, 48), CPU, np.random.default_rng(seed))
    assert image.shape == (3, 32, 48)
    assert ((image[0] > 0.5) == moved).float().mean() > 0.97


def test_crops_favour_a_rare_class():
    mask = torch.zeros(400, 400, dtype=torch.uint8)
    mask[:40, :40] = 1  # An evenly placed crop meets this corner about once in a hundred times.
    rng = np.random.default_rng(0)
    assert np.mean([weak_view(mask.expand(3, -1, -1), mask, (64, 64), CPU, rng)[1].any() for _ in range(200)]) > 0.15


def test_a_batch_that_is_all_ignored_has_no_loss():
    logits = torch.randn(2, 3, 8, 8, requires_grad=True)
    loss = segmentation_loss(logits, torch.full((2, 8, 8), IGNORE), 1.0)
    loss.backward()
    assert loss == 0
    assert not logits.grad.any()


def test_missing_a_rare_class_costs_more_than_its_share():
    masks = torch.zeros(1, 20, 20, dtype=torch.long)
    masks[0, 0, :4] = 1
    blind = torch.tensor([5.0, 0.0]).view(1, 2, 1, 1).expand(1, 2, 20, 20)
    assert segmentation_loss(blind, masks, 1.0) > 5 * segmentation_loss(blind, masks, 0.0)


@given(st.integers(1, 5000), st.integers(1, 20), st.sampled_from(["default", "paper"]))
def test_a_schedule_keeps_to_its_steps_and_validates_at_the_end(steps, validations, base):
    schedule = phases(Recipe(base=base, steps=steps, validations=validations), 0.01, 7)
    assert sum(phase.steps for phase in schedule) == (steps if base == "default" else min(steps, 40 * 7))
    assert all(min(phase.checks) >= 1 and max(phase.checks) == phase.steps for phase in schedule)


def test_cached_features_are_computed_once_per_image():
    class Encoder(torch.nn.Module):
        seen = 0

        def forward(self, images):
            self.seen += len(images)
            return [images * 2, images.sum(1, keepdim=True)]

    images, encoder = torch.rand(3, 3, 4, 4), Encoder()
    cache_features(encoder)
    encoder(images)
    assert all(map(torch.equal, encoder(images.flip(0)), Encoder()(images.flip(0))))
    assert encoder.seen == 3


@pytest.mark.parametrize(
    ("cpus", "gpus", "memory_gb", "trials", "wanted", "expected"),
    [
        (2, 0, 16, 10, {}, (1, [0, 0, 0], 2)),
        (16, 0, 9, 10, {}, (8, [0, 0, 0], 2)),
        (16, 0, 64, 1, {}, (16, [0, 0, 0], 1)),
        (16, 2, 64, 10, {}, (2, [0.25, 0.5, 1], 8)),
        (16, 2, 64, 10, {"gpus": 1}, (8, [1, 1, 1], 2)),
        (4, 0, 2, 10, {"cpus": 1}, (1, [0, 0, 0], 1)),
    ],
)
def test_trials_are_fitted_to_the_machine(cpus, gpus, memory_gb, trials, wanted, expected):
    node = Node(Machine("cpu", cpus, "gpu", 24), gpus, memory_gb)
    share = node.share(Resources(**wanted), {"small": 1, "medium": 5, "large": 10}, trials)
    assert (share.cpus, list(share.gpus.values()), share.at_once) == expected


def test_resources_that_no_machine_has_are_refused():
    with pytest.raises(UserError, match="a worker has 2 and 0"):
        Node(Machine("cpu", 2), 0, 16).share(Resources(gpus=1), {"any": 1}, 1)
