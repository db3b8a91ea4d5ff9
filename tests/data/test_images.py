import io
import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from tests.data.inspection import dataset_of, masks_of, refusal
from tests.data.layouts import generate, save, write_folders
from vinebench.errors import UserError
from vinebench.media.images import MAX_PIXELS, decode_image, find_images

FRAMES = generate(train=4, test=1)
PHOTO = FRAMES[0].photo
GREY = PHOTO[..., 1] | 16
AS_STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def _encoded(picture, form="PNG", **options):
    buffer = io.BytesIO()
    (Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save(buffer, form, **options)
    return buffer.getvalue()


def _exif(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def png_header(width, height):
    """A PNG that states a size and holds no pixels."""
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), b"IDAT", b"IEND"]
    return b"\x89PNG\r\n\x1a\n" + b"".join(struct.pack(f">I{len(c)}sI", len(c) - 4, c, zlib.crc32(c)) for c in chunks)


@pytest.mark.parametrize("form", ["PNG", "TIFF"])
@pytest.mark.parametrize("orientation", AS_STORED)
def test_exif_orientation_is_applied(orientation, form):
    decoded = decode_image(_encoded(AS_STORED[orientation](PHOTO), form, exif=_exif(orientation)))
    assert decoded.flags.writeable
    assert np.array_equal(decoded, PHOTO)


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_masks_of_rotated_photos(tmp_path, suffix):
    frames = generate(train=6, test=2)
    for frame, (orientation, stored) in zip(frames, AS_STORED.items(), strict=True):
        save(tmp_path / f"images/{frame.stem}.{suffix}", stored(frame.photo), exif=_exif(orientation))
        save(tmp_path / f"masks/{frame.stem}.png", frame.mask)
    assert {(sample.width, sample.height) for sample in dataset_of(tmp_path).train} == {(96, 72)}
    for frame, stored in zip(frames, AS_STORED.values(), strict=True):
        save(tmp_path / f"masks/{frame.stem}.png", stored(frame.mask))
    assert "mask_orientation: stored" in refusal(tmp_path)
    save(tmp_path / "dataset.yaml", "mask_orientation: stored")
    masks = masks_of(tmp_path)
    assert all(np.array_equal(masks[f"{frame.stem}.{suffix}"], frame.mask) for frame in frames)


@pytest.mark.parametrize(
    "picture",
    [
        GREY,
        GREY * np.uint16(257),
        GREY * np.uint16(16),
        *(Image.fromarray(GREY).convert(m) for m in ("P", "LA", "RGBA")),
    ],
    ids=["grey", "16-bit", "12-bit", "palette", "LA", "RGBA"],
)
def test_other_modes_keep_their_levels(picture):
    assert np.array_equal(decode_image(_encoded(picture)), np.stack([GREY] * 3, axis=2))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not an image"),
        (_encoded(PHOTO, "JPEG")[:-400], "damaged"),
        (_encoded(PHOTO)[:-400], "damaged"),
        (_encoded(Image.fromarray(PHOTO).convert("RGBX"), "TIFF"), "bands"),
        (_encoded(GREY.astype(np.float32), "TIFF"), "floating-point"),
        (png_header(MAX_PIXELS // 1000 + 1, 1000), "80 megapixels"),
        (png_header(100_000, 100_000), "80 megapixels"),
    ],
    ids=["empty", "cut JPEG", "cut PNG", "four bands", "float", "past the limit", "far past the limit"],
)
def test_refusals(tmp_path, data, message):
    with pytest.raises(UserError, match=message):
        decode_image(data)
    save(write_folders(tmp_path, FRAMES) / "unlabeled/x.png", data)
    assert message in refusal(tmp_path)


def test_finding_images_skips_litter_and_survives_a_loop_of_links(tmp_path):
    for name in ("10.jpg", "2.JPG", "a/1.png", "._2.JPG", "__MACOSX/3.jpg", ".git/4.png", "notes.txt"):
        save(tmp_path / name, b"")
    (tmp_path / "a" / "up").symlink_to(tmp_path)
    assert [path.relative_to(tmp_path).as_posix() for path in find_images(tmp_path)] == ["2.JPG", "10.jpg", "a/1.png"]
