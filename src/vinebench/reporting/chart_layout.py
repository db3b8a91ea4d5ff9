"""The look that all charts share, and the parts that let them fit any width and either theme.

A chart takes the width of its container. It has no background, and its text and lines take the page's text colour.
Altair is imported inside functions, because most pages and commands draw no chart.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import altair as alt

Chart = dict[str, Any]
"""A Vega-Lite specification. Its `layer` is empty when there is nothing to draw."""
Layer = tuple[Sequence[dict[str, Any]], "alt.Chart"]
"""The rows of data, and the marks that draw them."""

COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
"""Okabe and Ito's palette, which colour-blind readers can tell apart."""
BLUE, ORANGE, GREEN = COLORS[:3]
GREY = "#8a8f98"
INK = "currentColor"
FONT = "Helvetica, Arial, Liberation Sans, sans-serif"
FONT_SIZE = 12
LETTER_WIDTH = 6.6
"""In pixels: a little more than the mean of a model's name at `FONT_SIZE`."""
NAME_HEIGHT = 22
"""The pixels above a row that hold its name."""

_TEXT = {"labelFontSize": FONT_SIZE, "titleFontSize": FONT_SIZE, "labelColor": INK, "titleColor": INK}
_CONFIG = {
    "font": FONT,
    "view": {"stroke": None},
    "axis": _TEXT | {"gridColor": GREY, "gridOpacity": 0.2, "domainColor": GREY, "tickColor": GREY, "titlePadding": 8},
    "axisX": {"labelOverlap": True, "labelSeparation": 6},
    "axisQuantitative": {"tickCount": 6, "labelFlush": False},
    "legend": _TEXT | {"orient": "top", "title": None, "symbolOpacity": 1, "columns": {"expr": "floor(width / 125)"}},
    "text": {"fontSize": FONT_SIZE, "color": INK},
    "range": {"category": COLORS},
}


def assemble(*layers: Layer, height: "float | alt.Step") -> Chart:
    """Stacks the layers that have rows. A row with NaN or infinity, as of a diverged loss, is left out."""
    import altair as alt

    drawn = []
    for number, (rows, marks) in enumerate(layers):
        finite = [row for row in rows if all(math.isfinite(v) for v in row.values() if isinstance(v, float))]
        if finite:
            drawn.append(marks.copy(deep=False))
            drawn[-1].data = alt.InlineData(name=f"layer_{number}", values=finite)  # A name keeps it in its layer.
    if not drawn:
        return {"layer": []}
    size: Chart = {"width": "container", "height": height, "autosize": {"type": "fit-x", "contains": "padding"}}
    return alt.LayerChart(layer=drawn, background="transparent", config=_CONFIG, **size).to_dict(validate=False)


def to_svg(chart: Chart, width: int) -> str:
    """Draws a chart at this width in pixels, without a browser or a network."""
    import vl_convert

    return vl_convert.vegalite_to_svg(chart | {"width": width}, allowed_base_urls=[])


def named_rows(field: str, row_height: int) -> tuple["alt.Y", "alt.Step"]:
    """Returns the y channel and the height for one row per name.

    Each name stands above its row, so a long one takes no width from the marks on a narrow screen.
    """
    import altair as alt

    step = row_height + NAME_HEIGHT
    above = {"labelAlign": "left", "labelBaseline": "bottom", "labelPadding": -2, "labelOffset": -row_height / 2 - 2}
    axis = {**above, "labelLimit": {"expr": "width"}, "ticks": False, "domain": False, "zindex": 1}
    scale = {"type": "band", "paddingInner": NAME_HEIGHT / step, "paddingOuter": NAME_HEIGHT / step, "align": 0.8}
    return alt.Y(f"{field}:N", title=None, sort=None, axis=axis, scale=scale), alt.Step(step, **{"for": "position"})


def tooltips(*names: str, **formats: str) -> list["alt.Tooltip"]:
    """Returns tooltips for fields of text, and for numbers with their d3 formats."""
    import altair as alt

    numbers = [alt.Tooltip(f"{name}:Q", format=form) for name, form in formats.items()]
    return [alt.Tooltip(f"{name}:N") for name in names] + numbers


def spread_apart(positions: Sequence[float], gap: float) -> list[float]:
    """Moves rising positions up as little as it takes for each to lie `gap` or more above the one before."""
    spread: list[float] = []
    for position in positions:
        spread.append(max(position, spread[-1] + gap) if spread else position)
    return spread
