from datetime import timedelta

import pytest

from tests.reporting.studies import FakeStudy
from vinebench.scoring.results import ResultsReader
from vinebench.store import open_store
from vinebench.store.ledger import Ledger, now
from vinebench_dashboard.feeds import StudyStates
from vinebench_dashboard.views.overview import time_left


def test_a_refresh_fetches_only_new_records(store, monkeypatch):
    ledger, study = Ledger(store), FakeStudy(models=4)
    held_back = [study.hold_back(steps) for steps in study.trials[:10]]
    study.save(ledger)
    fetched, get = [], store.get
    monkeypatch.setattr(store, "get", lambda key: fetched.append(key) or get(key))
    read = StudyStates(ledger, study.study.name)

    first = read()
    assert read().analyses is first.analyses
    assert not any(key.startswith("records/") for key in fetched)

    for record in held_back[0]:
        ledger.commit(record)
    fetched.clear()
    assert len(read().analyses[0].ranked("BLDO")) == len(first.analyses[0].ranked("BLDO")) + 1
    assert {key for key in fetched if not key.startswith("studies/")} == {f"records/{r.id}.json" for r in held_back[0]}


@pytest.mark.parametrize(
    ("pending", "minutes", "saved_ago", "words"),
    [(0, None, 0, "Finished"), (1, None, 0, "Not running"), (1, 75, 0, "About 1 h 15 min"), (1, 75, 9, "Not running")],
)
def test_the_time_left_is_not_that_of_a_killed_run(tmp_path, pending, minutes, saved_ago, words):
    ledger, study = Ledger(open_store(str(tmp_path))), FakeStudy(models=1)
    for steps in study.trials[:pending]:
        study.hold_back(steps)
    study.save(ledger, expected_end=minutes and now() + timedelta(minutes=minutes))
    manifest = ledger.manifest(study.study.name)
    saved = manifest.current.model_copy(update={"updated": now() - timedelta(minutes=saved_ago)})
    ledger.save_manifest(manifest.model_copy(update={"current": saved}))
    assert time_left(ResultsReader(ledger, study.study.name).read()) == words
