"""Runs a study from start to end. Running it again is how it resumes."""

from collections.abc import Callable, Iterable
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from vinebench.data.prepare import Prepared, prepare
from vinebench.scoring.results import Trial, trial_of
from vinebench.store import STUDY_PATIENCE, StoreError
from vinebench.store.integrity import restore_records
from vinebench.store.leases import is_only_user
from vinebench.store.ledger import Ledger
from vinebench.store.manifest import Manifest
from vinebench.store.manifest_files import ManifestLost
from vinebench.study.study_file import Study
from vinebench.text import counted
from vinebench_trainer import own_networks
from vinebench_trainer.driver import launch
from vinebench_trainer.driver.cluster import Cluster
from vinebench_trainer.driver.monitor import Progress
from vinebench_trainer.driver.planning import make_planner
from vinebench_trainer.driver.recovery import Recovery
from vinebench_trainer.driver.run_state import RunState
from vinebench_trainer.hardware import Machine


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


def drive(
    study: Study,
    ledger: Ledger,
    *,
    data_from: str = "file",
    dry_run: bool = False,
    verify: bool = False,
    code_folders: Iterable[Path] = (),
    say: Callable[[str], None] = lambda line: None,
    report: Callable[[Progress], None] = lambda progress: None,
    new_cluster: Callable[[list[str]], Cluster] = Cluster,
    run_jobs: Callable[..., None] = launch.run_jobs,
) -> RunOutcome:
    """Runs those of a study's steps that the store lacks. A dry run only plans them, and writes nothing.

    Users' own networks are also sought in `code_folders`. `data_from` is kept for `choose_data`. Steps run on Ray,
    unless `new_cluster` and `run_jobs` provide another place.
    """
    import_paths = own_networks.make_importable(study.model_names, code_folders)
    previous = _previous_manifest(study, ledger, say)
    _check_new_names(study, previous)
    data = prepare(study.data, ledger.earlier_datasets(study.name))
    _describe(data, say)
    with nullcontext() if dry_run else ledger.running_study(study.name), closing(new_cluster(import_paths)) as cluster:
        ledger.store.patience = STUDY_PATIENCE  # It has answered by now, so its address is right.
        try:
            if not dry_run and (restored := restore_records(ledger, study.name, previous)):
                say(f"Restored {counted(restored, 'lost record')} from the study's snapshot.")
            ask_machine = Machine.here if dry_run else partial(launch.expected_machine, cluster, say)
            planner = make_planner(
                study, data.dataset, cluster.known_machine(), ledger, previous, dry_run=dry_run, ask_machine=ask_machine
            )
            state = RunState(planner, ledger, previous, data_from)
            for note in state.planner.notes:
                say(note)
            if not dry_run:
                recovery = Recovery(state, data, say)
                check = recovery.verify if verify else recovery.check
                check()
                costs = launch.start_up(state, data, cluster, say)
                state.forget_old_failures()
                _save(state)
                _run_to_the_end(state, partial(run_jobs, state, previous, cluster, costs, recovery, say, report), check)
        finally:
            ledger.store.patience = 0
    trials = [trial_of(trial, state.records, state.failures, {}) for trial in state.plan.trials]
    reused = {trial.id for trial in trials if trial.steps.train in state.found_done}
    return RunOutcome(trials, reused, state.planner.skipped, len(state.failures))


def _run_to_the_end(state: RunState, run_jobs: Callable[[], None], check: Callable[[], None]) -> None:
    """Runs jobs until none is left, and saves the study however that ends."""
    try:
        run_jobs()
        check()  # Students whose teacher had to be trained again are known only now.
        while state.plan.ready:
            run_jobs()
            check()
    except BaseException:
        state.ledger.store.patience = 0  # Ctrl-C must not wait for a store that is down.
        with suppress(StoreError):  # The first error is the one to show.
            _save(state)
            _remove_unfinished_writes(state)
        raise
    _save(state)


def _remove_unfinished_writes(state: RunState) -> None:
    """Removes the temporary files of workers that were ended in the middle of a write. Otherwise `gc` will."""
    store = state.ledger.store
    if is_only_user(store):
        attempts = [f"attempts/{step.id}" for job in state.in_flight.values() for step in job.steps]
        for folder in (*attempts, "heartbeats", "checkpoints", "failures", "records"):
            for entry in store.unfinished_writes(folder):
                store.delete(entry.key)


def _previous_manifest(study: Study, ledger: Ledger, say: Callable[[str], None]) -> Manifest | None:
    try:
        previous = ledger.find_manifest(study.name)
    except ManifestLost:
        say("The study's manifest is damaged or missing, so it is planned again. Its finished steps are reused.")
        return None
    if previous:
        previous.require_files()
    return previous


def _check_new_names(study: Study, previous: Manifest | None) -> None:
    """Refuses misspelt models before the data is read. Those of an earlier run need no check, and so no torch."""
    checked = {model.network for model in previous.current.study.models} if previous else set()
    if names := [name for name in study.model_names if name not in checked]:
        from vinebench_trainer.driver.preflight import check_names  # torch takes seconds to import.

        check_names(names)


def _describe(data: Prepared, say: Callable[[str], None]) -> None:
    """Says which dataset the study runs on, how it is split, and what the audit warns of."""
    dataset = data.dataset
    title = "Dataset" if dataset.name.casefold() == "dataset" else f"Dataset {dataset.name}"
    say(
        f"{title}{' (synthetic)' if dataset.synthetic else ''}: {len(dataset.train)} training, "
        f"{len(dataset.val)} validation, {len(dataset.test)} test and {len(dataset.unlabeled)} unlabelled images."
    )
    for finding in data.findings:
        if finding.level == "warning":
            say(f"Warning: {finding.message}")


def _save(state: RunState) -> None:
    state.save()
    state.save_snapshot()
