"""The labels that teachers gave the unlabelled images, least confident first."""

from functools import partial
from statistics import fmean
from threading import Lock

import streamlit as st
from cachetools import LRUCache, cached

from vinebench.data.dataset import Sample
from vinebench.store import Store
from vinebench.store.records import PseudoLabels
from vinebench.study.methods import METHODS, PLAIN
from vinebench.text import counted, listed
from vinebench.values import File
from vinebench_dashboard import overlays, pictures, viewer
from vinebench_dashboard.pictures import StoredMask
from vinebench_dashboard.view import View, say
from vinebench_dashboard.viewer import Pane


def show(view: View) -> None:
    view.results.manifest.require_files()
    students = {t.labels.id: t for t in view.results.trials if t.labels and t.slot.labelset == view.labelset}
    if not students:
        say(_why_none(view))
        return

    def name(key: str) -> str:
        seed = f", seed {students[key].slot.seed}" if len(view.analysis.study.seeds) > 1 else ""
        return listed(students[key].steps.teachers) + seed

    left, middle, right = st.columns([1.4, 1.4, 1])
    with left:
        widest_first = sorted(students, key=lambda key: -len(students[key].steps.teachers))
        key = view.choices.one("Teachers", "teachers", widest_first, name=name, pin=True)
    record, dataset = students[key].labels, view.results.dataset
    assert record is not None
    labels = _index(view.store, record.index).labels
    # Only the paper's protocol labels the withheld images.
    samples = [sample for sample in (*dataset.unlabeled, *dataset.withheld) if sample.image.sha256 in labels]
    if not samples:
        say("These teachers labelled no images.")
        return

    def confidence(sample: Sample) -> float:
        return labels[sample.image.sha256].mean_confidence

    samples.sort(key=confidence)
    with middle:
        sample = viewer.choose_image(view, "unlabelled", samples)
    with right:
        colors = viewer.choose_colors(view)
    say(
        f"{counted(len(labels), 'unlabelled image')}, model-labelled by {name(key)}, with a mean confidence of "
        f"{fmean(map(confidence, samples)):.2f}. Confidence is the probability that the teachers give a pixel's class."
    )
    viewer.show_strip(view, "unlabelled", samples, sample, "least confident first", lambda s: f"{confidence(s):.2f}")
    label = labels[sample.image.sha256]
    doubt = partial(pictures.confidence, view.store, StoredMask(label.confidence))
    panes = [
        Pane("Image"),
        Pane("Pseudo-label", partial(pictures.classes, view.store, StoredMask(label.mask), colors)),
        Pane(f"Confidence: mean {label.mean_confidence:.2f}", doubt, grey=True),
    ]
    legend = list(zip(dataset.class_names, colors, strict=True))
    viewer.show_viewer(view, sample, panes, legend, scale=overlays.CONFIDENCE_SCALE)


def _why_none(view: View) -> str:
    """Says whether pseudo-labels are still to come on this label set, and if not, why."""
    taught = [name for name, method in METHODS.items() if method.teachers]
    students = [t for t in view.results.trials if t.slot.labelset == view.labelset and t.slot.method in taught]
    if any(trial.status != "failed" for trial in students):
        return "There are no pseudo-labels on this label set yet. Teachers make them once their own training has ended."
    if students:
        return f"No pseudo-labels were made, because a step before them failed: {students[0].cause}"
    if not view.results.dataset.unlabeled:
        return "This study makes no pseudo-labels, because its dataset has no unlabelled images."
    if view.is_plain_only:
        return f"There will be no pseudo-labels on {view.labelset}: the study runs only {PLAIN} on it (plain_only)."
    return f"This study makes no pseudo-labels, because it has none of the methods that use them: {listed(taught)}."


@cached(LRUCache(8), lock=Lock())
def _index(store: Store, file: File) -> PseudoLabels:
    return PseudoLabels.model_validate_json(store.fetch(file))
