"""The ways to run an export's model files. Each imports its library only when it is loaded."""

import ctypes.util
import os
import platform
import queue
import sys
import threading
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vinebench.output_folder import file_checksum

ONNX_FILE = "model.onnx"
FP16_FILE = "model-fp16.onnx"
INT8_FILE = "model-int8.xml"
PYTORCH = "PyTorch"
"""The title under which a study stores the time of the network before export."""

_CPU, _CUDA, _TENSORRT = "CPUExecutionProvider", "CUDAExecutionProvider", "TensorrtExecutionProvider"
_OPENVINO_FIRST_RUN, _OPENVINO_HAS_RUN = threading.Lock(), threading.Event()

Infer = Callable[[np.ndarray], list[np.ndarray]]
"""From one tile of RGB bytes (1, H, W, 3) to class indices (1, H, W) and, if asked for, logits (1, classes, H, W)."""


class RuntimeUnavailable(RuntimeError):
    """A runtime did not start because of this machine's drivers or libraries, and not because of the model."""


class LoadOptions(NamedTuple):
    threads: int | None = None
    """In all. The default is one for each core."""
    logits: bool = False
    """Whether the logits are returned after the mask."""
    streams: int = 1
    """How many callers can be served at once. They share the threads."""


@dataclass(frozen=True)
class Runtime:
    """Everything that vinebench knows about one runtime. A new one is an entry in `RUNTIMES`."""

    title: str
    """Its name in tables. Studies store it with their timings."""
    files: tuple[str, ...]
    """The model file that it opens, then any that belong to that one."""
    start: Callable[[Path, LoadOptions], Infer]
    suits_machine: Callable[[], bool] = lambda: True
    needs: str = ""
    """What `suits_machine` looks for, in words."""
    device: str = "cpu"
    exact: bool = True
    """Whether it computes in float32, so that a study's scores hold for it. Only an export checks the others."""

    @property
    def file(self) -> str:
        return self.files[0]

    def load(self, folder: Path, threads: int | None = None, *, logits: bool = False, streams: int = 1) -> Infer:
        """Loads the model in an export's folder. `LoadOptions` explains the options."""
        return self.start(folder / self.file, LoadOptions(threads, logits, streams))


def onnx_on_cpu(file: Path, options: LoadOptions) -> Infer:
    """Loads any ONNX file of an export with ONNX Runtime on the CPU."""
    return _onnx_runtime({_CPU: {}}, file, options)


def _onnx_on_cuda(file: Path, options: LoadOptions) -> Infer:
    return _onnx_runtime({_CUDA: {}}, file, options)


def _tensorrt(file: Path, options: LoadOptions) -> Infer:
    """Loads a model with TensorRT, which leaves the operators that it lacks to CUDA."""
    if find_spec("tensorrt"):
        import_module("tensorrt")  # It loads the libraries that pip put outside the system's search path.
    settings: dict[str, object] = {"trt_fp16_enable": True}
    if os.access(file.parent, os.W_OK):  # Building an engine takes minutes, so it is kept beside the model.
        cache = file.parent / f".tensorrt-{file_checksum(file)[:16]}"
        settings |= {"trt_engine_cache_enable": True, "trt_engine_cache_path": str(cache)}
    return _onnx_runtime({_TENSORRT: settings, _CUDA: {}}, file, options)


def _onnx_runtime(providers: dict[str, dict[str, object]], file: Path, options: LoadOptions) -> Infer:
    import onnxruntime

    if _CUDA in providers and hasattr(onnxruntime, "preload_dlls"):
        onnxruntime.preload_dlls()  # Finds the CUDA and cuDNN that pip installed.
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = options.threads or 0
    settings.log_severity_level = 3
    # Between images, spinning workers would take the cores that decode and write.
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(file, settings, providers=list(providers.items()))
    if (wanted := next(iter(providers))) not in session.get_providers():  # It falls back with only a warning.
        raise RuntimeUnavailable(f"{wanted} did not start. Check that its libraries suit this onnxruntime-gpu.")
    source = session.get_inputs()[0].name
    outputs = [output.name for output in session.get_outputs()[: 1 + options.logits]]
    turns = threading.Semaphore(options.streams)

    def infer(images: np.ndarray) -> list[np.ndarray]:
        with turns:
            return session.run(outputs, {source: images})

    return infer


def _openvino(precision: str | None, file: Path, options: LoadOptions) -> Infer:
    """Loads a model with OpenVINO. Layers that are not quantised run in `precision`, or else in the fastest one."""
    import openvino

    core = openvino.Core()
    whole = core.read_model(file)
    model = openvino.Model(whole.get_results()[: 1 + options.logits], whole.get_parameters())
    settings: dict[str, object] = {
        "INFERENCE_NUM_THREADS": options.threads or 0,
        "NUM_STREAMS": str(options.streams),
        "ENABLE_CPU_PINNING": False,
    }
    if precision:
        settings["INFERENCE_PRECISION_HINT"] = precision
    compiled = core.compile_model(model, "CPU", settings)
    idle: queue.SimpleQueue[openvino.InferRequest] = queue.SimpleQueue()
    for _ in range(options.streams):
        idle.put(compiled.create_infer_request())

    def infer(images: np.ndarray) -> list[np.ndarray]:
        request = idle.get()
        try:
            # OpenVINO's Python binding deadlocks if two threads make the process's first inference at once.
            with nullcontext() if _OPENVINO_HAS_RUN.is_set() else _OPENVINO_FIRST_RUN:
                outputs = request.infer([images])
            _OPENVINO_HAS_RUN.set()
            return list(outputs.to_tuple())
        finally:
            idle.put(request)

    return infer


def _has_gpu() -> bool:
    try:
        return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


def _has_provider(name: str) -> bool:
    """onnxruntime-gpu lists its providers on any machine, so this also looks for a GPU."""
    import onnxruntime

    return name in onnxruntime.get_available_providers() and _has_gpu()


def _has_cuda() -> bool:
    return _has_provider(_CUDA)


def _has_tensorrt() -> bool:
    return _has_provider(_TENSORRT) and bool(find_spec("tensorrt") or ctypes.util.find_library("nvinfer"))


def _has_bfloat16() -> bool:
    import openvino

    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def _is_x86() -> bool:
    """On ARM, OpenVINO runs quantised models through other kernels, partly in simulation."""
    return platform.machine().lower() in ("x86_64", "amd64")


_NEEDS_CUDA = "an NVIDIA GPU, and onnxruntime-gpu in place of onnxruntime"

RUNTIMES = {
    "onnx": Runtime("ONNX Runtime", (ONNX_FILE,), onnx_on_cpu),
    "openvino": Runtime("OpenVINO", (ONNX_FILE,), partial(_openvino, "f32")),
    "bf16": Runtime(
        "OpenVINO BF16", (ONNX_FILE,), partial(_openvino, "bf16"), _has_bfloat16, "a processor with BF16", exact=False
    ),
    "int8": Runtime(
        "OpenVINO INT8",
        (INT8_FILE, "model-int8.bin"),
        partial(_openvino, None),
        _is_x86,
        "an x86 processor",
        exact=False,
    ),
    "cuda": Runtime("ONNX Runtime CUDA", (ONNX_FILE,), _onnx_on_cuda, _has_cuda, _NEEDS_CUDA, "cuda"),
    "fp16": Runtime("ONNX Runtime CUDA FP16", (FP16_FILE,), _onnx_on_cuda, _has_cuda, _NEEDS_CUDA, "cuda", exact=False),
    "tensorrt": Runtime(
        "TensorRT FP16", (FP16_FILE,), _tensorrt, _has_tensorrt, f"TensorRT, {_NEEDS_CUDA}", "cuda", exact=False
    ),
}


def usable_runtimes(device: str) -> list[str]:
    """Returns the names of the runtimes that this machine can run on `cpu` or on `cuda`."""
    return [name for name, runtime in RUNTIMES.items() if runtime.device == device and runtime.suits_machine()]


def is_exact(title: str) -> bool:
    """Returns whether a study's scores hold for the runtime that a stored timing names."""
    return title == PYTORCH or any(runtime.exact for runtime in RUNTIMES.values() if runtime.title == title)


def installed_packages() -> tuple[str, ...]:
    """Returns `name==version` for each installed package that decides which runtimes work, without importing any."""
    found = []
    for name in ("nncf", "onnxruntime", "onnxruntime-gpu", "onnxscript", "openvino", "tensorrt"):
        with suppress(metadata.PackageNotFoundError):
            found.append(f"{name}=={metadata.version(name)}")
    return tuple(found)
