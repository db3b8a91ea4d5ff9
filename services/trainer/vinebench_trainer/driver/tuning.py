"""Runs a state's jobs on Ray Tune. The search algorithm is the plan, so a job starts as soon as it is ready."""

import contextlib
import logging
import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ray import tune
from ray.exceptions import OutOfMemoryError
from ray.tune.experiment import Trial
from ray.tune.search import Searcher

from vinebench.errors import UserError
from vinebench.study.planner import Job
from vinebench.study.steps import TimeStep, TrainStep
from vinebench_trainer.driver import worker
from vinebench_trainer.driver.cluster import Cluster
from vinebench_trainer.driver.forecast import Forecast
from vinebench_trainer.driver.monitor import Monitor
from vinebench_trainer.driver.recovery import Recovery
from vinebench_trainer.driver.run_state import RunState
from vinebench_trainer.driver.shares import Share

QUEUED_ON_CLUSTER = 16
"""Waiting trials are what makes an autoscaler add workers."""
_OUT_OF_MEMORY = "The machine ran out of memory. Raise resources.memory_gb, or lower the recipe's batch_size or crop."
_SETTINGS = {
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # The store has all that is finished, so Ctrl-C can stop at once.
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_DISABLE_STRICT_METRIC_CHECKING": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    "TUNE_MAX_PENDING_TRIALS_PG": "1000",  # `JobScheduler` sets the limit.
}


@dataclass
class JobScheduler:
    state: RunState
    forecast: Forecast
    monitor: Monitor
    recovery: Recovery
    cluster: Cluster
    share: Share
    limit: int | None = None
    """On the jobs in flight, once memory has run out."""

    def run(self) -> None:
        """Returns when nothing is ready. If Ray's memory monitor strikes, it goes on with half as many at once."""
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

    def next_order(self) -> worker.Assignment | None:
        state, cluster = self.state, self.cluster
        queued = 0 if cluster.is_local else QUEUED_ON_CLUSTER
        if len(state.in_flight) >= (self.limit or self._places() + queued):
            return None
        if (job := state.take(self.forecast.urgency)) is None:
            return None
        return worker.Assignment(job, state.ledger.store.url, *self._resources(job), cluster.home, cluster.import_paths)

    def end(self, order: worker.Assignment, crash: str) -> None:
        self.state.end(order.job, crash, partial(self.recovery.should_retry, shared_gpu=0 < order.gpus < 1))

    def tick(self) -> None:
        self.monitor.tick(self._places)

    def _places(self) -> int:
        return max(1, self.share.at_once * self.cluster.size() // self.state.planner.study.workers_per_trial)

    def _resources(self, job: Job) -> tuple[int, float]:
        step, gpus = job.steps[0], self.share.gpus
        if isinstance(step, TimeStep):
            return self.cluster.node().machine.cpus, float(step.hardware.device == "cuda")
        largest = max(gpus.values())
        if largest and (job.id in self.recovery.alone or self.state.planner.study.workers_per_trial > 1):
            return self.share.cpus, 1
        return self.share.cpus, gpus.get(step.model, largest) if isinstance(step, TrainStep) else largest

    def _after_memory_kill(self) -> None:
        """It takes innocent trials with it, so a job is to blame only if it ran alone."""
        jobs = list(self.state.in_flight.values())
        blame = partial(self.recovery.should_retry, shared_gpu=False) if len(jobs) == 1 else lambda job, failure: True
        self.limit = max(1, min(len(jobs), self._places()) // 2)
        self.monitor.say(f"Ray's memory monitor ended a trial. Going on with at most {self.limit} at once.")
        for job in jobs:
            self.state.end(job, _OUT_OF_MEMORY, blame)

    def _tune(self) -> None:
        os.environ.update(_SETTINGS)
        logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
        # Tune prints a banner even when it is not verbose.
        with tempfile.TemporaryDirectory(prefix="vinebench-tune-") as scratch, contextlib.redirect_stdout(None):
            tune.Tuner(
                tune.with_resources(worker.work, worker.resources),
                tune_config=tune.TuneConfig(search_alg=_Dispatcher(self), num_samples=-1, reuse_actors=True),
                run_config=tune.RunConfig(storage_path=scratch, name="study", verbose=0, callbacks=[_Watcher(self)]),
            ).fit()


class _Hook:
    def __init__(self, scheduler: JobScheduler) -> None:
        super().__init__()
        self._scheduler = scheduler

    def __getstate__(self) -> dict[str, Any]:
        """Tune pickles its parts so that it can resume. We resume from the store, so they save nothing."""
        return {}


class _Dispatcher(_Hook, Searcher):
    def suggest(self, trial_id: str) -> Any:
        if order := self._scheduler.next_order():
            return {"order": order}
        return None if self._scheduler.state.in_flight else Searcher.FINISHED

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """`_Watcher` hears of it, with the cause of a crash."""

    def save(self, checkpoint_path: str) -> None:
        """There is nothing to save."""


class _Watcher(_Hook, tune.Callback):
    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        self._scheduler.tick()

    def on_trial_complete(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        self._scheduler.end(trial.config["order"], "The worker ended without a result.")

    def on_trial_error(self, iteration: int, trials: list[Trial], trial: Trial, **info: Any) -> None:
        last_line = Path(trial.error_file).read_text().strip().rpartition("\n")[2]
        self._scheduler.end(trial.config["order"], f"The worker died: {last_line[:300]}")


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__
