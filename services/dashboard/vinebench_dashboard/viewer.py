"""The image viewer: a strip to choose an image from, and panes of it that zoom and pan together."""

from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import streamlit as st
from streamlit import runtime

from vinebench.data.dataset import Sample
from vinebench.errors import UserError
from vinebench.values import sha256
from vinebench_dashboard import overlays, pictures
from vinebench_dashboard.overlays import Color, Overlay
from vinebench_dashboard.view import View, link_html, say

_STRIP_LENGTH = 8
_DEFAULT_OPACITY = "65"
_SOURCES = {
    kind: Path(__file__).with_name(f"viewer.{kind}").read_text(encoding="utf-8") for kind in ("html", "css", "js")
}


class Pane(NamedTuple):
    caption: str
    overlay: Callable[[], Overlay] | None = None
    """Makes what lies over the photo. If that fails, the other panes are still shown."""
    grey: bool = False
    """Whether the photo loses its colours, so that the overlay's stand out."""


def choose_colors(view: View) -> tuple[Color, ...]:
    """Returns a colour for each class. With more classes than safe colours, there is nothing to choose."""
    own = tuple(each.color for each in view.results.dataset.classes)
    names = {"safe": "Colour-blind safe", "own": "The dataset's own"}
    if len(own) > len(overlays.SAFE_COLORS):
        return own
    is_own = view.choices.one("Colours", "colours", list(names), name=names.__getitem__) == "own"
    return own if is_own else overlays.SAFE_COLORS[: len(own)]


def choose_image(view: View, key: str, samples: Sequence[Sample]) -> Sample:
    """Draws a list of the images' names. The first image is the default, and stays when the order changes."""
    by_name = {sample.name: sample for sample in samples}
    return by_name[view.choices.one("Image", key, list(by_name), pin=True)]


def show_strip(
    view: View, key: str, samples: Sequence[Sample], chosen: Sample, order: str, score: Callable[[Sample], str]
) -> None:
    """Draws the thumbnails around the chosen image. Each links to its image, and is captioned with its `score`."""
    first = samples.index(chosen) // _STRIP_LENGTH * _STRIP_LENGTH
    shown = samples[first : first + _STRIP_LENGTH]

    def link(sample: Sample, content: str) -> str:
        address = view.choices.link(view.choices.path, **{key: sample.name})
        return link_html(address, content, current=sample == chosen)

    def thumbnail(sample: Sample) -> str:
        try:
            picture = f'<img alt="" src="{_serve(pictures.thumbnail(view.store, sample.image), "jpeg")}">'
        except UserError:
            picture = '<span class="unreadable">Cannot be read</span>'
        name = f'<span title="{escape(sample.name)}"><bdi>{escape(PurePosixPath(sample.name).name)}</bdi></span>'
        return link(sample, f"{picture}{name}<span>{escape(score(sample))}</span>")

    steps = [link(samples[first - 1], "Previous")] if first else []
    steps += [link(sample, "Next") for sample in samples[first + _STRIP_LENGTH :][:1]]
    place = f"Images {first + 1:,} to {first + len(shown):,} of {len(samples):,}, {escape(order)}."
    strip = f'<div class="strip">{"".join(map(thumbnail, shown))}</div>'
    st.html(f'<div class="note steps">{place} {" ".join(steps)}</div>{strip}')


def show_viewer(
    view: View,
    sample: Sample,
    panes: Sequence[Pane],
    legend: Sequence[tuple[str, Color]],
    *,
    error_legend: Sequence[tuple[str, Color]] = (),
    scale: Sequence[Color] = (),
    boxes: Sequence[tuple[int, int, int, int]] = (),
) -> None:
    """Draws the panes. `scale` has the colours of confidence, and `boxes` are numbered (left, top, right, bottom)."""
    problems: dict[str, str] = {}

    def pictures_of(caption: str, make: Callable[[], Sequence[bytes]], kind: str) -> list[str] | None:
        try:
            return [_serve(data, kind) for data in make()]
        except UserError as error:
            problems.setdefault(str(error), caption)
            return None

    photo = pictures_of("the photo", lambda: [pictures.photo(view.store, sample.image)], "jpeg")
    drawn = [
        {"caption": caption, "grey": grey, "levels": pictures_of(caption, overlay, "png") if overlay else []}
        for caption, overlay, grey in panes
    ]
    with st.container():
        say(*(f"Cannot show {part} of {sample.name}: {cause}" for cause, part in problems.items()), look="caveat")
    opacity = view.choices.find("opacity", "opacity", [str(percent) for percent in range(101)]) or [_DEFAULT_OPACITY]
    image = {"name": sample.name, "width": sample.width, "height": sample.height, "photo": photo and photo[0]}
    viewer = st.components.v2.component("viewer", html=_SOURCES["html"], css=_SOURCES["css"], js=_SOURCES["js"])
    extras = {"legend": legend, "errorLegend": error_legend, "scale": scale, "boxes": boxes, "opacity": opacity[0]}
    viewer(key="viewer", data={"image": image, "panes": drawn, **extras})


def _serve(data: bytes, kind: str) -> str:
    """Returns an address from which the browser can load a picture, for as long as the page shows it.

    `st.image` works the same way, but shrinks what it is given.
    """
    return "." + runtime.get_instance().media_file_mgr.add(data, f"image/{kind}", coordinates=sha256(data))
