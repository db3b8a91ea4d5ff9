"""Trials that differ only in their seed, their fold or their number of labels, side by side."""

from vinebench.reporting.glossary import of_labelset
from vinebench.reporting.table import Mean, Table
from vinebench.reporting.tables.trials import (
    by_model_and_method,
    gaps_note,
    label_trials,
    ordered,
    score_cells,
    score_headings,
    total,
)
from vinebench.scoring.metrics import METRICS, Metric
from vinebench.scoring.results import Results
from vinebench.text import Cell, counted

SPREAD_NOTE = "Means over the seeds that finished, ± the standard deviation between them."


def seed_table(results: Results, labelset: str, *, wide: bool = True, metric: Metric | None = None) -> Table:
    """Returns the mean scores of each model and method over its seeds. With one seed it has no rows."""
    trials = ordered(results, labelset) if len(results.study.seeds) > 1 else []
    rows: list[list[Cell]] = []
    for names, group in by_model_and_method(trial for trial in trials if trial.status == "done").items():
        scores = zip(*(score_cells(results, trial, metric, classes=wide) for trial in group), strict=True)
        rows.append([*names, len(group), *map(Mean.of, scores)])
    headings = score_headings(results, metric, classes=wide)
    return Table(
        of_labelset("Means over seeds", labelset, results.dataset.labelsets),
        ["Model", "Method", "Seeds", *headings],
        rows,
        f"{SPREAD_NOTE} The columns after {headings[0]} are test scores, in percent. The rows are in the order of "
        f"their best trials.{gaps_note(results, trials)}",
        results.caveats,
    )


def fold_table(results: Results, labelset: str) -> Table:
    """Returns each trial's validation score in each fold. Without folds it has no rows."""
    study, trials = results.study, [trial for trial in ordered(results, labelset) if trial.folds]
    several_seeds = len(study.seeds) > 1
    rows: list[list[Cell]] = []
    for trial in trials:
        folds = sorted(trial.folds, key=lambda fold: fold.slot.fold or 0)
        scores = [total(fold.val, study.select_by) for fold in folds]
        names: list[Cell] = [trial.slot.model, trial.slot.method, *([trial.slot.seed] if several_seeds else [])]
        rows.append([*names, *scores, Mean.of(scores), total(trial.val, study.select_by)])
    numbers = (f"Fold {number + 1}" for number in range(study.folds or 0))
    return Table(
        of_labelset(f"Validation {METRICS[study.select_by].title} in each fold", labelset, results.dataset.labelsets),
        ["Model", "Method", *(["Seed"] if several_seeds else []), *numbers, "Mean", "Pooled"],
        rows,
        "In percent. The mean is ± the standard deviation between folds. The pooled score takes the validation images "
        f"of all folds together, and ranks the trials.{gaps_note(results, trials)}",
        results.caveats,
    )


def subset_table(results: Results, labelset: str, metric: Metric | None = None) -> Table:
    """Returns the test score of each model and method at each number of labels. Without subsets it has no rows."""
    metric, subsets = metric or results.study.select_by, label_trials(results, labelset)
    main = ordered(results, labelset) if subsets else []
    sizes = sorted({trial.slot.labels or 0 for trial in subsets})
    rows: list[list[Cell]] = []
    for names, group in by_model_and_method([*main, *subsets]).items():
        done = [trial for trial in group if trial.status == "done"]
        means = (Mean.of(total(t.test, metric) for t in done if t.slot.labels == size) for size in (*sizes, None))
        rows.append([*names, *means])
    everything = f"All {len(results.partition(main[0]).train):,}" if main else "All"
    spread = f" {SPREAD_NOTE} Each seed draws its own subsets." if len(results.study.seeds) > 1 else ""
    return Table(
        of_labelset(f"Test {METRICS[metric].title} by number of labels", labelset, results.dataset.labelsets),
        ["Model", "Method", *(counted(size, "label") for size in sizes), everything],
        rows,
        f"In percent, by the number of training images that keep their masks.{spread}"
        f"{gaps_note(results, [*main, *subsets])}",
        results.caveats,
    )
