"""The dashboard's speed on a study of 2,000 trials in S3: `pytest -s benchmarks/dashboard.py`.

It runs under pytest for the tests' SeaweedFS. The study is under way, with 100 of its trials still to finish.
"""

import time

from tests.conftest import _own_settings, s3_bucket, s3_url  # noqa: F401
from tests.dashboard.browser import choose, chromium, dashboard
from tests.reporting.studies import FakeStudy
from vinebench.store import open_store
from vinebench.store.ledger import Ledger
from vinebench_dashboard.layout import PAGES

# Checked at every frame. Playwright's own waits look only twice a second.
DRAWN = """([text, title]) => document.querySelector('[data-test-script-state="notRunning"]')
    && document.querySelector("h2")?.textContent.includes(title) && document.body.textContent.includes(text)"""


def test_two_thousand_trials(s3_url):  # noqa: F811
    ledger = Ledger(open_store(s3_url))
    study = FakeStudy(models=50, labelsets=("BLDO", "OSO"), seeds=range(5))
    held_back = [study.hold_back(steps) for steps in study.trials[::20]]
    study.save(ledger)

    with dashboard(s3_url) as address, chromium() as browser:
        page = browser.new_page()

        def timed(name, action, text="", title=""):
            start = time.perf_counter()
            action()
            page.wait_for_function(DRAWN, arg=[text, title])
            print(f"{time.perf_counter() - start:5.2f} s  {name}")
            page.wait_for_timeout(700)

        def open_page(path):
            title = PAGES[path][0]
            timed(f"open {title}", page.get_by_role("link", name=title, exact=True).click, title=title)

        def change(label, option, text):
            timed(f"change {label}", lambda: choose(page, label, option), text)

        print()
        timed("first page: new server, new browser", lambda: page.goto(address), "The leading trials")
        timed("first page again", page.reload, "The leading trials")
        change("Label set", "OSO", "The leading trials: OSO")
        timed("a new trial appears", lambda: [ledger.commit(record) for record in held_back[0]], "1,901 of 2,000")
        open_page("scores")
        change("Metric", "Dice", "Dice of each class")
        change("Method", "pseudolabel", "Dice of each class: pseudolabel")
        change("Label set", "BLDO", "Dice by method: BLDO")
        open_page("ranking")
        change("Metric", "MSA", "Other models against the chosen one (MSA")
        for path in ("time", "predictions", "pseudolabels", "labels", "trial", "dataset"):
            open_page(path)
