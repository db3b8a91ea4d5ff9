"""Runs a study from start to end. Running it again is how it resumes."""

import math
from collections.abc import Callable, Iterable
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from vinebench.data.dataset import Dataset
from vinebench.data.prepare import prepare
from vinebench.errors import UserError
from vinebench.scoring.results import Trial, trial_of
from vinebench.store import STUDY_PATIENCE
from vinebench.store.leases import in_use
from vinebench.store.ledger import Ledger
from vinebench.store.manifest import Manifest
from vinebench.study.methods import METHODS
from vinebench.study.study_file import Study
from vinebench_trainer import own_networks
from vinebench_trainer.driver.cluster import Cluster
from vinebench_trainer.driver.forecast import Forecast
from vinebench_trainer.driver.monitor import Monitor, Progress
from vinebench_trainer.driver.planning import make_planner
from vinebench_trainer.driver.recovery import Recovery
from vinebench_trainer.driver.run_state import RunState

if TYPE_CHECKING:
    from vinebench_trainer.driver.preflight import Cost


@dataclass(frozen=True)
class RunOutcome:
    trials: list[Trial]
    reused: set[str]
    """The ids of the trials whose training was found in the store."""
    skipped: dict[str, str]
    failed_steps: int

    @property
    def counts(self) -> dict[str, int]:
        failed = {trial.id for trial in self.trials if trial.status == "failed"}
        done = {trial.id for trial in self.trials if trial.status == "done"}
        return {
            "total": len(self.trials),
            "trained": len(done - self.reused),
            "reused": len(self.reused - failed),
            "failed": len(failed),
        }


def run_study(
    study: Study,
    ledger: Ledger,
    *,
    dry_run: bool = False,
    verify: bool = False,
    code_folders: Iterable[Path] = (),
    say: Callable[[str], None] = lambda line: None,
    report: Callable[[Progress], None] = lambda progress: None,
) -> RunOutcome:
    """Users' own networks are also sought in `code_folders`. A dry run writes nothing."""
    import_paths = own_networks.make_importable(study.model_names, code_folders)
    previous = ledger.find_manifest(study.name)
    if previous:
        previous.require_files()
    ledger.store.patience = STUDY_PATIENCE  # It has answered once, so its address is right.
    _check_new_names(study, previous)
    data = prepare(study.data, ledger.earlier_datasets(study.name))
    _describe(data.dataset, say)
    with closing(Cluster(import_paths)) as cluster, nullcontext() if dry_run else in_use(ledger.store):
        machine = cluster.machine() if study.time_inference and not dry_run else None
        state = RunState(make_planner(study, data.dataset, machine, ledger, previous), ledger, previous)
        for note in state.planner.notes:
            say(note)
        if not dry_run:
            recovery = Recovery(state, data, say)
            if verify:
                recovery.verify()
            costs = _preflight(state, say)
            ledger.publish(data.dataset, data.read)
            state.forget_old_failures()
            _save(state)
            if state.plan.ready:
                forecast = Forecast(state, {model: cost.operations_per_pixel for model, cost in costs.items()})
                _work_off(state, cluster, costs, forecast, Monitor(state, forecast, say, report), recovery)
    trials = [trial_of(trial, state.records, state.failures, {}) for trial in state.plan.trials]
    reused = {trial.id for trial in trials if trial.steps.train in state.found_done}
    return RunOutcome(trials, reused, state.planner.skipped, len(state.failures))


def _check_new_names(study: Study, previous: Manifest | None) -> None:
    checked = {model.name for model in previous.current.study.models} if previous else set()
    if names := [model.name for model in study.models if model.name not in checked]:
        from vinebench_trainer.driver.preflight import check_names  # torch takes seconds to import.

        check_names(names)


def _describe(dataset: Dataset, say: Callable[[str], None]) -> None:
    say(
        f"Dataset {dataset.name}{' (synthetic)' if dataset.synthetic else ''}: {len(dataset.train)} training, "
        f"{len(dataset.val)} validation, {len(dataset.test)} test and {len(dataset.unlabeled)} unlabelled images."
    )
    for finding in dataset.findings:
        if finding.level == "warning":
            say(f"Warning: {finding.message}")


def _preflight(state: RunState, say: Callable[[str], None]) -> dict[str, "Cost"]:
    if not (steps := state.untrained()):
        return {}
    from vinebench_trainer.driver.preflight import check_models

    say("Checking the models and their weights.")
    return check_models(steps)


def _work_off(
    state: RunState,
    cluster: Cluster,
    costs: dict[str, "Cost"],
    forecast: Forecast,
    monitor: Monitor,
    recovery: Recovery,
) -> None:
    study = state.planner.study
    needs = {model.name: costs[model.name].memory_gb if model.name in costs else math.inf for model in study.models}
    independent = study.workers_per_trial * sum(not METHODS[slot.method].teachers for slot in state.planner.slots)
    node = cluster.node()
    share = node.share(study.resources, needs, independent)
    room = node.gpus if any(share.gpus.values()) else node.machine.cpus // share.cpus
    if cluster.is_local and study.workers_per_trial > room:
        raise UserError(f"workers_per_trial is {study.workers_per_trial}, but this machine has room for {room}.")
    devices = "GPUs" if any(share.gpus.values()) else "CPUs"
    monitor.say(f"Running on Ray Tune, on {devices}: up to {share.at_once} at once per machine.")
    from vinebench_trainer.driver.tuning import JobScheduler  # After the cluster has set Ray's variables.

    try:
        JobScheduler(state, forecast, monitor, recovery, cluster, share).run()
    finally:
        state.ledger.store.patience = 0  # Ctrl-C must not wait for a store that is down.
        _save(state)


def _save(state: RunState) -> None:
    state.save()
    state.save_snapshot()
