"""Tells the user, and through the store the dashboard, how a run is going."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from vinebench.scoring.results import not_ready, trial_of
from vinebench.store.ledger import now
from vinebench.store.records import AnyRecord, Failure, TrainRecord
from vinebench.study.planner import Job
from vinebench_trainer.driver.forecast import Forecast
from vinebench_trainer.driver.run_state import RunState

REPORT_SECONDS = 2
MANIFEST_SECONDS = 30
SNAPSHOT_SECONDS = 60


@dataclass(frozen=True)
class Progress:
    done: int
    failed: int
    total: int
    seconds_left: float | None
    running: dict[str, float]
    """Job title → progress from 0 to 1."""
    news: list[str]
    """A line for each job that has ended since the last report."""


class Monitor:
    def __init__(
        self, state: RunState, forecast: Forecast, say: Callable[[str], None], report: Callable[[Progress], None]
    ) -> None:
        self.say = say
        self._state = state
        self._forecast = forecast
        self._report = report
        self._last: dict[float, float] = {}

    def tick(self, places: Callable[[], int]) -> None:
        """Reports and saves what is due, and is cheap when nothing is. `places` tells how many jobs can run at once."""
        state = self._state
        ended, state.news = state.news, []
        if not (self._due(REPORT_SECONDS) or ended):
            return
        beats = state.ledger.running()
        seconds_left = self._forecast.seconds_left(beats, places())
        if self._due(MANIFEST_SECONDS) or ended:
            state.save(None if seconds_left is None else now() + timedelta(seconds=seconds_left))
        if ended and self._due(SNAPSHOT_SECONDS):
            state.save_snapshot()
        statuses = [trial_of(trial, state.records, state.failures, {}).status for trial in state.plan.trials]
        running = {
            job.title: 1.0 if step is not job.steps[0] else beats[step.id].progress
            for job in state.in_flight.values()
            for step in job.steps
            if step.id in beats
        }
        news = [self._describe(job, outcome) for job, outcome in ended]
        self._report(
            Progress(statuses.count("done"), statuses.count("failed"), len(statuses), seconds_left, running, news)
        )

    def _due(self, interval: float) -> bool:
        due = time.monotonic() - self._last.get(interval, -math.inf) >= interval
        if due:
            self._last[interval] = time.monotonic()
        return due

    def _describe(self, job: Job, outcome: AnyRecord | Failure) -> str:
        if isinstance(outcome, Failure):
            return f"FAILED {job.title}: {outcome.cause}"
        line = f"done {job.title} in {outcome.seconds:.0f} s"
        if not isinstance(outcome, TrainRecord):
            return line
        state = self._state
        study = state.planner.study
        if (steps := next((trial for trial in state.plan.trials if trial.train == outcome.id), None)) is None:
            return line  # Its teachers changed while it trained.
        trial = trial_of(steps, state.records, state.failures, {})
        if trial.val:
            line += f", {state.planner.stored.selection_split} {study.select_by} {trial.val.total[study.select_by]:.1f}"
        line += f", resumed at step {outcome.resumed_at}" if outcome.resumed_at else ""
        # Only a main trial is ever exported, and a model with few labels is expected to fall short.
        advice = not_ready(trial, state.planner.dataset.class_names) if steps.slot.is_main else None
        return f"{line}. NOT READY: {advice}" if advice else line
