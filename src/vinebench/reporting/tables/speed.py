"""Inference times, and the models that no other beats on both time and score."""

from typing import NamedTuple

from vinebench.reporting.table import Table
from vinebench.scoring.analysis import Analysis
from vinebench.scoring.model_comparison import best_of_each_model
from vinebench.scoring.results import Results
from vinebench.store.records import Hardware, TimeRecord, Timing


class Timed(NamedTuple):
    record: TimeRecord
    timing: Timing

    @property
    def hardware(self) -> str:
        return hardware_name(self.record.hardware)

    @property
    def platform(self) -> str:
        return f"{self.timing.runtime} on {self.hardware}"


class TradeOff(NamedTuple):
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
    """A model's runtimes stand together, and the models go by their first runtime, fastest first."""
    records = sorted((each for each in results.timings if each.timings), key=lambda each: each.timings[0].median_ms)
    return [Timed(record, timing) for record in records for timing in record.timings]


def platforms(results: Results) -> list[str]:
    """Those that timed the most models come first, and of these the CPUs."""
    names = [pair.platform for pair in sorted(timed(results), key=lambda pair: pair.record.hardware.device)]
    return sorted(dict.fromkeys(names), key=names.count, reverse=True)


def trade_offs(analysis: Analysis, labelset: str, platform: str) -> list[TradeOff]:
    """Each model's best trial, fastest first. The front is a choice among models, so it rests on validation."""
    metric = analysis.study.select_by
    times = {pair.record.model: pair.timing.median_ms for pair in timed(analysis.results) if pair.platform == platform}
    points = [
        (
            trial.slot.model,
            trial.slot.method,
            times[trial.slot.model],
            trial.val.total[metric],
            trial.test.total[metric],
        )
        for trial in best_of_each_model(analysis.ranked(labelset))
        if trial.slot.model in times and trial.val and trial.test
    ]
    rows, best = [], -1.0
    for point in sorted(points, key=lambda point: (point[2], -point[3])):
        rows.append(TradeOff(*point, on_front=point[3] > best))
        best = max(best, point[3])
    return rows


def times_table(results: Results, hardware: str) -> Table:
    gaps = [
        f"{each.model}: {each.note}"
        for each in results.timings
        if each.note and hardware_name(each.hardware) == hardware
    ]
    return Table(
        f"Inference time on {hardware}",
        ["Model", "Runtime", "Image", "Median ms", "95th percentile ms", "100 images, s", "Memory MB", "Parameters, M"],
        [
            [
                *(record.model, timing.runtime, f"{record.width}×{record.height}", timing.median_ms, timing.p95_ms),
                *(timing.per_100_images_ms / 1000, round(timing.peak_memory_mb), record.parameters / 1e6),
            ]
            for record, timing in timed(results)
            if hardware_name(record.hardware) == hardware
        ],
        " ".join(["The time depends on the network, and not on the method or the labels that trained it.", *gaps]),
    )
