"""The model files that are made from `model.onnx`. Each has one entry in `DERIVED_FILES`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vinebench.inference.runtimes import FP16_FILE, INT8_FILE, ONNX_FILE, RUNTIMES, Infer, LoadOptions, onnx_on_cpu

FLOAT16 = np.finfo(np.float16)


class NotConvertible(Exception):
    """This network cannot be written in some format. The float32 runtimes can still run it."""


@dataclass(frozen=True)
class DerivedFile:
    title: str
    write_versions: Callable[[Path, Sequence[np.ndarray]], Iterator[str]]
    """Given the export's folder and tiles of training images, writes ever more accurate and slower versions of the
    file, and after each yields how it was made."""
    start: Callable[[Path, LoadOptions], Infer]
    """Loads the file on the CPU, to check it."""
    can_write: Callable[[], bool] = lambda: True
    largest_value: float = np.inf
    """A network that computes larger values would overflow in this format."""


def _write_float16(folder: Path, tiles: Sequence[np.ndarray]) -> Iterator[str]:
    import onnx
    from onnxruntime.transformers.float16 import convert_float_to_float16
    from onnxruntime.transformers.onnx_model import OnnxModel

    model = convert_float_to_float16(onnx.load(folder / ONNX_FILE), keep_io_types=True, disable_shape_infer=True)
    OnnxModel.graph_topological_sort(model.graph)  # The converter appends its casts, and TensorRT reads in order.
    onnx.save(model, folder / FP16_FILE)
    yield "Run by ONNX Runtime on the CPU, which rounds its weights but computes mostly in float32"


def _write_int8(folder: Path, tiles: Sequence[np.ndarray]) -> Iterator[str]:
    from vinebench_trainer.export import quantise  # NNCF is slow to import.

    for settings in quantise.SETTINGS:
        try:
            quantise.write_int8(folder, tiles, settings)
        except RuntimeError as error:
            raise NotConvertible(str(error)) from error
        yield f"Calibrated on {len(tiles)} tiles of training images, with {settings.in_float} in float"


DERIVED_FILES = {
    FP16_FILE: DerivedFile("FP16", _write_float16, onnx_on_cpu, largest_value=float(FLOAT16.max)),
    INT8_FILE: DerivedFile("INT8", _write_int8, RUNTIMES["int8"].start, RUNTIMES["int8"].suits_machine),
}
