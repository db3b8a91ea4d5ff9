from hypothesis import given
from hypothesis import strategies as st

from vinebench.data.discovery.pairing import Pairer

NUMBERS = st.sets(st.integers(0, 300), min_size=2, max_size=20)
STYLES = [
    ("IMG_{}.JPG", "img_{}_mask.png"),
    ("color_{}.jpg", "gt_{}.png"),
    ("row 2.5 é {}.jpeg", "row 2.5 e\u0301 {}.jpeg.png"),
    ("{:05d}.png", "mask{}.tif"),
    ("DSC{}.jpg", "{}_truth.png"),
]


@given(NUMBERS, NUMBERS, st.sampled_from(STYLES), st.randoms(use_true_random=False))
def test_files_pair_by_name_whatever_is_missing(images, masks, style, chance):
    image, mask = (f"images/{style[0]}".format, f"masks/{style[1]}".format)
    pairer = Pairer(chance.sample([image(number) for number in sorted(images)], len(images)))
    pairs = pairer.pair(chance.sample([mask(number) for number in sorted(masks)], len(masks)))
    assert pairs.image_of == {mask(number): image(number) for number in images & masks}


@given(st.dictionaries(st.sampled_from(["train", "test/row1", "test/row2", "val/row1"]), NUMBERS, min_size=2), NUMBERS)
def test_a_mask_never_pairs_across_splits_or_places(folders, masks):
    pairer = Pairer([f"images/{folder}/{number}.jpg" for folder, numbers in folders.items() for number in numbers])
    for folder, numbers in folders.items():
        pairs = pairer.pair([f"masks/{folder}/{number}.png" for number in masks])
        assert pairs.image_of == {f"masks/{folder}/{n}.png": f"images/{folder}/{n}.jpg" for n in numbers & masks}


def test_a_mask_that_fits_two_images_is_not_paired():
    pairs = Pairer(["images/a/1.jpg", "images/b/1.jpg"]).pair(["masks/1.png"])
    assert (pairs.image_of, pairs.ambiguous) == ({}, {"masks/1.png": ["images/a/1.jpg", "images/b/1.jpg"]})
