"""One trial: its curves, its confusions, the settings that it used, and how to export it."""

import shlex
from collections.abc import Callable

import streamlit as st

from vinebench.errors import unknown
from vinebench.media.images import natural_order
from vinebench.reporting import charts
from vinebench.reporting.sections import Figure
from vinebench.reporting.table import Table
from vinebench.reporting.tables.speed import hardware_name
from vinebench.reporting.tables.trials import listed_trials
from vinebench.scoring.metrics import METRICS, Scores
from vinebench.scoring.results import Trial
from vinebench.store.manifest import Slot
from vinebench.store.records import TrainRecord
from vinebench.study.methods import METHODS, unread_settings
from vinebench.text import Cell, counted, listed
from vinebench_dashboard.trial_links import SLOT_KEYS, counterpart, find_by_id
from vinebench_dashboard.view import View, say, subheading

_FIELDS: dict[str, Callable[[Slot], str]] = {
    "Model": lambda slot: slot.model,
    "Method": lambda slot: slot.method,
    "Seed": lambda slot: str(slot.seed),
    "Trained on": lambda slot: (
        f"Fold {slot.fold}" if slot.fold else counted(slot.labels, "label") if slot.labels else "All labels"
    ),
}


def show(view: View) -> None:
    if not (trials := listed_trials(view.results, view.labelset)):
        say("There are no trials on this label set.")
        return
    trial = _wanted_trial(view, trials)
    view.choices.pin("trial", trial.id)
    _show_choices(view, trial, trials)
    _show_state(view, trial)
    if trial.train:
        _show_curves(view, trial.train)
    if trial.score and trial.test:
        names = view.results.dataset.class_names
        chart = charts.confusion(trial.score.test.sum(axis=0), names)
        figure = Figure("Confusion matrix", chart, "Of the test images, in percent of each true class's pixels.")
        view.show(figure, _scores_table(trial.test, names), about=[str(trial.slot)])
    if trial.status == "done":
        _show_export(view, trial)
    view.show(_settings_table(view, trial), about=[str(trial.slot)])


def export_command(study: str, trial: Trial, store: str) -> str:
    options = ["--trial", trial.id, "--store", store, "-o", "model"]
    return shlex.join(
        ["vinebench", "export", *([*options, "--", study] if study.startswith("-") else [study, *options])]
    )


def _wanted_trial(view: View, trials: list[Trial]) -> Trial:
    """Returns the trial that the URL names, by its id or by its model, method and seed. The default is the best."""
    choices = view.choices
    if not (ids := choices.wanted("trial")):
        notices = len(choices.notices)
        for key in SLOT_KEYS:
            wanted = choices.find(key, key, dict.fromkeys(str(getattr(trial.slot, key)) for trial in trials))
            trials = [trial for trial in trials if not wanted or str(getattr(trial.slot, key)) == wanted[0]]
        if len(choices.notices) > notices:
            choices.refuse("trial", f"This page shows another trial: {trials[0].slot}.")
        return trials[0]
    found = find_by_id(view.state.analyses, ids[0])
    trial = counterpart(found.trial.slot, view.labelset, trials) if found else None
    if not found:
        choices.refuse("trial", f"{unknown('trial', ids[0], ())} This page shows another: {trials[0].slot}.")
    elif not trial or (found.analysis is not view.analysis):
        shown = (trial or trials[0]).slot
        choices.refuse("trial", f"The trial {ids[0]} ({found.trial.slot}) is not among these. This page shows {shown}.")
    return trial or trials[0]


def _show_choices(view: View, shown: Trial, trials: list[Trial]) -> None:
    """Draws a list for each field of a slot. An option leads to the trial that keeps most of the later fields."""
    labels = [label for label in _FIELDS if label != "Trained on" or any(not t.slot.is_main for t in trials)]

    def likeness(trial: Trial) -> list[bool]:
        return [field(trial.slot) == field(shown.slot) for field in _FIELDS.values()]

    trials = sorted(trials, key=likeness, reverse=True)
    for column, label in zip(st.columns([3, 3, 1.2, 2][: len(labels)]), labels, strict=True):
        field = _FIELDS[label]
        options = {field(trial.slot): trial.id for trial in reversed(trials)}
        with column:
            in_order = {name: options[name] for name in sorted(options, key=natural_order)}
            view.choices.select(label, "trial", in_order, shown.id, forget=SLOT_KEYS)
        trials = [trial for trial in trials if field(trial.slot) == field(shown.slot)]


def _show_state(view: View, trial: Trial) -> None:
    if method := METHODS.get(trial.slot.method):
        say(f"The method {trial.slot.method} {method.meaning}.", look="note")
    if trial.slot.model in view.results.study.teachers:
        say("This model is a teacher: it labels images for the others, and is not taught itself.", look="note")
    states = {
        "failed": f"This trial failed: {trial.cause}",
        "running": "This trial is running. Its curves and scores appear when it ends.",
        "pending": "This trial has not finished, and is not running at the moment.",
    }
    if trial.status in states:
        say(states[trial.status], look="caveat")
    if advice := view.results.not_ready(trial):
        say(f"This model is not ready. {advice}", look="caveat")


def _show_curves(view: View, train: TrainRecord) -> None:
    study = view.results.study
    split, kept = study.selection_split, f"The dashed line is the checkpoint that was kept, step {train.best_step}."
    if train.held_out_weights:
        kept += " The model was then refitted, with the validation images too. The test scores are the refitted one's."
    score = charts.validation_score(train, METRICS[study.select_by].title, split)
    figures = [
        Figure("Loss", charts.losses(train, split), charts.loss_note(train)),
        Figure(f"{split.capitalize()} score", score, kept),
    ]
    with st.container(horizontal=True, vertical_alignment="bottom", key="side-by-side"):
        for figure in figures:
            with st.container():
                view.show(figure)


def _show_export(view: View, trial: Trial) -> None:
    subheading("Export this model")
    if view.results.manifest.scores_only:
        say("This copy of the study holds its scores, and no models. Export from the store in which the study ran.")
    elif not trial.slot.is_main:
        say("This trial learnt from a part of the labels. To export the model, choose All labels above.")
    else:
        st.code(export_command(view.results.study.name, trial, view.store.url), language=None, wrap_lines=True)


def _scores_table(scores: Scores, names: list[str]) -> Table:
    metrics = list(scores.per_class)
    rows: list[list[Cell]] = [
        [name, *(scores.per_class[m][index] for m in metrics)] for index, name in enumerate(names)
    ]
    rows.append(["Total", *(scores.total[metric] for metric in metrics)])
    note = f"In percent. The pixel accuracy is {scores.total['pixel_accuracy']:.2f}."
    return Table("Test scores", ["Class", *(METRICS[metric].title for metric in metrics)], rows, note)


def _settings_table(view: View, trial: Trial) -> Table:
    train = trial.train
    settings = {"Trial id": trial.id, "Teachers": listed(trial.steps.teachers)}
    if train:
        settings |= {
            "Starting weights": train.started_from or train.pretrained or "random",
            "Parameters": f"{train.parameters:,}",
            "Learning rate": f"{train.lr:.3g}",
            "Training time": f"{train.seconds:,.0f} s on {hardware_name(train.hardware)}",
            "Execution": train.execution if train.hardware.device == "cuda" else "",
            "Versions": ", ".join(f"{name} {version}" for name, version in train.versions.items()),
        }
    settings |= {f"recipe.{key}": str(value) for key, value in _used_settings(view, trial).items()}
    return Table("Settings", ["Setting", "Value"], [(name, value) for name, value in settings.items() if value])


def _used_settings(view: View, trial: Trial) -> dict[str, object]:
    """Returns the recipe that the trial recorded, or else the study's without what only other methods read."""
    if trial.train and trial.train.recipe:
        return trial.train.recipe.model_dump(exclude_none=True, exclude_unset=True)
    study, method = view.results.study, trial.slot.method
    model = next(model for model in study.models if model.name == trial.slot.model)
    unread = unread_settings(method) if method in METHODS else set()
    return study.recipe_of(model).model_dump(exclude_none=True, exclude=unread)
