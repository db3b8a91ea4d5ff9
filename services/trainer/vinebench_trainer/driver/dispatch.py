"""Chooses the next job to start, and the cores and the share of a GPU that it gets. None of this needs Ray."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from vinebench.store.manifest import Manifest, Slot
from vinebench.store.records import TrainRecord
from vinebench.study.methods import METHODS
from vinebench.study.planner import Job
from vinebench.study.steps import LabelStep, TimeStep, TrainStep
from vinebench_trainer.driver.run_state import RunState, is_timing
from vinebench_trainer.driver.shares import GPU_SHARES, Node, Share, divide_cores


class Grant(NamedTuple):
    """A job, and what each of its workers holds."""

    job: Job
    cpus: int
    gpus: float

    @property
    def replicas(self) -> int:
        step = self.job.steps[0]
        return step.replicas if isinstance(step, TrainStep) else 1


def divide_machine(
    state: RunState, previous: Manifest | None, node: Node, needs_gb: Mapping[str, float], work: Callable[[Slot], float]
) -> tuple[Share, dict[Slot, int]]:
    """Returns the even share of a machine, and the number of threads of each trial that trains on CPUs.

    Weights depend on the number of threads. So it follows from the study and the machine, and never from which jobs
    happen to be running: a study that is repeated or resumed ends with the same weights.
    """
    study = state.planner.study
    slots = _slots_to_divide_for(state, previous)
    students = [slot for slot in slots if METHODS[slot.method].teachers]
    others = [slot for slot in slots if not METHODS[slot.method].teachers]
    share = node.share(study.resources, needs_gb, len(slots) * study.workers_per_trial, timed=study.time_inference)
    if share.on_gpus or study.resources.cpus:
        return share, {}
    if study.workers_per_trial > 1:
        return node.share(study.resources, needs_gb, max(1, len(others)) * study.workers_per_trial), {}
    threads: dict[Slot, int] = {}
    for wave in (others, students):
        threads |= zip(wave, divide_cores([*map(work, wave)], node.machine.cpus, share.at_once), strict=True)
    return share, threads


def _slots_to_divide_for(state: RunState, previous: Manifest | None) -> list[Slot]:
    """Returns all slots if this run resumes the previous one, and otherwise those that are still to be trained."""
    slots = [trial.slot for trial in state.plan.trials]
    if previous and set(slots) <= {trial.slot for trial in previous.current.trials}:
        return slots
    return [trial.slot for trial in state.plan.trials if trial.train not in state.records]


@dataclass
class Dispatcher:
    state: RunState
    node: Node
    share: Share
    threads: Mapping[Slot, int]
    """Of the trials that do not get the even share."""
    urgency: Callable[[Job], tuple[float, ...]]
    needs_whole_gpu: Collection[str] = ()
    """The ids of the jobs that ran out of memory on a shared GPU."""
    machines: Callable[[], int] = lambda: 1
    queued: int = 0
    """How many jobs may wait for a machine that is not there yet. With none, jobs start only on free cores."""
    limit: int | None = None
    """The most jobs in flight, once memory has run out."""
    _grants: dict[str, Grant] = field(default_factory=dict)

    def places(self) -> int:
        """Returns how many trials can train at once."""
        return max(1, self.share.at_once * self.machines() // self.state.planner.study.workers_per_trial)

    def next_grant(self) -> Grant | None:
        """Starts the most urgent ready job for which there is room. Returns None if there is none."""
        in_flight = self.state.in_flight
        if self.limit and len(in_flight) >= self.limit:
            return None
        self._grants = {job_id: self._grants[job_id] for job_id in in_flight}
        taken = sum(grant.cpus * grant.replicas for grant in self._grants.values())
        free = math.inf if self.queued else self.node.machine.cpus - taken
        for job in self._startable() if free else ():
            grant = Grant(job, self._cpus(job), self._gpus(job))
            if grant.cpus * grant.replicas <= free:
                self.state.start(job)
                self._grants[job.id] = grant
                return grant
        return None

    def _startable(self) -> list[Job]:
        """Returns the ready jobs that may start now, the most urgent first."""
        in_flight = self.state.in_flight
        waiting = [job for job in self.state.plan.ready if job.id not in in_flight]
        jobs: list[Job] = []
        if sum(map(self._is_timed_beside_training, in_flight.values())) < self.machines():
            jobs += filter(self._is_timed_beside_training, waiting)
        work = sorted((job for job in waiting if not is_timing(job)), key=self.urgency, reverse=True)
        working = sum(not is_timing(job) for job in in_flight.values())
        room = self.places() + self.queued
        if work or working:
            return jobs + (work if working < room else [])
        # Any other timing has its device to itself, so it goes last.
        last = [job for job in waiting if not self._is_timed_beside_training(job)]
        return jobs + (last if len(in_flight) <= room else [])

    def _is_timed_beside_training(self, job: Job) -> bool:
        """Tells whether a job times a model on cores that training does not need, because that runs on GPUs."""
        step = job.steps[0]
        return isinstance(step, TimeStep) and step.hardware.device == "cpu" and self.share.on_gpus

    def _cpus(self, job: Job) -> int:
        step, cores = job.steps[0], self.node.machine.cpus
        if isinstance(step, TimeStep):
            if self._is_timed_beside_training(job):
                return min(cores, step.hardware.threads)
            return self.node.cores_beside_timing if self.share.on_gpus else cores
        if not self.threads:
            return self.share.cpus
        trials = self.state.plan.trials
        if isinstance(step, LabelStep):  # It comes between its teachers and its students, and takes their cores.
            teachers = [self.threads.get(trial.slot, 1) for trial in trials if trial.train in step.teachers]
            students = [self.threads.get(trial.slot, 1) for trial in trials if trial.labels == step.id]
            return max(*teachers, min(students, default=1), 1)
        slots = (trial.slot for trial in trials if job.id in (trial.train, trial.score))
        return max((self.threads.get(slot, self.share.cpus) for slot in slots), default=self.share.cpus)

    def _gpus(self, job: Job) -> float:
        step, study = job.steps[0], self.state.planner.study
        if isinstance(step, TimeStep):
            return float(step.hardware.device == "cuda")
        if not self.share.on_gpus:
            return 0
        if job.id in self.needs_whole_gpu or study.workers_per_trial > 1:
            return 1
        largest = max(self.share.gpus.values())
        least = max((self.share.gpus.get(model, largest) for model in self._models(job)), default=largest)
        return least if study.resources.gpus else max(least, self._spreading_share())

    def _models(self, job: Job) -> Sequence[str]:
        """Returns the networks that a job loads."""
        step = job.steps[0]
        if isinstance(step, TrainStep):
            return [step.model]
        trained = step.teachers if isinstance(step, LabelStep) else [getattr(step, "train", "")]
        return [record.model for each in trained if isinstance(record := self.state.records.get(each), TrainRecord)]

    def _spreading_share(self) -> float:
        """Returns the share that spreads the ready jobs over all GPUs. Ray would fill one GPU before the next."""
        gpus = self.node.gpus * self.machines()
        if gpus == 1:  # Only equal shares reuse a warm worker, and there is nowhere to spread to.
            return 0
        jobs = sum(not is_timing(job) for job in self.state.plan.ready)
        return max((share for share in (*GPU_SHARES, 1) if jobs * share <= gpus), default=0)
