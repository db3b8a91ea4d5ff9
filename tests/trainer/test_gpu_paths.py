"""What training does only on a GPU, as far as a CPU with stand-ins for CUDA can show it."""

import pytest
import torch

from vinebench_trainer.device import Device


@pytest.mark.skipif(not hasattr(torch.backends, "python_native"), reason="This PyTorch has no operators in Triton")
def test_no_ordinary_operator_needs_a_c_compiler(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)
    assert Device.best().is_gpu
    assert "torch/_native" not in torch._C._dispatch_dump("aten::bmm")
