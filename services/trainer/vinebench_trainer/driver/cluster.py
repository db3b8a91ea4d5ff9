"""Joins the Ray cluster that RAY_ADDRESS names, or starts a private one on this machine."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from vinebench.errors import UserError
from vinebench_trainer.driver.local_ray import LocalRay
from vinebench_trainer.driver.shares import Node
from vinebench_trainer.hardware import Machine

FIRST_WORKER_SECONDS = 1800
"""How long to wait for the first worker. An autoscaler may have to boot a machine and pull the image."""
POLL_SECONDS = 10
WHY_NO_WORKER = (
    "On Kubernetes, `kubectl describe pods -l app.kubernetes.io/component=worker` shows why a worker is pending "
    "(no node fits, no GPU is free, the image cannot be pulled), and `kubectl get events` shows a quota that "
    "refuses it. Elsewhere, see `ray status`."
)


class Cluster:
    """Ray starts only when it is first needed, so a finished study starts neither Ray nor a worker."""

    def __init__(self, import_paths: list[str]) -> None:
        self.is_local = os.environ.get("RAY_ADDRESS", "local") in ("", "local")
        self.import_paths = tuple(import_paths)
        self.home = str(Path.home()) if self.is_local else None
        self._local_ray: LocalRay | None = None
        self._connected = False
        self._first_worker: Any = None
        """Ray's reference to the first worker's description of itself."""
        self._node: Node | None = None

    def known_machine(self) -> Machine | None:
        """Returns the machine that runs the steps, or None if it would take a cluster's worker to find out."""
        return Machine.here() if self.is_local else None

    def start(self) -> None:
        """Begins to start Ray, or asks the cluster for its first worker, and does not wait for either."""
        if not self._connected and "ray" in sys.modules and sys.modules["ray"].is_initialized():
            raise UserError(
                "This program has already joined a Ray, and a study makes its own connection. "
                "Call ray.shutdown() first. To use a cluster, set RAY_ADDRESS."
            )
        if self.is_local:
            self._local_ray = self._local_ray or LocalRay(Machine.here().cpus)
        elif self._first_worker is None:
            import ray

            try:
                self._connect()
            except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
                raise UserError(
                    f"Cannot join the Ray cluster at RAY_ADDRESS={os.environ['RAY_ADDRESS']}: {error} "
                    "Unset the variable to run on this machine."
                ) from error
            gpus = min(0.01, ray.cluster_resources().get("GPU", 0))
            self._first_worker = ray.remote(_describe_worker).options(num_cpus=1, num_gpus=gpus).remote()

    def node(self, while_waiting: Callable[[], None] = lambda: None) -> Node:
        """Waits until a worker machine is up, and describes it. All of a cluster's workers are taken to be alike."""
        if self._node is None:
            self.start()
            import ray

            if self._local_ray:
                self._connect(self._local_ray.wait_for_address())
                machine, resources = Machine.here(), ray.cluster_resources()
            else:
                machine, node_id = self._wait_for_first_worker(while_waiting)
                resources = next(node["Resources"] for node in ray.nodes() if node["NodeID"] == node_id)
                machine = replace(machine, cpus=int(resources["CPU"]))
            self._node = Node(machine, int(resources.get("GPU", 0)), resources["memory"] / 2**30)
        return self._node

    def size(self) -> int:
        """Returns the number of worker machines just now, and at least 1."""
        if self.is_local:
            return 1
        import ray

        return max(1, round(ray.cluster_resources().get("CPU", 0) / self.node().machine.cpus))

    def scratch(self) -> Path | None:
        """Returns a temporary folder that is removed even if the driver is killed, where there is one."""
        return self._local_ray.scratch if self._local_ray else None

    def close(self) -> None:
        """Leaves the cluster, which ends this run's workers, and ends a private Ray. It may be called twice."""
        local_ray, self._local_ray = self._local_ray, None
        try:
            if self._connected:
                import ray

                self._connected = False
                ray.shutdown()
        finally:
            if local_ray:
                local_ray.stop()

    def _connect(self, address: str | None = None) -> None:
        import ray

        on_sigterm = signal.getsignal(signal.SIGTERM)
        self._connected = True
        try:
            ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
        finally:
            if on_sigterm is not None and threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, on_sigterm)  # Ray has put its own handler in place of the caller's.

    def _wait_for_first_worker(self, while_waiting: Callable[[], None]) -> tuple[Machine, str]:
        import ray

        deadline = time.monotonic() + FIRST_WORKER_SECONDS
        while not ray.wait([self._first_worker], timeout=POLL_SECONDS)[0]:
            if time.monotonic() > deadline:
                raise UserError(
                    f"The Ray cluster had no worker with a free core for {FIRST_WORKER_SECONDS // 60} minutes. "
                    f"{WHY_NO_WORKER} Then submit the study again."
                )
            while_waiting()
        try:
            return ray.get(self._first_worker)
        except ray.exceptions.RayError as error:
            raise UserError(
                f"The cluster's first worker could not run vinebench: {error} "
                "Give the workers the same installation as the head."
            ) from error


def _describe_worker() -> tuple[Machine, str]:
    """Runs on a worker, and returns its machine and the id of its Ray node."""
    import ray

    return Machine.here(), ray.get_runtime_context().get_node_id()
