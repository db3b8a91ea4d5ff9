import csv
import http.client
import shlex
import shutil
import socket
import sys
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.commandline import vinebench
from tests.dashboard.browser import PATIENCE_MS, choose, chromium, dashboard, settle, visit
from tests.reporting.studies import AWKWARD_CLASSES, AWKWARD_NAME, FakeStudy
from tests.study.test_published import STORE
from vinebench.store import open_store
from vinebench.store.ledger import Ledger, now
from vinebench.store.records import Heartbeat
from vinebench_dashboard.layout import PAGES

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not on PATH")
expect.set_options(timeout=PATIENCE_MS)

EXPECTED = {
    "overview": ["The recommended model is", "<i>Out of memory</i>", "Trials finished"],
    "scores": [*AWKWARD_CLASSES, "MSA by label set"],
    "ranking": [*AWKWARD_CLASSES, "Mean rank (1 is best)", "Too few models"],
    "time": ["On the front", "Test GPU"],
    "predictions": [*AWKWARD_CLASSES, "Its errors"],
    "pseudolabels": [*AWKWARD_CLASSES, "model-labelled", "Confidence: mean 0.70"],
    "trial": [*AWKWARD_CLASSES, "Optimiser step", f"vinebench export {shlex.quote(AWKWARD_NAME)} --trial"],
    "dataset": [*AWKWARD_CLASSES, "is rare"],
}


@pytest.fixture(scope="module")
def browser():
    with chromium() as context:
        yield context


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    ledger, log = Ledger(open_store(str(folder / "store"))), folder / "refused"
    old = FakeStudy(AWKWARD_NAME, models=["contextnet"], methods=["plain"], dataset="old").save(ledger)
    study = FakeStudy(AWKWARD_NAME, classes=AWKWARD_CLASSES, labelsets=("BLDO", "OSO"))
    study.fail(study.steps("unet:resnet18", "distillation"), "<i>Out of memory</i>")
    study.save(ledger, earlier=[old])
    log.touch()

    def guarded(*arguments):
        return [sys.executable, "-m", "tests.dashboard.guarded", *map(str, (log, *arguments))]

    with dashboard(ledger.store.url, guarded) as address:
        yield SimpleNamespace(address=address, ledger=ledger, refused=log)


@pytest.fixture
def page(browser, served):
    """Afterwards, neither it nor the server has reached for an outside host, for torch or for Ray."""
    page, hosts = browser.new_page(), set()
    page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    yield page
    page.close()
    assert hosts <= {"127.0.0.1", None}
    assert served.refused.read_text() == ""


def shows(page, *texts):
    for text in texts:
        expect(page.get_by_test_id("stMain")).to_contain_text(text)
    assert not page.get_by_test_id("stException").count()


def open_page(page, path):
    page.get_by_role("link", name=PAGES[path][0]).click()
    settle(page, PAGES[path][0])


def test_every_page_opens_and_names_stay_text(page, served):
    visit(page, served.address, study=AWKWARD_NAME)
    for path in PAGES:
        open_page(page, path)
        shows(page, "Synthetic data", *EXPECTED[path])
        assert not page.locator("b, i, .katex").count()


def test_the_published_scores_open_without_their_pictures(page):
    with dashboard(STORE) as address:
        visit(page, address)
        shows(page, "The recommended model is")
        for path in PAGES:
            open_page(page, path)
            shows(page, *(["no images or models"] if path in ("predictions", "pseudolabels") else []))
            expect(page.get_by_text("missing from the store")).to_have_count(0)


def test_a_choice_lives_in_the_url_and_follows_between_pages(page, served):
    visit(page, served.address, "scores", study=AWKWARD_NAME)
    choose(page, "Metric", "Dice")
    shows(page, "Dice of each class: plain, BLDO")
    choose(page, "Label set", "OSO")
    page.wait_for_url("**labelset=OSO*")
    page.reload()
    shows(page, "Dice of each class: plain, OSO")
    settle(page)
    buttons = page.get_by_role("button", name="CSV")
    expect(buttons).to_have_count(page.locator(".table").count())  # They load late, and not in order.
    with page.expect_download() as download:
        buttons.first.click()
    heading, first, *_ = csv.reader(download.value.path().read_text().splitlines())
    assert heading[1:3] == ["<b>soil</b>", "'=1+1"]
    assert "Synthetic data" in first[-1]
    open_page(page, "ranking")
    shows(page, "Each method against plain (Dice, OSO)")


def test_predictions_compare_classes_methods_and_label_sets(page, served):
    visit(page, served.address, "predictions", study=AWKWARD_NAME, trials="gone", worst="99")
    for mode, text in (("each class", ", best for "), ("one model", "(plain)"), ("each label set", "Truth, OSO")):
        choose(page, "Compare", mode)
        expect(page.locator(".plate").first).to_contain_text(text)


def test_earlier_results_are_marked_on_every_page(page, served):
    visit(page, served.address, study=AWKWARD_NAME)
    choose(page, "Results", "Earlier")
    shows(page, "The best of these earlier trials is contextnet")
    for path in PAGES:
        open_page(page, path)
        shows(page, "From earlier data")


def test_a_new_trial_appears_without_a_reload(page, served):
    study = FakeStudy("under way", models=2, methods=["plain"])
    first, second = map(study.hold_back, study.trials)
    study.save(served.ledger)
    visit(page, served.address, study="under way")
    shows(page, "No trial has finished", "0 of 2")
    for path in reversed(PAGES):
        open_page(page, path)
        shows(page, "Synthetic data")
    for records, model in ((first, "unet:resnet18"), (second, "fpn:resnet18")):
        beat = Heartbeat(step=records[0].id, attempt="one", started=now(), updated=now(), progress=0.4)
        served.ledger.beat(beat)
        shows(page, f"Running: {model} plain BLDO seed 0 (40%)")
        for record in records:
            served.ledger.commit(record)
        shows(page, f"The recommended model is {model}", f"Recommended: {model}")


def test_an_unreadable_store_and_an_empty_one_explain_themselves(page, tmp_path):
    folder = tmp_path / "store"
    (folder / "studies").mkdir(parents=True)
    (folder / f"studies/{'0' * 24}.json").write_text("{")
    with dashboard(folder) as address:
        visit(page, address)
        shows(page, "The store cannot be read", "is damaged")
        shutil.rmtree(folder)
        shows(page, "No studies yet", "vinebench run demo")
        FakeStudy(models=1).save(Ledger(open_store(str(folder))))
        shows(page, "The recommended model is")


@pytest.mark.parametrize(
    ("host", "origin", "status"),
    [("localhost", "localhost", 101), ("localhost", "other.test", 403), ("other.test", "other.test", 403)],
)
def test_other_sites_cannot_read_the_studies(served, host, origin, status):
    connection = http.client.HTTPConnection(urlsplit(served.address).netloc)
    upgrade = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13"}
    headers = {"Host": host, "Origin": f"http://{origin}", "Sec-WebSocket-Key": "A" * 22 + "==", **upgrade}
    connection.request("GET", "/_stcore/stream", headers=headers)
    assert connection.getresponse().status == status
    connection.close()
    assert served.refused.read_text() == ""


def test_a_busy_port_is_a_message():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "--port" in vinebench("dashboard", "--port", busy.getsockname()[1], status=2).stderr
