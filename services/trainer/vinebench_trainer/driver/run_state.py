"""The state of one run of a study: what is done, what is handed out and what comes next."""

from collections.abc import Callable, Iterable
from datetime import datetime

from vinebench.store.ledger import Ledger, now
from vinebench.store.manifest import Manifest, Revision
from vinebench.store.records import AnyRecord, Failure
from vinebench.study.planner import Job, Plan, Planner
from vinebench.study.steps import TimeStep, TrainStep


class RunState:
    def __init__(self, planner: Planner, ledger: Ledger, previous: Manifest | None) -> None:
        self.planner = planner
        self.ledger = ledger
        self.records: dict[str, AnyRecord] = {}
        self.failures: dict[str, Failure] = {}
        """Of this run alone. What failed in an earlier run is tried again."""
        self.in_flight: dict[str, Job] = {}
        self.news: list[tuple[Job, AnyRecord | Failure]] = []
        """The jobs that have ended and are still to be reported."""
        self._history = previous.revisions if previous else ()
        self._looked_up: set[str] = set()
        self._look_up(previous.step_ids if previous else ())
        self.plan = self._replan()
        self.found_done = set(self.records)

    def take(self, urgency: Callable[[Job], tuple[float, ...]]) -> Job | None:
        """The most urgent ready job. Timing waits until it has the machine to itself."""
        waiting = [job for job in self.plan.ready if job.id not in self.in_flight]
        job = max((job for job in waiting if not is_timing(job)), key=urgency, default=None)
        if job is None and all(map(is_timing, self.in_flight.values())):
            job = next(iter(waiting), None)
        if job:
            self.in_flight[job.id] = job
            for step in job.steps:
                self.ledger.clear_failure(step.id)
        return job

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
        self.plan = self._replan()

    def revoke(self, step_id: str) -> None:
        """Makes a step run again. New weights may differ from the old on a GPU, so they are scored again too."""
        for step in {step_id, *(trial.score for trial in self.plan.trials if trial.train == step_id and trial.score)}:
            self.ledger.revoke(step)
            self.records.pop(step, None)
            self.found_done.discard(step)
        self.plan = self._replan()

    def forget_old_failures(self) -> None:
        for step in self.ledger.failures(self.plan.step_ids):
            self.ledger.clear_failure(step)

    def untrained(self) -> list[TrainStep]:
        """The plain step of each model that may still have to be trained."""
        slots = (trial.slot for trial in self.plan.trials if trial.train not in self.records)
        return list({s.model: self.planner.plain_steps[s.model, s.labelset, s.seed] for s in slots}.values())

    def save(self, expected_end: datetime | None = None) -> None:
        current = self.planner.revision(self.plan, now())
        self.ledger.save_manifest(Manifest(current=current, earlier=self._earlier(), expected_end=expected_end))

    def save_snapshot(self) -> None:
        self.ledger.save_snapshot(self.planner.study.name, self.records.values())

    def _earlier(self) -> tuple[Revision, ...]:
        """The finished trials that this run has dropped or replaced. They stay readable."""
        shown = {trial.id for trial in self.plan.trials}
        earlier = []
        for revision in self._history:
            if kept := tuple(t for t in revision.trials if t.score in self.records and t.id not in shown):
                earlier.append(revision.model_copy(update={"trials": kept}))
                shown.update(trial.id for trial in kept)
        return tuple(earlier)

    def _replan(self) -> Plan:
        """Records reveal teachers, and so more steps, which may have records too."""
        while True:
            plan = self.planner.plan(self.records, self.failures)
            if not self._look_up(plan.step_ids):
                return plan

    def _look_up(self, ids: Iterable[str]) -> bool:
        new = set(ids) - self._looked_up
        self._looked_up |= new
        found = self.ledger.records(new)
        self.records |= found
        return bool(found)


def is_timing(job: Job) -> bool:
    return isinstance(job.steps[0], TimeStep)
