"""Damage to one object never costs another."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Barrier

import pytest

from tests import studies
from tests.commandline import command, vinebench
from tests.shapes import write_shapes
from tests.store.damage import age, delete, edit, in_mount_namespace, keys, record_key, truncate
from tests.studies import drive_without_ray, run_without_ray, tiny_study
from vinebench.errors import UserError
from vinebench.scoring.results import ResultsReader
from vinebench.store import open_store
from vinebench.store.copy import copy_study
from vinebench.store.gc import collect
from vinebench.store.history import History
from vinebench.store.integrity import check_files
from vinebench.store.leases import SUSPENDED_SECONDS
from vinebench.store.ledger import Ledger, now
from vinebench.store.records import Checkpoint, Failure, Heartbeat
from vinebench.values import File

HARMS = pytest.mark.parametrize("harm", [truncate, delete])
STEP, ATTEMPT = "a" * 24, "b" * 16


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    study = tiny_study(write_shapes(folder / "shapes"), {"steps": 4}, methods="pseudolabel")
    return study, folder / "store", run_without_ray(study, Ledger(open_store(folder / "store"))).trials


@pytest.fixture
def study(finished):
    return finished[0]


@pytest.fixture
def ledger(finished, tmp_path):
    """A store with a finished plain trial and its student."""
    return Ledger(open_store(shutil.copytree(finished[1], tmp_path / "store")))


@pytest.fixture
def plain(finished):
    return finished[2][0]


@pytest.fixture
def student(finished):
    return finished[2][1]


def done(ledger, name="tiny"):
    """Returns the finished trials' slots and attempts, after checking their files."""
    reader = ResultsReader(ledger, name)
    trials = [trial for each in (reader.read(), *reader.read_earlier()) for trial in each.trials if trial.score]
    for trial in trials:
        for record in filter(None, (trial.labels, trial.train, trial.score)):
            check_files(ledger, record)
    return {(trial.slot.method, trial.slot.seed): trial.train.attempt for trial in trials}


def test_two_runs_of_one_name_at_once_both_keep_their_trials(study, store):
    ledger = Ledger(store)

    def run_another_meanwhile(*arguments):
        if not ledger.records(ledger.manifest("tiny").step_ids):
            drive_without_ray(study.overridden(methods="plain", seeds="1"), ledger)
        studies._run_here(*arguments)

    drive_without_ray(study.overridden(methods="plain"), ledger, run_jobs=run_another_meanwhile)
    assert collect(ledger, orphans=True).removed == []
    assert done(ledger).keys() == {("plain", 0), ("plain", 1)}


def test_runs_that_save_at_the_same_moment_lose_no_trial(ledger):
    manifest, runs = ledger.manifest("tiny"), 4
    records, together = ledger.records(manifest.step_ids), Barrier(runs)
    trial = manifest.current.trials[0]

    def save(seed):
        own = trial.model_copy(update={"slot": trial.slot.model_copy(update={"seed": seed})})
        together.wait()
        current = manifest.current.model_copy(update={"trials": (own,), "updated": now()})
        History(ledger, "tiny", None).save(manifest.model_copy(update={"current": current}), records)

    for first in range(1, 21, runs):
        with ThreadPoolExecutor(runs) as pool:
            list(pool.map(save, range(first, first + runs)))
        revisions = ledger.manifest("tiny").revisions
        assert {trial.slot.seed for revision in revisions for trial in revision.trials} == set(range(first + runs))


@HARMS
def test_a_lost_record_costs_no_weights_and_comes_back_from_the_snapshot(study, ledger, plain, harm):
    before = done(ledger)
    harm(ledger.store, record_key(plain.train))
    harm(ledger.store, record_key(plain.score))
    assert collect(ledger, orphans=True).removed == []
    assert drive_without_ray(study, ledger).counts["reused"] == 2
    assert ledger.records([plain.train.id])[plain.train.id].attempt == plain.train.attempt
    assert done(ledger) == before


@HARMS
@pytest.mark.parametrize("step", ["labels", "train", "score"])
def test_a_copy_with_a_lost_record_is_whole_or_refused(ledger, student, new_ledger, harm, step):
    harm(ledger.store, record_key(getattr(student, step)))
    copy_study("tiny", ledger, target := new_ledger())
    assert done(target) == done(ledger)
    assert keys(target.store, "records") >= {record_key(getattr(student, step))}

    delete(ledger.store, *keys(ledger.store, "snapshots"))
    assert collect(ledger).removed == []
    for scores_only in (False, True):
        with pytest.raises(UserError, match="would not be whole"):
            copy_study("tiny", ledger, target := new_ledger(), scores_only=scores_only)
        assert target.find_manifest("tiny") is None


def test_a_copy_says_how_to_rebuild_an_earlier_trial(study, ledger, student, new_ledger):
    drive_without_ray(study.overridden(methods="plain"), ledger)
    truncate(ledger.store, student.train.weights.key)
    with pytest.raises(UserError, match="that trial's settings"):
        copy_study("tiny", ledger, new_ledger())
    drive_without_ray(study, ledger)
    copy_study("tiny", ledger, target := new_ledger())
    assert len(done(target)) == 2


def test_a_score_is_taken_again_with_the_weights_that_replace_lost_ones(study, ledger, plain):
    for key in (record_key(plain.train), *keys(ledger.store, "snapshots")):
        delete(ledger.store, key)
    again = run_without_ray(study, ledger).trials[0]
    assert again.train.attempt != plain.train.attempt
    assert again.score.attempt != plain.score.attempt


@pytest.mark.parametrize("scored", [True, False])
def test_a_new_copy_of_the_scores_holds_none_of_replaced_weights(study, ledger, plain, new_ledger, scored):
    copy_study("tiny", ledger, target := new_ledger(), scores_only=True)
    delete(ledger.store, plain.train.weights.key)
    again = run_without_ray(study, ledger).trials[0]
    if not scored:
        for key in (record_key(again.score), *keys(ledger.store, "snapshots")):
            delete(ledger.store, key)
        ledger.fail(Failure(step=again.score.id, failed=now(), cause="No room."))
    copy_study("tiny", ledger, target, scores_only=True)
    copied = ResultsReader(target, "tiny").read().trials[0]
    assert copied.train.attempt == again.train.attempt != plain.train.attempt
    assert (copied.score and copied.score.attempt) == (again.score.attempt if scored else None)


@HARMS
def test_a_lost_manifest_is_read_from_its_backup(ledger, harm):
    before = done(ledger)
    harm(ledger.store, *keys(ledger.store, "studies"))
    assert collect(ledger, orphans=True).removed == []
    assert [manifest.current.study.name for manifest in ledger.manifests()] == ["tiny"]
    assert done(ledger) == before


@HARMS
def test_a_study_that_lost_its_backup_too_is_kept_and_restored_by_a_run(study, ledger, harm):
    before = done(ledger)
    for key in keys(ledger.store, "studies", "backups"):
        harm(ledger.store, key)
    age(ledger.store, 2 * SUSPENDED_SECONDS)
    collected = collect(ledger, orphans=True)
    assert collected.removed == []
    assert "Run the study again" in collected.warnings[0]
    assert drive_without_ray(study, ledger).counts["reused"] == 2
    assert done(ledger) == before


def test_a_study_with_a_damaged_manifest_is_named_and_can_be_forgotten(ledger):
    for key in keys(ledger.store, "studies", "backups"):
        truncate(ledger.store, key)
    assert "'tiny' is damaged" in vinebench("gc", "--store", ledger.store.url).stderr
    collect(ledger, forget=["tiny"])
    assert keys(ledger.store) == set()


def test_finished_steps_that_no_study_names_go_only_on_request(ledger):
    for key in keys(ledger.store, "studies", "backups", "snapshots", "summaries"):
        delete(ledger.store, key)
    age(ledger.store, 2 * SUSPENDED_SECONDS)
    steps = keys(ledger.store, "records", "attempts")
    assert "--orphans" in vinebench("gc", "--store", ledger.store.url).stderr
    assert keys(ledger.store, "records", "attempts") == steps
    vinebench("gc", "--orphans", "--store", ledger.store.url)
    assert keys(ledger.store) == set()


@HARMS
def test_a_lost_dataset_object_costs_no_image(ledger, harm):
    harm(ledger.store, *keys(ledger.store, "datasets"))
    collected = collect(ledger)
    assert (collected.removed, len(collected.warnings)) == ([], 1)


@HARMS
def test_copying_again_repairs_the_target(ledger, new_ledger, harm):
    copy_study("tiny", ledger, target := new_ledger())
    for key in keys(target.store, "attempts", "blobs", "datasets", "studies"):
        harm(target.store, key)
    copy_study("tiny", ledger, target)
    for key in keys(ledger.store, "attempts", "blobs", "datasets", "records"):
        assert target.store.get(key) == ledger.store.get(key)
    assert done(target) == done(ledger)


@HARMS
def test_a_run_notices_lost_weights_without_verify(study, ledger, plain, student, harm):
    harm(ledger.store, plain.train.weights.key)
    harm(ledger.store, student.train.weights.key)
    harm(ledger.store, ledger.files_of(student.labels)[-1].key)
    said = []
    assert drive_without_ray(study, ledger, say=said.append).counts["trained"] == 2
    assert sum("will run again" in line for line in said) == 3
    assert len(done(ledger)) == 2


def test_a_run_reads_the_files_whose_size_was_not_recorded(study, ledger, student):
    weights = student.train.weights
    edit(ledger.store, record_key(student.train), weights={"key": weights.key, "sha256": weights.sha256})
    truncate(ledger.store, weights.key)
    assert drive_without_ray(study, ledger).counts["trained"] == 1


def test_gc_spares_a_suspended_run(study, ledger, monkeypatch):
    monkeypatch.setattr("vinebench.store.leases.BEAT_SECONDS", 3600)  # A suspended run does not renew its lease.

    def suspend(state, *rest):
        step = state.plan.ready[0].steps[0].id
        ledger.beat(Heartbeat(step=step, attempt=ATTEMPT, started=now(), updated=now(), progress=0.5))
        ledger.store.put(f"attempts/{step}/{ATTEMPT}/weights.safetensors", b"not yet committed")
        ledger.store.put(f"attempts/{STEP}/{ATTEMPT}/weights.safetensors", b"not yet in a manifest")
        ledger.store.put(File.blob(b"image").key, b"image")
        age(ledger.store, 63)
        collected = collect(ledger)
        assert (collected.idle, collected.removed) == (True, [])
        raise KeyboardInterrupt

    with suppress(KeyboardInterrupt):
        drive_without_ray(study.overridden(seeds="1"), ledger, run_jobs=suspend)
    assert File.blob(b"image").key in keys(ledger.store)


def test_a_stopped_run_removes_the_half_written_files_of_its_workers(study, ledger):
    def stop(state, *rest):
        state.start(job := state.plan.ready[0])
        ledger.store.put(f"attempts/{job.steps[0].id}/{ATTEMPT}/.unfinished-0", b"half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        drive_without_ray(study.overridden(seeds="1"), ledger, run_jobs=stop)
    assert list(ledger.store.unfinished_writes("attempts")) == []


def test_gc_removes_what_a_killed_run_left_once_it_cannot_come_back(ledger):
    store, before = ledger.store, keys(ledger.store)
    tensors = store.save(f"attempts/{STEP}/{ATTEMPT}/checkpoint-1.safetensors", b"tensors")
    ledger.save_checkpoint(STEP, Checkpoint(tensors=tensors, state={}))
    ledger.beat(Heartbeat(step=STEP, attempt=ATTEMPT, started=now(), updated=now(), progress=0.5))
    store.put(f"attempts/{STEP}/{ATTEMPT}/.unfinished-0", b"half")
    store.put("pretrained/.unfinished-0", b"half")
    age(store, SUSPENDED_SECONDS - 60)
    assert collect(ledger).removed == []
    age(store, SUSPENDED_SECONDS + 60)
    assert len(collect(ledger).removed) == 5
    assert keys(store) == before


def on_a_small_disk(tmp_path, prepare, *arguments):
    """Runs a command on a copy of the store in a file system of its own, after the shell command `prepare`."""
    (disk := tmp_path / "disk").mkdir()
    script = f"mount -t tmpfs -o size=2m,nr_inodes=200 tmpfs disk && cp -r store disk && {{ {prepare}; }}"
    done = in_mount_namespace(script, command(*arguments, "--store", disk / "store"), tmp_path)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_gc_works_on_a_full_disk(ledger, tmp_path):
    fill = "cat /dev/zero > disk/big; i=0; while mkdir disk/$((i += 1)); do :; done"  # No bytes and no inodes left.
    printed = on_a_small_disk(tmp_path, fill, "gc", "--forget", "tiny")
    assert f"Removed {len(keys(ledger.store, 'records', 'attempts', 'datasets', 'blobs'))} objects" in printed


def test_a_dry_run_of_gc_works_on_a_read_only_store(ledger, tmp_path):
    ledger.store.put(garbage := File.blob(b"").key, b"")
    assert garbage in on_a_small_disk(tmp_path, "mount -o remount,ro disk", "gc", "--dry-run")


def test_a_copy_of_the_scores_holds_no_text_of_errors(ledger, plain, new_ledger):
    manifest, timing = ledger.manifest("tiny"), {"model": "m", "height": 1, "width": 1, "parameters": 1, "timings": []}
    ledger.store.put(key := f"records/{STEP}.json", ledger.store.get(record_key(plain.score)))
    edit(ledger.store, key, id=STEP, kind="time", note="No module in /private/site", log="/private/log", **timing)
    edit(ledger.store, record_key(plain.train), execution="eager, because /private/net.py", started_from="/private/v1")
    study = manifest.current.study.model_copy(update={"start_from": "/private/v1"})
    current = manifest.current.model_copy(update={"timings": (STEP,), "study": study})
    ledger.save_manifest(manifest.model_copy(update={"current": current}))
    copy_study("tiny", ledger, target := new_ledger(), scores_only=True)
    assert not [key for key in keys(target.store) if b"private" in target.store.get(key)]
    assert "left out" in ResultsReader(target, "tiny").read().timings[0].note
