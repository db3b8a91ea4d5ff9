"""What the dashboard's pages and the report's sections show, in reading order."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from html import escape
from importlib.resources import files

import numpy as np

from vinebench.data.dataset import Dataset
from vinebench.reporting import charts
from vinebench.reporting.glossary import METHOD_MEANINGS, METRIC_MEANINGS, METRIC_NAMES
from vinebench.reporting.table import Table
from vinebench.reporting.tables import ranking as ranking_tables
from vinebench.reporting.tables import scores as score_tables
from vinebench.reporting.tables import speed
from vinebench.reporting.tables.trials import trial_table
from vinebench.reporting.verdict import choice, findings
from vinebench.scoring.analysis import Analysis
from vinebench.scoring.metrics import Metric
from vinebench.scoring.results import Results
from vinebench.stats.gains import paired_gains
from vinebench.study.methods import PLAIN
from vinebench.text import Cell, counted

STYLE = (files("vinebench.reporting") / "style.css").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Figure:
    title: str
    chart: charts.Chart
    note: str = ""


@dataclass(frozen=True)
class Sentences:
    lines: Sequence[str]
    look: str = "plain"
    """A class of the style sheet: `plain`, `verdict`, `findings`, `caveat` or `note`."""

    def html(self) -> str:
        return f'<div class="sentences {self.look}">{"".join(f"<p>{escape(line)}</p>" for line in self.lines)}</div>'


Part = Table | Figure | Sentences


def presentable(parts: Iterable[Part], results: Results) -> list[Part]:
    """Without the empty ones, and with the study's caveats on every table."""
    caveats = results.caveats
    return [
        replace(part, caveats=caveats) if isinstance(part, Table) else part
        for part in parts
        if (
            part.rows if isinstance(part, Table) else part.lines if isinstance(part, Sentences) else part.chart["layer"]
        )
    ]


def file_stem(title: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", title.lower().replace("'", "")))[:80]


def verdict(analysis: Analysis, labelset: str) -> Sentences:
    return Sentences([choice(analysis, labelset), *findings(analysis, labelset, analysis.study.select_by)], "verdict")


def leaders(analysis: Analysis, labelset: str, most: int) -> Table:
    table = trial_table(analysis.results, labelset, wide=False)
    cut = f"The first {most} of {len(table.rows):,} trials. " if len(table.rows) > most else ""
    note = f"{cut}{table.note} The last three columns are test scores, in percent."
    return replace(table, title=f"The leading trials: {labelset} labels", rows=table.rows[:most], note=note)


def problems(results: Results) -> list[Part]:
    failed = [trial for trial in results.trials if trial.status == "failed"]
    return [
        Sentences([f"Skipped {method}: {reason}" for method, reason in results.revision.skipped.items()]),
        Table(
            "Failed trials",
            ["Model", "Method", "Labels", "Seed", "Cause"],
            [[t.slot.model, t.slot.method, t.slot.labelset, t.slot.seed, t.cause] for t in failed],
            "Running the study again tries these again, and keeps the rest.",
        ),
    ]


def meanings(metrics: Iterable[Metric], methods: Iterable[str] = ()) -> Sentences:
    lines = [f"{METRIC_NAMES[metric]}: {METRIC_MEANINGS[metric]}" for metric in metrics]
    return Sentences(lines + [f"{m} {METHOD_MEANINGS[m]}." for m in methods if m in METHOD_MEANINGS], "note")


def ranking(analysis: Analysis, labelset: str, metric: Metric) -> list[Part]:
    name = METRIC_NAMES[metric]
    parts: list[Table | Figure] = []
    if gains := analysis.gains(labelset, metric):
        chart = charts.gains(paired_gains(analysis.grid(labelset, metric), PLAIN), name)
        parts += [
            Figure(f"Gain over {PLAIN}", chart, "A dot is a model, with its seeds averaged. The bar is the median."),
            ranking_tables.gains_table(gains, "model"),
            score_tables.class_gains(analysis, labelset, metric),
        ]
    if procedure := analysis.procedure(labelset, metric):
        note = (
            f"A bar joins methods whose mean ranks, over {counted(procedure.blocks, 'model')}, lie within Nemenyi's "
            f"critical difference of {procedure.critical_difference:.2f}."
        )
        parts.append(Figure("Critical-difference diagram", charts.critical_difference(procedure), note))
        parts += ranking_tables.procedure_tables(procedure, "model")
    if rivals := analysis.rivals(labelset, metric):
        note = f"A model whose interval crosses zero cannot be told from {rivals.chosen.model}."
        parts.append(Figure("Distance from the chosen model", charts.rivals(rivals, name), note))
        parts.append(ranking_tables.rivals_table(rivals))
    if not parts:
        return [Sentences(["There is nothing to compare until a second model or method has finished."])]
    return [replace(part, title=f"{part.title} ({name}, {labelset})") for part in parts]


def trade_off(analysis: Analysis, labelset: str, platform: str) -> list[Part]:
    points = speed.trade_offs(analysis, labelset, platform)
    metric = METRIC_NAMES[analysis.study.select_by]
    score = f"{'Selection' if analysis.study.selected_on_test else 'Validation'} {metric}"
    note = f"Each model's best trial, timed with {platform}. No model is both faster and better than one on the front."
    return [
        Figure(f"Score against time: {labelset} labels", charts.front(points, score), note),
        Table(
            f"The Pareto front: {labelset} labels",
            ["Model", "Method", "Median ms", score, f"Test {metric}"],
            [point[:-1] for point in points if point.on_front],
            f"Timed with {platform}.",
        ),
    ]


def inference_times(results: Results) -> list[Part]:
    pairs = speed.timed(results)
    parts: list[Part] = []
    for hardware in sorted({pair.hardware for pair in pairs}, key=lambda name: (name.endswith("(GPU)"), name)):
        parts.append(
            Figure(f"Time for one image on {hardware}", charts.times([p for p in pairs if p.hardware == hardware]))
        )
        parts.append(speed.times_table(results, hardware))
    reason = "No model has been timed yet." if results.study.time_inference else "This study does not time its models."
    return parts or [Sentences([reason])]


def dataset(data: Dataset) -> list[Part]:
    labelled = {"Training": data.train, "Validation": data.val, "Test": data.test}
    splits = labelled | {"Buffer": data.buffer, "Unlabelled": data.unlabeled, "Withheld": data.withheld}
    pixels = {
        (labelset, split): np.sum([s.masks[labelset].counts for s in samples if labelset in s.masks], axis=0)
        for labelset in data.labelsets
        for split, samples in labelled.items()
        if any(labelset in sample.masks for sample in samples)
    }

    def shares(counts: np.ndarray) -> list[float]:
        return (100 * counts / max(1, counts.sum())).tolist()

    overall = {
        labelset: shares(np.sum([counts for key, counts in pixels.items() if key[0] == labelset], axis=0))
        for labelset in dict.fromkeys(labelset for labelset, _ in pixels)
    }
    bars = [(name, labelset, each[i]) for i, name in enumerate(data.class_names) for labelset, each in overall.items()]
    by_split: list[Sequence[Cell]] = list(zip(data.class_names, *map(shares, pixels.values()), strict=True))
    return [
        Sentences([f"The {data.name} dataset has {len(data.classes)} classes. {data.credit}".strip()]),
        Table(
            "Splits",
            ["Split", "Images", "Runs of neighbouring frames", *(f"With {name} labels" for name in data.labelsets)],
            [
                [
                    *(split, len(samples), len({sample.run for sample in samples})),
                    *(sum(labelset in sample.masks for sample in samples) for labelset in data.labelsets),
                ]
                for split, samples in splits.items()
                if samples
            ],
            "Buffer (labelled) and withheld (unlabelled) images are too close to validation or test frames to train "
            "on. Only the paper's protocol uses them."
            if data.buffer or data.withheld
            else "",
        ),
        Figure("Class shares", charts.bars(bars, "Share of the labelled pixels, in percent")),
        Table(
            "Class shares in each split",
            ["Class", *(f"{labelset} {split.lower()}" for labelset, split in pixels)],
            by_split,
            "In percent of the labelled pixels.",
        ),
        Table("The audit's findings", ["Level", "Finding"], [[each.level, each.message] for each in data.findings]),
    ]
