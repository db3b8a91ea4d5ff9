"""Inference times for whole images, and the Pareto front: the models that no other beats on both time and score."""

from typing import NamedTuple

from vinebench.inference.runtimes import is_exact
from vinebench.media.tiling import Geometry, Size, typical_size
from vinebench.reporting.table import Table
from vinebench.scoring.analysis import Analysis
from vinebench.scoring.model_comparison import best_of_each_model
from vinebench.scoring.results import Results
from vinebench.store.records import Hardware, TimeRecord, Timing
from vinebench.text import listed

FRONT_NOTE = (
    "Times are for a whole image, with all its tiles. Only float32 runtimes are shown, because the study's scores hold "
    "for those alone. A model that misses a class on validation beats none that finds them all."
)


class Timed(NamedTuple):
    """One model in one runtime. `timing` is that of one tile."""

    model: str
    record: TimeRecord
    timing: Timing
    image: Size
    """The size of a typical training image."""
    tiles: int
    """How many tiles that image takes."""

    @property
    def image_ms(self) -> float:
        return self.tiles * self.timing.median_ms

    @property
    def hardware(self) -> str:
        return hardware_name(self.record.hardware)

    @property
    def platform(self) -> str:
        return f"{self.timing.runtime} on {self.hardware}"


class TradeOff(NamedTuple):
    """A model's best trial, with its median time for a whole image."""

    model: str
    method: str
    ms: float
    val: float
    test: float
    on_front: bool


def hardware_name(hardware: Hardware) -> str:
    if hardware.device == "cuda":
        return f"{hardware.name} (GPU)"
    return f"{hardware.name} (CPU, {hardware.threads} thread{'' if hardware.threads == 1 else 's'})"


def timed(results: Results) -> list[Timed]:
    """Returns every timing. A model's runtimes stand together, and the model with the fastest first one leads."""
    trained = {trial.slot.model: trial for trial in reversed(results.trials) if trial.train}
    sizes = {
        labelset: [(sample.height, sample.width) for sample in results.dataset.labelled("train", labelset)]
        for labelset in results.revision.labelsets
    }
    groups = []
    for model, trial in trained.items():
        assert trial.train is not None
        image = trial.train.geometry.frame or typical_size(sizes[trial.slot.labelset])
        for record in results.timings_of(model):
            tiles = Geometry(scale=1, height=record.height, width=record.width).tile_count(*image)
            groups.append([Timed(model, record, timing, image, tiles) for timing in record.timings])
    return [pair for group in sorted(filter(None, groups), key=lambda group: group[0].image_ms) for pair in group]


def platforms(results: Results) -> list[str]:
    """Returns the runtimes, with their hardware, for which the study's scores hold.

    Those that timed the most models come first, and of these the CPUs.
    """
    pairs = sorted(timed(results), key=lambda pair: pair.record.hardware.device)
    names = [pair.platform for pair in pairs if is_exact(pair.timing.runtime)]
    return sorted(dict.fromkeys(names), key=names.count, reverse=True)


def trade_offs(analysis: Analysis, labelset: str, platform: str) -> list[TradeOff]:
    """Returns each model's best trial, fastest first. The front is a choice among models, so it rests on validation."""
    metric = analysis.study.select_by
    times = {pair.model: pair.image_ms for pair in timed(analysis.results) if pair.platform == platform}
    points: list[TradeOff] = []
    for trial in best_of_each_model(analysis.ranked(labelset)):
        if (ms := times.get(trial.slot.model)) is not None and trial.val and trial.test:
            on_front = all(ms < better.ms for better in points)
            scores = trial.val.total[metric], trial.test.total[metric]
            points.append(TradeOff(trial.slot.model, trial.slot.method, ms, *scores, on_front))
    return sorted(points, key=lambda point: point.ms)


def times_table(results: Results, hardware: str) -> Table:
    """Returns the times of every model and runtime on one machine."""
    pairs = [pair for pair in timed(results) if pair.hardware == hardware]
    notes = [
        "Times are for a typical training image: the measured time of one tile, times its tiles. They depend on the "
        "network, and not on the method or the labels that trained it."
    ]
    if inexact := list(dict.fromkeys(pair.timing.runtime for pair in pairs if not is_exact(pair.timing.runtime))):
        notes.append(f"The study does not score {listed(inexact)}, which can lose accuracy. vinebench export does.")
    notes += dict.fromkeys(f"{pair.model}: {pair.record.note}" for pair in pairs if pair.record.note)
    return Table(
        f"Inference time on {hardware}",
        [
            *("Model", "Runtime", "Image", "Tiles", "Median ms", "95th percentile ms", "100 images, s"),
            *("Memory MB", "Parameters, M"),
        ],
        [
            [
                *(model, timing.runtime, f"{width}×{height}", tiles, tiles * timing.median_ms, tiles * timing.p95_ms),
                *(tiles * timing.per_100_images_ms / 1000, round(timing.peak_memory_mb), record.parameters / 1e6),
            ]
            for model, record, timing, (height, width), tiles in pairs
        ],
        " ".join(notes),
    )
