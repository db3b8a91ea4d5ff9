"""Writes a trial's model files, and measures how fast and how accurate each runtime is with them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from vinebench.errors import UserError
from vinebench.inference.package import Measurement, ModelInfo, Origin
from vinebench.inference.runtimes import ONNX_FILE, RUNTIMES, Infer, LoadOptions, usable_runtimes
from vinebench.media.images import find_files
from vinebench.media.tiling import typical_size
from vinebench.output_folder import file_checksum
from vinebench.scoring.lineage import seen_images
from vinebench.scoring.metrics import Scores
from vinebench.scoring.results import Results, Trial
from vinebench.store import Store
from vinebench.store.records import Hardware, Timing
from vinebench.text import counted
from vinebench_trainer.device import Device
from vinebench_trainer.export.accuracy import AtThreshold, PyTorchMasks, Scorer, fault
from vinebench_trainer.export.formats import DERIVED_FILES, NotConvertible
from vinebench_trainer.export.graph import write_onnx
from vinebench_trainer.latency.sample_tiles import sample_tiles
from vinebench_trainer.latency.stopwatch import Stopwatch, TimingRequest
from vinebench_trainer.selection import rebuild

WEIGHTS_FILE = "weights.safetensors"
MIN_AGREEMENT = 99.5
"""Percent of pixels. Float32 runtimes differ only where two classes tie."""
DERIVED_AGREEMENT = 99.0
"""On a few images, errors in IoU often cancel by luck. The share of pixels that change is a steadier sign."""
CHECKED_TILES = 8
CALIBRATION_TILES = 32
REFERENCE = "onnx"
"""The runtime that the others are compared with."""


@dataclass(frozen=True)
class Build:
    """What was written into `folder`, and what was measured."""

    folder: Path
    results: Results
    trial: Trial
    info: ModelInfo
    hardware: list[Hardware]
    """The CPU, and then the GPU if there is one."""
    checks: dict[str, str]
    """For each model file, how it compares with PyTorch, or why it was not written."""

    @property
    def default(self) -> str:
        return self.info.preferred[0]

    @property
    def latency_ms(self) -> float:
        return self.info.runtimes[self.default].median_ms


class Builder:
    """Builds the model files of one trial in a scratch folder."""

    def __init__(self, store: Store, results: Results, trial: Trial, hardware: list[Hardware], folder: Path) -> None:
        assert trial.train is not None
        self._store = store
        self._results = results
        self._trial = trial
        self._trained = trial.train
        self._hardware = hardware
        self._threads = hardware[0].threads
        self._folder = folder
        self._geometry = trial.train.geometry
        self._partition = results.partition(trial)
        self._scorer = Scorer(store, self._geometry, trial.slot.labelset, len(results.dataset.classes))
        self._scores: dict[str, Scores] = {}
        self._checks: dict[str, str] = {}

    def build(self, say: Callable[[str], None]) -> Build:
        """Writes and checks each model file, then scores and times each runtime that suits the machine."""
        say("Writing the ONNX model, and checking it against PyTorch.")
        expected = self._write_onnx()
        usable = [*usable_runtimes("cpu"), *usable_runtimes("cuda")]
        for file, derived in DERIVED_FILES.items():
            if derived.can_write():
                self._write_derived(file, expected, usable, say)
        say(f"Scoring each runtime on {counted(len(self._partition.val), 'validation image')}, and timing it.")
        runtimes = {}
        for name in (name for name in usable if (self._folder / RUNTIMES[name].file).exists()):
            try:
                runtimes[name] = self._measure(name)
            except UserError:
                raise
            except Exception as error:  # A runtime may lack an operator, and its errors have no narrower base.
                if name == REFERENCE:
                    raise UserError(f"The ONNX model could not be timed. {_gist(error)} Try again.") from error
                say(f"Leaving out {RUNTIMES[name].title}. {_gist(error)}")
        return Build(self._folder, self._results, self._trial, self._info(runtimes), self._hardware, self._checks)

    def test_scores(self, runtime: str) -> Scores:
        return self._scorer.score(self._load(runtime), self._partition.test)

    def at_thresholds(self, runtime: str) -> list[AtThreshold]:
        """Returns precision and recall on the validation images, at several values of `--min-confidence`."""
        return self._scorer.at_thresholds(self._load(runtime, logits=True), self._partition.val)

    def _load(self, runtime: str, *, logits: bool = False) -> Infer:
        return RUNTIMES[runtime].load(self._folder, self._threads, logits=logits)

    @cached_property
    def _training_tiles(self) -> list[np.ndarray]:
        return sample_tiles(self._store, self._partition.train, self._geometry, CALIBRATION_TILES)

    def _write_onnx(self) -> PyTorchMasks:
        segmenter = rebuild(self._store, self._results, self._trial, Device(torch.device("cpu"), None))
        write_onnx(segmenter, self._folder / ONNX_FILE)
        expected = PyTorchMasks(
            segmenter, sample_tiles(self._store, self._partition.val, self._geometry, CHECKED_TILES)
        )
        infer = self._load(REFERENCE)
        if (agreement := expected.agreement(infer)) < MIN_AGREEMENT:
            raise UserError(
                f"As ONNX, {self._trial.slot.model} agrees with PyTorch on only {agreement:.1f}% of the pixels, "
                "so it was not exported. Name a trial of another model with --trial."
            )
        self._checks[ONNX_FILE] = f"It agrees with PyTorch on {agreement:.3f}% of the pixels."
        self._scores[REFERENCE] = self._scorer.score(infer, self._partition.val)
        return expected

    def _write_derived(self, file: str, expected: PyTorchMasks, usable: list[str], say: Callable[[str], None]) -> None:
        """Keeps the first version of a file that is accurate enough, or else the last."""
        derived = DERIVED_FILES[file]
        checker = next(
            (name for name in usable if (RUNTIMES[name].file, RUNTIMES[name].start) == (file, derived.start)), None
        )
        say(f"Writing the {derived.title} model.")
        try:
            if expected.largest_value > derived.largest_value:
                raise NotConvertible(f"The network computes values up to {expected.largest_value:.3g}, which overflow.")
            for made in derived.write_versions(self._folder, self._training_tiles):
                infer = derived.start(self._folder / file, LoadOptions(self._threads))
                agreement = expected.agreement(infer)
                self._checks[file] = f"{made}, it agrees with PyTorch on {agreement:.2f}% of the pixels."
                self._scores.pop(checker or "", None)
                if agreement >= DERIVED_AGREEMENT and not (checker and self._fault(checker)):
                    return
                say(f"{self._checks[file]} That, or its score on validation, is too low.")
            if not checker:  # No score of this machine will warn of it.
                self._checks[file] += " That is too few: prefer a float32 runtime."
        except (UserError, OSError):
            raise
        except Exception as error:  # The errors of ONNX's tools have no narrower base.
            for name in {name for runtime in RUNTIMES.values() if runtime.file == file for name in runtime.files}:
                (self._folder / name).unlink(missing_ok=True)
            self._checks[file] = f"There is none. {_gist(error)}"
            say(f"Leaving out the {derived.title} model. {_gist(error)}")

    def _fault(self, runtime: str) -> str | None:
        """Scores a runtime on validation, unless that is done, and returns what keeps it from being the default."""
        if runtime not in self._scores:
            self._scores[runtime] = self._scorer.score(self._load(runtime), self._partition.val)
        return fault(self._scores[runtime], self._scores[REFERENCE], self._results.dataset.class_names)

    def _measure(self, runtime: str) -> Measurement:
        found = self._fault(runtime)
        timing, tiles, scores = self._time(runtime), tiles_per_image(self._results, self._trial), self._scores[runtime]
        return Measurement(
            median_ms=timing.median_ms * tiles,
            p95_ms=timing.p95_ms * tiles,
            peak_memory_mb=timing.peak_memory_mb,
            val_miou=scores.total["miou"],
            val_iou=tuple(None if math.isnan(iou) else iou for iou in scores.per_class["miou"].tolist()),
            fault=found,
        )

    def _time(self, runtime: str) -> Timing:
        tile = self._folder / ".tile.npy"
        np.save(tile, self._training_tiles[0])
        with Stopwatch(runtime) as stopwatch:
            return stopwatch.time(TimingRequest(hardware=self._hardware[0], folder=self._folder, image=tile, seconds=1))

    def _info(self, runtimes: dict[str, Measurement]) -> ModelInfo:
        dataset = self._results.dataset
        checksums = {path.name: file_checksum(path) for path in find_files(self._folder)}
        origin = Origin(
            network=self._trained.model,
            architecture_version=self._trained.architecture_version,
            weights=WEIGHTS_FILE,
            weights_sha256=self._trained.weights.sha256,
            seen_images=seen_images(self._store, self._results, self._trial),
        )
        return ModelInfo(
            study=self._results.study.name,
            trial=self._trial.id,
            model=self._trial.slot.model,
            classes=dataset.classes,
            geometry=self._geometry,
            runtimes=runtimes,
            checksums=checksums,
            has_logits=True,
            color=dataset.color,
            bit_depth=dataset.bit_depth,
            origin=origin,
        )


def tiles_per_image(results: Results, trial: Trial) -> int:
    """Returns how often a trial's model runs for a typical training image."""
    assert trial.train is not None
    sizes = [(sample.height, sample.width) for sample in results.partition(trial).train]
    return trial.train.geometry.tile_count(*typical_size(sizes))


def _gist(error: Exception) -> str:
    return " ".join(str(error).split())[-300:]
