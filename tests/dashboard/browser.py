"""Runs `vinebench dashboard` and looks at it with Chromium, as a user does."""

import http.client
import shutil
import socket
import subprocess
import time
from contextlib import closing, contextmanager
from urllib.parse import parse_qs, urlencode, urlsplit

from playwright.sync_api import expect, sync_playwright

from tests.commandline import command
from vinebench_dashboard.layout import PAGES

PATIENCE_MS = 60_000
expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def dashboard(store, launch=command):
    """Yields its address."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = subprocess.Popen(launch("dashboard", "--store", store, "--port", port), stdout=subprocess.DEVNULL)
    try:
        while not _answers(port):
            assert server.poll() is None, "The dashboard ended"
            time.sleep(0.1)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        # No name resolves, so neither a page nor the browser itself can reach anything outside.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[offline])
        context = browser.new_context(viewport={"width": 1440, "height": 1000})
        context.set_default_timeout(PATIENCE_MS)
        yield context
        browser.close()


def visit(page, address, path="", **query):
    page.goto(f"{address}/{path}?{urlencode(query, doseq=True)}")
    settle(page)
    page.locator("html[data-routed]").wait_for(state="attached")


def follow(page, path="", **query):
    """Goes to an address as Back and Forward do, which is far quicker than loading the page again."""
    _wait_until_idle(page)
    script = "url => { history.pushState({}, '', url); dispatchEvent(new PopStateEvent('popstate')) }"
    page.evaluate(script, f"/{path}?{urlencode(query, doseq=True)}")
    settle(page, PAGES[path or "overview"][0])


def open_page(page, path):
    _wait_until_idle(page)
    page.get_by_role("navigation").get_by_role("link", name=PAGES[path][0], exact=True).click()
    settle(page, PAGES[path][0])


def shows(page, *texts):
    for text in texts:
        expect(page.get_by_test_id("stMain")).to_contain_text(text)
    errors = page.get_by_test_id("stException").all_text_contents()
    assert not errors, errors


def lacks(page, text):
    expect(page.get_by_test_id("stMain")).not_to_contain_text(text)


def wait_for_query(page, **query):
    """Waits until the URL has these values."""
    has = "wanted => Object.entries(wanted).every(([k, v]) => new URLSearchParams(location.search).get(k) === v)"
    page.wait_for_function(has, arg=query)


def query_of(page):
    return {key: values[0] for key, values in parse_qs(urlsplit(page.url).query).items()}


def download(page, button):
    with page.expect_download() as event:
        button.click()
    return event.value


def settle(page, title=None):
    """Waits until the page is drawn."""
    page.get_by_role("heading", name=title, level=2, exact=bool(title)).wait_for()
    _wait_until_idle(page)


def choose(page, label, option):
    drop_down(page, label).click()
    page.get_by_role("option", name=option).first.click()


def drop_down(page, label):
    return page.get_by_test_id("stSelectbox").filter(has=page.get_by_text(label, exact=True)).get_by_role("combobox")


def _wait_until_idle(page):
    """A page shows its text before it writes the URL and the links, which ends its run."""
    page.locator('[data-testid="stApp"][data-test-script-state="notRunning"]').wait_for()


def _answers(port):
    """An open port is not enough: the dashboard opens it once to see that it is free, long before it serves."""
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        try:
            connection.request("GET", "/_stcore/health")
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False
