"""Test scores by model, class, method and label set: the paper's Tables 2, 3 and 6."""

from collections.abc import Sequence

import numpy as np

from vinebench.reporting.glossary import METRIC_NAMES, trial_name
from vinebench.reporting.table import Gain, Table
from vinebench.reporting.tables.trials import selection_split
from vinebench.scoring.analysis import Analysis
from vinebench.scoring.metrics import Metric
from vinebench.scoring.results import Trial
from vinebench.stats.gains import paired_gains
from vinebench.study.methods import PLAIN
from vinebench.text import Cell, counted, listed

_MARK = "Marked: the highest test score of each {}. The recommendation does not rest on these marks."


def class_indices(analysis: Analysis, metric: Metric) -> dict[str, int]:
    """Empty for a metric without a per-class form."""
    names = analysis.results.dataset.class_names
    return {} if metric == "pixel_accuracy" else {name: index for index, name in enumerate(names)}


def by_class(analysis: Analysis, labelset: str, method: str, metric: Metric) -> Table:
    classes = class_indices(analysis, metric)
    columns = [_column(analysis, labelset, method, metric, index) for index in (*classes.values(), None)]
    missing = [trial for trial in analysis.unfinished(labelset) if trial.slot.method == method]
    title = f"{METRIC_NAMES[metric]} of each class: {method}, {labelset} labels"
    return _table(analysis, title, [*classes, "Total"], columns, missing, best_of="column")


def by_method(analysis: Analysis, labelset: str, metric: Metric, class_index: int | None = None) -> Table:
    methods = analysis.grid(labelset, metric, class_index).methods
    columns = [_column(analysis, labelset, method, metric, class_index) for method in methods]
    title = f"{_subject(analysis, metric, class_index)} by method: {labelset} labels"
    return _table(analysis, title, methods, columns, analysis.unfinished(labelset), best_of="row")


def by_labelset(analysis: Analysis, method: str, metric: Metric, class_index: int | None = None) -> Table:
    columns = [_column(analysis, labelset, method, metric, class_index) for labelset in analysis.labelsets]
    missing = [t for labelset in analysis.labelsets for t in analysis.unfinished(labelset) if t.slot.method == method]
    title = f"{_subject(analysis, metric, class_index)} by label set: {method}"
    note = "Each label set has its own truth, so a higher score on one does not make it the better one. "
    return _table(analysis, title, analysis.labelsets, columns, missing, best_of="column", note=note)


def best_for_classes(analysis: Analysis, labelset: str) -> dict[str, Trial]:
    """Chosen on validation. A class that validation lacks has none."""
    best = {name: analysis.ranked(labelset, index)[:1] for name, index in class_indices(analysis, "miou").items()}
    return {
        name: trials[0]
        for index, (name, trials) in enumerate(best.items())
        if trials and trials[0].val and not np.isnan(trials[0].val.per_class["miou"][index])
    }


def best_by_class(analysis: Analysis, labelset: str) -> Table:
    index = class_indices(analysis, "miou")
    rows: list[list[Cell]] = [
        [name, trial_name(trial.slot, analysis.study.seeds)]
        + [trial.test.per_class[metric][index[name]] for metric in ("msa", "miou")]
        for name, trial in best_for_classes(analysis, labelset).items()
        if trial.test
    ]
    note = f"Chosen on {selection_split(analysis.results)}, by the class's own score."
    return Table(
        f"The best model for each class: {labelset} labels", ["Class", "Model", "Test MSA", "Test IoU"], rows, note
    )


def class_gains(analysis: Analysis, labelset: str, metric: Metric) -> Table:
    methods = list(paired_gains(analysis.grid(labelset, metric), PLAIN))
    rows: list[list[Cell]] = []
    for name, index in class_indices(analysis, metric).items():
        gains = paired_gains(analysis.grid(labelset, metric, index), PLAIN)
        rows.append([name, *(Gain(np.median(list(gains[m].values()))) if m in gains else None for m in methods)])
    note = "The median over models, in points. These describe, and are not tested."
    return Table(f"Gain over {PLAIN} in each class", ["Class", *methods], rows if methods else [], note)


def _subject(analysis: Analysis, metric: Metric, class_index: int | None) -> str:
    if class_index is None:
        return METRIC_NAMES[metric]
    return f"{METRIC_NAMES[metric]} of {analysis.results.dataset.class_names[class_index]}"


def _column(analysis: Analysis, labelset: str, method: str, metric: Metric, class_index: int | None) -> list[float]:
    """Each model's mean over its finished seeds."""
    grid = analysis.grid(labelset, metric, class_index)
    models, means = grid.paired([method]) if method in grid.methods else ([], np.empty((0, 1)))
    scores = dict(zip(models, means[:, 0].tolist(), strict=True))
    return [scores.get(model, np.nan) for model in analysis.models]


def _table(
    analysis: Analysis,
    title: str,
    headings: Sequence[str],
    columns: list[list[float]],
    missing: list[Trial],
    best_of: str,
    note: str = "",
) -> Table:
    """The models stand in the study's own order, the same in every table."""
    scores = np.array(columns).reshape(len(headings), len(analysis.models)).T
    highest = np.fmax.reduce(scores, axis=0 if best_of == "column" else 1, keepdims=True, initial=-np.inf)
    marked = [(row, column + 1) for row, column in np.argwhere(scores == highest).tolist()]
    seeds = analysis.study.seeds
    note += f"Test scores in percent{f', averaged over up to {len(seeds)} seeds' if len(seeds) > 1 else ''}. "
    note += _MARK.format(best_of)
    if failed := [trial_name(trial.slot, seeds) for trial in missing if trial.status == "failed"]:
        note += f" Failed: {listed(failed)}."
    if waiting := len(missing) - len(failed):
        note += f" Not finished: {counted(waiting, 'trial')}."
    rows = [[model, *row] for model, row in zip(analysis.models, scores.tolist(), strict=True)]
    return Table(title, ["Model", *headings], rows, note, marked=marked)
