"""What training does only on a GPU, as far as a CPU with stand-ins for CUDA can show it."""

import gc
import weakref
from functools import partial
from unittest.mock import MagicMock

import pytest
import torch

from tests.trainer.tasks import new_stepper
from vinebench_trainer.device import Device
from vinebench_trainer.steps import execute
from vinebench_trainer.training import step


@pytest.fixture
def pretend_gpu(monkeypatch):
    """Makes a stepper on the CPU take the GPU's branches."""
    monkeypatch.setattr(Device, "is_gpu", True)
    monkeypatch.setattr(torch.cuda, "Stream", MagicMock())
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)


@pytest.mark.skipif(not hasattr(torch.backends, "python_native"), reason="This PyTorch has no operators in Triton")
def test_no_ordinary_operator_needs_a_c_compiler(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)
    assert Device.best().is_gpu
    assert "torch/_native" not in torch._C._dispatch_dump("aten::bmm")


def test_a_finished_steppers_graph_is_freed_before_the_next_one_starts(pretend_gpu):
    gc.disable()
    try:
        finished = weakref.ref(new_stepper("tests.nets.Tiny", "supervised")[0])
        new_stepper("tests.nets.Tiny", "supervised")
        assert finished() is None
    finally:
        gc.enable()


@torch._dynamo.config.patch(recompile_limit=1)
def test_a_worker_compiles_however_many_networks_it_has_compiled(pretend_gpu, monkeypatch):
    graphs = []
    monkeypatch.setattr(
        torch, "compile", partial(torch.compile, backend=lambda graph, _: graphs.append(graph) or graph)
    )
    monkeypatch.setattr(step, "COMPILE_FROM_PIXELS", 0)
    for model in ("tests.nets.Tiny", "tests.nets.wide"):
        stepper, _ = new_stepper(model, "supervised")
        for _ in stepper.steps([0], total=1):
            stepper.compute()
    assert len(graphs) == 2


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("CUDA error: out of memory", "memory"),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", "memory"),
        ("CUDA error: an illegal memory access was encountered", "error"),
    ],
)
def test_a_full_gpu_counts_as_lack_of_memory(message, kind):
    assert execute._failure(MagicMock(id="0" * 24), RuntimeError(message)).kind == kind


def test_the_compiler_can_trace_the_moving_average(pretend_gpu, monkeypatch):
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="eager"))
    monkeypatch.setattr(step, "COMPILE_FROM_PIXELS", 0)
    stepper, _ = new_stepper("tests.nets.Tiny", "consistency")
    for _ in stepper.steps([0], total=1):
        stepper.compute()
    assert stepper.loss_sums.isfinite().all()
