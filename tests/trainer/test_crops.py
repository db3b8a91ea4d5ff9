import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.trainer.tasks import example
from vinebench.study.recipe import Recipe
from vinebench_trainer.training.augment import cutmix, warp
from vinebench_trainer.training.batches import Draw, load_batches
from vinebench_trainer.training.crops import CropSampler


def crops(masks, size, count, seed=0, **settings):
    """Images (N, 3, h, w) that are white wherever their masks (N, h, w) are not 0."""
    examples = [example(np.dstack([255 * (mask > 0).astype(np.uint8)] * 3), mask) for mask in masks]
    sampler = CropSampler(examples, size, Recipe(**settings), (seed,))
    draw = Draw([sampler.crop(number) for number in range(count)])
    return warp(next(load_batches(lambda index: draw, [0], sampler.window_size, torch.device("cpu"))))


def corner(height, width):
    mask = np.zeros((height, width), np.uint8)
    mask[: height // 2, : width // 3] = 1
    return mask


@pytest.mark.parametrize("settings", [{}, {"rotation": 180, "vertical_flip": True}, {"base": "paper"}])
@given(seed=st.integers(0, 10**6), sizes=st.lists(st.tuples(*[st.integers(24, 140)] * 2), min_size=1, max_size=3))
def test_a_crop_moves_image_and_mask_together_and_reads_nothing_outside_them(settings, seed, sizes):
    images, masks = crops([corner(*size) for size in sizes], (32, 48), 6, seed, **settings)
    assert images.shape == (6, 3, 32, 48)
    assert masks.max() <= 1
    assert ((images[:, 0] > 0.5) == masks).float().mean() > 0.97


def test_crops_favour_a_class_that_is_small_and_in_one_image_of_twenty():
    masks = [np.zeros((200, 200), np.uint8) for _ in range(20)]
    masks[7][:12, :12] = 1
    assert crops(masks, (32, 32), 200)[1].flatten(1).any(1).float().mean() > 0.15


@pytest.mark.parametrize(
    ("settings", "upside_down", "sideways"),
    [({}, False, False), ({"vertical_flip": True}, True, False), ({"rotation": 180}, True, True)],
)
def test_the_sky_stays_on_top_unless_the_recipe_says_otherwise(settings, upside_down, sideways):
    mask = np.zeros((40, 40), np.uint8)
    mask[:20] = 1
    sky = crops([mask], (40, 40), 60, **settings)[1].float()
    assert bool((sky[:, -1].mean(1) > sky[:, 0].mean(1)).any()) == upside_down
    assert bool((sky[..., 0] != sky[..., -1]).any()) == sideways


def test_fixed_views_come_back():
    images, _ = crops([corner(60, 80), corner(70, 90)], (32, 32), 24, views=3)
    assert len(images.flatten(1).unique(dim=0)) <= 6


def test_cutmix_takes_image_and_mask_from_the_same_crop():
    masks = torch.arange(3)[:, None, None].expand(3, 8, 8)
    boxes = torch.tensor([[0, 0, 0, 0], [2, 1, 4, 6], [0, 0, 8, 8]]).float()
    images, mixed = cutmix(masks[:, None].float(), masks, boxes)
    assert torch.equal(images[:, 0], mixed.float())
    assert (mixed != masks).sum((1, 2)).tolist() == [0, 10, 64]
