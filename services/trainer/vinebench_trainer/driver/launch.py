"""Takes a planned study to Ray: the start-up, the wait for workers, the jobs, and the clean-up after a stop."""

import math
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from vinebench.data.prepare import Prepared
from vinebench.errors import UserError
from vinebench.store import StoreError
from vinebench.store.manifest import Manifest
from vinebench.values import File
from vinebench_trainer.driver.cluster import WHY_NO_WORKER, Cluster
from vinebench_trainer.driver.dispatch import Dispatcher, divide_machine
from vinebench_trainer.driver.forecast import Forecast
from vinebench_trainer.driver.monitor import Monitor, Progress
from vinebench_trainer.driver.recovery import Recovery
from vinebench_trainer.driver.run_state import RunState
from vinebench_trainer.driver.shares import Node
from vinebench_trainer.hardware import Machine

if TYPE_CHECKING:
    from vinebench_trainer.driver.preflight import Cost

QUEUED_ON_CLUSTER = 16
"""Waiting trials are what makes an autoscaler add workers."""
REMINDER_SECONDS = 300
WORKER_EXIT_SECONDS = 2
"""How long a cluster is given to end the workers of a driver that has left."""


def expected_machine(cluster: Cluster, say: Callable[[str], None]) -> Machine:
    """Returns a machine that has a GPU if the workers have one, which decides how long a new study trains.

    The chart states that in VINEBENCH_WORKER_GPUS, so a study is planned, and can be monitored, before any worker is
    up. Elsewhere this waits for the first worker.
    """
    stated = os.environ.get("VINEBENCH_WORKER_GPUS", "")
    if stated.isdecimal() and not cluster.is_local:
        return replace(Machine.here(), gpu="unknown" if int(stated) else None)
    return cluster.known_machine() or _wait_for_node(cluster, say).machine


def start_up(state: RunState, data: Prepared, cluster: Cluster, say: Callable[[str], None]) -> dict[str, "Cost"]:
    """Checks the models while Ray starts and the dataset goes to the store. Returns each model's costs."""
    if _needs_worker(state):
        cluster.start()
    stopped = threading.Event()

    def read(file: File) -> bytes:
        if stopped.is_set():
            raise CancelledError
        return data.read(file)

    with ThreadPoolExecutor(1) as background:
        upload = background.submit(state.ledger.publish, data.dataset, read)
        try:
            costs = _check_models(state, cluster, say)
            upload.result()
        except BaseException:
            stopped.set()
            state.ledger.store.patience = 0  # Leaving this block must not wait for a store that is down.
            raise
    return costs


def run_jobs(
    state: RunState,
    previous: Manifest | None,
    cluster: Cluster,
    costs: dict[str, "Cost"],
    recovery: Recovery,
    say: Callable[[str], None],
    report: Callable[[Progress], None],
) -> None:
    """Runs every job that is or becomes ready. `previous` is the study's manifest from before this run."""
    if not _needs_worker(state):
        return
    study = state.planner.study
    node = _wait_for_node(cluster, say, state.save)  # A fresh manifest lets monitoring see that the study is stalled.
    if study.time_inference and not cluster.is_local:
        state.planner.hardware = node.machine.hardware()
        state.replan()
    forecast = Forecast(state, {model: cost.operations_per_pixel for model, cost in costs.items()})
    needs_gb = {model: cost.memory_gb for model, cost in costs.items()} or {"any": math.inf}
    share, threads = divide_machine(state, previous, node, needs_gb, forecast.work)
    forecast.widths = {slot: count / share.cpus for slot, count in threads.items()}
    room = node.gpus if share.on_gpus else node.machine.cpus
    if cluster.is_local and study.workers_per_trial > (room := min(room, node.machine.cpus // share.cpus)):
        raise UserError(
            f"workers_per_trial is {study.workers_per_trial}, but this machine has room for {room}. "
            "Lower it, or run the study on a cluster."
        )
    queued = 0 if cluster.is_local else QUEUED_ON_CLUSTER
    dispatcher = Dispatcher(state, node, share, threads, forecast.urgency, recovery.alone, cluster.size, queued)
    say(f"Running on Ray Tune, on {'GPUs' if share.on_gpus else 'CPUs'}: up to {share.at_once} at once per machine.")
    from vinebench_trainer.driver.tuning import JobScheduler  # It imports Ray, whose variables are set by now.

    try:
        JobScheduler(state, dispatcher, Monitor(state, forecast, say, report), recovery, cluster).run()
    except BaseException:
        _stop_workers(state, cluster)
        raise


def _needs_worker(state: RunState) -> bool:
    """Tells whether a job is ready, or the models are to be timed on hardware that is not known yet."""
    return bool(state.plan.ready) or (state.planner.study.time_inference and not state.planner.hardware)


def _check_models(state: RunState, cluster: Cluster, say: Callable[[str], None]) -> dict[str, "Cost"]:
    """Checks the models that are still to be trained. For a cluster, it also puts their weights in the store."""
    if not (steps := state.untrained()):
        return {}
    say("Checking the models and their weights.")
    from vinebench_trainer.driver.preflight import check_models  # torch takes seconds to import.
    from vinebench_trainer.models.pretrained import weights_from

    with weights_from(state.ledger.store, upload=not cluster.is_local):
        return check_models(steps)


def _wait_for_node(cluster: Cluster, say: Callable[[str], None], poll: Callable[[], None] = lambda: None) -> Node:
    """Waits for the first worker and says so now and then. It calls `poll` every few seconds meanwhile."""
    started, reminders = time.monotonic(), 0

    def while_waiting() -> None:
        nonlocal reminders
        poll()
        if (waited := time.monotonic() - started) >= reminders * REMINDER_SECONDS:
            so_far = f", for {waited / 60:.0f} minutes now" if reminders else ""
            say(f"Waiting for the Ray cluster's first free worker{so_far}. {WHY_NO_WORKER}")
            reminders += 1

    return cluster.node(while_waiting)


def _stop_workers(state: RunState, cluster: Cluster) -> None:
    """Ends the workers and then removes their heartbeats, so that nothing shows as running after the run."""
    ledger = state.ledger
    ledger.store.patience = 0  # Ctrl-C must not wait for a store that is down.
    cluster.close()
    if state.in_flight and not cluster.is_local:
        time.sleep(WORKER_EXIT_SECONDS)
    steps = {step.id for job in state.in_flight.values() for step in job.steps}
    with suppress(StoreError):
        for heartbeat in ledger.running().values():
            if heartbeat.step in steps:
                ledger.stop_beating(heartbeat.attempt)
