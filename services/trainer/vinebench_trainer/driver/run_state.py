"""The state of one run of a study: what is done, what is handed out and what comes next."""

from collections.abc import Callable, Collection, Iterable
from datetime import datetime

from vinebench.store.history import History
from vinebench.store.ledger import Ledger, now, transfer
from vinebench.store.manifest import Manifest
from vinebench.store.records import AnyRecord, Failure
from vinebench.study.planner import Job, Plan, Planner
from vinebench.study.steps import TimeStep, TrainStep


class RunState:
    def __init__(self, planner: Planner, ledger: Ledger, previous: Manifest | None, data_from: str = "file") -> None:
        """`previous` is the study's manifest before this run. `data_from` says where the study's data was named."""
        self.planner = planner
        self.ledger = ledger
        self.records: dict[str, AnyRecord] = {}
        self.failures: dict[str, Failure] = {}
        """The steps that failed in this run. What failed in an earlier run is tried again."""
        self.in_flight: dict[str, Job] = {}
        self.news: list[tuple[Job, AnyRecord | Failure]] = []
        """The jobs that have ended and are still to be reported."""
        self._data_from = data_from
        self._history = History(ledger, planner.study.name, previous)
        self._looked_up: set[str] = set()
        self._look_up(previous.step_ids if previous else ())
        self.plan: Plan
        self.replan()
        self.found_done = set(self.records)
        """The steps that were done before this run."""

    def start(self, job: Job) -> None:
        """Marks a job as in flight, and removes the failures of its earlier attempts."""
        self.in_flight[job.id] = job
        for step in job.steps:
            self.ledger.clear_failure(step.id)

    def end(self, job: Job, crash: str, should_retry: Callable[[Job, Failure], bool] = lambda *_: False) -> None:
        """Reads what a job left in the store. `crash` is the cause if it left neither records nor a failure."""
        ids = [step.id for step in job.steps]
        self.records |= self.ledger.records(ids)
        del self.in_flight[job.id]
        if unfinished := next((step for step in ids if step not in self.records), None):
            died = Failure(step=unfinished, failed=now(), cause=crash, kind="crash")
            failure = self.ledger.failures([unfinished]).get(unfinished, died)
            if should_retry(job, failure):
                self.ledger.clear_failure(unfinished)
            else:
                self.ledger.fail(failure)
                self.failures[unfinished] = failure
                self.news.append((job, failure))
        else:
            self.news.append((job, self.records[ids[0]]))
        self.replan()

    def revoke(self, step_ids: Collection[str]) -> None:
        """Makes steps run again. New weights may differ from the old on a GPU, so they are scored again too."""
        scores = (trial.score for trial in self.plan.trials if trial.train in step_ids and trial.score)
        revoked = {*step_ids, *scores}
        for step in revoked:
            self.records.pop(step, None)
            self._history.records.pop(step, None)
            self.found_done.discard(step)
        self.save_snapshot()  # First, or readers would go on taking these records from it.
        transfer(self.ledger.revoke, revoked)
        self.replan()

    def forget_old_failures(self) -> None:
        for step in self.ledger.failures(self.plan.step_ids):
            self.ledger.clear_failure(step)

    def untrained(self) -> list[TrainStep]:
        """Returns the plain step of each model that may still have to be trained."""
        slots = (trial.slot for trial in self.plan.trials if trial.train not in self.records)
        return list({s.model: self.planner.plain_steps[s.model, s.labelset, s.seed] for s in slots}.values())

    def save(self, expected_end: datetime | None = None) -> None:
        """Writes the study's manifest. Finished trials of other runs stay in it, as earlier revisions."""
        current = self.planner.revision(self.plan, now())
        manifest = Manifest(current=current, expected_end=expected_end, data_from=self._data_from)
        self._history.save(manifest, self.records)

    def save_snapshot(self) -> None:
        self.ledger.save_snapshot(self.planner.study.name, (self._history.records | self.records).values())

    def replan(self) -> None:
        """Plans again. Records reveal teachers, and so more steps, which may have records too."""
        self.plan = self.planner.plan(self.records, self.failures)
        while self._look_up(self.plan.step_ids):
            self.plan = self.planner.plan(self.records, self.failures)

    def _look_up(self, ids: Iterable[str]) -> bool:
        new = set(ids) - self._looked_up
        self._looked_up |= new
        found = self.ledger.records(new)
        self.records |= found
        return bool(found)


def is_timing(job: Job) -> bool:
    return isinstance(job.steps[0], TimeStep)
