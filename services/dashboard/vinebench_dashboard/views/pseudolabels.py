"""The labels that teachers gave the unlabelled images, least confident first."""

from statistics import fmean
from threading import Lock

import streamlit as st
from cachetools import LRUCache, cached

from vinebench.store import Store
from vinebench.store.records import PseudoLabels
from vinebench.text import counted, listed
from vinebench.values import File
from vinebench_dashboard import pictures
from vinebench_dashboard.view import View, say
from vinebench_dashboard.views.predictions import choose_colors, page_of


def show(view: View) -> None:
    view.results.manifest.require_files()
    students = {t.labels.id: t for t in view.results.trials if t.labels and t.slot.labelset == view.labelset}
    if not students:
        say("There are no pseudo-labels on this label set yet. Teachers make them once their own training has ended.")
        return

    def name(key: str) -> str:
        seed = f", seed {students[key].slot.seed}" if len(view.analysis.study.seeds) > 1 else ""
        return listed(students[key].steps.teachers) + seed

    left, middle, right = st.columns([2, 1, 1])
    with left:
        widest_first = sorted(students, key=lambda key: -len(students[key].steps.teachers))
        key = view.choices.one("Teachers", "teachers", widest_first, name=name)
    record, dataset = students[key].labels, view.results.dataset
    assert record is not None
    labels = _index(view.store, record.index).labels
    # Only the paper's protocol labels the withheld images.
    samples = [sample for sample in (*dataset.unlabeled, *dataset.withheld) if sample.image.sha256 in labels]
    if not samples:
        say("These teachers labelled no images.")
        return
    samples.sort(key=lambda sample: labels[sample.image.sha256].mean_confidence)
    with middle:
        samples = page_of(view, samples, "Images, least confident first", "unsure")
    with right:
        colors = choose_colors(view)
    mean = fmean(label.mean_confidence for label in labels.values())
    say(
        f"{counted(len(labels), 'image')}, model-labelled by {name(key)}, with a mean confidence of {mean:.2f}. "
        "Confidence is the probability that the teachers give a pixel's class: white is sure, and dark is unsure."
    )
    pictures.show_legend(list(zip(dataset.class_names, colors, strict=True)))
    for sample in samples:
        label = labels[sample.image.sha256]
        tiles = [
            pictures.photo_tile("Image", pictures.photo(view.store, sample.image)),
            pictures.mask_tile("Pseudo-label", pictures.mask(view.store, label.mask), colors),
            pictures.photo_tile(
                f"Confidence: mean {label.mean_confidence:.2f}", pictures.mask(view.store, label.confidence)
            ),
        ]
        pictures.show_plate(sample.name, [tiles])


@cached(LRUCache(8), lock=Lock())
def _index(store: Store, file: File) -> PseudoLabels:
    return PseudoLabels.model_validate_json(store.fetch(file))
