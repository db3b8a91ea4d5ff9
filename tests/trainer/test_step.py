"""What a CUDA graph needs of the training step, as far as a CPU can prove it."""

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

from tests.trainer.tasks import new_stepper, small_model
from vinebench.study.methods import METHODS
from vinebench_trainer.models.architectures.registry import ARCHITECTURES
from vinebench_trainer.training.objective import find_objective

OBJECTIVES = sorted({find_objective(each.objective).forward: each.objective for each in METHODS.values()}.values())
"""One for each distinct piece of code on the device. `pseudo_labels` and `supervised` differ only on the host."""
WAITING_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class Trace(TorchDispatchMode):
    """Notes each operator with its shapes and Python values, and those that would wait for a GPU."""

    def __init__(self):
        super().__init__()
        self.calls, self.waits = [], []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator.namespace == "aten":
            shown = tree_map(lambda x: (x.shape, x.dtype) if torch.is_tensor(x) else x, (args, kwargs))
            self.calls.append((operator, repr(shown)))
            waits = bool(WAITING_TAGS & set(operator.tags)) or operator is torch.ops.aten.lift_fresh.default
            if operator is torch.ops.aten.index.Tensor:  # Only a mask of booleans gives a shape that depends on data.
                waits = any(index is not None and index.dtype == torch.bool for index in args[1])
            self.waits += [operator] * waits
        return operator(*args, **kwargs or {})


class NoCopiesToHost(TorchFunctionMode):
    """On a CPU these calls reach no operator, so `Trace` cannot see them."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        assert function not in (torch.Tensor.cpu, torch.Tensor.numpy, torch.Tensor.tolist)
        return function(*args, **kwargs or {})


def traces(stepper):
    """Of the second step and the last, which differ in their crops, their rate and what a method does by then."""
    found = []
    for index in stepper.steps([0, 1, 9], total=10):
        stepper.optimiser.prepare(0.001 * (index + 1), 0.9)
        with NoCopiesToHost(), Trace() as trace:
            stepper.compute()
        found.append(trace)
    return found[1:]


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_a_step_never_waits_for_the_device_and_always_makes_the_same_calls(architecture, objective):
    early, late = traces(new_stepper(small_model(architecture), objective, batch_size=2)[0])
    assert not early.waits
    assert early.calls == late.calls
    assert torch.ops.aten._fused_adamw_.tensor_lr in dict(early.calls)


def test_the_trace_notices_a_network_that_reads_a_value(monkeypatch):
    early, _ = traces(new_stepper("tests.nets.Peeking", "supervised")[0])
    assert early.waits == [torch.ops.aten._local_scalar_dense.default]
