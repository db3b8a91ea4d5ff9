from datetime import timedelta

import pytest

from tests.reporting.studies import FakeStudy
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
    ("pending", "minutes", "is_alive", "words"),
    [
        (0, None, False, "Finished"),
        (1, None, False, "Not running"),
        (1, None, True, "Starting"),
        (1, 75, True, "About 1 h 15 min"),
        (1, 75, False, "Not running"),
    ],
)
def test_the_time_left_tells_a_starting_run_from_a_killed_one(tmp_path, pending, minutes, is_alive, words):
    ledger, study = Ledger(open_store(str(tmp_path))), FakeStudy(models=1)
    for steps in study.trials[:pending]:
        study.hold_back(steps)
    study.save(ledger, expected_end=minutes and now() + timedelta(minutes=minutes))
    with ledger.running_study(study.study.name if is_alive else "another study"):
        assert time_left(StudyStates(ledger, study.study.name)()) == words
