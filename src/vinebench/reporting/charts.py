"""Vega-Lite charts for the dashboard and the report. Users' text enters only as data, never as a field's name."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from vinebench.reporting.tables.ranking import OUTCOMES
from vinebench.reporting.tables.speed import Timed, TradeOff
from vinebench.scoring.model_comparison import ModelComparison
from vinebench.stats.procedure import Procedure
from vinebench.store.records import CurvePoint

Chart = dict[str, Any]

COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
"""Okabe and Ito's, which colour-blind readers can tell apart."""
_BLUE, _ORANGE, _INK, _GREY = *COLORS[:2], "#222222", "#8a8f98"
_WIDTH = 560
_CONFIG = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "view": {"stroke": None},
    "axis": {"labelFontSize": 13, "titleFontSize": 13, "labelLimit": 320, "gridColor": "#ececec", "titlePadding": 8},
    "axisQuantitative": {"tickCount": 8, "labelFlush": False},
    "legend": {"labelFontSize": 13, "labelLimit": 320, "orient": "top", "title": None},
    "text": {"fontSize": 13},
    "range": {"category": COLORS},
}


def critical_difference(procedure: Procedure) -> Chart:
    """Demšar's diagram: a bar joins the methods whose mean ranks lie within the critical difference."""
    ranks, distance = procedure.mean_ranks, procedure.critical_difference
    count, values = len(ranks), list(ranks.values())
    reach = {max(other for other in values if other - rank <= distance): rank for rank in reversed(values)}
    groups = [(first, last) for last, first in reach.items() if sum(first <= rank <= last for rank in values) > 1]
    top = 24 + 12 * len(groups)
    paths, labels = [], []
    for index, (method, rank) in enumerate(ranks.items()):
        left = index < count / 2
        y, edge = top + 24 * (index if left else count - 1 - index), 1 if left else count
        corners = enumerate(((rank, 0), (rank, y), (edge, y)))
        paths += [{"method": method, "order": order, "x": x, "y": y} for order, (x, y) in corners]
        labels.append({"text": f"{method} ({rank:.2f})", "x": edge, "y": y, "left": left})
    bars = [{"x": first, "x2": last, "y": 14 + 12 * index} for index, (first, last) in enumerate(groups)]
    axis = {"orient": "top", "grid": False, "values": list(range(1, count + 1)), "format": "d"}
    x = _number("x", "Mean rank (1 is best)", scale={"domain": [1, count], "nice": False}, axis=axis)
    at = {"x": x, "y": {"field": "y", "type": "quantitative", "scale": None}}
    text = {**at, "text": {"field": "text"}}
    return _chart(
        _layer(paths, "line", {**at, "detail": {"field": "method"}, "order": {"field": "order"}}, color=_INK, size=1.2),
        _layer(bars, "rule", {**at, "x2": {"field": "x2"}}, color=_BLUE, size=5, strokeCap="round"),
        _layer([label for label in labels if label["left"]], "text", text, align="right", dx=-6),
        _layer([label for label in labels if not label["left"]], "text", text, align="left", dx=6),
        height=top + 12 * count,
        width=440,
    )


def gains(by_method: dict[str, dict[str, float]], metric: str) -> Chart:
    dots = [
        {"method": m, "model": model, "gain": gain} for m, each in by_method.items() for model, gain in each.items()
    ]
    medians = [{"method": method, "gain": np.median(list(each.values()))} for method, each in by_method.items()]
    at = {"x": _number("gain", f"Gain in test {metric} over plain, in points"), "y": _name("method")}
    return _chart(
        _zero_line(),
        _layer(dots, "circle", {**at, "tooltip": _tips("model", gain="+.2f")}, size=90, opacity=0.55, color=_BLUE),
        _layer(medians, "tick", at, color=_INK, thickness=3, size=26),
        height={"step": 38},
    )


def rivals(compared: ModelComparison, metric: str) -> Chart:
    rows = [
        {"model": each.slot.model, "difference": each.difference, "verdict": OUTCOMES[each.outcome]}
        | dict(zip(("low", "high"), each.interval or (each.difference,) * 2, strict=True))
        for each in compared.rivals
    ]
    colors = dict(zip(OUTCOMES.values(), (COLORS[2], _ORANGE, _BLUE, _GREY), strict=True))
    used = {verdict: color for verdict, color in colors.items() if any(row["verdict"] == verdict for row in rows)}
    color = {"field": "verdict", "scale": {"domain": list(used), "range": list(used.values())}}
    title = f"Test {metric} less the chosen model's, in points"
    common = {
        "y": _name("model"),
        "color": color,
        "tooltip": _tips("model", difference="+.2f", low="+.2f", high="+.2f"),
    }
    return _chart(
        _zero_line(),
        _layer(rows, "rule", {**common, "x": _number("low", title), "x2": {"field": "high"}}, size=2.5),
        _layer(rows, "circle", {**common, "x": _number("difference", title)}, size=90, opacity=1),
        height={"step": 26},
    )


def bars(rows: Iterable[tuple[str, str, float]], title: str) -> Chart:
    """From (name, series, value). Several series stand side by side."""
    values = [{"name": name, "series": series, "value": value} for name, series, value in rows]
    count = len({row["series"] for row in values})
    at = {"x": _number("value", title), "y": _name("name"), "yOffset": {"field": "series", "sort": None}}
    return _chart(
        _layer(values, "bar", {**at, "color": {"field": "series", "sort": None}}),
        _layer(values, "text", {**at, "text": {"field": "value", "format": ",.1f"}}, align="left", dx=4),
        height={"step": 18 * count + 8, "for": "position"},
    )


def times(pairs: Sequence[Timed]) -> Chart:
    rows = ((record.model, timing.runtime, timing.median_ms) for record, timing in pairs)
    return bars(rows, "Median time for one image, in ms")


def front(points: Sequence[TradeOff], score: str) -> Chart:
    rows = [point._asdict() | {"kind": "On the front" if point.on_front else "Beaten on both"} for point in points]
    leaders = [row for row in rows if row["on_front"]]
    fastest, slowest = (points[0].ms, points[-1].ms) if points else (1, 1)
    spread = max(2, slowest / fastest)
    domain = [fastest / spread**0.65, slowest * spread**0.06]  # With room on the left for the names.
    at = {
        "x": _number("ms", "Median time for one image, in ms", scale={"type": "log", "domain": domain, "nice": False}),
        "y": _number("val", score, scale={"zero": False, "padding": 24}),
    }
    kinds = ["On the front", "Beaten on both"]
    style = {
        "color": {"field": "kind", "scale": {"domain": kinds, "range": [_BLUE, _GREY]}},
        "shape": {"field": "kind", "scale": {"domain": kinds, "range": ["diamond", "circle"]}},
        "tooltip": _tips("model", "method", ms=".1f", val=".2f", test=".2f"),
    }
    return _chart(
        _layer(leaders, "line", at, color=_BLUE, interpolate="step-after", size=1.5),
        _layer(rows, "point", at | style, filled=True, size=130, opacity=1),
        _layer(leaders, "text", {**at, "text": {"field": "model"}}, align="right", dx=-9, dy=-9),
        height=340,
        width=640,
    )


def curves(curve: Sequence[CurvePoint], fields: dict[str, str], title: str, best_step: int) -> Chart:
    """`fields` maps a legend's name to an attribute of the points."""
    rows = [{"step": p.step, "line": name, "value": getattr(p, field)} for name, field in fields.items() for p in curve]
    at = {
        "x": _number("step", "Optimiser step", axis={"tickCount": 6, "tickMinStep": 1}),
        "y": _number("value", title, scale={"zero": False, "padding": 12}),
        "color": {"field": "line", "sort": None},
        "tooltip": _tips("line", step="d", value=".3f"),
    }
    return _chart(
        _layer([{"step": best_step}], "rule", {"x": at["x"]}, color=_GREY, strokeDash=[4, 4]),
        _layer(rows, "line", at, point={"size": 50}),
        height=240,
        width=380,
    )


def confusion(matrix: np.ndarray, names: Sequence[str]) -> Chart:
    shares = 100 * matrix / np.maximum(1, matrix.sum(axis=1, keepdims=True))
    rows = [{"truth": names[t], "predicted": names[p], "share": share} for (t, p), share in np.ndenumerate(shares)]
    at = {
        "x": _name("predicted") | {"title": "Predicted class", "axis": {"labelAngle": -30}},
        "y": _name("truth") | {"title": "True class"},
    }
    fill = _number(
        "share", None, scale={"range": ["#f7fafc", _BLUE], "interpolate": "rgb", "domain": [0, 100]}, legend=None
    )
    ink = {"condition": {"test": "datum.share > 70", "value": "white"}, "value": _INK}
    step = {"step": max(14, min(64, 640 // len(names)))}
    labelled = rows if len(names) <= 16 else []
    return _chart(
        _layer(rows, "rect", {**at, "fill": fill, "tooltip": _tips("truth", "predicted", share=".1f")}),
        _layer(labelled, "text", {**at, "text": {"field": "share", "format": ".1f"}, "color": ink}),
        height=step,
        width=step,
    )


def _chart(*layers: Chart, height: object, width: object = _WIDTH) -> Chart:
    size = {"width": width, "height": height, "autosize": {"type": "pad"}}
    return {"layer": [layer for layer in layers if layer["data"]["values"]], **size, "config": _CONFIG}


def _layer(rows: Sequence[dict[str, Any]], mark: str, encoding: Chart, **style: object) -> Chart:
    """JSON has neither NaN nor infinity, which a diverged loss can be."""
    values = [row for row in rows if all(math.isfinite(v) for v in row.values() if isinstance(v, float))]
    return {"data": {"values": values}, "mark": {"type": mark, **style}, "encoding": encoding}


def _zero_line() -> Chart:
    return _layer([{"zero": 0}], "rule", {"x": {"datum": 0, "type": "quantitative"}}, color=_GREY)


def _number(field: str, title: str | None, **options: object) -> Chart:
    return {"field": field, "type": "quantitative", "title": title, **options}


def _name(field: str) -> Chart:
    return {"field": field, "type": "nominal", "title": None, "sort": None}


def _tips(*names: str, **formats: str) -> list[Chart]:
    return [{"field": name} for name in names] + [{"field": name, "format": form} for name, form in formats.items()]
