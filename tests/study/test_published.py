"""The published scores, which the repository holds in `results/`, against the manual that quotes them."""

import re
from pathlib import Path

import pytest
import yaml

from vinebench.api.results import load_results, read_results
from vinebench.study.study_file import load_study

ROOT = Path(__file__).parents[2]
STORE = ROOT / "results"
MEAN_ROWS = {"Mean mIoU": "miou", "Mean msa": "msa", "Mean pixel accuracy": "pixel_accuracy"}


def quoted(manual):
    """Returns (row, column heading) → cell, for the manual's table of models by method."""
    (table,) = (block for block in manual.replace("`", "").split("\n\n") if block.startswith("| Model | plain |"))
    headings, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines())
    return {(row[0], heading): cell for row in rows for heading, cell in zip(headings[1:], row[1:], strict=True)}


@pytest.fixture(scope="module")
def stored():
    """The same table, from the store. A column of any but the first label set is headed `METHOD on LABELSET`."""
    trials = load_results("reference", store=STORE)
    assert set(trials.status) == {"done"}
    trials["column"] = trials.method + (" on " + trials.labelset).where(trials.labelset != trials.labelset[0], "")
    scores = trials.groupby(["model", "column"]).miou.mean().to_dict()
    for row, metric in MEAN_ROWS.items():
        scores |= {(row, column): mean for column, mean in trials.groupby("column")[metric].mean().items()}
    return {place: f"{score:.2f}" for place, score in scores.items()}


def test_the_scores_are_those_of_the_study_file():
    (results,) = read_results("reference", STORE)
    file = ROOT / "pipelines/studies/reference.yaml"
    assert results.study.model_dump(exclude={"recipe"}) == load_study(file).stored().model_dump(exclude={"recipe"})
    written = yaml.safe_load(file.read_text(encoding="utf-8"))["recipe"]  # The defaults may have moved on.
    assert {key: results.study.recipe[key] for key in written} == written


def test_the_manual_quotes_each_stored_score_in_its_own_row_and_column(stored):
    manual = (ROOT / "docs/results.md").read_text(encoding="utf-8")
    assert quoted(manual) == stored


def test_the_manual_and_the_readme_quote_the_robot_presets_stored_scores():
    trials = load_results("robot-camvid", store=STORE).set_index(["model", "method"])
    manual, readme = ((ROOT / name).read_text(encoding="utf-8") for name in ("docs/results.md", "README.md"))
    for model, name in (("linknet:resnet18.tv_in1k", "LinkNet"), ("contextnet", "ContextNet")):
        plain, student = (trials.miou[model, method] for method in ("plain", "distillation"))
        assert re.search(rf"\| `{model}` \| [\d,]+ \| {plain:.2f} \(.*\) \| {student:.2f} \(", manual)
        assert f"| {name} | {plain:.1f} | {student:.1f} |" in readme
