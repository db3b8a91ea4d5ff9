"""What runs on a Ray worker: a job's steps, on one process or through Ray Train on several."""

import os
import socket
import sys
import tempfile
from dataclasses import dataclass

import psutil
import ray
from ray.tune import PlacementGroupFactory

from vinebench.store import STUDY_PATIENCE, open_store
from vinebench.store.ledger import Ledger
from vinebench.study.planner import Job
from vinebench.study.steps import TrainStep


@dataclass(frozen=True, repr=False)
class Assignment:
    """All that a worker is sent."""

    job: Job
    store: str
    cpus: int
    gpus: float
    home: str | None
    """On one machine: the user's own, with the model cache and the S3 credentials, in place of Ray's private one."""
    import_paths: tuple[str, ...]

    def __repr__(self) -> str:
        return self.job.id

    @property
    def replicas(self) -> int:
        step = self.job.steps[0]
        return step.replicas if isinstance(step, TrainStep) else 1


def resources(config: dict[str, Assignment]) -> PlacementGroupFactory:
    """Ray Train's workers take their own, so the trial that waits for them holds next to nothing."""
    order = config["order"]
    return PlacementGroupFactory([{"CPU": order.cpus, "GPU": order.gpus} if order.replicas == 1 else {"memory": 2**20}])


def work(config: dict[str, Assignment]) -> None:
    order = config["order"]
    if order.replicas == 1:
        _set_up(order)
        _run(order, rank=0)
        return
    from ray.train import RunConfig, ScalingConfig
    from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer

    each = {"CPU": order.cpus} | ({"GPU": 1} if order.gpus else {})
    with tempfile.TemporaryDirectory(prefix="vinebench-train-") as scratch:
        DataParallelTrainer(
            _work_as_replica,
            train_loop_config=config,
            scaling_config=ScalingConfig(
                num_workers=order.replicas, use_gpu=bool(order.gpus), resources_per_worker=each
            ),
            run_config=RunConfig(storage_path=scratch),
        ).fit()


def _set_up(order: Assignment) -> None:
    """Before torch is imported, because libraries read these variables once."""
    if order.home:
        os.environ["HOME"] = order.home
    if not order.gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
    sys.path.extend(path for path in order.import_paths if path not in sys.path)


def _run(order: Assignment, rank: int) -> None:
    from vinebench_trainer.replicas import Replicas
    from vinebench_trainer.steps.execute import run_steps

    store = open_store(order.store)
    store.patience = STUDY_PATIENCE
    run_steps(order.job.steps, Ledger(store), order.cpus, Replicas(rank, order.replicas))


def _work_as_replica(config: dict[str, Assignment]) -> None:
    """Joins the process group by hand: Ray Train's torch backend would listen on every interface."""
    order = config["order"]
    _set_up(order)
    import torch
    from ray.train import collective, get_context
    from torch import distributed

    rank, address = get_context().get_world_rank(), ray.util.get_node_ip_address()
    for interface, addresses in psutil.net_if_addrs().items():
        if any(each.address == address for each in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
            os.environ.setdefault("NCCL_SOCKET_IFNAME", interface)
    listener = socket.create_server((address, 0)) if rank == 0 else None
    host, port = collective.broadcast_from_rank_zero(listener and listener.getsockname())
    meeting = distributed.TCPStore(
        host, port, order.replicas, is_master=rank == 0, master_listen_fd=listener.detach() if listener else None
    )
    backend = "nccl" if torch.cuda.is_available() else "gloo"
    distributed.init_process_group(backend, store=meeting, rank=rank, world_size=order.replicas)
    try:
        _run(order, rank)
    finally:
        distributed.destroy_process_group()
