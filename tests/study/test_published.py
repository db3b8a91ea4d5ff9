"""The reference study's scores, which the repository holds in `results/`."""

from pathlib import Path

from tests.commandline import vinebench_json
from vinebench.store import open_store
from vinebench.store.ledger import Ledger
from vinebench.study.study_file import load_study

ROOT = Path(__file__).parents[2]
STORE = ROOT / "results"


def test_the_scores_are_those_of_the_study_file():
    published = Ledger(open_store(str(STORE))).manifest("reference").current.study
    assert published == load_study(ROOT / "pipelines/studies/reference.yaml")


def test_the_manual_quotes_the_stored_scores():
    trials = vinebench_json("results", "reference", "--format", "json", "--store", STORE)
    assert [trial["status"] for trial in trials] == ["done"] * 60
    lines = (ROOT / "docs/results.md").read_text(encoding="utf-8").splitlines()
    for trial in trials:
        assert any(f"| `{trial['model']}` |" in line and f"{trial['miou']:.2f}" in line for line in lines), trial["id"]
