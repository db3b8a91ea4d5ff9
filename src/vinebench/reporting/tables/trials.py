"""Every trial of a study, one to a row: what `vinebench results` prints."""

import math
from collections.abc import Sequence
from typing import Any

from vinebench.reporting.glossary import METRIC_NAMES, trial_name
from vinebench.reporting.table import Table
from vinebench.scoring.metrics import METRICS, Metric
from vinebench.scoring.results import Results, Trial
from vinebench.text import Cell, counted

_HEADLINE_METRICS: tuple[Metric, ...] = ("msa", "miou", "pixel_accuracy")


def is_earlier(results: Results) -> bool:
    return results.revision is not results.manifest.current


def selection_split(results: Results) -> str:
    """Under the paper's protocol the test images stand in for validation."""
    return "the test set" if results.study.selected_on_test else "validation"


def recommended(results: Results, labelset: str) -> Trial | None:
    """Earlier results recommend nothing, as later ones have replaced them."""
    return None if is_earlier(results) else next(iter(results.ranked(labelset)), None)


def ordered(results: Results, labelset: str) -> list[Trial]:
    """Best first on validation, then those that have not finished."""
    unfinished = (trial for trial in results.trials if trial.status != "done" and trial.slot.labelset == labelset)
    return [*results.ranked(labelset), *unfinished]


def trials_json(results: Results) -> list[dict[str, Any]]:
    names = results.dataset.class_names
    common = {"earlier": is_earlier(results), "caveats": results.study_caveats}
    unscored: dict[str, object] = {**{str(metric): None for metric in METRICS}, "per_class": {}}
    rows = []
    for labelset in results.revision.labelsets:
        choice = recommended(results, labelset)
        for trial in ordered(results, labelset):
            test = trial.test.to_json(names) if trial.test else unscored
            rows.append(
                {"id": trial.id, **trial.slot.model_dump(), "status": trial.status, **test}
                | {
                    "validation": trial.val.to_json(names) if trial.val else None,
                    "train_seconds": trial.train.seconds if trial.train else None,
                    "teachers": list(trial.steps.teachers),
                    "recommended": trial is choice,
                    "cause": trial.cause,
                }
                | common
            )
    return rows


def flat_table(revisions: Sequence[Results]) -> Table:
    """The JSON's content as one grid, for CSV. Per-class columns are named `metric:class`."""
    rows = [_flat(row) for results in revisions for row in trials_json(results)]
    columns = list(dict.fromkeys(key for row in sorted(rows, key=len, reverse=True) for key in row))
    return Table("Trials", columns, [[row.get(column) for column in columns] for row in rows])


def _flat(trial: dict[str, Any]) -> dict[str, Cell]:
    row = {key: value for key, value in trial.items() if key not in ("per_class", "validation", "caveats")}
    row["teachers"] = " ".join(trial["teachers"])
    row |= {f"validation_{metric}": (trial["validation"] or {}).get(metric) for metric in METRICS}
    row |= {f"{metric}:{name}": value for name, each in trial["per_class"].items() for metric, value in each.items()}
    return row | {"caveats": " ".join(trial["caveats"])}


def trial_tables(results: Results, *, wide: bool = True) -> list[Table]:
    """One for each label set that has trials. A narrow table has neither ids, classes nor times."""
    tables = (trial_table(results, labelset, wide=wide) for labelset in results.revision.labelsets)
    return [table for table in tables if table.rows]


def trial_table(results: Results, labelset: str, *, wide: bool = True) -> Table:
    study = results.study
    trials = ordered(results, labelset)

    def total(split: str, metric: Metric) -> list[Cell]:
        return [scores.total[metric] if (scores := getattr(trial, split)) else None for trial in trials]

    columns: list[tuple[str, Sequence[Cell]]] = [
        ("Model", [trial.slot.model for trial in trials]),
        ("Method", [trial.slot.method for trial in trials]),
    ]
    if len(study.seeds) > 1:
        columns.append(("Seed", [trial.slot.seed for trial in trials]))
    if any(trial.status != "done" for trial in trials):
        columns.append(("Status", [trial.status for trial in trials]))
    choosing = len(columns)
    heading = "Selection" if study.selected_on_test else "Val."
    columns.append((f"{heading} {METRIC_NAMES[study.select_by]}", total("val", study.select_by)))
    columns += [
        (METRIC_NAMES[metric].replace("accuracy", "acc."), total("test", metric)) for metric in _HEADLINE_METRICS
    ]
    note = f"Best first on {selection_split(results)}."
    if wide:
        for index, name in enumerate(results.dataset.class_names):
            columns.append((name, [trial.test.per_class["msa"][index] if trial.test else None for trial in trials]))
        columns.append(("Train s", [math.ceil(trial.train.seconds) if trial.train else None for trial in trials]))
        columns.append(("Trial", [trial.id for trial in trials]))
        note += " The classes' columns are MSA."
    if choice := recommended(results, labelset):
        note += f" Recommended: {trial_name(choice.slot, study.seeds)}."
    return Table(
        f"{study.name}, {labelset} labels: test scores in percent{' (earlier results)' if is_earlier(results) else ''}",
        [name for name, _ in columns],
        list(zip(*(cells for _, cells in columns), strict=True)),
        note,
        results.caveats,
        [(0, choosing)] if choice else [],
    )


def remarks(results: Results) -> list[str]:
    """What is missing from the tables, and why."""
    lines = [f"Skipped {method}: {reason}" for method, reason in results.revision.skipped.items()]
    return lines + [f"Failed: {trial.slot}: {trial.cause}" for trial in results.trials if trial.status == "failed"]


def earlier_hint(results: Results) -> list[str]:
    count = sum(len(revision.trials) for revision in results.manifest.earlier)
    return [f"Not shown: {counted(count, 'trial')} of earlier data or settings. Add --earlier."] if count else []
