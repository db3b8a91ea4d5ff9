"""The dashboard's and the report's charts, built with Altair. Users' text enters as data, never as a field's name."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from rich.cells import cell_len

from vinebench.reporting.chart_layout import (
    BLUE,
    COLORS,
    FONT_SIZE,
    GREEN,
    GREY,
    INK,
    LETTER_WIDTH,
    ORANGE,
    Chart,
    Layer,
    assemble,
    named_rows,
    spread_apart,
    tooltips,
)
from vinebench.reporting.tables.ranking import OUTCOMES
from vinebench.reporting.tables.speed import Timed, TradeOff
from vinebench.stats.procedure import Procedure
from vinebench.store.records import TrainRecord

_MOST_DOTS = 30
"""A curve with more points than this is drawn as a bare line."""
_MOST_NUMBERED_CLASSES = 16


def critical_difference(procedure: Procedure) -> Chart:
    """Draws Demšar's diagram: a bar joins the methods whose mean ranks lie within the critical difference."""
    import altair as alt

    ranks, distance = procedure.mean_ranks, procedure.critical_difference
    count, values = len(ranks), list(ranks.values())
    reach = {max(other for other in values if other - rank <= distance): rank for rank in reversed(values)}
    groups = [(first, last) for last, first in reach.items() if sum(first <= rank <= last for rank in values) > 1]
    top = 24 + 12 * len(groups)
    names = [
        {"name": f"{method} ({rank:.2f})", "rank": rank, "x": 1, "y": top + 24 * index}
        for index, (method, rank) in enumerate(ranks.items())
    ]
    paths = [
        {"name": name["name"], "order": order, "x": x, "y": y}
        for name in names
        for order, (x, y) in enumerate(((name["rank"], 0), (name["rank"], name["y"]), (1, name["y"])))
    ]
    joins = [{"x": first, "x2": last, "y": 14 + 12 * index} for index, (first, last) in enumerate(groups)]
    axis = {"orient": "top", "grid": False, "values": list(range(1, count + 1)), "format": "d"}
    base = alt.Chart().encode(
        x=alt.X("x:Q", title="Mean rank (1 is best)", scale={"domain": [1, count], "nice": False}, axis=axis),
        y=alt.Y("y:Q", scale=None),
    )
    return assemble(
        (paths, base.mark_line(color=INK, size=1.2).encode(detail="name:N", order="order:Q")),
        (joins, base.mark_rule(color=BLUE, size=5, strokeCap="round").encode(x2="x2")),
        (names, base.mark_text(align="right", dx=-6, limit=180).encode(text="name:N")),
        height=top + 24 * count - 12,
    )


def gains(by_method: Mapping[str, Mapping[str, float]], metric: str) -> Chart:
    """Draws a dot for each model's gain with each method, and a bar at each method's median."""
    import altair as alt

    dots = [
        {"method": m, "model": model, "gain": gain} for m, each in by_method.items() for model, gain in each.items()
    ]
    medians = [{"method": method, "gain": np.median(list(each.values()))} for method, each in by_method.items()]
    y, height = named_rows("method", 22)
    base = alt.Chart().encode(x=alt.X("gain:Q", title=f"Gain in test {metric} over plain, in points"), y=y)
    return assemble(
        _zero_line(dots),
        (dots, base.mark_circle(size=90, opacity=0.65, color=BLUE).encode(tooltip=tooltips("model", gain="+.2f"))),
        (medians, base.mark_tick(color=INK, thickness=3, size=22, opacity=1)),
        height=height,
    )


def intervals(rows: Iterable[tuple[str, float, float | None, float | None, str]], title: str) -> Chart:
    """Draws differences with their intervals, from (name, estimate, low, high, a key of `OUTCOMES`)."""
    import altair as alt

    dots = [
        {"name": name, "estimate": estimate, "verdict": OUTCOMES[outcome]}
        | {"low": estimate if low is None else low, "high": estimate if high is None else high}
        for name, estimate, low, high, outcome in rows
    ]
    colors = {"better": GREEN, "worse": COLORS[5], "unclear": BLUE, "ahead": COLORS[4], "behind": ORANGE}
    verdicts = {dot["verdict"] for dot in dots}
    used = {verdict: colors.get(outcome, GREY) for outcome, verdict in OUTCOMES.items() if verdict in verdicts}
    y, height = named_rows("name", 12)
    base = alt.Chart().encode(
        y=y,
        color=alt.Color("verdict:N", scale={"domain": list(used), "range": list(used.values())}),
        tooltip=tooltips("name", estimate="+.2f", low="+.2f", high="+.2f"),
    )
    return assemble(
        _zero_line(dots),
        (dots, base.mark_rule(size=2.5).encode(x=alt.X("low:Q", title=title), x2="high")),
        (dots, base.mark_circle(size=90, opacity=1).encode(x=alt.X("estimate:Q", title=title))),
        height=height,
    )


def bars(rows: Iterable[tuple[str, str, float]], title: str) -> Chart:
    """Draws bars from (name, series, value). The series of one name stand side by side."""
    import altair as alt

    values = [{"name": name, "series": series, "value": value} for name, series, value in rows]
    y, height = named_rows("name", 15 * len({row["series"] for row in values}))
    offset = alt.YOffset("series:N", sort=None, scale={"type": "band", "paddingInner": 0.1})
    base = alt.Chart().encode(x=alt.X("value:Q", title=title), y=y, yOffset=offset)
    return assemble(
        (values, base.mark_bar().encode(color=alt.Color("series:N", sort=None))),
        (values, base.mark_text(align="left", dx=4).encode(text=alt.Text("value:Q", format=",.1f"))),
        height=height,
    )


def times(pairs: Sequence[Timed]) -> Chart:
    """Draws each model's time for a whole image in each runtime."""
    rows = ((pair.model, pair.timing.runtime, pair.image_ms) for pair in pairs)
    return bars(rows, "Median time for one image, in ms")


def front(points: Sequence[TradeOff], score: str) -> Chart:
    """Draws score against time, fastest first, and names the models on the Pareto front.

    Each name has a line of its own, up and to the left of its point, where the front leaves the chart empty.
    """
    import altair as alt

    if not points:
        return assemble(height=0)
    rows = [point._asdict() | {"kind": "On the front" if point.on_front else "Beaten on both"} for point in points]
    leaders = sorted((point for point in points if point.on_front), key=lambda point: point.val)
    lowest, highest = min(point.val for point in points), max(point.val for point in points)
    span = max(1.0, highest - lowest)
    unit = span / 260  # The points of score in one pixel.
    levels = spread_apart([point.val + 12 * unit for point in leaders], (FONT_SIZE + 4) * unit)
    names = [point._asdict() | {"level": level} for point, level in zip(leaders, levels, strict=True)]
    bottom, top = lowest - 20 * unit, max(levels, default=highest) + 14 * unit
    fastest, slowest = points[0].ms / 1.05, max(points[-1].ms, 2 * points[0].ms) * 1.1
    shares = [math.log(point.ms / fastest) / math.log(slowest / fastest) for point in leaders]
    needs = "".join(
        f", ({LETTER_WIDTH * cell_len(point.model) + 16:.0f} - {share:.4f} * width) / {1 - share:.4f}"
        for point, share in zip(leaders, shares, strict=True)
    )
    margin = {"expr": f"min(0.6 * width, max(0, 0{needs}))"}  # The room that the names need, left of the time axis.
    scale = {"type": "log", "domain": [fastest, slowest], "nice": False, "range": [margin, {"expr": "width"}]}
    x = alt.X(
        "ms:Q", title="Median time for one image, in ms", scale=scale, axis={"format": ",~g", "titleAnchor": "end"}
    )

    def at(field: str) -> "alt.Chart":
        return alt.Chart().encode(x=x, y=alt.Y(field, title=score, scale={"domain": [bottom, top], "nice": False}))

    kinds = ["On the front", "Beaten on both"]
    style = {
        "color": alt.Color("kind:N", scale={"domain": kinds, "range": [BLUE, GREY]}),
        "shape": alt.Shape("kind:N", scale={"domain": kinds, "range": ["diamond", "circle"]}),
        "tooltip": tooltips("model", "method", ms=".1f", val=".2f", test=".2f"),
    }
    limit = alt.ExprRef("max(1, scale('x', datum.ms) - 12)")
    return assemble(
        (names, at("val:Q").mark_line(color=BLUE, interpolate="step-after", size=1.5)),
        (names, at("level:Q").mark_rule(color=GREY, xOffset=-8).encode(x2="ms", y2="val")),
        (rows, at("val:Q").mark_point(filled=True, size=130, opacity=1).encode(**style)),
        (names, at("level:Q").mark_text(align="right", dx=-10, limit=limit).encode(text="model:N")),
        height=round((top - bottom) / unit),
    )


def label_curve(points: Iterable[tuple[str, int, float, float | None, float | None]], title: str) -> Chart:
    """Draws score against the number of labelled images, on a log axis, from (method, labels, mean, low, high).

    The lines join the measured points and end at them. `low` and `high` bound a band, where they are given.
    """
    import altair as alt

    fields = ("method", "labels", "score", "low", "high")
    rows: list[dict[str, Any]] = [dict(zip(fields, point, strict=True)) for point in points]
    methods, counts = list(dict.fromkeys(row["method"] for row in rows)), sorted({row["labels"] for row in rows})
    scale = {"type": "log", "zero": False, "nice": False, "padding": 16}
    base = alt.Chart().encode(
        x=alt.X("labels:Q", title="Labelled training images", scale=scale, axis={"values": counts, "format": "d"}),
        color=alt.Color("method:N", scale={"domain": methods}),
    )
    y: dict[str, Any] = {"title": title, "scale": {"zero": False, "padding": 12}}
    bands = [row for row in rows if row["low"] is not None]
    tips = tooltips("method", labels="d", score=".2f")
    return assemble(
        (bands, base.mark_area(opacity=0.15).encode(y=alt.Y("low:Q", **y), y2="high")),
        (rows, base.mark_line(point={"size": 60}).encode(y=alt.Y("score:Q", **y), tooltip=tips)),
        height=280,
    )


def _lines(lines: Mapping[str, Sequence[tuple[int, float]]], title: str, best_step: int) -> Chart:
    """Draws named lines of (step, value), with a dashed rule at the checkpoint that was kept."""
    import altair as alt

    rows = [{"step": step, "line": name, "value": value} for name, line in lines.items() for step, value in line]
    x = alt.X("step:Q", title="Optimiser step", axis={"tickMinStep": 1})
    base = alt.Chart().encode(
        x=x,
        y=alt.Y("value:Q", title=title, scale={"zero": False, "padding": 12, "nice": False}),
        color=alt.Color("line:N", scale={"domain": [name for name, line in lines.items() if line]}),
        tooltip=tooltips("line", step="d", value=".3f"),
    )
    return assemble(
        ([{"step": best_step}] if rows else [], alt.Chart().mark_rule(color=GREY, strokeDash=[4, 4]).encode(x=x)),
        (rows, base.mark_line()),
        ([row for row in rows if len(lines[str(row["line"])]) <= _MOST_DOTS], base.mark_circle(size=50, opacity=1)),
        height=240,
    )


def losses(train: TrainRecord, split: str) -> Chart:
    """Draws cross-entropy alone, on the labelled training crops and on the images of `split`."""
    lines = {
        split.capitalize(): [(point.step, point.val_loss) for point in train.curve],
        "Training": [(point.step, point.cross_entropy) for point in train.losses],
    }
    return _lines(lines, "Cross-entropy", train.best_step)


def loss_note(train: TrainRecord) -> str:
    """Returns the sentences that explain `losses`."""
    kept = f"The dashed line is the checkpoint that was kept, step {train.best_step:,}."
    if train.losses:
        return f"Both lines are cross-entropy alone. Training is measured on augmented, labelled crops. {kept}"
    return f"There is no training line: this trial recorded only its whole loss, which is another quantity. {kept}"


def validation_score(train: TrainRecord, title: str, split: str = "validation") -> Chart:
    """Draws the score by which the checkpoint was chosen."""
    line = [(point.step, point.val_score) for point in train.curve]
    return _lines({split.capitalize(): line}, title, train.best_step)


def confusion(matrix: np.ndarray, names: Sequence[str]) -> Chart:
    """Draws the percentage of each true class's pixels that went to each predicted class."""
    import altair as alt

    shares = 100 * matrix / np.maximum(1, matrix.sum(axis=1, keepdims=True))
    rows = [{"truth": names[t], "predicted": names[p], "share": share} for (t, p), share in np.ndenumerate(shares)]
    axis = {"labelLimit": 90, "labelOverlap": len(names) > _MOST_NUMBERED_CLASSES, "labelSeparation": 0}
    angle = {"labelAngle": -45 if len(names) <= 12 else -90}
    base = alt.Chart().encode(
        x=alt.X("predicted:N", title="Predicted class", scale={"domain": list(names)}, axis=axis | angle),
        y=alt.Y("truth:N", title="True class", scale={"domain": list(names)}, axis=axis),
    )
    opacity = alt.Opacity("share:Q", scale={"domain": [0, 100], "range": [0.04, 1]}, legend=None)
    number = alt.ExprRef("format(datum.share, bandwidth('x') < 38 ? '.0f' : '.1f')")
    size = alt.ExprRef(f"min({FONT_SIZE}, 0.58 * bandwidth('x'))")
    ink = alt.when(alt.datum.share > 70).then(alt.value("white")).otherwise(alt.value(INK))
    numbered = rows if len(names) <= _MOST_NUMBERED_CLASSES else []
    tips = tooltips("truth", "predicted", share=".1f")
    return assemble(
        (rows, base.mark_rect(color=BLUE).encode(opacity=opacity, tooltip=tips)),
        (numbered, base.mark_text(text=number, fontSize=size).encode(color=ink)),
        height=alt.Step(max(14, min(48, 330 // len(names)))),
    )


def _zero_line(rows: Sequence[object]) -> Layer:
    """Returns a rule at zero, if there are rows to set beside it."""
    import altair as alt

    return [{"zero": 0}] if rows else [], alt.Chart().mark_rule(color=GREY).encode(x=alt.XDatum(0, type="quantitative"))
