import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vinebench.media.tiling import MARGIN_SHARE, MAX_TILE_LOGITS, Geometry, resize_nearest


@given(st.integers(1, 300), st.integers(1, 300), st.integers(1, 90), st.integers(8, 90))
def test_tiles_write_each_pixel_once_from_its_own_place(height, width, tile_height, tile_width):
    image = np.arange(height * width).reshape(height, width)
    writes = np.zeros_like(image)
    for tile in Geometry(scale=1, height=tile_height, width=tile_width).tiles(height, width):
        seen = image[tile.read]
        assert seen.shape == (min(height, tile_height), min(width, tile_width))
        assert (seen[tile.keep] == image[tile.write]).all()
        assert tile.read[1].start == 0 or tile.keep[1].start >= tile_width // MARGIN_SHARE
        assert tile.read[1].stop == width or tile_width - tile.keep[1].stop >= tile_width // MARGIN_SHARE
        writes[tile.write] += 1
    assert (writes == 1).all()


def fit(sizes, classes=5, **options):
    return Geometry.fit(sizes, classes, **{"image_side": 1024, "magnify": 1, "tile": 1024} | options)


def test_the_typical_image_sets_the_scale():
    assert fit([(480, 640)] * 3) == Geometry(scale=1, height=480, width=640, frame=(480, 640))
    assert fit([(100, 100), (3000, 4000), (3000, 4000)], image_side=1000).scaled(3000, 4000) == (750, 1000)


def test_only_small_images_are_magnified_and_tiles_count_scaled_pixels():
    small, large = (fit([size], magnify=1.25, tile=400) for size in ((480, 640), (1536, 2048)))
    assert (small.scale, small.height, small.width) == (1.25, 320, 320)
    assert (large.scale, large.height, large.width) == (0.5, 800, 800)


def test_many_classes_get_smaller_tiles():
    geometry = fit([(3000, 4000)], 150, image_side=1000)
    assert geometry.height * geometry.width * 150 <= MAX_TILE_LOGITS


def test_tiles_shrink_towards_the_crop_where_they_would_overlap_for_nothing():
    geometry = fit([(480, 640)], tile=448, crop=288)
    assert (geometry.height, geometry.width, geometry.tile_count(480, 640)) == (288, 384, 4)


@given(st.integers(20, 4000), st.integers(20, 4000), st.integers(64, 1024), st.integers(32, 1024), st.floats(1, 4))
def test_shrunk_tiles_are_no_more_and_still_hold_the_crop(height, width, tile, crop, magnify):
    whole, shrunk = (fit([(height, width)], tile=tile, crop=each, magnify=magnify) for each in (None, crop))
    assert shrunk.tile_count(height, width) == len(list(whole.tiles(height, width)))
    sides = (each.scaled(each.height, each.width) for each in (whole, shrunk))
    assert all(min(crop, before) <= after <= before for before, after in zip(*sides, strict=True))


@pytest.mark.parametrize(
    ("size", "zoom", "working"),
    [
        ((240, 320), None, (480, 640)),
        ((3000, 4000), None, (480, 640)),
        ((480, 656), None, (480, 640)),
        ((4000, 3000), None, (640, 480)),
        ((1080, 1920), None, (1080, 1920)),
        ((960, 1280), 1, (960, 1280)),
        ((1080, 1920), 0.5, (540, 960)),
    ],
)
def test_an_image_of_the_training_shape_takes_the_training_size(size, zoom, working):
    assert fit([(480, 640)]).working_size(*size, zoom) == working


def test_a_geometry_from_the_first_release_resizes_nothing_and_is_written_as_before():
    geometry = Geometry(scale=1, height=480, width=640)
    assert geometry.working_size(240, 320) == (240, 320)
    assert geometry.model_dump() == {"scale": 1, "height": 480, "width": 640}


@given(st.integers(1, 4), st.integers(8, 40))
def test_a_prediction_is_made_at_the_training_size_and_scaled_back(factor, tile):
    image = np.kron(np.random.default_rng(0).integers(2, size=(3, 4)), np.ones((8, 8))).astype(np.uint8)
    large = resize_nearest(image, (24 * factor, 32 * factor))
    geometry, calls = Geometry(scale=1, height=tile, width=tile, frame=(24, 32)), []

    def model(pixels):
        calls.append(pixels.shape)
        return pixels[0, ..., 0] > 127, pixels[0].transpose(2, 0, 1) > 127

    mask, planes = geometry.predict(np.dstack([255 * large] * 3), model)
    assert calls == [(1, tile, tile, 3)] * geometry.tile_count(24, 32)
    assert np.array_equal(mask, large)
    assert np.array_equal(planes, [large] * 3)
