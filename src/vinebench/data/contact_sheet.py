"""One picture of masks laid over their images, which shows a misread dataset at a glance."""

import io
import math

from PIL import Image, ImageDraw, ImageFont

from vinebench.data.dataset import Sample
from vinebench.data.prepare import Prepared
from vinebench.media.images import decode_image

_TILE = (320, 240)
_COLUMNS = 6
_TILES_PER_SPLIT = 12
_LINE = 22


def contact_sheet(prepared: Prepared, form: str) -> bytes:
    """Returns a picture in the format `form`, of images spread evenly over each split, with their masks."""
    dataset, font = prepared.dataset, ImageFont.load_default(13)
    tiles = []
    for split in ("train", "val", "test"):
        samples: tuple[Sample, ...] = getattr(dataset, split)
        count = min(len(samples), max(1, _TILES_PER_SPLIT // len(dataset.labelsets)))
        for sample in (samples[index * len(samples) // count] for index in range(count)):
            for labelset in sample.masks:
                place = f"{split}, {labelset}" if len(dataset.labelsets) > 1 else split
                tiles.append((f"{place}: {sample.name.rpartition('/')[2]}", _overlay(prepared, sample, labelset)))

    width, height = _TILE[0] + 4, max(tile.height for _, tile in tiles) + _LINE + 4
    top = _LINE * math.ceil(len(dataset.classes) / _COLUMNS) + 8
    sheet = Image.new("RGB", (_COLUMNS * width, top + height * math.ceil(len(tiles) / _COLUMNS)), "white")
    draw = ImageDraw.Draw(sheet)
    for index, each in enumerate(dataset.classes):
        x, y = index % _COLUMNS * width + 2, index // _COLUMNS * _LINE + 4
        draw.rectangle((x, y, x + 15, y + 15), each.color, "black")
        draw.text((x + 22, y), each.name[:40], "black", font)
    for index, (caption, tile) in enumerate(tiles):
        x, y = index % _COLUMNS * width + 2, top + index // _COLUMNS * height
        draw.text((x, y + 4), caption[:48], "black", font)
        sheet.paste(tile, (x, y + _LINE))
    buffer = io.BytesIO()
    sheet.save(buffer, form)
    return buffer.getvalue()


def _overlay(prepared: Prepared, sample: Sample, labelset: str) -> Image.Image:
    scale = min(_TILE[0] / sample.width, _TILE[1] / sample.height)
    size = max(1, round(sample.width * scale)), max(1, round(sample.height * scale))
    photo = Image.fromarray(decode_image(prepared.read(sample.image))).resize(size)
    with Image.open(io.BytesIO(prepared.read(sample.masks[labelset].file))) as mask:
        return Image.blend(photo, mask.resize(size, Image.Resampling.NEAREST).convert("RGB"), 0.45)
