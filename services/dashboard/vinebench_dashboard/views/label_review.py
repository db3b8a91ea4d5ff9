"""Labels worth checking: where the study's best models agree with each other, confidently, and against the mask."""

import math
from functools import partial
from threading import Lock

import streamlit as st
from cachetools import TLRUCache

from vinebench.reporting.glossary import trial_name
from vinebench.reporting.table import Table
from vinebench.scoring.label_review import ReviewedImage, review, review_archive, reviewers
from vinebench.scoring.results import Trial
from vinebench.study.methods import PLAIN
from vinebench.text import Cell, counted, listed
from vinebench_dashboard import overlays, pictures, viewer
from vinebench_dashboard.overlays import Color, Overlay
from vinebench_dashboard.pictures import StoredMask
from vinebench_dashboard.view import View, say
from vinebench_dashboard.viewer import Pane

_TITLE = "Labels worth checking"
_RETRY_SECONDS = 60
"""A review that met a damaged file is kept only this long, since the store may be repaired."""
_REVIEWS: TLRUCache[object, list[ReviewedImage]] = TLRUCache(
    8, lambda _, images, now: now + (_RETRY_SECONDS if any(image.problem for image in images) else math.inf)
)
_REVIEWS_LOCK = Lock()


def show(view: View) -> None:
    view.results.manifest.require_files()
    if not (trials := reviewers(view.results, view.labelset)):
        say(_why_none(view))
        return
    reviewed = _review(view, trials)
    doubtful = sorted((each for each in reviewed if each.regions), key=_share, reverse=True)
    with st.container():
        _explain(view, trials, reviewed, doubtful)
    if not doubtful:
        return
    by_name = {each.sample.name: each for each in doubtful}
    samples = [each.sample for each in doubtful]
    left, middle, right = st.columns([1.5, 1, 1], vertical_alignment="bottom")
    with left:
        sample = viewer.choose_image(view, "frame", samples)
    with middle:
        colors = viewer.choose_colors(view)
    right.download_button(
        "Frames for CVAT",
        partial(review_archive, view.store, view.results.dataset, view.labelset, doubtful),
        file_name=f"{view.file_stem(_TITLE, [view.labelset])}-cvat.zip",
        on_click="ignore",
        icon=":material/download:",
    )
    order = "with the largest doubtful area first"
    viewer.show_strip(view, "frame", samples, sample, order, lambda s: f"{_share(by_name[s.name]):.2%} in doubt")
    image = by_name[sample.name]
    mask = StoredMask(sample.masks[view.labelset].file)
    panes = [
        Pane(f"Image ({image.split})"),
        Pane("Mask", partial(pictures.classes, view.store, mask, colors)),
        Pane("The mask, with the models' class in each region", partial(_amended_overlay, view, image, colors)),
    ]
    legend = [*zip(view.results.dataset.class_names, colors, strict=True), ("ignored pixels", overlays.IGNORED)]
    viewer.show_viewer(view, sample, panes, legend, boxes=[region.box for region in image.regions])
    view.show(_table(view, f"The regions of {sample.name}", [image]), _table(view, _TITLE, doubtful))


def _why_none(view: View) -> str:
    plain = [t for t in view.results.trials if t.slot.method == PLAIN and t.slot.labelset == view.labelset]
    if not plain:
        return f"Labels are checked by the study's {PLAIN} trials, and it has none on this label set."
    if not any(trial.status == "done" for trial in plain):
        return f"Labels are checked by the study's {PLAIN} trials, and none has finished on this label set."
    return (
        "These trials were scored by an older vinebench, which stored no predictions on the training and validation "
        "images. Run the study again to get them."
    )


def _review(view: View, trials: list[Trial]) -> list[ReviewedImage]:
    """Reviews the images once for all visitors, with a progress bar, since large images take a second each."""
    dataset, key = view.results.dataset, (view.store.url, view.results.revision.dataset, *(t.id for t in trials))
    with _REVIEWS_LOCK:
        reviewed = _REVIEWS.get(key)
    bar = st.empty()
    if reviewed is None:
        reviewed = []
        for image in review(view.store, dataset, trials):
            reviewed.append(image)
            bar.progress(len(reviewed) / (len(dataset.train) + len(dataset.val)), "Comparing masks and predictions")
        bar.empty()
        with _REVIEWS_LOCK:
            _REVIEWS[key] = reviewed
    return reviewed


def _explain(view: View, trials: list[Trial], reviewed: list[ReviewedImage], doubtful: list[ReviewedImage]) -> None:
    dataset, names = view.results.dataset, listed([trial_name(t.slot, view.results.study.seeds) for t in trials])
    who = f"{names} agree with each other," if len(trials) > 1 else f"{names} predicts"
    checked = sum(not image.problem for image in reviewed)
    found = f"{len(doubtful):,} of {counted(checked, 'training and validation image')}"
    say(f"In {found}, {who} confidently, and against the mask." if doubtful else f"{names} found nothing in doubt.")
    notes = [
        "The models may be wrong too, and they partly learn the mistakes in their own training masks, so this list "
        "is neither certain nor complete. Test masks are left out: correcting them where models disagree would "
        "flatter the scores."
    ]
    if len(trials) == 1:
        notes.append("Only one trial could check the labels. More models or seeds give fewer false alarms.")
    if any(map(view.results.not_ready, trials)):
        notes.append("Not all of these trials are ready for use, so expect false alarms. Overview says what to do.")
    if unseen := sum(len(dataset.labelled(split, view.labelset)) for split in ("train", "val")) - len(reviewed):
        notes.append(f"{counted(unseen, 'further image')} had no stored prediction.")
    say(" ".join(notes), look="note")
    say(*(f"Cannot check {each.sample.name}: {each.problem}" for each in reviewed if each.problem), look="caveat")


def _share(image: ReviewedImage) -> float:
    """Returns the share of the image's pixels that lie in its regions."""
    return sum(region.pixels for region in image.regions) / (image.sample.width * image.sample.height)


def _amended_overlay(view: View, image: ReviewedImage, colors: tuple[Color, ...]) -> Overlay:
    mask = pictures.read_mask(view.store, StoredMask(image.sample.masks[view.labelset].file)).copy()
    for region in image.regions:
        region.paint(mask)
    return overlays.class_overlay(mask, colors)


def _table(view: View, title: str, images: list[ReviewedImage]) -> Table:
    names = view.results.dataset.class_names
    rows: list[list[Cell]] = [
        [
            *(image.sample.name, image.split, number, names[region.labelled], names[region.predicted]),
            *(region.pixels, region.confidence, *region.box),
        ]
        for image in images
        for number, region in enumerate(image.regions, 1)
    ]
    columns = ["Image", "Split", "Region", "Labelled", "Predicted", "Pixels", "Confidence"]
    return Table(title, [*columns, "Left", "Top", "Right", "Bottom"], rows)
