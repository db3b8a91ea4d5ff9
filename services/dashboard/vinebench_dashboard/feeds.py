"""The store's content, kept up to date in the background and shared by all visitors."""

import threading
import time
from collections.abc import Callable
from typing import Generic, NamedTuple, TypeVar

from vinebench.errors import UserError
from vinebench.scoring.analysis import Analysis
from vinebench.scoring.results import Results, ResultsReader
from vinebench.store import StoredObject
from vinebench.store.ledger import Ledger
from vinebench.store.manifest_files import study_keys

REFRESH_SECONDS = 2
_STALE_SECONDS = 30

T = TypeVar("T")


class Feed(Generic[T]):
    """Holds the latest value of `read`. It is read again while somebody looks, and no click waits for that."""

    def __init__(self, read: Callable[[], T]) -> None:
        self.value: T | None = None
        self.error: str | None = None
        """Why the last reading failed. `value` then comes from an earlier one."""
        self._read = read
        self._read_at = -float("inf")
        self._pause: float = REFRESH_SECONDS
        self._reading = threading.Lock()

    def poll(self) -> T | None:
        age = time.monotonic() - self._read_at
        if age > _STALE_SECONDS and not self.error:
            self.refresh(REFRESH_SECONDS)
        elif age > self._pause and not self._reading.locked():
            threading.Thread(target=self.refresh, args=[REFRESH_SECONDS], daemon=True).start()
        return self.value

    def refresh(self, older_than: float = 0) -> None:
        with self._reading:
            start = time.monotonic()
            if start - self._read_at >= older_than:
                try:
                    self.value, self.error = self._read(), None
                except UserError as error:
                    self.error = str(error)
                self._read_at = time.monotonic()
                # Listing a large store takes the processor from the pages, so it gets a third of the time at most.
                self._pause = max(REFRESH_SECONDS, 2 * (self._read_at - start))


class StudyList(NamedTuple):
    names: list[str]
    """Newest first."""
    problems: list[str]
    """A message for each study that is damaged, or from a newer version."""


class StudyNames:
    """Lists the store's studies. The manifests are read again only when one has changed."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._entries: set[StoredObject] | None = None
        self._studies = StudyList([], [])

    def __call__(self) -> StudyList:
        entries = set(self._ledger.store.entries("studies"))
        if entries != self._entries or not self._studies.names:
            manifests, unreadable = self._ledger.read_studies(study_keys(self._ledger.store))
            revisions = sorted((each.current for each in manifests), key=lambda each: each.updated, reverse=True)
            self._studies = StudyList([each.study.name for each in revisions], list(map(str, unreadable.values())))
            self._entries = entries
        return self._studies


class StudyState(NamedTuple):
    live: Results
    """With the progress of the running trials."""
    analyses: tuple[Analysis, ...]
    """The current results, then the earlier ones. The same object until more than progress changes."""
    has_run: bool
    """Whether a run of the study is alive, also while it is starting and no trial runs yet."""


class StudyStates:
    """Reads the state of one study at each call."""

    def __init__(self, ledger: Ledger, study: str) -> None:
        self._open = lambda: ResultsReader(ledger, study)
        self._has_run = lambda: ledger.is_running(study)
        self._reader: ResultsReader | None = None
        self._outline: object = None
        self._analyses: tuple[Analysis, ...] = ()

    def __call__(self) -> StudyState:
        self._reader = self._reader or self._open()
        live = self._reader.read()
        outline = (
            live.revision.model_copy(update={"updated": None}),
            [(trial.status, trial.cause) for trial in live.every_trial],
            len(live.timings),
            live.manifest.earlier,
        )
        if outline != self._outline:
            earlier = self._reader.read_earlier() if live.manifest.earlier else []
            self._outline, self._analyses = outline, tuple(map(Analysis, (live, *earlier)))
        return StudyState(live, self._analyses, self._has_run())
