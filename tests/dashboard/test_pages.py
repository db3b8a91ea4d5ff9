import csv
import http.client
import re
import shlex
import shutil
import socket
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.commandline import vinebench
from tests.dashboard.browser import choose, dashboard, download, open_page, settle, shows, visit
from tests.reporting.studies import AWKWARD_CLASSES, AWKWARD_NAME, FakeStudy
from tests.study.test_published import STORE
from vinebench.store import open_store
from vinebench.store.ledger import Ledger, now
from vinebench.store.records import Heartbeat
from vinebench_dashboard.layout import PAGES

EXPECTED = {
    "overview": ["The recommended model is", "<i>Out of memory</i>", "Trials finished", "unlabelled images"],
    "scores": [*AWKWARD_CLASSES, "MSA by label set"],
    "ranking": [*AWKWARD_CLASSES, "Mean rank (1 is best)", "plain trains on the labelled images alone"],
    "time": ["On the front", "Test GPU"],
    "predictions": [*AWKWARD_CLASSES, "Its errors"],
    "pseudolabels": [*AWKWARD_CLASSES, "model-labelled", "Confidence: mean 0.70"],
    "labels": ["stored no predictions on the training and validation images"],
    "trial": [*AWKWARD_CLASSES, "Optimiser step", f"vinebench export {shlex.quote(AWKWARD_NAME)} --trial"],
    "dataset": [*AWKWARD_CLASSES, "is rare"],
}


def test_every_page_opens_and_names_stay_text(page, served):
    visit(page, served.address, study=AWKWARD_NAME)
    for path in PAGES:
        open_page(page, path)
        shows(page, "Synthetic data", *EXPECTED[path])
        assert not page.locator("b, i, .katex").count()


def test_the_published_scores_open_without_their_pictures(page):
    absent = dict.fromkeys(("predictions", "pseudolabels", "labels"), ("no images or models",))
    absent["trial"] = ("Export from the store in which the study ran",)
    with dashboard(STORE) as address:
        visit(page, address)
        shows(page, "The recommended model is")
        for path in PAGES:
            open_page(page, path)
            shows(page, *absent.get(path, []))


def test_downloads_name_their_label_set_and_runtime(page, served):
    visit(page, served.address, "scores", study=AWKWARD_NAME, labelset="OSO")
    shows(page, "MSA of each class")
    buttons = page.get_by_role("button", name="CSV")
    expect(buttons).to_have_count(page.locator(".table").count())  # They load late, and not in order.
    file = download(page, buttons.first)
    heading, first, *_ = csv.reader(file.path().read_text().splitlines())
    assert {"<b>soil</b>", "'=1+1"} <= set(heading)
    assert "Synthetic data" in first[-1]
    assert "oso" in file.suggested_filename
    open_page(page, "time")
    choose(page, "Runtime and hardware", "Test GPU")
    shows(page, "PyTorch on Test GPU")
    settle(page)
    expect(buttons).to_have_count(page.locator(".table").count())
    assert {"oso", "pytorch", "gpu"} <= set(re.findall("[a-z]+", download(page, buttons.first).suggested_filename))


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
        shows(page, "No studies yet", f"The folder {folder} does not exist", "vinebench run demo")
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
