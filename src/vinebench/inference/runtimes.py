"""The ways to run an export's model files. Each imports its library only when it is loaded."""

import platform
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import metadata
from pathlib import Path

import numpy as np

ONNX_FILE = "model.onnx"
INT8_FILE = "model-int8.xml"

Infer = Callable[[np.ndarray], np.ndarray]
"""From RGB bytes (1, H, W, 3) to class indices (1, H, W), at the one size that the model was exported for."""


@dataclass(frozen=True)
class Runtime:
    title: str
    file: str
    start: Callable[[Path, int | None], Infer]
    suits_machine: Callable[[], bool] = lambda: True
    device: str = "cpu"
    exact: bool = True
    """Whether it computes in float32, so that a study's scores hold for it. Only an export checks the others."""

    def load(self, folder: Path, threads: int | None = None) -> Infer:
        """`threads` defaults to one for each core."""
        return self.start(folder / self.file, threads)


def _onnx_runtime(provider: str, file: Path, threads: int | None) -> Infer:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or 0
    options.log_severity_level = 3
    # Between images, spinning workers would take the cores that decode and write.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(file, options, providers=[provider])
    if provider not in session.get_providers():  # It falls back to the CPU with only a warning.
        raise RuntimeError(f"{provider} did not start")
    name = session.get_inputs()[0].name
    return lambda images: session.run(None, {name: images})[0]


def _openvino(precision: str | None, file: Path, threads: int | None) -> Infer:
    """`precision` is that of the layers that are not quantised. None takes the processor's fastest."""
    import openvino

    settings: dict[str, object] = {"INFERENCE_NUM_THREADS": threads or 0, "ENABLE_CPU_PINNING": False}
    if precision:
        settings["INFERENCE_PRECISION_HINT"] = precision
    request = openvino.Core().compile_model(file, "CPU", settings).create_infer_request()
    one_at_a_time = threading.Lock()

    def infer(images: np.ndarray) -> np.ndarray:
        with one_at_a_time:
            return request.infer([images])[0]

    return infer


def _has_cuda() -> bool:
    import onnxruntime

    return "CUDAExecutionProvider" in onnxruntime.get_available_providers()


def _has_bfloat16() -> bool:
    import openvino

    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def _is_x86() -> bool:
    """On ARM, OpenVINO runs quantised models through other kernels, partly in simulation."""
    return platform.machine().lower() in ("x86_64", "amd64")


RUNTIMES = {
    "onnx": Runtime("ONNX Runtime", ONNX_FILE, partial(_onnx_runtime, "CPUExecutionProvider")),
    "cuda": Runtime(
        "ONNX Runtime CUDA", ONNX_FILE, partial(_onnx_runtime, "CUDAExecutionProvider"), _has_cuda, device="cuda"
    ),
    "openvino": Runtime("OpenVINO", ONNX_FILE, partial(_openvino, "f32")),
    "bf16": Runtime("OpenVINO BF16", ONNX_FILE, partial(_openvino, "bf16"), _has_bfloat16, exact=False),
    "int8": Runtime("OpenVINO INT8", INT8_FILE, partial(_openvino, None), _is_x86, exact=False),
}


def usable_runtimes(device: str) -> list[str]:
    return [name for name, runtime in RUNTIMES.items() if runtime.device == device and runtime.suits_machine()]


def is_exact(title: str) -> bool:
    """Returns whether a study's scores hold for the runtime that a stored timing names."""
    return title == "PyTorch" or any(runtime.exact for runtime in RUNTIMES.values() if runtime.title == title)


def installed_packages() -> tuple[str, ...]:
    """Returns `name==version` for each installed package that decides which runtimes work, without importing any."""
    found = []
    for name in ("nncf", "onnxruntime", "onnxruntime-gpu", "onnxscript", "openvino", "tensorrt"):
        with suppress(metadata.PackageNotFoundError):
            found.append(f"{name}=={metadata.version(name)}")
    return tuple(found)
