"""Images, masks and error maps, shrunk and laid out side by side."""

import base64
import io
import zipfile
from collections.abc import Sequence
from html import escape
from threading import Lock
from typing import NamedTuple

import numpy as np
import streamlit as st
from cachetools import LRUCache, cached
from PIL import Image, ImageColor

from vinebench.data.dataset import IGNORE, Dataset
from vinebench.media.images import decode_image
from vinebench.media.mask_files import decode_mask, encode_mask
from vinebench.reporting.charts import COLORS
from vinebench.store import Store
from vinebench.values import File

Color = tuple[int, int, int]

ERROR: Color = (255, 70, 200)
_SIDE = 640
_CACHE_BYTES = 256 * 2**20
_SAFE = ("#1c1f24", COLORS[2], COLORS[1], COLORS[0], "#ffffff", *COLORS[3:])


class Panel(NamedTuple):
    caption: str
    source: str
    """A data URL."""


def class_colors(dataset: Dataset, own: bool) -> list[Color]:
    """No set of more than nine colours is safe for the colour-blind, so then the dataset's own serve."""
    if own or len(dataset.classes) > len(_SAFE):
        return [each.color for each in dataset.classes]
    return [(red, green, blue) for red, green, blue, *_ in map(ImageColor.getrgb, _SAFE[: len(dataset.classes)])]


@cached(LRUCache(_CACHE_BYTES, getsizeof=len), lock=Lock())
def _fetch(store: Store, file: File) -> bytes:
    return store.fetch(file)


@cached(LRUCache(64), lock=Lock())
def photo(store: Store, file: File) -> np.ndarray:
    return _shrunk(decode_image(store.fetch(file)), Image.Resampling.BILINEAR)


def mask(store: Store, file: File) -> np.ndarray:
    return _shrunk(decode_mask(_fetch(store, file)))


def prediction(store: Store, masks: File, image: File) -> np.ndarray:
    with zipfile.ZipFile(io.BytesIO(_fetch(store, masks))) as archive:
        return _shrunk(decode_mask(archive.read(f"{image.sha256}.png")))


def photo_tile(caption: str, pixels: np.ndarray) -> Panel:
    output = io.BytesIO()
    Image.fromarray(pixels).save(output, "JPEG", quality=85)
    return Panel(caption, _data_url("jpeg", output.getvalue()))


def mask_tile(caption: str, indices: np.ndarray, colors: Sequence[Color]) -> Panel:
    return Panel(caption, _data_url("png", encode_mask(indices, colors)))


def error_tile(caption: str, pixels: np.ndarray, truth: np.ndarray, predicted: np.ndarray) -> Panel:
    grey = (pixels.mean(axis=2, keepdims=True) * 0.55).astype(np.uint8)
    wrong = (predicted != truth) & (truth != IGNORE)
    return photo_tile(caption, np.where(wrong[..., None], np.array(ERROR, np.uint8), grey))


def show_legend(entries: Sequence[tuple[str, Color]]) -> None:
    items = (f'<span><span style="background: rgb{color}"></span>{escape(name)}</span>' for name, color in entries)
    st.html(f'<div class="legend">{"".join(items)}</div>')


def show_plate(title: str, rows: Sequence[Sequence[Panel]]) -> None:
    figures = (
        f'<figure><figcaption>{escape(caption)}</figcaption><img src="{source}" alt="{escape(caption)}"></figure>'
        for row in rows
        for caption, source in row
    )
    columns = f"grid-template-columns: repeat({len(rows[0])}, minmax(0, 26rem))"
    plate = f'<div class="plate" style="{columns}">{"".join(figures)}</div>'
    st.html(f'<div class="figure"><h3>{escape(title)}</h3>{plate}</div>')


def _shrunk(pixels: np.ndarray, resample: Image.Resampling = Image.Resampling.NEAREST) -> np.ndarray:
    image = Image.fromarray(pixels)
    scale = min(1.0, _SIDE / max(image.size))
    return np.asarray(image.resize((max(1, round(image.width * scale)), max(1, round(image.height * scale))), resample))


def _data_url(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
