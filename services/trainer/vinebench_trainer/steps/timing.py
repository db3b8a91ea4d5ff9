"""The step that times a model, in PyTorch and exported. The driver keeps other work off its cores."""

import tempfile
from pathlib import Path

import numpy as np
import torch

from vinebench.inference.runtimes import ONNX_FILE, PYTORCH, RUNTIMES, usable_runtimes
from vinebench.store import Store
from vinebench.store.records import TimeRecord, TrainRecord
from vinebench.study.steps import TimeStep
from vinebench_trainer.device import Device
from vinebench_trainer.export.formats import DERIVED_FILES, NotConvertible
from vinebench_trainer.export.graph import NotExportable, write_onnx
from vinebench_trainer.hardware import cpu_name
from vinebench_trainer.latency.sample_tiles import sample_tiles
from vinebench_trainer.latency.stopwatch import Stopwatch, TimingRequest, UnsupportedNetwork
from vinebench_trainer.segmenter import load_segmenter
from vinebench_trainer.steps.attempt import Attempt

PYTORCH_SECONDS = 3
"""PyTorch is timed first, and its first second in a worker can be three times as slow. The median must outlast that."""


def time_model(step: TimeStep, attempt: Attempt) -> TimeRecord:
    """Times one tile in each runtime.

    What a network rules out is noted in the record. A crash fails the step instead, so the next run tries again.
    """
    trained = attempt.ledger.record(step.train, TrainRecord).model_copy(update={"geometry": step.geometry})
    with tempfile.TemporaryDirectory(prefix="vinebench-timing-") as scratch, Stopwatch(PYTORCH) as pytorch:
        folder = Path(scratch)
        tiles = sample_tiles(attempt.store, attempt.partition.train, step.geometry, 1)
        request = TimingRequest(
            hardware=step.hardware, folder=folder, image=folder / "image.npy", store=attempt.store.url, trained=trained
        )
        np.save(request.image, tiles[0])
        runtimes, notes = _export(attempt.store, trained, usable_runtimes(step.hardware.device), folder, tiles)
        timings = [pytorch.time(request.model_copy(update={"seconds": PYTORCH_SECONDS}))]
        for name in runtimes:
            attempt.progress = len(timings) / (1 + len(runtimes))
            with Stopwatch(name) as stopwatch:
                try:
                    timings.append(stopwatch.time(request))
                except UnsupportedNetwork as error:
                    notes.append(str(error))
    # The step names the hardware of the first worker, and this one may have other hardware.
    name = torch.cuda.get_device_name() if step.hardware.device == "cuda" else cpu_name()
    return TimeRecord(
        **attempt.stamp() | {"hardware": step.hardware.model_copy(update={"name": name})},
        model=step.model,
        height=step.geometry.height,
        width=step.geometry.width,
        parameters=trained.parameters,
        timings=tuple(timings),
        note=" ".join(notes) or None,
    )


def _export(
    store: Store, trained: TrainRecord, runtimes: list[str], folder: Path, tiles: list[np.ndarray]
) -> tuple[list[str], list[str]]:
    """Writes the runtimes' model files. Returns the runtimes that have one, and why the others have none."""
    if not runtimes:
        return [], ["The exported model was not timed on the GPU: that needs onnxruntime-gpu in place of onnxruntime."]
    try:
        write_onnx(load_segmenter(store, trained, Device(torch.device("cpu"), None)), folder / ONNX_FILE)
    except NotExportable as error:
        return [], [str(error)]
    notes = []
    for file in sorted({RUNTIMES[name].file for name in runtimes}.intersection(DERIVED_FILES)):
        try:
            next(DERIVED_FILES[file].write_versions(folder, tiles))  # The first version is the fastest.
        except NotConvertible as error:
            notes.append(str(error))
    return [name for name in runtimes if (folder / RUNTIMES[name].file).exists()], notes
