"""Whatever happens to a store, no finished trial's intact files are removed unless its study was forgotten.

Each history is a seeded random sequence of runs, copies, `gc`, forgetting, damage and fields of a newer version, on two
stores. The driver is the real one. Its steps only write files, with other bytes in each attempt, as on a GPU.
"""

import random
import uuid
from collections import Counter
from contextlib import suppress

import numpy as np
import pytest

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
from vinebench.store.records import Hardware, ScoreRecord, TrainRecord
from vinebench.study.steps import TrainStep
from vinebench.values import File

NAMES = ("spring", "autumn")
HISTORIES = {"folder": 25, "s3": 4}
ACTIONS = {"run": 4, "stopped_run": 1, "copy": 2, "gc": 3, "forget": 1, "damage": 5, "upgrade": 1}
"""How often each is drawn."""


def pretend(step, ledger, rng):
    attempt = f"{rng.getrandbits(64):016x}"
    file = ledger.store.save(f"attempts/{step.id}/{attempt}/result", rng.randbytes(16))
    hardware, counts = Hardware(device="cpu", name="any", threads=1), np.ones((2, 3, 3), int)
    stamp = {"id": step.id, "attempt": attempt, "finished": now(), "seconds": 1, "hardware": hardware, "versions": {}}
    if not isinstance(step, TrainStep):
        return ScoreRecord(**stamp, test=counts, masks=file)
    model = {"model": step.model, "classes": 3, "geometry": step.geometry, "pretrained": None, "parameters": 1}
    return TrainRecord(**stamp, **model, weights=file, lr=1, best_step=1, curve=(), val=counts)


class World:
    def __init__(self, data, ledgers, seed):
        self.data, self.ledgers, self.rng = data, ledgers, random.Random(seed)
        self.finished = {}
        """By store and step: the record, its files, and the names of the studies that hold it."""
        self.harmed = set()

    def act(self):
        (action,) = self.rng.choices(list(ACTIONS), list(ACTIONS.values()))
        (ledger,) = self.rng.choices(self.ledgers, [3, 1])
        try:
            getattr(self, action)(ledger, self.rng.choice(NAMES))
        except UserError:
            assert action in ("copy", "forget")  # These may refuse. A run always mends, and gc always works.
            action = f"refused {action}"
        return action

    def run(self, ledger, name, steps=100):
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
                state.save()

        seeds = self.rng.sample(range(3), self.rng.randint(1, 2))
        with suppress(KeyboardInterrupt):
            study = tiny_study(self.data, name=name, methods="plain", seeds=seeds)
            assert not drive_without_ray(study, ledger, run_jobs=run_jobs).failed_steps
            for record in ledger.records(ledger.manifest(name).current.step_ids).values():
                check_files(ledger, record)
        self.note(ledger, name)

    def stopped_run(self, ledger, name):
        self.run(ledger, name, steps=self.rng.randrange(3))

    def copy(self, source, name):
        (target,) = (each for each in self.ledgers if each is not source)
        held = {step for (url, step), (_, _, names) in self.finished.items() if url == source.store.url and name in names}
        copy_study(name, source, target)
        trials = [trial for revision in target.manifest(name).revisions for trial in revision.trials]
        for trial in trials:
            if trial.score in held and (source.store.url, self.finished[source.store.url, trial.score][1][0].key) not in self.harmed:
                records = target.records(trial.chain)
                assert records.keys() == set(trial.chain) or not keys(source.store, f"attempts/{trial.score}")
        for record in target.records(target.manifest(name).step_ids & held).values():
            check_files(target, record)
        self.note(target, name)

    def gc(self, ledger, name):
        collect(ledger)

    def forget(self, ledger, name):
        collect(ledger, forget=[name])
        for (url, _), (_, _, names) in self.finished.items():
            if url == ledger.store.url:
                names.discard(name)

    def damage(self, ledger, name):
        for folder in self.rng.sample(FOLDERS, 2):
            if found := sorted(keys(ledger.store, folder)):
                self.rng.choice([truncate, delete])(ledger.store, key := self.rng.choice(found))
                self.harmed.add((ledger.store.url, key))

    def upgrade(self, ledger, name):
        """A newer version adds a field to a record, and names a file of its own there."""
        held = sorted(step for url, step in self.finished if url == ledger.store.url)
        if held and (record := ledger.records([self.rng.choice(held)]).values()):
            (record,) = record
            data = self.rng.randbytes(8)
            file = ledger.store.save(f"attempts/{record.id}/{self.rng.getrandbits(64):016x}/extra", data)
            edit(ledger.store, f"records/{record.id}.json", **{f"extra_{uuid.uuid4().hex}": file.model_dump()})

    def note(self, ledger, name):
        trials = [trial for revision in ledger.manifest(name).revisions for trial in revision.trials]
        for trial in trials:
            if len(records := ledger.records(trial.chain)) == len(trial.chain):
                for step, record in records.items():
                    names = self.finished.get((ledger.store.url, step), (None, None, set()))[2]
                    self.finished[ledger.store.url, step] = record, ledger.files_of(record), names | {name}
