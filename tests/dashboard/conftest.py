"""One dashboard on one store serves most of the browser tests, since starting either is slow."""

import shutil
import sys
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from tests.dashboard.browser import chromium, dashboard
from tests.reporting.studies import AWKWARD_CLASSES, AWKWARD_NAME, FakeStudy
from vinebench.store import open_store
from vinebench.store.ledger import Ledger


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not on PATH")
    with chromium() as context:
        yield context


@pytest.fixture(scope="session")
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
        yield SimpleNamespace(address=address, ledger=ledger, refused=log, study=study, old=old)


@pytest.fixture
def page(browser, served):
    """Afterwards no script has failed, and neither it nor the server has reached for another host, torch or Ray."""
    page, hosts, errors = browser.new_page(), set(), []
    page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
    page.on("pageerror", lambda error: errors.append(error))
    yield page
    if page.url.startswith("http"):
        page.evaluate("localStorage.clear()")  # Streamlit notes there whether the sidebar is open.
    page.close()
    assert hosts <= {"127.0.0.1", None}
    assert not errors
    assert served.refused.read_text() == ""
