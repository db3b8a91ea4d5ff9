"""What the dashboard's pages and the report's sections show, in reading order."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from html import escape
from importlib.resources import files

import numpy as np

from vinebench.data.dataset import Dataset
from vinebench.reporting import charts
from vinebench.reporting.gain_sentences import why_no_gains
from vinebench.reporting.glossary import of_labelset
from vinebench.reporting.table import Table
from vinebench.reporting.tables import means, speed
from vinebench.reporting.tables import ranking as ranking_tables
from vinebench.reporting.tables import scores as score_tables
from vinebench.reporting.tables.trials import trial_table
from vinebench.reporting.verdict import labelset_verdict
from vinebench.scoring.analysis import Analysis
from vinebench.scoring.metrics import METRICS, Metric
from vinebench.scoring.model_comparison import best_of_each_model
from vinebench.scoring.results import Results
from vinebench.stats.comparisons import Comparisons
from vinebench.stats.differences import Difference
from vinebench.stats.gains import paired_gains
from vinebench.store.manifest import Slot
from vinebench.study.methods import PLAIN
from vinebench.text import Cell, counted

STYLE = (files("vinebench.reporting") / "style.css").read_text(encoding="utf-8")
_LONGEST_STEM = 160
"""In bytes. File systems allow 255."""
_MOST_INTERVALS = 30
_MOST_LABEL_CHARTS = 6
_PAPER_PROCEDURE = (
    "What follows is the vineyard paper's procedure, for comparison with it. It takes the models as independent, "
    "though they share teachers and test images, so it finds differences too easily. The verdict does not rest on it."
)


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
    """Returns the parts that are not empty, with the study's caveats on every table."""
    caveats = results.caveats
    return [
        replace(part, caveats=caveats) if isinstance(part, Table) else part
        for part in parts
        if (
            part.rows if isinstance(part, Table) else part.lines if isinstance(part, Sentences) else part.chart["layer"]
        )
    ]


def file_stem(title: str) -> str:
    """Returns a file name for a table or figure: the words of its title, in any script, joined by hyphens."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", title).lower().replace("'", ""))
    return "-".join(words).encode()[:_LONGEST_STEM].decode(errors="ignore")


def verdict(analysis: Analysis, labelset: str) -> Sentences:
    return Sentences(labelset_verdict(analysis, labelset), "verdict")


def leaders(analysis: Analysis, labelset: str, most: int) -> Table:
    """Returns the table of the `most` trials that are best on validation."""
    table = trial_table(analysis.results, labelset, wide=False)
    cut = f"The first {most} of {len(table.rows):,} trials. " if len(table.rows) > most else ""
    note = f"{cut}{table.note}"
    return replace(
        table,
        title=of_labelset("The leading trials", labelset, analysis.results.dataset.labelsets),
        rows=table.rows[:most],
        note=note,
    )


def problems(results: Results) -> list[Part]:
    """Returns the skipped methods and the failed trials, with their causes."""
    failed = [trial for trial in (*results.trials, *results.label_trials) if trial.status == "failed"]
    return [
        Sentences([f"Skipped {method}: {reason}" for method, reason in results.revision.skipped.items()]),
        Table(
            "Failed trials",
            ["Model", "Method", "Labels", "Seed", "Cause"],
            [[t.slot.model, t.slot.method, _labels(t.slot), t.slot.seed, t.cause] for t in failed],
            "Running the study again tries these again, and keeps the rest.",
        ),
    ]


def meanings(metrics: Iterable[Metric]) -> Sentences:
    """Returns a sentence that explains each of these metrics."""
    return Sentences([f"{METRICS[metric].title}: {METRICS[metric].meaning}" for metric in metrics], "note")


def ranking(analysis: Analysis, labelset: str, metric: Metric) -> list[Part]:
    """Returns the comparisons behind the verdict, and then the paper's procedure."""
    comparisons = analysis.comparisons(labelset, metric)
    if not comparisons:
        return [Sentences(["There is nothing to compare until a trial has finished."])]
    name, chosen = METRICS[metric].title, analysis.ranked(labelset)[0].slot
    parts: list[Part] = []
    if comparisons.models:
        rows = [(each.model, each) for each in comparisons.models]
        note = f"A model whose interval crosses zero cannot be told from {chosen.model}."
        parts.append(_intervals("Distance from the chosen model", rows, f"Test {name} less the chosen model's", note))
        parts.append(ranking_tables.models_table(comparisons, f"{chosen.model} ({chosen.method})"))
    if comparisons.gains:
        parts += _gains(analysis, labelset, metric, comparisons)
    else:
        parts.append(Sentences([f"No methods are compared. {why_no_gains(analysis, chosen)}"], "note"))
    if procedure := analysis.procedure(labelset, metric):
        note = (
            f"A bar joins methods whose mean ranks, over {counted(procedure.blocks, 'model')}, lie within Nemenyi's "
            f"critical difference of {procedure.critical_difference:.2f}."
        )
        parts += [
            Sentences([_PAPER_PROCEDURE], "note"),
            Figure("Critical-difference diagram", charts.critical_difference(procedure), note),
            *ranking_tables.procedure_tables(procedure, "model"),
        ]
    return _titled(parts, name, analysis, labelset)


def label_curves(analysis: Analysis, labelset: str, metric: Metric | None = None) -> list[Part]:
    """Returns score against the number of labels. It is empty for a study without `labels`."""
    metric = metric or analysis.study.select_by
    curves, comparisons = analysis.label_curves(labelset, metric), analysis.comparisons(labelset, metric)
    if not curves or not comparisons:
        return []
    name = METRICS[metric].title
    parts: list[Part] = []
    for model in list(dict.fromkeys(point.model for point in curves.points))[:_MOST_LABEL_CHARTS]:
        own = sorted((p for p in curves.points if p.model == model), key=lambda p: (p.method != PLAIN, p.method))
        points = [(p.method, p.labels, p.mean, min(p.scores), max(p.scores)) for p in own]
        note = "Lines join the measured points, and end where they do."
        note += " A band spans the lowest and the highest seed." * any(len(point.scores) > 1 for point in own)
        parts.append(Figure(f"Score against labels: {model}", charts.label_curve(points, f"Test {name}"), note))
    *figures, worth = _titled([*parts, ranking_tables.label_worth_table(curves, comparisons)], name, analysis, labelset)
    return [*figures, means.subset_table(analysis.results, labelset, metric), worth]


def _labels(slot: Slot) -> str:
    return f"{slot.labels} of {slot.labelset}" if slot.labels else slot.labelset


def _gains(analysis: Analysis, labelset: str, metric: Metric, comparisons: Comparisons) -> list[Part]:
    name = METRICS[metric].title
    places = {trial.slot.model: place for place, trial in enumerate(best_of_each_model(analysis.ranked(labelset)))}
    gains = sorted(comparisons.gains, key=lambda each: (places[each.model], analysis.methods.index(each.method)))
    rows = [(f"{each.model}, {each.method}", each) for each in gains]
    note = f"A method helped where its whole interval lies above zero. {PLAIN} uses no unlabelled images."
    parts: list[Part] = [
        _intervals("What each model gained from each method", rows, f"Gain in test {name} over {PLAIN}", note),
        ranking_tables.gains_table(comparisons, gains),
    ]
    if comparisons.mean_gains:
        chart = charts.gains(paired_gains(analysis.grid(labelset, metric), PLAIN), name)
        note = "A dot is a model, with its seeds averaged. The bar is the median."
        parts += [Figure(f"Gain over {PLAIN}", chart, note), ranking_tables.mean_gains_table(comparisons)]
    return [*parts, score_tables.class_gains(analysis, labelset, metric)]


def _intervals(title: str, rows: Sequence[tuple[str, Difference]], axis: str, note: str) -> Figure:
    drawn = []
    for name, each in rows[:_MOST_INTERVALS]:
        low, high = each.interval or (None, None)
        drawn.append((name, each.difference, low, high, each.outcome))
    note += f" Drawn: the first {len(drawn)} of the table's {len(rows):,} rows." * (len(drawn) < len(rows))
    return Figure(title, charts.intervals(drawn, f"{axis}, in points"), note)


def _titled(parts: Iterable[Part], detail: str, analysis: Analysis, labelset: str) -> list[Part]:
    """Adds a detail, such as the metric, and the label set to the titles, which also name the downloaded files."""
    suffix = of_labelset(f" ({detail})", labelset, analysis.results.dataset.labelsets)
    return [part if isinstance(part, Sentences) else replace(part, title=part.title + suffix) for part in parts]


def trade_off(analysis: Analysis, labelset: str, platform: str) -> list[Part]:
    """Returns the Pareto front of score against time, for one runtime on one machine."""
    points = speed.trade_offs(analysis, labelset, platform)
    metric = METRICS[analysis.study.select_by].title
    score = f"{'Selection' if analysis.study.selected_on_test else 'Validation'} {metric}"
    note = f"Each model's best trial. No model is both faster and better than one on the front. {speed.FRONT_NOTE}"
    parts: list[Part] = [
        Figure("Score against time", charts.front(points, score), note),
        Table(
            "The Pareto front",
            ["Model", "Method", "Median ms per image", score, f"Test {metric}"],
            [point[:-1] for point in points if point.on_front],
            speed.FRONT_NOTE,
        ),
    ]
    return _titled(parts, platform, analysis, labelset)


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
    """Returns the sizes of the splits, the classes' shares and the audit's findings."""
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
            ["Split", "Images", "Separate scenes", *(f"With {name} labels" for name in data.labelsets)],
            [
                [
                    *(split, len(samples), len({sample.run for sample in samples})),
                    *(sum(labelset in sample.masks for sample in samples) for labelset in data.labelsets),
                ]
                for split, samples in splits.items()
                if samples
            ],
            "Neighbouring frames, or the images of one group, count as one scene."
            + " Buffer (labelled) and withheld (unlabelled) images are too close to validation or test images to train "
            "on. Only the paper's protocol uses them." * bool(data.buffer or data.withheld),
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
