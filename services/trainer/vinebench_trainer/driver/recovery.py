"""What the driver does about a step that did not finish, before it gives up on it."""

from collections import Counter
from collections.abc import Callable

from vinebench.data.prepare import Prepared
from vinebench.store import Lost
from vinebench.store.ledger import dataset_files, step_of, transfer
from vinebench.store.records import AnyRecord, Failure
from vinebench.study.planner import Job
from vinebench.values import File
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

    def should_retry(self, job: Job, failure: Failure, *, shared_gpu: bool) -> bool:
        """Mends what can be mended. Each remedy is tried a bounded number of times."""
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

    def verify(self) -> None:
        """Checks every file of the study against its checksum, so that those that are lost are rebuilt."""
        self._mend_dataset()
        for record in [self._state.records[step] for step in self._state.plan.step_ids & self._state.records.keys()]:
            self._revoke_if_lost(record)

    def _mend(self, key: str) -> None:
        if (step := step_of(key)) is None:
            self._mend_dataset()
        elif record := self._state.records.get(step):
            self._revoke_if_lost(record)

    def _mend_dataset(self) -> None:
        """Damage seldom comes alone, so this checks all of the dataset's files."""
        ledger = self._state.ledger

        def check(file: File) -> None:
            try:
                ledger.store.fetch(file)
            except Lost:
                ledger.store.put(file.key, self._data.read(file))

        transfer(check, dataset_files(self._data.dataset))
        ledger.publish(self._data.dataset, self._data.read)

    def _revoke_if_lost(self, record: AnyRecord) -> None:
        ledger = self._state.ledger
        try:
            transfer(lambda file: len(ledger.store.fetch(file)), ledger.files_of(record))
        except Lost as lost:
            self._say(f"{lost.key} is {lost.STATE}. Its step will run again.")
            self._state.revoke(record.id)
        else:
            ledger.commit(record)  # In case the record itself was lost.
