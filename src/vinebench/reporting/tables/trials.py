"""Every trial of a study, one to a row: what `vinebench results` prints."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from vinebench.reporting.glossary import of_labelset, trial_name
from vinebench.reporting.table import Mean, Table
from vinebench.scoring.metrics import METRICS, Metric, Scores
from vinebench.scoring.results import Results, Trial
from vinebench.study.methods import PLAIN
from vinebench.text import Cell, counted, listed

_HEADLINE_METRICS: tuple[Metric, ...] = ("msa", "miou", "pixel_accuracy")
_NOT_READY = "not ready"
_NAMES_IN_A_ROW = 8


def is_earlier(results: Results) -> bool:
    """Returns whether a later run has replaced these results."""
    return results.revision is not results.manifest.current


def recommended(results: Results, labelset: str) -> Trial | None:
    """Returns the best trial on validation. Earlier results recommend nothing, as later ones have replaced them."""
    return None if is_earlier(results) else next(iter(results.ranked(labelset)), None)


def ordered(results: Results, labelset: str) -> list[Trial]:
    """Returns the main trials, best first on validation, and then those that have not finished."""
    unfinished = (trial for trial in results.trials if trial.status != "done" and trial.slot.labelset == labelset)
    return [*results.ranked(labelset), *unfinished]


def label_trials(results: Results, labelset: str) -> list[Trial]:
    """Returns the trials on subsets of one label set's labels."""
    return [trial for trial in results.label_trials if trial.slot.labelset == labelset]


def listed_trials(results: Results, labelset: str) -> list[Trial]:
    """Returns the main trials in order, then their folds, and then the trials on subsets of the labels."""
    main = ordered(results, labelset)
    return [*main, *(fold for trial in main for fold in trial.folds), *label_trials(results, labelset)]


def by_model_and_method(trials: Iterable[Trial]) -> dict[tuple[str, str], list[Trial]]:
    """Groups trials, and keeps their order."""
    groups = defaultdict(list)
    for trial in trials:
        groups[trial.slot.model, trial.slot.method].append(trial)
    return groups


def trial_identity(trial: Trial) -> dict[str, Any]:
    """Returns the keys that say which trial a row is about."""
    fields = ("model", "method", "labelset", "seed", "fold", "labels")
    return {"id": trial.id} | {field: getattr(trial.slot, field) for field in fields}


def trials_json(results: Results) -> list[dict[str, Any]]:
    """Returns one object for each trial, as `vinebench results --format json` prints them."""
    names = results.dataset.class_names
    common = {"earlier": is_earlier(results), "caveats": results.study_caveats}
    unscored: dict[str, object] = {**dict.fromkeys(METRICS), "per_class": {}}
    sizes: dict[tuple[object, ...], int] = {}
    rows = []
    for labelset in results.revision.labelsets:
        choice = recommended(results, labelset)
        for trial in listed_trials(results, labelset):
            part = labelset, trial.slot.fold, trial.slot.labels
            if part not in sizes:
                sizes[part] = len(results.partition(trial).train)
            rows.append(
                trial_identity(trial)
                | {"status": trial.status, **(trial.test.to_json(names) if trial.test else unscored)}
                | {
                    "validation": trial.val.to_json(names) if trial.val else None,
                    "training_images": sizes[part],
                    "train_seconds": trial.train.seconds if trial.train else None,
                    "pretrained": trial.train.pretrained if trial.train else None,
                    "started_from": trial.train.started_from if trial.train else None,
                    "teachers": list(trial.steps.teachers),
                    "teacher_only": trial.slot.model in results.study.teachers,
                    "recommended": trial is choice,
                    "not_ready": results.not_ready(trial),
                    "missed_classes": [names[index] for index in trial.missed_classes],
                    "still_rising": trial.still_rising,
                    "cause": trial.cause,
                }
                | common
            )
    return rows


def flat_table(revisions: Sequence[Results]) -> Table:
    """Returns the JSON's content as one grid, for CSV and pandas. Per-class columns are named `metric:class`."""
    rows = [_flat(row, results) for results in revisions for row in trials_json(results)]
    columns = list(dict.fromkeys(key for row in rows for key in row))
    return Table("Trials", columns, [[row.get(column) for column in columns] for row in rows])


def _flat(trial: dict[str, Any], results: Results) -> dict[str, Cell]:
    row = {key: value for key, value in trial.items() if key not in ("per_class", "validation", "caveats")}
    row |= {"teachers": " ".join(trial["teachers"]), "missed_classes": ", ".join(trial["missed_classes"])}
    row |= {f"validation_{metric}": (trial["validation"] or {}).get(metric) for metric in METRICS}
    per_class = [metric for metric, definition in METRICS.items() if definition.per_class]
    for name in results.dataset.class_names:
        row |= {f"{metric}:{name}": trial["per_class"].get(name, {}).get(metric) for metric in per_class}
    numbers = {*METRICS, "train_seconds"}
    gaps = [key for key, cell in row.items() if cell is None and (key in numbers or ":" in key or "validation_" in key)]
    return row | dict.fromkeys(gaps, math.nan) | {"caveats": " ".join(results.caveats)}


def shown_metric(results: Results, metric: Metric | None) -> Metric:
    """Returns the metric of the classes' columns: by default the one that ranks the trials, if classes have it."""
    return metric or (results.study.select_by if METRICS[results.study.select_by].per_class else "miou")


def score_headings(results: Results, metric: Metric | None, *, classes: bool) -> list[str]:
    """Returns the headings of the columns that `score_cells` fills."""
    select_by, class_title = results.study.select_by, METRICS[shown_metric(results, metric)].class_title
    return [
        f"{'Selection' if results.study.selected_on_test else 'Val.'} {METRICS[select_by].title}",
        *(METRICS[each].title.replace("accuracy", "acc.") for each in _totals(results, metric)),
        *(f"{name} {class_title}" for name in results.dataset.class_names if classes and class_title),
    ]


def score_cells(results: Results, trial: Trial, metric: Metric | None, *, classes: bool) -> list[float]:
    """Returns the score that ranks a trial, its total test scores, and its test score for each class."""
    cells = [total(trial.val, results.study.select_by), *(total(trial.test, m) for m in _totals(results, metric))]
    shown = shown_metric(results, metric)
    if classes and METRICS[shown].per_class:
        cells += trial.test.per_class[shown].tolist() if trial.test else [math.nan] * len(results.dataset.classes)
    return cells


def total(scores: Scores | None, metric: Metric) -> float:
    """Returns a total score, or NaN for a trial that has none yet."""
    return scores.total[metric] if scores else math.nan


def _totals(results: Results, metric: Metric | None) -> list[Metric]:
    return list(dict.fromkeys([*_HEADLINE_METRICS, results.study.select_by, *([metric] if metric else [])]))


def trial_table(results: Results, labelset: str, *, wide: bool = True, metric: Metric | None = None) -> Table:
    """Returns a label set's main trials, best first. A narrow table has neither ids, classes nor times."""
    study, trials = results.study, ordered(results, labelset)
    columns: list[tuple[str, Sequence[Cell]]] = [
        ("Model", [trial.slot.model for trial in trials]),
        ("Method", [trial.slot.method for trial in trials]),
    ]
    if len(study.seeds) > 1:
        columns.append(("Seed", [trial.slot.seed for trial in trials]))
    states = [_state(results, trial) for trial in trials]
    if set(states) != {"done"}:
        columns.append(("Status", states))
    ranking = len(columns)
    scores = [score_cells(results, trial, metric, classes=wide) for trial in trials]
    headings = score_headings(results, metric, classes=wide)
    columns += [(heading, [row[index] for row in scores]) for index, heading in enumerate(headings)]
    notes = [f"Best first on the {study.selection_split} images. The columns after {headings[0]} are test scores."]
    if any(trial.folds for trial in trials):
        spreads = [Mean.of(total(fold.val, study.select_by) for fold in trial.folds) for trial in trials]
        columns.insert(ranking, ("Val. over folds", spreads))
        ranking += 1
        notes.append(f"{headings[0]} pools the {study.folds} folds. Before it are their mean ± standard deviation.")
    if wide:
        columns.append(("Train s", [math.ceil(trial.train.seconds) if trial.train else None for trial in trials]))
        columns.append(("Trial", [trial.id for trial in trials]))
    if any(trial.missed_classes for trial in trials):
        notes.append("A trial that misses a class comes after all that do not.")
    if study.teachers:
        notes.append(f"Trained only {PLAIN}, to teach the others: {listed(study.teachers)}.")
    if choice := recommended(results, labelset):
        notes.append(f"Recommended: {trial_name(choice.slot, study.seeds)}.")
    subject = f"{study.name}, {labelset} labels" if len(results.dataset.labelsets) > 1 else study.name
    return Table(
        f"{subject}: test scores in percent{' (earlier results)' if is_earlier(results) else ''}",
        [name for name, _ in columns],
        list(zip(*(cells for _, cells in columns), strict=True)),
        " ".join(notes),
        results.caveats,
        [(0, ranking)] if choice else [],
    )


def not_ready_table(results: Results, labelset: str) -> Table:
    """Returns the finished trials that are not ready for use, grouped by what is wrong and what to do about it."""
    return Table(
        of_labelset("Trials that are not ready", labelset, results.dataset.labelsets),
        ["Trials", "What is wrong with each, and what to do"],
        [
            [", ".join(names[start : start + _NAMES_IN_A_ROW]), advice]
            for advice, names in _by_advice(results, labelset).items()
            for start in range(0, len(names), _NAMES_IN_A_ROW)
        ],
        caveats=results.caveats,
    )


def not_ready_lines(results: Results, labelset: str) -> list[str]:
    """Returns a short form of `not_ready_table`, as sentences for a terminal."""
    where = f" on {labelset}" if len(results.revision.labelsets) > 1 else ""
    return [
        f"Not ready{where}: {listed(names, 3)}. {'For each: ' if len(names) > 1 else ''}{advice}"
        for advice, names in _by_advice(results, labelset).items()
    ]


def _by_advice(results: Results, labelset: str) -> dict[str, list[str]]:
    """Returns advice → the names of the trials that need it. Trials of one model and method may share a name."""
    names = defaultdict(list)
    done = (trial for trial in (*results.ranked(labelset), *label_trials(results, labelset)) if trial.status == "done")
    for (model, method), group in by_model_and_method(done).items():
        advices = [results.not_ready(trial) for trial in group]
        if len(group) > 1 and len(set(advices)) == 1 and advices[0]:
            names[advices[0]].append(f"{model} ({method}, all {len(group)} finished trials)")
            continue
        for trial, advice in zip(group, advices, strict=True):
            if advice:
                names[advice].append(trial_name(trial.slot, results.study.seeds))
    return names


def _state(results: Results, trial: Trial) -> str:
    return _NOT_READY if trial.status == "done" and results.not_ready(trial) else trial.status


def gaps_note(results: Results, trials: Iterable[Trial]) -> str:
    """Returns sentences on those trials behind a table of means that failed, have not finished or are not ready."""
    names = defaultdict(list)
    for trial in trials:
        names[_state(results, trial)].append(trial_name(trial.slot, results.study.seeds))
    note = f" Failed: {listed(names['failed'])}." if names["failed"] else ""
    if waiting := len(names["running"]) + len(names["pending"]):
        note += f" Not finished: {counted(waiting, 'trial')}."
    if names[_NOT_READY]:
        note += f" Included, but not ready for use: {listed(names[_NOT_READY], 3)}."
    return note


def remarks(results: Results) -> list[str]:
    """Returns a line for each method that was skipped and each trial that failed, with the cause."""
    lines = [f"Skipped {method}: {reason}" for method, reason in results.revision.skipped.items()]
    failed = (trial for trial in (*results.trials, *results.label_trials) if trial.status == "failed")
    return lines + [f"Failed: {trial.slot}: {trial.cause}" for trial in failed]


def earlier_hint(results: Results) -> list[str]:
    """Returns a line that says how to see earlier results, if there are any."""
    count = sum(len(revision.trials) for revision in results.manifest.earlier)
    return [f"Not shown: {counted(count, 'trial')} of earlier data or settings. Add --earlier."] if count else []
