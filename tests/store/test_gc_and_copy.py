"""`gc` and `copy`."""

import shutil
import threading
from pathlib import Path

import pytest

from tests.commandline import vinebench, vinebench_json
from tests.studies import run_without_ray, tiny_study
from vinebench.errors import UserError
from vinebench.scoring.results import ResultsReader
from vinebench.store import Damaged, open_store
from vinebench.store.copy import copy_study
from vinebench.store.gc import collect
from vinebench.store.leases import collecting, in_use
from vinebench.store.ledger import Ledger, now
from vinebench.store.records import Failure

FOLDERS = ("studies", "records", "attempts", "datasets", "blobs")


def keys(store):
    return {entry.key for folder in FOLDERS for entry in store.entries(folder)}


def test_gc_removes_leftovers_and_keeps_earlier_results_and_users_files(shapes, store):
    ledger = Ledger(store)
    (earlier,) = run_without_ray(tiny_study(shapes, methods="plain", seeds=1), ledger).trials
    run_without_ray(tiny_study(shapes, methods="pseudolabel"), ledger)
    store.put("datasets/my photos/a.jpg", b"the user's own")
    store.put("records/notes.json", b"the user's own")
    kept = keys(store)
    leftovers = {f"attempts/{earlier.train.id}/{'0' * 16}/weights.safetensors", f"blobs/{'0' * 64}"}
    for key in leftovers:
        store.put(key, b"x")

    assert set(vinebench("gc", "--dry-run", "--store", store.url).stdout.splitlines()[:-1]) == leftovers
    assert keys(store) == kept | leftovers
    assert "Removed 2 objects" in vinebench("gc", "--store", store.url).stdout
    assert keys(store) == kept


def test_forgetting_a_study_keeps_what_another_shares(shapes, new_ledger):
    ledger = new_ledger()
    run_without_ray(tiny_study(shapes, methods="plain"), ledger)
    kept = keys(ledger.store)
    run_without_ray(tiny_study(shapes, name="wider", methods="pseudolabel"), ledger)
    collect(ledger, forget=["WIDER"])
    assert keys(ledger.store) == kept
    collect(ledger, forget=["tiny"])
    assert keys(ledger.store) == set()


def test_gc_over_and_over_beside_a_running_study_costs_it_nothing(shapes, new_ledger):
    ledger, over, rounds = new_ledger(), threading.Event(), []

    def sweep():
        while not over.wait(0.05):
            rounds.append(collect(ledger))

    with in_use(ledger.store):
        sweeper = threading.Thread(target=sweep)
        sweeper.start()
        try:
            results = run_without_ray(tiny_study(shapes, checkpoint_seconds=1e-6), ledger)
        finally:
            over.set()
            sweeper.join()
        with pytest.raises(UserError, match="is running"):
            collect(ledger, forget=["tiny"])
    assert rounds
    assert not any(each.idle for each in rounds)
    for trial in results.trials:
        assert all(ledger.store.fetch(file) for record in (trial.train, trial.score) for file in record.files)


def test_a_run_waits_for_a_gc_that_started_first(new_ledger):
    store, order = new_ledger().store, []

    def run():
        with in_use(store):
            order.append("run")

    with collecting(store) as idle:
        runner = threading.Thread(target=run)
        runner.start()
        runner.join(0.5)
        order.append("gc")
    runner.join()
    assert (idle, order) == (True, ["gc", "run"])


def test_a_copy_is_whole(shapes, new_ledger, store):
    source = new_ledger()
    run_without_ray(tiny_study(shapes, methods="plain", seeds=1), source)
    run_without_ray(tiny_study(shapes, methods="pseudolabel"), source)
    vinebench("copy", "tiny", store.url, "--store", source.store.url)
    assert keys(store) == keys(source.store)
    listing = ("results", "tiny", "--earlier", "--format", "json", "--store")
    assert vinebench_json(*listing, store.url) == vinebench_json(*listing, source.store.url)


@pytest.mark.parametrize("scores_only", [False, True])
def test_a_study_that_was_timed_again_replaces_its_earlier_copy(tmp_path, new_ledger, scores_only):
    source = Ledger(open_store(shutil.copytree(Path(__file__).with_name("format1") / "store", tmp_path / "store")))
    steps = copy_study("released", source, target := new_ledger(), scores_only=scores_only)
    results = ResultsReader(source, "released").read()
    source.commit(timing := results.timings[0].model_copy(update={"id": "a" * 24}))
    current = results.revision.model_copy(update={"timings": (timing.id,)})
    source.save_manifest(results.manifest.model_copy(update={"current": current}))
    assert copy_study("released", source, target, scores_only=scores_only) == steps
    assert [each.id for each in ResultsReader(target, "released").read().timings] == [timing.id]


def test_a_copy_spreads_no_damage_and_replaces_no_other_study(shapes, new_ledger):
    source, target = new_ledger(), new_ledger()
    (trial,) = run_without_ray(tiny_study(shapes, methods="plain"), source).trials
    source.store.put(trial.train.weights.key, b"rot")
    with pytest.raises(Damaged):
        copy_study("tiny", source, target)
    assert target.find_manifest("tiny") is None
    run_without_ray(tiny_study(shapes, methods="plain", seeds=1), target)
    with pytest.raises(UserError, match="another study named"):
        copy_study("tiny", source, target)


def test_a_copy_of_the_scores_reads_alike_and_holds_no_pictures_models_or_paths(shapes, new_ledger, store, tmp_path):
    source, onward = new_ledger(), new_ledger()
    run_without_ray(tiny_study(shapes, methods="plain", seeds=1), source)
    run_without_ray(tiny_study(shapes, methods="pseudolabel"), source)
    vinebench("copy", "tiny", store.url, "--scores-only", "--store", source.store.url)
    assert {key.partition("/")[0] for key in keys(store)} == {"studies", "datasets"}
    assert not any(str(shapes.parent).encode() in store.get(key) for key in keys(store))
    assert collect(Ledger(store)).removed == []
    copy_study("tiny", Ledger(store), onward)
    listing = ("results", "tiny", "--earlier", "--format", "json", "--store")
    expected = vinebench_json(*listing, source.store.url)
    assert vinebench_json(*listing, store.url) == vinebench_json(*listing, onward.store.url) == expected
    for command in (("export", "tiny", "-o", tmp_path / "model"), ("run", "demo", "--name", "tiny")):
        assert "no images or models" in vinebench(*command, "--store", store.url, status=2).stderr


def test_a_copy_of_the_scores_says_that_a_trial_failed_and_not_where(shapes, new_ledger):
    source, target = new_ledger(), new_ledger()
    (trial,) = run_without_ray(tiny_study(shapes, methods="plain"), source).trials
    source.revoke(trial.score.id)
    source.save_snapshot("tiny", [trial.train])
    source.fail(Failure(step=trial.score.id, failed=now(), cause="No room in /private", traceback="/private/a.py"))
    copy_study("tiny", source, target, scores_only=True)
    assert ResultsReader(target, "tiny").read().trials[0].status == "failed"
    (entry,) = target.store.entries("failures")
    assert b"private" not in target.store.get(entry.key)


def test_a_copy_of_the_scores_stands_in_for_no_model(shapes, new_ledger):
    source, target = new_ledger(), new_ledger()
    run_without_ray(tiny_study(shapes, methods="plain"), source)
    copy_study("tiny", source, target, scores_only=True)
    with pytest.raises(UserError, match="would hide"):
        copy_study("tiny", target, source)
    (trial,) = run_without_ray(tiny_study(shapes, methods="plain", name="other"), target).trials
    assert target.store.fetch(trial.train.weights)
    copy_study("tiny", source, target)
    assert not target.manifest("tiny").scores_only
