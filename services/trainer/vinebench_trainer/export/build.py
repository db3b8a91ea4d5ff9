"""Writes a trial's model files, and measures how fast and how accurate each runtime is with them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from vinebench.data.dataset import Sample
from vinebench.errors import UserError
from vinebench.inference.package import Measurement, ModelInfo
from vinebench.inference.runtimes import ONNX_FILE, RUNTIMES, Infer, usable_runtimes
from vinebench.media.images import decode_image
from vinebench.media.mask_files import decode_mask
from vinebench.media.tiling import Geometry
from vinebench.scoring import metrics
from vinebench.scoring.results import Results, Trial
from vinebench.store import Store
from vinebench.store.records import Hardware, Timing
from vinebench.study.steps import DataSource, Partition
from vinebench_trainer.device import Device
from vinebench_trainer.export.graph import write_onnx
from vinebench_trainer.export.quantise import RECIPES, NotQuantisable, write_int8
from vinebench_trainer.latency.sample_tiles import sample_tiles
from vinebench_trainer.latency.stopwatch import Stopwatch, TimingRequest
from vinebench_trainer.segmenter import Labeller
from vinebench_trainer.selection import rebuild

MAX_MIOU_LOSS = 0.5
MAX_CLASS_LOSS = 2.0
MIN_AGREEMENT = 99.5
"""Percent of pixels. Float32 runtimes differ only where two classes tie."""
INT8_AGREEMENT = 99.0
"""On a few images, errors in IoU often cancel by luck. The share of pixels that change is a steadier sign."""
CHECKED_TILES = 8
CALIBRATION_TILES = 32
REFERENCE = "onnx"


@dataclass(frozen=True)
class Build:
    """What was written into `folder`, and what was measured."""

    folder: Path
    results: Results
    trial: Trial
    info: ModelInfo
    hardware: Hardware
    partition: Partition
    agreement: float
    """The percentage of pixels of real images on which the ONNX model and PyTorch agree."""
    int8: str
    """How the INT8 model was made, or why there is none."""

    @property
    def default(self) -> str:
        return self.info.preferred[0]

    @property
    def latency_ms(self) -> float:
        return self.info.runtimes[self.default].median_ms


class Builder:
    def __init__(self, store: Store, results: Results, trial: Trial, hardware: Hardware, folder: Path) -> None:
        assert trial.train is not None
        self._store = store
        self._results = results
        self._trial = trial
        self._hardware = hardware
        self._folder = folder
        self._geometry = trial.train.geometry
        self._partition = partition_of(results, trial)
        self._expected: list[tuple[np.ndarray, np.ndarray]] = []

    def build(self, say: Callable[[str], None]) -> Build:
        say("Writing the ONNX model, and checking it against PyTorch.")
        agreement = self._write_onnx()
        say(f"Scoring each runtime on {len(self._partition.val)} validation images.")
        names = [*usable_runtimes("cpu"), *usable_runtimes("cuda")]
        scores: dict[str, metrics.Scores] = {}
        int8 = "There is none, because it needs an x86 processor."
        for name in names:
            try:
                if name == "int8":
                    int8, scores[name] = self._write_int8(scores[REFERENCE], say)
                else:
                    scores[name] = self.score(name, self._partition.val)
            except (NotQuantisable, RuntimeError) as error:  # OpenVINO lacks some of ONNX's operators.
                cause = " ".join(str(error).split())[-300:]
                int8 = f"There is none. {cause}" if name == "int8" else int8
                say(f"Leaving out {RUNTIMES[name].title}. {cause}")
        say("Timing each runtime.")
        info = ModelInfo(
            study=self._results.study.name,
            trial=self._trial.id,
            model=self._trial.slot.model,
            classes=self._results.dataset.classes,
            geometry=self._geometry,
            runtimes={name: self._measure(name, scores) for name in scores},
        )
        return Build(self._folder, self._results, self._trial, info, self._hardware, self._partition, agreement, int8)

    def score(self, runtime: str, samples: list[Sample]) -> metrics.Scores:
        """Of the masks that `predict` would write."""
        infer = self._load(runtime)
        matrices = []
        for sample in samples:
            [mask] = self._geometry.predict(decode_image(self._store.fetch(sample.image)), infer)
            truth = decode_mask(self._store.fetch(sample.masks[self._trial.slot.labelset].file))
            matrices.append(metrics.confusion(truth, mask, len(self._results.dataset.classes)))
        return metrics.score(np.stack(matrices))

    def _load(self, runtime: str) -> Infer:
        return RUNTIMES[runtime].load(self._folder, self._hardware.threads)

    def _write_onnx(self) -> float:
        segmenter = rebuild(self._store, self._results, self._trial, Device(torch.device("cpu"), None))
        write_onnx(segmenter, self._folder / ONNX_FILE)
        tiles = sample_tiles(self._store, self._partition.val, self._geometry, CHECKED_TILES)
        with torch.no_grad():
            self._expected = [(tile, Labeller(segmenter)(torch.from_numpy(tile)).numpy()) for tile in tiles]
        if (agreement := self._agreement(REFERENCE)) < MIN_AGREEMENT:
            raise UserError(
                f"As ONNX, {self._trial.slot.model} agrees with PyTorch on only {agreement:.1f}% of the pixels, "
                "so it was not exported. Name a trial of another model with --trial."
            )
        return agreement

    def _agreement(self, runtime: str) -> float:
        """With PyTorch, in percent of the pixels of some validation images."""
        infer = self._load(runtime)
        return 100 * float(np.mean([np.mean(infer(tile) == mask) for tile, mask in self._expected]))

    def _write_int8(self, reference: metrics.Scores, say: Callable[[str], None]) -> tuple[str, metrics.Scores]:
        """Keeps ever more of the network in float, until it is accurate enough."""
        tiles = sample_tiles(self._store, self._partition.train, self._geometry, CALIBRATION_TILES)
        for recipe in RECIPES:
            say(f"Quantising to INT8, with {recipe.in_float} in float.")
            write_int8(self._folder, tiles, recipe)
            agreement = self._agreement("int8")
            if agreement >= INT8_AGREEMENT or recipe is RECIPES[-1]:
                scores = self.score("int8", self._partition.val)
                if not fault(scores, reference, self._results.dataset.class_names):
                    break
        made = f"Calibrated on {len(tiles)} tiles of training images, with {recipe.in_float} in float"
        return f"{made}, it agrees with PyTorch on {agreement:.2f}% of the pixels.", scores

    def _measure(self, runtime: str, scores: dict[str, metrics.Scores]) -> Measurement:
        timing, tiles = self._time(runtime), tiles_per_image(self._partition, self._geometry)
        return Measurement(
            median_ms=timing.median_ms * tiles,
            p95_ms=timing.p95_ms * tiles,
            peak_memory_mb=timing.peak_memory_mb,
            val_miou=scores[runtime].total["miou"],
            val_iou=tuple(None if math.isnan(iou) else iou for iou in scores[runtime].per_class["miou"].tolist()),
            fault=fault(scores[runtime], scores[REFERENCE], self._results.dataset.class_names),
        )

    def _time(self, runtime: str) -> Timing:
        order = TimingRequest(
            hardware=self._hardware, folder=self._folder, image=self._folder / ".image.npy", seconds=2
        )
        np.save(order.image, sample_tiles(self._store, self._partition.train, self._geometry, 1)[0])
        with Stopwatch(runtime) as stopwatch:
            return stopwatch.time(order)


def fault(scores: metrics.Scores, reference: metrics.Scores, class_names: list[str]) -> str | None:
    """What a runtime loses on validation, if that is too much for a default."""
    if (loss := reference.total["miou"] - scores.total["miou"]) > MAX_MIOU_LOSS:
        return f"loses {loss:.2f} mIoU on validation, and the limit is {MAX_MIOU_LOSS}"
    losses = np.nan_to_num(reference.per_class["miou"] - scores.per_class["miou"])
    if losses.max() > MAX_CLASS_LOSS:
        worst = class_names[losses.argmax()]
        return f"loses {losses.max():.2f} IoU on {worst} on validation, and the limit is {MAX_CLASS_LOSS}"
    return None


def partition_of(results: Results, trial: Trial) -> Partition:
    source = DataSource(dataset=results.revision.dataset, labelset=trial.slot.labelset, protocol=results.study.protocol)
    return source.partition(results.dataset)


def tiles_per_image(partition: Partition, geometry: Geometry) -> int:
    """For a typical training image."""
    counts = sorted(geometry.tile_count(sample.height, sample.width) for sample in partition.train)
    return counts[(len(counts) - 1) // 2]
