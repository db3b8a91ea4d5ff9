"""Runs a study's jobs on Ray Tune. The search algorithm is the plan, so a job starts as soon as it is ready."""

import contextlib
import logging
import math
import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from ray import tune
from ray.exceptions import OutOfMemoryError
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from vinebench.errors import UserError
from vinebench.text import counted
from vinebench_trainer.driver.cluster import WHY_NO_WORKER, Cluster
from vinebench_trainer.driver.dispatch import Dispatcher, Grant
from vinebench_trainer.driver.monitor import Monitor
from vinebench_trainer.driver.recovery import Recovery
from vinebench_trainer.driver.run_state import RunState, is_timing
from vinebench_trainer.driver.worker import Assignment, resources, work

STALL_SECONDS = 120
"""After this long with jobs handed out and none of them running, the user is told what they wait for."""
_OUT_OF_MEMORY = "The machine ran out of memory. Raise resources.memory_gb, or lower the recipe's batch_size or crop."
_SETTINGS = {
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # The store has all that is finished, so Ctrl-C can stop at once.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_MAX_PENDING_TRIALS_PG": "1000",  # `Dispatcher` sets the limit.
}


@dataclass
class JobScheduler:
    state: RunState
    dispatcher: Dispatcher
    monitor: Monitor
    recovery: Recovery
    cluster: Cluster
    _last_change: float = math.inf
    """When a job last started or ended, or the store was last asked whether any runs."""
    _stdout: TextIO = field(default_factory=lambda: sys.stdout)
    """Tune runs without standard output, but the caller's `say` and `report` may print."""

    def run(self) -> None:
        """Returns when nothing is ready. If Ray's memory monitor kills a trial, it goes on with fewer at once."""
        while self.state.plan.ready:
            try:
                self._tune()
            except (RuntimeError, tune.TuneError) as error:
                causes = list(_causes(error))
                if mistake := next((cause for cause in causes if isinstance(cause, UserError)), None):
                    raise mistake from None
                if not any(isinstance(cause, OutOfMemoryError) for cause in causes):
                    raise
                self._after_memory_kill()
        self.tick()

    def next_assignment(self) -> Assignment | None:
        if (grant := self.dispatcher.next_grant()) is None:
            return None
        self._last_change = time.monotonic()
        store, cluster = self.state.ledger.store.url, self.cluster
        return Assignment(grant, self._request(grant), store, cluster.home, cluster.import_paths)

    def end(self, grant: Grant, crash: str) -> None:
        """Reads a job's outcome from the store. `crash` is the cause to give if the job left nothing there."""
        self._last_change = time.monotonic()
        with contextlib.redirect_stdout(self._stdout):
            self.state.end(grant.job, crash, partial(self.recovery.should_retry, shared_gpu=0 < grant.gpus < 1))

    def tick(self) -> None:
        with contextlib.redirect_stdout(self._stdout):
            self.monitor.tick(self.dispatcher.places)
            if not self.cluster.is_local and time.monotonic() - self._last_change > STALL_SECONDS:
                self._last_change = time.monotonic()
                self._report_stall()

    def _request(self, grant: Grant) -> dict[str, float]:
        """Returns what Ray is to reserve. Only jobs with equal requests can reuse each other's warm workers."""
        if self.cluster.is_local:
            return {"CPU": 1, "GPU": grant.gpus}  # Here the dispatcher counts the cores and the memory itself.
        request = {"CPU": grant.cpus, "GPU": grant.gpus}
        if not is_timing(grant.job):
            # More than half of a machine's memory keeps other trials off it, and still fits a slightly smaller one.
            gigabytes = min(self.state.planner.study.resources.memory_gb, 0.6 * self.cluster.node().memory_gb)
            request["memory"] = int(gigabytes * 2**30)
        return request

    def _report_stall(self) -> None:
        jobs = self.state.in_flight.values()
        if jobs and self.state.ledger.running().keys().isdisjoint(step.id for job in jobs for step in job.steps):
            self.monitor.say(f"Waiting for Ray workers for {counted(len(jobs), 'job')}. {WHY_NO_WORKER}")

    def _after_memory_kill(self) -> None:
        """Lowers the limit on jobs. The kill ends innocent trials too, so a job is blamed only if it ran alone."""
        jobs = list(self.state.in_flight.values())
        blame = partial(self.recovery.should_retry, shared_gpu=False) if len(jobs) == 1 else lambda job, failure: True
        self.dispatcher.limit = limit = max(1, min(len(jobs), self.dispatcher.places()) // 2)
        self.monitor.say(f"Ray's memory monitor ended a trial. Going on with at most {limit} at once.")
        for job in jobs:
            self.state.end(job, _OUT_OF_MEMORY, blame)

    def _tune(self) -> None:
        os.environ.update(_SETTINGS)
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
        scratch = tempfile.TemporaryDirectory(prefix="vinebench-tune-", dir=self.cluster.scratch())
        with scratch, contextlib.redirect_stdout(None):  # Tune prints a banner even when it is not verbose.
            tune.Tuner(
                tune.with_resources(work, resources),
                tune_config=tune.TuneConfig(search_alg=_PlanSearcher(self), num_samples=-1, reuse_actors=True),
                run_config=tune.RunConfig(
                    storage_path=scratch.name, name="study", verbose=0, callbacks=[_TrialCallback(self)]
                ),
            ).fit()


class _Hook:
    def __init__(self, scheduler: JobScheduler) -> None:
        super().__init__()
        self._scheduler = scheduler

    def __getstate__(self) -> dict[str, Any]:
        """Saves nothing. Tune pickles its parts so that it can resume, but a study resumes from the store."""
        return {}


class _PlanSearcher(_Hook, Searcher):
    def suggest(self, trial_id: str) -> Any:
        if assignment := self._scheduler.next_assignment():
            return {"assignment": assignment}
        return None if self._scheduler.state.in_flight else Searcher.FINISHED

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """Does nothing: `_TrialCallback` is told too, and gets the cause of a crash."""

    def save(self, checkpoint_path: str) -> None:
        """Does nothing: the store holds the state."""


class _TrialCallback(_Hook, tune.Callback):
    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        self._scheduler.tick()

    def on_trial_complete(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._scheduler.end(trial.config["assignment"].grant, "The worker ended without a result.")

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        traceback = Path(trial.error_file).read_text().strip()
        if unusable := re.search(r"(?m)^[\w.]*\bUnusableGpu: (.+)", traceback):  # Ray Train passes on only the text.
            raise UserError(unusable[1])
        last_line = traceback.rpartition("\n")[2]
        self._scheduler.end(trial.config["assignment"].grant, f"The worker died: {last_line[:300]}")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
