"""The published scores, which the repository holds in `results/`, against the manual that quotes them."""

from pathlib import Path

import pytest

from vinebench.api.results import load_results, read_results
from vinebench.study.study_file import load_study

ROOT = Path(__file__).parents[2]
STORE = ROOT / "results"
ROBOT = {"Vineyard": "robot", "CamVid": "robot-camvid"}
REFERENCE = {"Vineyard": "reference", "CamVid": "reference-camvid"}
"""The names of the studies, by their data."""
OVERRIDES = {"reference-camvid": {"time_inference": False}}
"""Where the manual says that a study differs from its file."""


def table_rows(page, start):
    """Returns the cells of the page's table whose headings begin with `start`, the headings first."""
    text = (ROOT / page).read_text(encoding="utf-8").replace("`", "")
    (table,) = (block for block in text.split("\n\n") if block.startswith(start))
    headings, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines())
    return [headings, *rows]


def stored(name):
    trials = load_results(name, store=STORE).set_index(["model", "method"])
    assert set(trials.status) == {"done"}
    return trials


@pytest.mark.parametrize("name", REFERENCE.values())
def test_the_scores_are_those_of_the_study_file(name):
    (results,) = read_results(name, STORE)
    written = load_study(ROOT / "pipelines/studies/reference.yaml").overridden(**OVERRIDES.get(name, {})).stored()
    assert results.study.model_dump(exclude={"name", "data"}) == written.model_dump(exclude={"name", "data"})


@pytest.mark.parametrize(("data", "name"), REFERENCE.items())
def test_the_manual_quotes_each_score_of_the_reference_study_in_its_own_row_and_column(data, name):
    (_, *methods), *rows = table_rows("docs/results.md", f"| {data} | plain |")
    quoted = {
        (model, method): cell for model, *cells in rows for method, cell in zip(methods, cells, strict=True) if cell
    }
    quoted |= {
        (model, "model_distillation"): cell for (model, method), cell in quoted.items() if method == "distillation"
    }
    assert quoted == {trial: f"{score:.2f}" for trial, score in stored(name).miou.items()}


@pytest.mark.parametrize(("data", "name"), ROBOT.items())
def test_the_manual_and_the_readme_quote_the_robot_presets_stored_scores(data, name):
    trials, methods = stored(name), ("plain", "distillation")
    rows = [row for row in table_rows("docs/results.md", "| Data | Model | Steps |") if row[0] == data]
    quoted = {(row[1], method): cell for row in rows for method, cell in zip(methods, row[3:5], strict=True) if cell}
    assert quoted == {trial: f"{row.miou:.2f} ({row.validation_miou:.2f})" for trial, row in trials.iterrows()}
    headline = [row[:4] for row in table_rows("README.md", "| Data | Small model |")]
    for model, title in (("linknet:resnet18.tv_in1k", "LinkNet"), ("contextnet", "ContextNet")):
        assert [data, title, *(f"{trials.miou[model, method]:.1f}" for method in methods)] in headline
