"""Whatever happens to a store, no finished trial's intact files are removed unless its study was forgotten.

Each history is a seeded random sequence of runs, copies, `gc`, forgetting, damage and fields of a newer version, on two
stores. The driver is the real one. Its steps only write files, with other bytes in each attempt, as on a GPU.
"""

import random
from collections import Counter
from contextlib import suppress

import numpy as np

from tests.shapes import write_shapes
from tests.store.damage import FOLDERS, delete, edit, keys, truncate
from tests.studies import drive_without_ray, tiny_study
from vinebench.data.prepare import prepare
from vinebench.errors import UserError
from vinebench.store import Lost, open_store
from vinebench.store.copy import copy_study
from vinebench.store.gc import collect
from vinebench.store.integrity import check_files
from vinebench.store.ledger import Ledger, now
from vinebench.store.manifest_files import study_hash, study_keys
from vinebench.store.records import Hardware, ScoreRecord, TrainRecord
from vinebench.study.steps import TrainStep

NAMES = ("spring", "autumn")
HISTORIES = {"folder": 12, "s3": 2}
ACTIONS = {"run": 4, "stopped_run": 1, "copy": 3, "gc": 3, "forget": 1, "damage": 4, "upgrade": 1}
"""How often each comes in a history, after a first run."""


def pretend(step, ledger, rng):
    attempt = f"{rng.getrandbits(64):016x}"
    file = ledger.store.save(f"attempts/{step.id}/{attempt}/result", rng.randbytes(16))
    hardware, counts = Hardware(device="cpu", name="any", threads=1), np.ones((2, 3, 3), int)
    stamp = {"id": step.id, "attempt": attempt, "finished": now(), "seconds": 1, "hardware": hardware, "versions": {}}
    if not isinstance(step, TrainStep):
        return ScoreRecord(**stamp, test=counts, masks=file)
    model = {"model": step.model, "classes": 3, "geometry": step.geometry, "pretrained": None, "parameters": 1}
    return TrainRecord(**stamp, **model, weights=file, lr=1, best_step=1, curve=(), val=counts)


class Watched:
    """A store, and what must not vanish from it."""

    def __init__(self, url):
        self.ledger = Ledger(open_store(url))
        self.store = self.ledger.store
        self.holders = {}
        """By step of a finished trial: the studies that have it. A step leaves only through `forget`."""
        self.files = {}
        """By step, as its latest record named them."""
        self.is_damaged = False

    def note(self, name):
        """Takes note of a study that has just been run or copied here."""
        manifest = self.ledger.manifest(name)
        records = self.ledger.records(manifest.step_ids)
        for step, names in self.holders.items():
            if name in names and step not in manifest.step_ids:
                assert self.is_damaged, "A finished trial has left its study."
                names.remove(name)
        for trial in (trial for revision in manifest.revisions for trial in revision.trials):
            if records.keys() >= set(trial.chain):
                for step in trial.chain:
                    self.holders.setdefault(step, set()).add(name)

    def protected(self):
        """Returns the files and records of finished trials, and the images of their studies."""
        self.files |= {step: self.ledger.files_of(each) for step, each in self.ledger.records(self.holders).items()}
        left = study_keys(self.store)  # A study of which every object was deleted holds nothing.
        self.holders = {step: {n for n in names if study_hash(n) in left} for step, names in self.holders.items()}
        protected = {file.key for step in self.holders for file in self.files[step]}
        protected |= {f"records/{step}.json" for step in self.holders}
        return protected | (keys(self.store, "blobs") if any(self.holders.values()) else set())


class RandomHistory:
    def __init__(self, data, urls, seed):
        self.data, self.stores, self.rng = data, [Watched(url) for url in urls], random.Random(seed)

    def play(self):
        """Returns what was done."""
        actions = self.rng.sample(list(ACTIONS), sum(ACTIONS.values()), counts=ACTIONS.values())
        return [self.act(action) for action in ("run", *actions)]

    def act(self, action):
        """Does it to a random study, and checks that nothing was removed."""
        targets = [(each, name) for each in self.stores for name in NAMES]
        weights = [5 if study_hash(name) in study_keys(each.store) else 1 for each, name in targets]
        ((place, name),) = self.rng.choices(targets, weights)
        before = [each.protected() & keys(each.store) for each in self.stores]
        try:
            getattr(self, action)(place, name)
        except UserError:
            if action not in ("copy", "forget"):  # These may refuse. A run always mends, and gc always works.
                raise
            action = f"refused {action}"
        if action != "damage":
            for each, protected in zip(self.stores, before, strict=True):
                gone = (protected & each.protected() if action == "forget" else protected) - keys(each.store)
                if "run" in action or "copy" in action:  # They withdraw the records of steps whose files are lost.
                    gone = {key for key in gone if not (each.is_damaged and key.startswith("records/"))}
                assert not gone, action
        return action

    def run(self, place, name, steps=100):
        ledger = place.ledger

        def run_jobs(state, *rest):
            nonlocal steps
            while state.plan.ready:
                state.start(job := state.plan.ready[0])
                for step in job.steps:
                    record = pretend(step, ledger, self.rng)
                    if (steps := steps - 1) < 0:
                        raise KeyboardInterrupt
                    ledger.commit(record)
                state.end(job, "It left no record.")

        study = tiny_study(self.data, name=name, methods="plain", seeds=self.rng.sample(range(3), 2))
        with suppress(KeyboardInterrupt):
            drive_without_ray(study, ledger, run_jobs=run_jobs)
            assert_whole(ledger, ledger.manifest(name).current.step_ids)
        place.note(name)

    def stopped_run(self, place, name):
        self.run(place, name, steps=self.rng.randrange(4))

    def copy(self, source, name):
        (target,) = (each for each in self.stores if each is not source)
        copy_study(name, source.ledger, target.ledger)
        assert_whole(target.ledger, set(source.ledger.records(source.ledger.manifest(name).step_ids)))
        target.is_damaged |= source.is_damaged
        target.note(name)

    def gc(self, place, name):
        collect(place.ledger)

    def forget(self, place, name):
        collect(place.ledger, forget=[name])
        place.holders = {step: rest for step, names in place.holders.items() if (rest := names - {name})}

    def damage(self, place, name):
        """Damage seldom comes alone: it strikes one object, or a whole folder, in each of three folders."""
        place.is_damaged = True
        for folder in self.rng.sample(FOLDERS, 3):
            found = sorted(keys(place.store, folder))
            for key in self.rng.sample(found, self.rng.choice([min(1, len(found)), len(found)])):
                self.rng.choice([truncate, delete])(place.store, key)

    def upgrade(self, place, name):
        """A newer version adds a field to a manifest, and one to a record that names a file of its own."""
        if steps := sorted(place.ledger.records(place.holders)):
            step, word = self.rng.choice(steps), f"{self.rng.getrandbits(64):016x}"
            file = place.store.save(f"attempts/{step}/{word}/extra", word.encode())
            edit(place.store, f"records/{step}.json", **{f"extra_{word}": file.model_dump()})
        with suppress(Lost, ValueError):
            edit(place.store, f"studies/{study_hash(name)}.json", notes="From a newer version.")


def assert_whole(ledger, steps):
    records = ledger.records(steps)
    assert records.keys() == steps
    for record in records.values():
        check_files(ledger, record)


def test_no_history_removes_a_finished_trials_files(store, tmp_path, monkeypatch):
    data = write_shapes(tmp_path / "shapes", train=2, unlabeled=0)
    prepared = prepare(str(data))  # The audit and the models' checks would take most of the time.
    monkeypatch.setattr("vinebench_trainer.driver.study.prepare", lambda *arguments: prepared)
    monkeypatch.setattr("vinebench_trainer.driver.preflight.check_models", lambda steps: {})
    done = Counter()
    for seed in range(HISTORIES["s3" if store.url.startswith("s3://") else "folder"]):
        history = RandomHistory(data, [f"{store.url}/{seed}/one", f"{store.url}/{seed}/two"], seed)
        done.update(history.play())
    assert done.keys() >= ACTIONS.keys()
