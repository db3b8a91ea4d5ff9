"""Runs one trial's replicas through Ray Train's `TorchTrainer`, on the cluster's own network interface alone."""

import os
import socket
import tempfile
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import psutil
import ray
import torch
from ray.train import RunConfig, ScalingConfig, get_context
from ray.train.backend import Backend
from ray.train.torch import TorchConfig, TorchTrainer
from torch import distributed

_rendezvous: list[distributed.TCPStore] = []
"""In the first replica's process: the server at which the replicas meet."""


def run_replicas(
    count: int, request: Mapping[str, float], set_up: Callable[[], None], run: Callable[[int], None]
) -> None:
    """Calls `set_up()` in each of `count` workers, joins them in the default process group, and calls `run(rank)`."""
    each = {name: amount for name, amount in request.items() if name in ("CPU", "GPU") and amount}
    with tempfile.TemporaryDirectory(prefix="vinebench-train-") as scratch:
        TorchTrainer(
            lambda: run(get_context().get_world_rank()),
            torch_config=_OneInterfaceConfig(set_up=set_up),
            scaling_config=ScalingConfig(num_workers=count, use_gpu="GPU" in each, resources_per_worker=each),
            run_config=RunConfig(storage_path=scratch),
        ).fit()


@dataclass
class _OneInterfaceConfig(TorchConfig):
    set_up: Callable[[], None] = lambda: None

    @property
    def backend_cls(self) -> type[Backend]:
        return _OneInterfaceBackend

    @property
    def train_func_context(self) -> Any:
        """Each replica sees only its own GPU, so there is no device to select."""
        return nullcontext


class _OneInterfaceBackend(Backend):
    """Takes the place of Ray's own torch backend, whose first replica listens on every interface without a token."""

    def on_start(self, worker_group: Any, backend_config: Any) -> None:
        count = len(worker_group)
        timeout = timedelta(seconds=backend_config.timeout_s)
        address = worker_group.execute_single(0, _open_rendezvous, count, timeout)
        worker_group.execute(backend_config.set_up)
        joining = [
            worker_group.execute_single_async(rank, _join, address, rank, count, timeout) for rank in range(count)
        ]
        ray.get(joining)


def _open_rendezvous(count: int, timeout: timedelta) -> tuple[str, int]:
    listener = socket.create_server((ray.util.get_node_ip_address(), 0))
    host, port = listener.getsockname()
    server = distributed.TCPStore(
        host, port, count, is_master=True, timeout=timeout, wait_for_workers=False, master_listen_fd=listener.detach()
    )
    _rendezvous.append(server)
    return host, port


def _join(rendezvous: tuple[str, int], rank: int, count: int, timeout: timedelta) -> None:
    own = ray.util.get_node_ip_address()
    for interface, addresses in psutil.net_if_addrs().items():
        if any(each.address == own for each in addresses):
            os.environ.setdefault("GLOO_SOCKET_IFNAME", interface)
            os.environ.setdefault("NCCL_SOCKET_IFNAME", interface)
    store = _rendezvous[0] if rank == 0 else distributed.TCPStore(*rendezvous, count, timeout=timeout)
    backend = "nccl" if torch.cuda.is_available() else "gloo"
    distributed.init_process_group(backend, store=store, rank=rank, world_size=count, timeout=timeout)
