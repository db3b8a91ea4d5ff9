"""One trial: its curves, its confusions, its settings, and how to export it."""

import shlex

import streamlit as st

from vinebench.reporting import charts
from vinebench.reporting.glossary import METRIC_NAMES
from vinebench.reporting.sections import Figure
from vinebench.reporting.table import Table
from vinebench.reporting.tables.speed import hardware_name
from vinebench.reporting.tables.trials import ordered
from vinebench.scoring.metrics import METRICS, Scores
from vinebench.scoring.results import Trial
from vinebench.store.records import TrainRecord
from vinebench.text import Cell, listed
from vinebench_dashboard.view import View, say


def show(view: View) -> None:
    trials = ordered(view.results, view.labelset)
    if not trials:
        say("There are no trials on this label set.")
        return
    for column, field in zip(st.columns([2, 2, 1]), ("model", "method", "seed"), strict=True):
        values = [str(getattr(trial.slot, field)) for trial in trials]
        with column:
            value = view.choices.one(field.capitalize(), field, sorted(set(values)), default=values[0])
        trials = [trial for trial, own in zip(trials, values, strict=True) if own == value]
    trial = trials[0]
    if trial.status != "done":
        say(f"This trial failed: {trial.cause}" if trial.cause else f"This trial is {trial.status}.", look="caveat")
    if trial.train:
        _show_curves(view, trial.train)
    if trial.score and trial.test:
        names = view.results.dataset.class_names
        chart = charts.confusion(trial.score.test.sum(axis=0), names)
        left, right = st.columns(2)
        with left:
            view.show(Figure("Confusion matrix", chart, "Of the test images, in percent of each true class's pixels."))
        with right:
            view.show(_scores_table(trial.test, names))
    if trial.status == "done" and not view.results.manifest.scores_only:
        st.html('<div class="figure"><h3>Export this model</h3></div>')
        st.code(export_command(view.analysis.study.name, trial, view.store.url), language=None, wrap_lines=True)
    view.show(_settings_table(view, trial))


def export_command(study: str, trial: Trial, store: str) -> str:
    options = ["--trial", trial.id, "--store", store, "-o", "model"]
    return shlex.join(
        ["vinebench", "export", *([*options, "--", study] if study.startswith("-") else [study, *options])]
    )


def _show_curves(view: View, train: TrainRecord) -> None:
    study = view.analysis.study
    split = "Test" if study.selected_on_test else "Validation"
    losses = charts.curves(train.curve, {split: "val_loss", "Training": "train_loss"}, "Loss", train.best_step)
    score = charts.curves(train.curve, {split: "val_score"}, METRIC_NAMES[study.select_by], train.best_step)
    for column, title, chart in zip(st.columns(2), ("Loss", f"{split} score"), (losses, score), strict=True):
        with column:
            view.show(Figure(title, chart, f"The dashed line is the checkpoint that was kept, step {train.best_step}."))


def _scores_table(scores: Scores, names: list[str]) -> Table:
    metrics = [metric for metric in METRICS if metric in scores.per_class]
    rows: list[list[Cell]] = [
        [name, *(scores.per_class[m][index] for m in metrics)] for index, name in enumerate(names)
    ]
    rows.append(["Total", *(scores.total[metric] for metric in metrics)])
    note = f"In percent. The pixel accuracy is {scores.total['pixel_accuracy']:.2f}."
    return Table("Test scores", ["Class", *(METRIC_NAMES[metric] for metric in metrics)], rows, note)


def _settings_table(view: View, trial: Trial) -> Table:
    study, train = view.analysis.study, trial.train
    model = next(model for model in study.models if model.name == trial.slot.model)
    recipe = (train and train.recipe) or study.recipe_of(model)
    settings = {"Trial id": trial.id, "Teachers": listed(trial.steps.teachers) or "none"}
    if train:
        settings |= {
            "Starting weights": train.pretrained or "random",
            "Parameters": f"{train.parameters:,}",
            "Learning rate": f"{train.lr:.3g}",
            "Training time": f"{train.seconds:,.0f} s on {hardware_name(train.hardware)}",
            "Versions": ", ".join(f"{name} {version}" for name, version in train.versions.items()),
        }
    settings |= {f"recipe.{key}": str(value) for key, value in recipe.model_dump(exclude_none=True).items()}
    return Table("Settings", ["Setting", "Value"], list(settings.items()))
