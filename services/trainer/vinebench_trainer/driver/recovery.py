"""Retries steps that did not finish, and rebuilds what the store has lost."""

from collections import Counter
from collections.abc import Callable
from functools import partial

from vinebench.data.prepare import Prepared
from vinebench.store import Lost
from vinebench.store.integrity import check_files, check_sizes, repair
from vinebench.store.ledger import Ledger, dataset_files, step_of, transfer
from vinebench.store.records import AnyRecord, Failure
from vinebench.study.planner import Job
from vinebench_trainer.driver.run_state import RunState

CRASH_RETRIES = 2


class Recovery:
    def __init__(self, state: RunState, data: Prepared, say: Callable[[str], None]) -> None:
        self.alone: set[str] = set()
        """The jobs that ran out of memory on a shared GPU, and now get one to themselves."""
        self._state = state
        self._data = data
        self._say = say
        self._crashes: Counter[str] = Counter()
        self._mended: set[str] = set()
        self._checked: set[str] = set()
        self._dataset_checked = False

    def should_retry(self, job: Job, failure: Failure, *, shared_gpu: bool) -> bool:
        """Tells whether to run a failed job again, after rebuilding any input that it found lost."""
        if failure.kind == "crash":
            self._crashes[job.id] += 1
            retry = self._crashes[job.id] <= CRASH_RETRIES
        elif failure.kind == "memory":
            retry = shared_gpu
            self.alone.add(job.id)
        elif failure.key and (attempt := f"{job.id} {failure.key}") not in self._mended:
            self._mended.add(attempt)
            self._mend(failure.key)
            retry = True
        else:
            retry = False
        if retry:
            cause = f"{failure.key} was lost, and is being rebuilt." if failure.key else failure.cause
            self._say(f"Trying again: {job.title}. {cause}")
        return retry

    def check(self) -> None:
        """Makes each finished step run again whose files are missing or have the wrong size. Each is checked once."""
        self._revoke_lost(check_sizes)

    def verify(self) -> None:
        """Like `check`, but reads every file of the study and its dataset, and compares checksums."""
        if not self._dataset_checked:
            self._mend_dataset()
        self._revoke_lost(check_files)

    def _revoke_lost(self, check: Callable[[Ledger, AnyRecord], None]) -> None:
        state = self._state
        steps = (state.plan.step_ids & state.records.keys()) - self._checked
        self._checked |= steps
        records = [state.records[step] for step in sorted(steps)]
        found = transfer(partial(self._has_lost_files, check), records)
        lost = {record.id for record, is_lost in zip(records, found, strict=True) if is_lost}
        # A score whose training has lost its record would not be that of the new weights.
        lost |= {
            t.train for t in state.plan.trials if t.train and t.train not in state.records and t.score in state.records
        }
        if lost:
            state.revoke(lost)

    def _has_lost_files(self, check: Callable[[Ledger, AnyRecord], None], record: AnyRecord) -> bool:
        try:
            check(self._state.ledger, record)
        except Lost as lost:
            self._say(f"{lost.key} is {lost.STATE}. Its step will run again.")
            return True
        return False

    def _mend(self, key: str) -> None:
        if (step := step_of(key)) is None:
            self._mend_dataset()
        elif record := self._state.records.get(step):
            if self._has_lost_files(check_files, record):
                self._state.revoke([record.id])
            else:
                self._state.ledger.commit(record)  # The record itself was what was lost.

    def _mend_dataset(self) -> None:
        """Checks all of the dataset's files, since damage seldom comes alone, and writes the lost ones again."""
        ledger = self._state.ledger
        transfer(partial(repair, ledger.store, read=self._data.read), dataset_files(self._data.dataset))
        ledger.publish(self._data.dataset, self._data.read)
        self._dataset_checked = True
