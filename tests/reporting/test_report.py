import re
from html import escape
from xml.etree import ElementTree

import pytest

from tests.commandline import vinebench
from tests.reporting.studies import AWKWARD_CLASSES, AWKWARD_NAME, FakeStudy
from vinebench.errors import UserError
from vinebench.reporting.report import report_files, write_report
from vinebench.scoring.analysis import Analysis
from vinebench.store import open_store
from vinebench.store.ledger import Ledger


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    store, folder = tmp_path_factory.mktemp("store"), tmp_path_factory.mktemp("report")
    study = FakeStudy(AWKWARD_NAME, classes=AWKWARD_CLASSES, labelsets=("BLDO", "../<i>"), protocol="paper")
    study.fail(study.steps("unet:resnet18"), "<script>no memory</script>")
    study.save(Ledger(open_store(str(store))))
    vinebench("report", AWKWARD_NAME, "--store", store, "-o", folder)
    return folder


def test_the_page_is_self_contained_and_names_stay_text(report):
    page = (report / "report.html").read_text()
    assert all(escape(name) in page for name in (AWKWARD_NAME, *AWKWARD_CLASSES, "<script>no memory"))
    assert not re.search(r"<(b|i|script|img)\b", page)
    assert all(target.startswith(("#", "data:")) for target in re.findall(r'(?:href|src)="([^"]*)', page))
    assert page.count("<svg") == 2 * len(list(report.glob("figures/*.svg"))) >= 20


def test_every_table_and_figure_carries_the_caveats(report):
    files = [*report.glob("tables/*"), *report.glob("figures/*.svg"), *report.glob("methods.*"), report / "trials.csv"]
    assert len(files) > 50
    assert [path.name for path in files if "Selected on the test set" not in path.read_text()] == []


def test_figures_are_vectors_with_their_names_as_text(report):
    assert set(AWKWARD_CLASSES) <= set(ElementTree.parse(report / "figures/class-shares.svg").getroot().itertext())
    assert (report / "figures/class-shares.pdf").read_bytes().startswith(b"%PDF")


def test_the_methods_paragraph_tells_what_ran(report):
    paragraph = (report / "methods.txt").read_text()
    assert "7 training, 24 test and 3 unlabelled images" in paragraph
    assert "Of 24 trials, 23 finished and 1 failed" in paragraph
    assert "on validation" not in paragraph


def test_folds_seeds_subsets_variants_and_teachers_reach_the_report():
    variant, options = "unet:resnet18@lr=0.001", {"folds": 2, "labels": (4, 8), "teachers": ["dpt:dinov2_small"]}
    study = FakeStudy(models=[variant], methods=["plain", "distillation"], seeds=(0, 1), luck=0.02, **options)
    files = report_files(Analysis(study.results()))
    page = files["report.html"].decode()
    assert re.findall(r'<h2 id="[^"]*">(.*?)<', page)[:2] == ["Verdict", "Number of labels"]
    assert variant in page and "Labelled training images" in page and "Train for longer" in page
    stems = ("means-over-seeds", "validation-miou-in-each-fold", "by-number-of-labels")
    assert all(any(re.search(f"{stem}.*csv", name) and b" SD," in files[name] for name in files) for stem in stems)
    assert len(files["trials.csv"].splitlines()) == 1 + len(study.trials)


def test_a_report_replaces_its_own_files_and_no_others(tmp_path):
    unfinished = FakeStudy(models=1, methods=["plain"])
    unfinished.fail(unfinished.trials[0], "Out of memory")
    (tmp_path / "notes.txt").write_text("mine")
    write_report(unfinished.results(), tmp_path)
    assert (tmp_path / "tables/failed-trials.csv").exists()
    write_report(FakeStudy(models=1, methods=["plain"]).results(), tmp_path, "Pixel_Accuracy")
    assert not (tmp_path / "tables/failed-trials.csv").exists()

    (tmp_path / "methods.txt").write_text("mine")
    with pytest.raises(UserError, match=r"methods\.txt was changed after vinebench report wrote it"):
        write_report(unfinished.results(), tmp_path)
    assert (tmp_path / "methods.txt").read_text() == (tmp_path / "notes.txt").read_text() == "mine"
