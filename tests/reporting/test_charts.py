"""The charts, as Vega draws them."""

import itertools
import math
import re
from xml.etree import ElementTree

import altair as alt
import numpy as np
import pytest
from PIL import ImageFont

from tests.reporting.studies import AWKWARD_CLASSES, FakeStudy
from vinebench.reporting import charts
from vinebench.reporting.chart_layout import FONT_SIZE, to_svg
from vinebench.reporting.tables import speed
from vinebench.reporting.tables.speed import TradeOff
from vinebench.scoring.analysis import Analysis
from vinebench.store.records import LossPoint

PHONE, LAPTOP = 358, 720
"""What is left for a chart on screens of 390 and 1024 px."""
CAMVID = [
    "Sky",
    "Building",
    "Pole",
    "Road",
    "Pavement",
    "Tree",
    "SignSymbol",
    "Fence",
    "Car",
    "Pedestrian",
    "Bicyclist",
]
LONG = "deeplabv3plus:resnet18.tv_in1k"
METHODS = ("plain", "pseudolabel", "distillation", "model_distillation", "consistency")


def texts(element, x=0.0, y=0.0):
    """Yields (text, left, right, y) for each level text that is visible. Pillow's own font stands in for Helvetica."""
    transform = element.get("transform", "")
    for dx, dy in re.findall(r"translate\(([^,]+),([^)]+)\)", transform):
        x, y = x + float(dx), y + float(dy)
    if element.tag.endswith("}text") and element.text and "rotate" not in transform and element.get("opacity") != "0":
        width = 0.95 * ImageFont.load_default(float(element.get("font-size")[:-2])).getlength(element.text)
        left = x - width * {"start": 0, "middle": 0.5, "end": 1}[element.get("text-anchor", "start")]
        yield element.text, left, left + width, y
    for child in element:
        yield from texts(child, x, y)


def rows_of(chart, mark):
    return [row for layer in chart["layer"] if layer["mark"]["type"] == mark for row in layer["data"]["values"]]


@pytest.fixture(scope="module")
def results():
    return FakeStudy(models=[LONG, "contextnet", "pan:mobilenetv3_large_100"], methods=METHODS).results()


@pytest.fixture(scope="module")
def every_chart(results):
    close = [TradeOff(f"{LONG[: 30 - n]}{n}", "plain", 10 + n / 10, 70 + n / 100, 60, True) for n in range(8)]
    return {
        "front": charts.front([*close, TradeOff("slow", "plain", 900, 40, 40, False)], "Validation mIoU"),
        "ranks": charts.critical_difference(Analysis(results).procedure("BLDO", "miou")),
        "gains": charts.gains({method: {"a": -1.0, "b": 2.0} for method in METHODS}, "mIoU"),
        "intervals": charts.intervals([(LONG, 1, 0.5, 2, "better"), ("b", -1, None, None, "too_few")], "Gain"),
        "times": charts.times([pair for pair in speed.timed(results) if "CPU" in pair.hardware]),
        "labels": charts.label_curve([(m, n, 50 + n, 49 + n, 51 + n) for m in METHODS for n in (8, 16, 46)], "mIoU"),
        "losses": charts.losses(results.trials[0].train, "validation"),
        "confusion": charts.confusion(np.eye(11) * 1000 + np.tri(11) * 30, CAMVID),
    }


def test_every_chart_is_valid_and_takes_its_ink_from_the_page(every_chart):
    for chart in every_chart.values():
        alt.LayerChart.validate(chart)
        assert not re.search(r'(fill|stroke)="(#000|black|#222222)"', to_svg(chart, LAPTOP))


@pytest.mark.parametrize("width", [PHONE, LAPTOP])
def test_all_text_lies_inside_the_chart_and_none_overlaps(every_chart, width):
    for name, chart in every_chart.items():
        root = ElementTree.fromstring(to_svg(chart, width))
        assert float(root.get("width")) <= width, name
        drawn = list(texts(root))
        assert len(drawn) > 5
        assert [text for text, left, right, _ in drawn if left < -1 or right > width + 1] == [], name
        for one, other in itertools.combinations(drawn, 2):
            assert abs(one[3] - other[3]) >= FONT_SIZE - 2 or one[2] <= other[1] or other[2] <= one[1], name


def test_the_front_names_each_of_its_models_in_full(every_chart):
    drawn = {text for text, *_ in texts(ElementTree.fromstring(to_svg(every_chart["front"], LAPTOP)))}
    assert {f"{LONG[: 30 - n]}{n}" for n in range(8)} <= drawn
    assert "slow" not in drawn


def test_names_stay_text_in_a_chart():
    chart = charts.confusion(np.eye(5), AWKWARD_CLASSES)
    drawn = set(ElementTree.fromstring(to_svg(chart, LAPTOP)).itertext())
    assert set(AWKWARD_CLASSES[:4]) <= drawn


def test_the_loss_chart_compares_cross_entropy_with_cross_entropy(results):
    old = results.trials[0].train.model_copy(update={"losses": ()})
    assert {row["line"] for row in rows_of(charts.losses(old, "validation"), "line")} == {"Validation"}
    assert "no training line" in charts.loss_note(old)

    points = [LossPoint(step=n, loss=9.0, cross_entropy=1 / n if n > 1 else math.inf) for n in range(1, 101)]
    rows = rows_of(charts.losses(old.model_copy(update={"losses": points}), "validation"), "line")
    assert [row["value"] for row in rows if row["line"] == "Training"] == [1 / n for n in range(2, 101)]
    assert [row["value"] for row in rows if row["line"] == "Validation"] == [point.val_loss for point in old.curve]


def test_the_diagram_joins_the_methods_within_the_critical_difference(results):
    procedure = Analysis(results).procedure("BLDO", "miou")
    ranks = {"a": 1.2, "b": 2.0, "c": 2.1, "d": 2.9, "e": 4.5}
    chart = charts.critical_difference(procedure.model_copy(update={"mean_ranks": ranks, "critical_difference": 1}))
    assert sorted((bar["x"], bar["x2"]) for bar in rows_of(chart, "rule")) == [(1.2, 2.1), (2.0, 2.9)]


def test_a_chart_of_nothing_has_no_layers():
    empty = [charts.front([], "s"), charts.gains({}, "s"), charts.intervals([], "s"), charts.label_curve([], "s")]
    assert [chart["layer"] for chart in [*empty, charts.bars([], "s")]] == [[]] * 5
