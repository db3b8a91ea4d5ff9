import io
import struct
import zlib

import av
import numpy as np
import pytest
from PIL import Image

from tests.data.inspection import dataset_of, masks_of, refusal, said
from tests.data.layouts import generate, save, write_folders
from vinebench.data.prepare import prepare
from vinebench.data.splits.assignment import labelled_samples
from vinebench.errors import UserError
from vinebench.media.images import MAX_PIXELS, decode_image, find_images, is_grey, page_count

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


def deep_file(values, form="png"):
    """A file with 16 bits per channel. Pillow cannot write those in colour."""
    if values.ndim == 2:
        return _encoded(values, form)
    encoder = av.CodecContext.create(form, "w")
    encoder.height, encoder.width = values.shape[:2]
    encoder.pix_fmt = "rgb48le" if form == "tiff" else "rgb48be"
    return bytes(encoder.encode(av.VideoFrame.from_ndarray(values, format="rgb48le"))[0])


@pytest.mark.parametrize("form", ["png", "tiff", "ppm"])
@pytest.mark.parametrize("bits", [8, 10, 12, 16])
@pytest.mark.parametrize("color", [False, True])
def test_one_bit_depth_serves_the_dataset_whatever_one_pixel_holds(tmp_path, color, bits, form):
    photos = {frame.stem: frame.photo if color else frame.photo[..., 1] for frame in FRAMES}
    for frame in FRAMES:
        values = photos[frame.stem].astype(np.uint16) << (bits - 8)
        values[0, 0] = 60_000 if frame is FRAMES[0] else 0
        save(tmp_path / f"images/{frame.stem}.{form}", deep_file(values, form))
        save(tmp_path / f"masks/{frame.stem}.png", frame.mask)
    prepared = prepare(str(tmp_path))
    assert (prepared.dataset.bit_depth, prepared.dataset.color) == (bits, color)
    for sample in labelled_samples(prepared.dataset):
        stored = decode_image(prepared.read(sample.image))
        assert (stored[1:] == np.atleast_3d(photos[sample.name[7:17]])[1:]).all()
        assert np.array_equal(stored, decode_image((tmp_path / sample.name).read_bytes(), bits))


def test_a_stated_bit_depth_changes_the_photos_and_keeps_the_test_images(tmp_path):
    for frame in generate(train=10, test=0):
        save(tmp_path / f"images/{frame.stem}.png", frame.photo[..., 1] * np.uint16(16))
        save(tmp_path / f"masks/{frame.stem}.png", frame.mask)
    before = dataset_of(tmp_path)
    save(tmp_path / "dataset.yaml", "bit_depth: 14")
    after = prepare(str(tmp_path), [before])
    assert (after.dataset.bit_depth, after.earlier) == (14, before)
    assert decode_image(after.read(after.dataset.test[0].image)).max() < 64


@pytest.mark.parametrize("form", ["PNG", "TIFF"])
@pytest.mark.parametrize("orientation", AS_STORED)
def test_deep_photos_are_turned_upright(orientation, form):
    data = _encoded(AS_STORED[orientation](GREY * np.uint16(4)), form, exif=_exif(orientation))
    assert np.array_equal(decode_image(data, bit_depth=10)[..., 0], GREY)


@pytest.mark.parametrize("options", [{"quality": 60}, {"quality": 98}, {"optimize": True}, {"progressive": True}])
def test_zeros_in_a_jpeg_are_damage_unless_they_are_padding_or_a_flat_area(options):
    photo = np.tile(PHOTO, (4, 4, 1))
    whole = _encoded(photo, "JPEG", **options)
    half = whole[: len(whole) // 2]
    damaged = [half + bytes(len(half)), half + bytes(len(half)) + whole[-2:]]
    for data in damaged[: 1 if "progressive" in options else 2]:
        with pytest.raises(UserError, match="damaged"):
            decode_image(data)
    for padded in (whole + bytes(5000), whole[:-2] + bytes(5000) + whole[-2:]):
        assert np.array_equal(decode_image(padded), decode_image(whole))
    assert not decode_image(_encoded(np.pad(photo, ((0, 1200), (0, 0), (0, 0))), "JPEG", **options))[-1].any()


def test_pages_grey_photos_and_a_fourth_band_are_named(tmp_path):
    pages = _encoded(PHOTO, "TIFF", save_all=True, append_images=[Image.fromarray(GREY)])
    assert (page_count(pages), page_count(_encoded(PHOTO))) == (2, 1)
    assert is_grey(decode_image(_encoded(np.dstack([GREY] * 3), "JPEG"))) and not is_grey(PHOTO)
    save(write_folders(tmp_path, FRAMES) / "unlabeled/pages.tif", pages)
    save(tmp_path / "unlabeled/bands.png", np.dstack([PHOTO, GREY]))
    save(tmp_path / "unlabeled/cutout.png", np.dstack([PHOTO, (FRAMES[0].mask > 0) * np.uint8(255)]))
    warnings = said(dataset_of(tmp_path), "warning")
    assert ["pages.tif" in warnings, "bands.png" in warnings, "cutout.png" in warnings] == [True, True, False]
