"""Test scores by model, class, method and label set: the paper's Tables 2, 3 and 6."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from vinebench.reporting.glossary import of_labelset, trial_name
from vinebench.reporting.table import Gain, Mean, Table
from vinebench.reporting.tables.means import SPREAD_NOTE
from vinebench.reporting.tables.trials import gaps_note
from vinebench.scoring.analysis import Analysis
from vinebench.scoring.metrics import METRICS, Metric
from vinebench.scoring.results import Trial
from vinebench.stats.gains import paired_gains
from vinebench.study.methods import PLAIN
from vinebench.text import Cell


def class_indices(analysis: Analysis, metric: Metric) -> dict[str, int]:
    """Returns class name → index, or nothing for a metric that has no score for each class."""
    names = analysis.results.dataset.class_names
    return {name: index for index, name in enumerate(names)} if METRICS[metric].per_class else {}


def by_class(analysis: Analysis, labelset: str, method: str, metric: Metric) -> Table:
    """Returns a row for each model and a column for each class, for one method."""
    classes, trials = class_indices(analysis, metric), _planned(analysis, labelset, method)
    columns = [_column(trials, metric, index) for index in (*classes.values(), None)]
    subject = f"{METRICS[metric].title} of each class" if classes else METRICS[metric].title
    title = f"{subject}: {method}" + (f", {labelset} labels" if len(analysis.results.dataset.labelsets) > 1 else "")
    return _table(analysis, title, [*classes, "Total"], columns, trials, best_of="column")


def by_method(analysis: Analysis, labelset: str, metric: Metric, class_index: int | None = None) -> Table:
    """Returns a row for each model and a column for each method, in total or for one class."""
    groups = {method: trials for method in analysis.methods if (trials := _planned(analysis, labelset, method))}
    columns = [_column(trials, metric, class_index) for trials in groups.values()]
    title = of_labelset(
        f"{_subject(analysis, metric, class_index)} by method", labelset, analysis.results.dataset.labelsets
    )
    return _table(analysis, title, list(groups), columns, [t for each in groups.values() for t in each], best_of="row")


def by_labelset(analysis: Analysis, method: str, metric: Metric, class_index: int | None = None) -> Table:
    """Returns a row for each model and a column for each label set, for one method."""
    groups = [_planned(analysis, labelset, method) for labelset in analysis.labelsets]
    columns = [_column(trials, metric, class_index) for trials in groups]
    title = f"{_subject(analysis, metric, class_index)} by label set: {method}"
    note = "Each label set has its own masks, so a higher score on one does not make it the better one. "
    trials = [trial for group in groups for trial in group]
    return _table(analysis, title, analysis.labelsets, columns, trials, best_of="column", note=note)


def best_for_classes(analysis: Analysis, labelset: str) -> dict[str, Trial]:
    """Returns the best trial on validation for each class that the validation images hold."""
    best = {name: analysis.ranked(labelset, index)[:1] for name, index in class_indices(analysis, "miou").items()}
    return {
        name: trials[0]
        for index, (name, trials) in enumerate(best.items())
        if trials and trials[0].val and not np.isnan(trials[0].val.per_class["miou"][index])
    }


def best_by_class(analysis: Analysis, labelset: str) -> Table:
    """Returns the test scores of `best_for_classes`, each on its own class."""
    index, best = class_indices(analysis, "miou"), best_for_classes(analysis, labelset)
    rows: list[list[Cell]] = [
        [name, trial_name(trial.slot, analysis.study.seeds)]
        + [trial.test.per_class[metric][index[name]] for metric in ("msa", "miou")]
        for name, trial in best.items()
        if trial.test
    ]
    return Table(
        of_labelset("The best model for each class", labelset, analysis.results.dataset.labelsets),
        ["Class", "Model", "Test MSA", "Test IoU"],
        rows,
        f"Chosen on the {analysis.study.selection_split} images, by the class's own score."
        + gaps_note(analysis.results, {trial.id: trial for trial in best.values()}.values()),
    )


def class_gains(analysis: Analysis, labelset: str, metric: Metric) -> Table:
    """Returns each method's median gain over `plain` in each class."""
    methods = list(paired_gains(analysis.grid(labelset, metric), PLAIN))
    rows: list[list[Cell]] = []
    for name, index in class_indices(analysis, metric).items():
        gains = paired_gains(analysis.grid(labelset, metric, index), PLAIN)
        rows.append([name, *(Gain(np.median(list(gains[m].values()))) if m in gains else None for m in methods)])
    note = "The median over models, in points. No test stands behind these gains."
    return Table(f"Gain over {PLAIN} in each class", ["Class", *methods], rows if methods else [], note)


def _subject(analysis: Analysis, metric: Metric, class_index: int | None) -> str:
    if class_index is None:
        return METRICS[metric].title
    measure = str(METRICS[metric].class_title)
    return f"{measure[0].upper()}{measure[1:]} of {analysis.results.dataset.class_names[class_index]}"


def _planned(analysis: Analysis, labelset: str, method: str) -> list[Trial]:
    return [t for t in analysis.results.trials if t.slot.labelset == labelset and t.slot.method == method]


def _column(trials: list[Trial], metric: Metric, class_index: int | None) -> dict[str, Mean]:
    """Returns each model's mean test score over its finished seeds."""
    scores = defaultdict(list)
    for trial in trials:
        if trial.status == "done" and (test := trial.test):
            score = test.total[metric] if class_index is None else test.per_class[metric][class_index]
            scores[trial.slot.model].append(score)
    return {model: Mean.of(each) for model, each in scores.items()}


def _table(
    analysis: Analysis,
    title: str,
    headings: Sequence[str],
    columns: list[dict[str, Mean]],
    trials: list[Trial],
    best_of: str,
    note: str = "",
) -> Table:
    """Returns a row for each model that has one of these trials, in the study's own order."""
    planned = {trial.slot.model for trial in trials}
    models = [model for model in analysis.models if model in planned]
    cells = [[column.get(model, np.nan) for column in columns] for model in models]
    scores = np.array(cells, float).reshape(len(models), len(headings))
    highest = np.fmax.reduce(scores, axis=0 if best_of == "column" else 1, keepdims=True, initial=-np.inf)
    marked = [(row, column + 1) for row, column in np.argwhere(scores == highest).tolist()]
    note += f"Test scores in percent.{f' {SPREAD_NOTE}' if len(analysis.study.seeds) > 1 else ''} "
    note += f"Marked: the highest test score of each {best_of}. The recommendation does not rest on these marks."
    rows: list[list[Cell]] = [[model, *row] for model, row in zip(models, cells, strict=True)]
    return Table(title, ["Model", *headings], rows, note + gaps_note(analysis.results, trials), marked=marked)
