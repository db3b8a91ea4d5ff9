"""The step that times a model, in PyTorch and exported. The driver gives it the machine to itself."""

import tempfile
from pathlib import Path

import numpy as np
import torch

from vinebench.inference.runtimes import ONNX_FILE, usable_runtimes
from vinebench.store import Store
from vinebench.store.records import TimeRecord, TrainRecord
from vinebench.study.steps import TimeStep
from vinebench_trainer.device import Device
from vinebench_trainer.export.graph import NotExportable, write_onnx
from vinebench_trainer.latency.sample_tiles import sample_tiles
from vinebench_trainer.latency.stopwatch import PYTORCH, Stopwatch, TimingRequest
from vinebench_trainer.segmenter import load_segmenter
from vinebench_trainer.steps.attempt import Attempt


def time_model(step: TimeStep, attempt: Attempt) -> TimeRecord:
    trained = attempt.ledger.record(step.train, TrainRecord).model_copy(update={"geometry": step.geometry})
    with tempfile.TemporaryDirectory(prefix="vinebench-timing-") as scratch, Stopwatch(PYTORCH) as pytorch:
        folder = Path(scratch)
        tiles = sample_tiles(attempt.store, attempt.partition.train, step.geometry, 1)
        order = TimingRequest(
            hardware=step.hardware, folder=folder, image=folder / "image.npy", store=attempt.store.url, trained=trained
        )
        np.save(order.image, tiles[0])
        runtimes, note = _export(attempt.store, trained, usable_runtimes(step.hardware.device), folder, tiles)
        timings = [pytorch.time(order)]
        for name in runtimes:
            attempt.progress = len(timings) / (1 + len(runtimes))
            with Stopwatch(name) as stopwatch:
                try:
                    timings.append(stopwatch.time(order))
                except RuntimeError as error:  # OpenVINO lacks some of ONNX's operators.
                    note = str(error)
    return TimeRecord(
        **attempt.stamp() | {"hardware": step.hardware},
        model=step.model,
        height=step.geometry.height,
        width=step.geometry.width,
        parameters=trained.parameters,
        timings=tuple(timings),
        note=note,
    )


def _export(
    store: Store, trained: TrainRecord, runtimes: list[str], folder: Path, tiles: list[np.ndarray]
) -> tuple[list[str], str | None]:
    """The runtimes whose files could be written, and why the others' could not."""
    if not runtimes:
        return [], "The exported model was not timed on the GPU: that needs onnxruntime-gpu in place of onnxruntime."
    try:
        write_onnx(load_segmenter(store, trained, Device(torch.device("cpu"), None)), folder / ONNX_FILE)
    except NotExportable as error:
        return [], str(error)
    if "int8" in runtimes:
        from vinebench_trainer.export.quantise import NotQuantisable, write_int8  # Other steps need not load NNCF.

        try:
            write_int8(folder, tiles)  # How well it is calibrated does not change its speed.
        except (NotQuantisable, RuntimeError) as error:
            return [name for name in runtimes if name != "int8"], str(error)
    return runtimes, None
