"""A test image with its truth, and the predictions and errors of several trials: the paper's Figures 4 to 7."""

from functools import partial
from typing import NamedTuple

import numpy as np
import streamlit as st

from vinebench.data.dataset import Sample
from vinebench.reporting.glossary import of_labelset, trial_name
from vinebench.reporting.table import shown
from vinebench.reporting.tables.scores import best_for_classes
from vinebench.scoring import metrics
from vinebench.scoring.model_comparison import best_of_each_model
from vinebench.scoring.results import Trial
from vinebench.text import listed
from vinebench_dashboard import overlays, pictures, viewer
from vinebench_dashboard.overlays import Color
from vinebench_dashboard.pictures import StoredMask
from vinebench_dashboard.trial_links import counterpart, find_by_id
from vinebench_dashboard.view import View, say
from vinebench_dashboard.viewer import Pane

_MOST_TRIALS = 6
_MODES = {
    "models": "Models",
    "classes": "The best for each class",
    "methods": "The methods of one model",
    "labelsets": "The best of each label set",
}


class Compared(NamedTuple):
    caption: str
    trial: Trial


def show(view: View) -> None:
    view.results.manifest.require_files()
    if not view.analysis.ranked(view.labelset):
        say("No trial on this label set has finished, so there are no predictions to show.")
        return
    dataset = view.results.dataset
    first_row, second_row = st.columns([1, 2.5]), st.columns([1.5, 1, 1])
    with first_row[0]:
        modes = [mode for mode in _MODES if mode != "labelsets" or len(view.analysis.labelsets) > 1]
        mode = view.choices.one("Compare", "compare", modes, name=_MODES.__getitem__)
    with first_row[1]:
        compared = _choose_trials(view, mode)
    with second_row[1]:
        name = view.choose_class()
    with second_row[2]:
        colors = viewer.choose_colors(view)
    class_index = dataset.class_names.index(name) if name else None
    matrices = [_matrices(view, each.trial) for each in compared]
    samples = [sample for sample in dataset.test if all(sample.name in each for each in matrices)]
    if not compared or not samples:
        say("These trials have no test image in common.")
        return
    samples.sort(key=lambda sample: _badness(matrices[0][sample.name], class_index), reverse=True)
    with second_row[0]:
        sample = viewer.choose_image(view, "image", samples)

    def score(sample: Sample) -> str:
        matrix = matrices[0][sample.name]
        return f"mIoU {shown(_miou(matrix))}" if class_index is None else f"{_badness(matrix, class_index):,} px wrong"

    viewer.show_strip(view, "image", samples, sample, f"worst first for {compared[0].caption}", score)
    panes = _panes(view, sample, compared, [each[sample.name] for each in matrices], colors, class_index)
    kinds = {f"{name} found": overlays.FOUND, f"{name} missed": overlays.MISSED, f"false {name}": overlays.FALSE}
    errors = list(kinds.items()) if name else [("wrong pixels", overlays.WRONG)]
    legend = [*zip(dataset.class_names, colors, strict=True), ("ignored pixels", overlays.IGNORED)]
    viewer.show_viewer(view, sample, panes, legend, error_legend=errors)


def _choose_trials(view: View, mode: str) -> list[Compared]:
    analysis = view.analysis
    ranked = analysis.ranked(view.labelset)
    if mode == "classes":
        best = best_for_classes(analysis, view.labelset)
        distinct = list({trial.id: trial for trial in best.values()}.values())
        if len(distinct) > _MOST_TRIALS:
            say(f"The first {_MOST_TRIALS} of {len(distinct)} trials are shown.", look="note")
        return [
            Compared(f"{_name(view, trial)}, best for {listed([c for c in best if best[c] is trial])}", trial)
            for trial in distinct[:_MOST_TRIALS]
        ]
    if mode == "labelsets":
        own_first = sorted(analysis.labelsets, key=lambda labelset: labelset != view.labelset)
        return [Compared(f"{_name(view, t)}, {each}", t) for each in own_first for t in analysis.ranked(each)[:1]]
    if mode == "methods":
        model = view.choices.one("Model", "model", [trial.slot.model for trial in best_of_each_model(ranked)])
        own = {trial.slot.method: trial for trial in reversed(ranked) if trial.slot.model == model}
        return [Compared(_name(view, own[method]), own[method]) for method in analysis.methods if method in own]
    return _choose_any_trials(view, ranked)


def _choose_any_trials(view: View, ranked: list[Trial]) -> list[Compared]:
    """Returns the trials that the URL names, or else the best trial of each of the three best models."""
    offered = {trial.id: Compared(_name(view, trial), trial) for trial in ranked}
    chosen = []
    for wanted in view.choices.wanted("trials")[:_MOST_TRIALS]:
        if wanted in offered:
            chosen.append(wanted)
        elif linked := _linked(view, wanted, ranked):
            offered.setdefault(linked.trial.id, linked)
            chosen.append(linked.trial.id)
        else:
            view.choices.refuse("trials", f"The link's trial '{wanted}' is not among these results, and is left out.")
    is_settled = chosen or all(trial.status in ("done", "failed") for trial in view.results.trials)
    chosen = list(dict.fromkeys(chosen)) or [trial.id for trial in best_of_each_model(ranked)[:3]]
    if is_settled:  # While the study runs, the default follows its leaders.
        view.choices.pin("trials", *chosen)
    names = {key: each.caption for key, each in offered.items()}
    view.choices.select_several("Trials", "trials", names, chosen, _MOST_TRIALS)
    return [offered[key] for key in chosen]


def _linked(view: View, trial_id: str, ranked: list[Trial]) -> Compared | None:
    """Finds a trial of earlier results on the same data, or the like of one on another label set."""
    if not (found := find_by_id(view.state.analyses, trial_id)):
        return None
    same_data = found.analysis.results.revision.dataset == view.results.revision.dataset
    if found.analysis is not view.analysis and same_data and found.trial.slot.labelset == view.labelset:
        return Compared(f"{_name(view, found.trial)}, another run", found.trial) if found.trial.score else None
    trial = counterpart(found.trial.slot, view.labelset, ranked) if same_data else None
    return Compared(_name(view, trial), trial) if trial else None


def _name(view: View, trial: Trial) -> str:
    return trial_name(trial.slot, view.analysis.study.seeds)


def _matrices(view: View, trial: Trial) -> dict[str, np.ndarray]:
    """Returns the confusion matrix of each test image, by its name."""
    assert trial.score is not None
    names = [sample.name for sample in view.results.dataset.labelled("test", trial.slot.labelset)]
    return dict(zip(names, trial.score.test, strict=True))


def _miou(matrix: np.ndarray) -> float:
    return metrics.score(matrix[None]).total["miou"]


def _missed_and_false(matrix: np.ndarray, class_index: int) -> tuple[int, int]:
    found = matrix[class_index, class_index]
    return int(matrix[class_index].sum() - found), int(matrix[:, class_index].sum() - found)


def _badness(matrix: np.ndarray, class_index: int | None) -> float:
    """One class goes by its wrong pixels, because its IoU is 0 wherever it is absent and a single pixel is false."""
    if class_index is None:
        return float(np.nan_to_num(-_miou(matrix), nan=-np.inf))
    return sum(_missed_and_false(matrix, class_index))


def _panes(
    view: View,
    sample: Sample,
    compared: list[Compared],
    matrices: list[np.ndarray],
    colors: tuple[Color, ...],
    class_index: int | None,
) -> list[Pane]:
    """Returns pairs of panes: the image and its truth for each label set, and each trial's prediction and errors."""
    panes, labelset = [], None
    for (caption, trial), matrix in zip(compared, matrices, strict=True):
        assert trial.score is not None
        truth = StoredMask(sample.masks[trial.slot.labelset].file)
        predicted = StoredMask(trial.score.masks, f"{sample.image.sha256}.png")
        if labelset != trial.slot.labelset:
            labelset = trial.slot.labelset
            title = of_labelset("Truth", labelset, view.results.dataset.labelsets)
            panes += [Pane("Image"), Pane(title, partial(pictures.classes, view.store, truth, colors))]
        if class_index is None:
            score = f"mIoU {shown(_miou(matrix))}"
        else:
            score = "{:,} px missed, {:,} px false".format(*_missed_and_false(matrix, class_index))
        panes += [
            Pane(caption, partial(pictures.classes, view.store, predicted, colors)),
            Pane(f"Its errors: {score}", partial(pictures.errors, view.store, truth, predicted, class_index), True),
        ]
    return panes
