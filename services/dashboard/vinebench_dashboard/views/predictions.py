"""Test images with their truth and several trials' predictions, worst first: the paper's Figures 4 to 7."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import streamlit as st

from vinebench.data.dataset import Sample
from vinebench.reporting.glossary import trial_name
from vinebench.reporting.table import shown
from vinebench.reporting.tables.scores import best_for_classes
from vinebench.scoring import metrics
from vinebench.scoring.model_comparison import best_of_each_model
from vinebench.scoring.results import Trial
from vinebench.text import listed
from vinebench_dashboard import pictures
from vinebench_dashboard.view import View, say

_PER_PAGE = 3
_MOST_TRIALS = 6
_MODES = {
    "models": "Models",
    "classes": "The best for each class",
    "methods": "The methods of one model",
    "labelsets": "The best of each label set",
}

T = TypeVar("T")


def show(view: View) -> None:
    view.results.manifest.require_files()
    if not view.analysis.ranked(view.labelset):
        say("No trial has finished.")
        return
    left, middle, right = st.columns(3)
    with left:
        modes = [mode for mode in _MODES if mode != "labelsets" or len(view.analysis.labelsets) > 1]
        mode = view.choices.one("Compare", "compare", modes, name=_MODES.__getitem__)
    columns = _trials(view, mode)
    dataset = view.results.dataset
    scores = [_image_scores(view, trial) for _, trial in columns]
    samples = [sample for sample in dataset.test if all(sample.name in each for each in scores)]
    if not columns or not samples:
        say("These trials have no test image in common.")
        return
    samples.sort(key=lambda sample: np.nan_to_num(scores[0][sample.name], nan=np.inf))
    with middle:
        samples = page_of(view, samples, "Images, worst first", "worst")
    with right:
        colors = choose_colors(view)
    pictures.show_legend([*zip(dataset.class_names, colors, strict=True), ("wrong pixels", pictures.ERROR)])
    say(f"Ordered by the mIoU of {columns[0][0]} on each image.", look="note")
    for sample in samples:
        _show_sample(view, sample, columns, [each[sample.name] for each in scores], colors)


def page_of(view: View, items: Sequence[T], label: str, key: str) -> list[T]:
    def name(first: str) -> str:
        return f"{first} to {min(len(items), int(first) + _PER_PAGE - 1)} of {len(items)}"

    first = view.choices.one(label, key, [str(index + 1) for index in range(0, len(items), _PER_PAGE)], name=name)
    return list(items[int(first) - 1 :][:_PER_PAGE])


def choose_colors(view: View) -> list[pictures.Color]:
    names = {"safe": "Safe for the colour-blind", "own": "The dataset's own"}
    own = view.choices.one("Colours", "colours", list(names), name=names.__getitem__) == "own"
    return pictures.class_colors(view.results.dataset, own)


def _trials(view: View, mode: str) -> list[tuple[str, Trial]]:
    """Each with its caption."""
    analysis = view.analysis
    ranked = analysis.ranked(view.labelset)

    def name(trial: Trial) -> str:
        return trial_name(trial.slot, analysis.study.seeds)

    if mode == "classes":
        best = best_for_classes(analysis, view.labelset)
        distinct = {trial.id: trial for trial in best.values()}.values()
        captioned = [(f"{name(t)}, best for {listed([c for c in best if best[c] is t])}", t) for t in distinct]
        if len(captioned) > _MOST_TRIALS:
            say(f"The first {_MOST_TRIALS} of {len(captioned)} trials are shown.", look="note")
        return captioned[:_MOST_TRIALS]
    if mode == "labelsets":
        return [(f"{name(t)}, {labelset}", t) for labelset in analysis.labelsets for t in analysis.ranked(labelset)[:1]]
    if mode == "methods":
        with st.columns(3)[0]:
            model = view.choices.one("Model", "model", [trial.slot.model for trial in best_of_each_model(ranked)])
        own = {trial.slot.method: trial for trial in reversed(ranked) if trial.slot.model == model}
        return [(name(own[method]), own[method]) for method in analysis.methods if method in own]
    by_id = {trial.id: trial for trial in ranked}
    default = [trial.id for trial in best_of_each_model(ranked)[:3]]
    chosen = view.choices.several("Trials", "trials", list(by_id), default, lambda key: name(by_id[key]), _MOST_TRIALS)
    return [(name(by_id[key]), by_id[key]) for key in chosen]


def _image_scores(view: View, trial: Trial) -> dict[str, float]:
    assert trial.score is not None
    pairs = zip(view.results.dataset.labelled("test", trial.slot.labelset), trial.score.test, strict=True)
    return {sample.name: metrics.score(matrix[None]).total["miou"] for sample, matrix in pairs}


def _show_sample(
    view: View, sample: Sample, columns: list[tuple[str, Trial]], scores: list[float], colors: list[pictures.Color]
) -> None:
    pixels = pictures.photo(view.store, sample.image)
    upper, lower = [], []
    truths: dict[str, np.ndarray] = {}
    for (caption, trial), score in zip(columns, scores, strict=True):
        assert trial.score is not None
        labelset = trial.slot.labelset
        if labelset not in truths:
            truths[labelset] = pictures.mask(view.store, sample.masks[labelset].file)
            upper.append(pictures.photo_tile("Image", pixels))
            lower.append(pictures.mask_tile(f"Truth, {labelset}", truths[labelset], colors))
        predicted = pictures.prediction(view.store, trial.score.masks, sample.image)
        upper.append(pictures.mask_tile(caption, predicted, colors))
        lower.append(pictures.error_tile(f"Its errors: mIoU {shown(score)}", pixels, truths[labelset], predicted))
    pictures.show_plate(sample.name, [upper, lower])
