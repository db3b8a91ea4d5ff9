"""What a newer version wrote is left alone and named as such, and other studies go on."""

import shutil

import pytest

from tests.commandline import vinebench
from tests.shapes import write_shapes
from tests.store.damage import edit, keys, record_key
from tests.studies import run_without_ray, tiny_study
from vinebench.scoring.results import ResultsReader
from vinebench.store import Newer, open_store
from vinebench.store.copy import copy_study
from vinebench.store.gc import collect
from vinebench.store.ledger import Ledger
from vinebench.store.manifest_files import study_hash
from vinebench.values import File, digest

MANIFEST = f"studies/{study_hash('next')}.json"
STEP, ATTEMPT = "a" * 24, "b" * 16


@pytest.fixture(scope="module")
def two_studies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("two-studies")
    ledger, study = Ledger(open_store(folder / "store")), tiny_study(write_shapes(folder / "shapes"), {"steps": 2})
    run_without_ray(study := study.overridden(methods="plain"), ledger)
    return study, folder / "store", run_without_ray(study.overridden(name="next", seeds="1"), ledger).trials[0]


@pytest.fixture
def ledger(two_studies, tmp_path):
    return Ledger(open_store(shutil.copytree(two_studies[1], tmp_path / "store")))


@pytest.fixture
def trial(two_studies):
    """The trial of the study `next`."""
    return two_studies[2]


def test_other_studies_go_on_beside_a_newer_one(two_studies, ledger, new_ledger):
    study, store = two_studies[0], ledger.store
    store.put(MANIFEST, newer := b'{"format": 2, "title": "next"}')
    store.put(f"heartbeats/{ATTEMPT}.json", b'{"format": 2}')
    assert [trial.status for trial in run_without_ray(study.overridden(seeds="0,2"), ledger).trials] == ["done"] * 2
    store.delete(f"heartbeats/{ATTEMPT}.json")
    vinebench("check", study.data, "--store", store.url)
    assert copy_study("tiny", ledger, new_ledger()) == 4
    assert [manifest.current.study.name for manifest in ledger.manifests()] == ["tiny"]

    before = keys(store, "records", "attempts", "datasets", "blobs")
    warned = vinebench("gc", "--forget", "tiny", "--orphans", "--store", store.url).stderr
    assert "'next' cannot be opened" in warned
    assert "newer version" in warned
    assert keys(store, "records", "attempts", "datasets", "blobs") == before
    assert ledger.manifests() == []

    copy_study("next", Ledger(open_store(two_studies[1])), source := new_ledger())
    for change in (
        lambda: run_without_ray(study.overridden(name="next"), ledger),
        lambda: collect(ledger, forget=["next"]),
        lambda: copy_study("next", source, ledger),
    ):
        with pytest.raises(Newer, match="Upgrade vinebench"):
            change()
    assert store.get(MANIFEST) == newer


@pytest.mark.parametrize(
    "novelty", [{"format": 2}, {"kind": "prune"}, {"hardware": {"device": "mps", "name": "M9", "threads": 1}}]
)
def test_a_newer_record_is_neither_removed_nor_replaced(ledger, trial, novelty):
    edit(ledger.store, key := record_key(trial.train), **novelty)
    newer = ledger.store.get(key)
    with pytest.raises(Newer, match="newer version"):
        ledger.commit(trial.train)
    (warning,) = collect(ledger, forget=["next"], orphans=True).warnings
    assert "newer version" in warning
    assert ledger.store.get(key) == newer
    assert ledger.store.fetch(trial.train.weights)
    assert ResultsReader(ledger, "tiny").read().trials[0].status == "done"


def test_what_unknown_fields_name_is_kept_and_copied(ledger, trial, new_ledger):
    store = ledger.store
    beside, blob, of_data = (
        store.save(key, data)
        for key, data in [
            (f"attempts/{trial.train.id}/{ATTEMPT}/calibration.bin", b"one"),
            (File.blob(b"two").key, b"two"),
            (File.blob(b"three").key, b"three"),
        ]
    )
    edit(store, record_key(trial.train), extras={"files": [beside.model_dump(), blob.model_dump()]})
    store.put(f"records/{STEP}.json", trial.score.model_copy(update={"id": STEP}).model_dump_json().encode())
    manifest = ledger.manifest("next")
    dataset = ledger.dataset(manifest.current.dataset).model_copy(update={"depth_maps": [of_data.model_dump()]})
    ledger.publish(dataset, store.fetch)
    current = manifest.current.model_copy(update={"dataset": digest(dataset), "calibration": STEP})
    ledger.save_manifest(manifest.model_copy(update={"current": current}))

    assert collect(ledger, orphans=True).removed == []
    copy_study("next", ledger, target := new_ledger())
    assert [target.store.fetch(file) for file in (beside, blob, of_data)] == [b"one", b"two", b"three"]
    assert target.records([STEP, trial.train.id]).keys() == {STEP, trial.train.id}
    assert target.manifest("next").current.calibration == STEP
