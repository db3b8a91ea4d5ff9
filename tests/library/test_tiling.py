import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from vinebench.media.tiling import MARGIN_SHARE, MAX_TILE_LOGITS, Geometry
from vinebench.study.recipe import Recipe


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


def test_the_typical_image_sets_the_scale():
    assert Recipe().geometry([(480, 640)] * 3, 5) == Geometry(scale=1, height=480, width=640)
    assert Recipe(image_side=1000).geometry([(100, 100), (3000, 4000), (3000, 4000)], 5).scaled(3000, 4000) == (
        750,
        1000,
    )


def test_only_small_images_are_magnified_and_tiles_count_scaled_pixels():
    recipe = Recipe(magnify=1.25, tile=400)
    assert recipe.geometry([(480, 640)], 5) == Geometry(scale=1.25, height=320, width=320)
    assert recipe.geometry([(1536, 2048)], 5) == Geometry(scale=0.5, height=800, width=800)


def test_many_classes_get_smaller_tiles():
    geometry = Recipe(image_side=1000).geometry([(3000, 4000)], 150)
    assert geometry.height * geometry.width * 150 <= MAX_TILE_LOGITS
