"""Scores the test masks that any tool predicted."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

import numpy as np

from vinebench.data.dataset import IGNORE, Sample
from vinebench.data.discovery.files import read_file
from vinebench.data.discovery.names import describe, folder_of, stem_of
from vinebench.data.discovery.pairing import Pairer
from vinebench.data.findings import Findings, itemised
from vinebench.data.masks.legend import Legend, LegendEntry, MaskEncoding
from vinebench.data.masks.raw import RawMask, color_of, pack, read_stored
from vinebench.data.masks.survey import VOID_VALUES, Survey, all_values, in_color, palette_entries, survey
from vinebench.data.parallel import each_file
from vinebench.data.prepare import Prepared
from vinebench.data.readers import LAYOUTS
from vinebench.data.splits.assignment import labelled_samples
from vinebench.errors import UserError, choose
from vinebench.media.images import find_images
from vinebench.media.mask_files import decode_mask
from vinebench.scoring.metrics import Scores, confusion, score
from vinebench.text import counted

Numbering = Literal["indices", "stored"]
"""Whether grey values are the classes' indices, or the values that the dataset's own masks store."""


@dataclass(frozen=True)
class Evaluation:
    labelset: str
    images: int
    scores: Scores
    unclassified: int
    """Scored pixels for which no class was predicted. They count as wrong."""


def evaluate(
    folder: Path, prepared: Prepared, labelset: str | None = None, numbering: Numbering | None = None
) -> Evaluation:
    """Scores the masks in `folder` against the test masks of a label set, by default the first."""
    dataset, findings = prepared.dataset, Findings()
    chosen = choose("label set", labelset, dataset.labelsets) if labelset else dataset.labelsets[0]
    files = _find_predictions(folder, prepared, chosen, findings)
    samples = [sample for sample in dataset.labelled("test", chosen) if sample.name in files]
    pixels = max((sample.width * sample.height for sample in samples), default=1)

    def load(sample: Sample) -> RawMask:
        stored = read_stored(read_file(files[sample.name]))
        height, width = stored.codes.shape
        if (width, height) != (sample.width, sample.height):
            raise UserError(f"It is {width}×{height}, but must have the image's size, {sample.width}×{sample.height}.")
        return stored

    def title(sample: Sample) -> str:
        return str(files[sample.name])

    kinds = defaultdict(list)
    for _, found in each_file(lambda sample: survey(load(sample)), samples, title, findings, pixels):
        kinds[found.kind].append(found)
    if findings.failed:
        raise UserError("\n".join(finding.message for finding in findings.items))
    readings = {kind: _reading(prepared, surveys, numbering) for kind, surveys in kinds.items()}
    classes = len(dataset.classes)

    def matrix(sample: Sample) -> np.ndarray:
        stored = load(sample)
        legend, reading = readings[stored.kind]
        converted = legend.convert(stored, reading)
        # One more column takes what is no class. No truth lies in its row, so it gets no score of its own.
        predicted = np.minimum(converted.indices, classes)
        if converted.strange.size:
            predicted[converted.strange] = classes
        return confusion(decode_mask(prepared.read(sample.masks[chosen].file)), predicted, classes + 1)

    matrices = np.array([found for _, found in each_file(matrix, samples, title, findings, pixels)])
    if findings.failed:
        raise findings.failure()
    if not matrices[:, :, :classes].any():
        raise UserError(f"No pixel of the masks in {folder} is a class of the dataset. Save class indices or colours.")
    return Evaluation(chosen, len(samples), score(matrices), int(matrices[:, :, classes].sum()))


def _find_predictions(folder: Path, prepared: Prepared, labelset: str, findings: Findings) -> dict[str, Path]:
    """Returns the predicted mask of each test image, by the image's name. Masks of other images are passed over."""
    if not folder.is_dir():
        raise UserError(f"There is no folder at {folder}. Give the folder that holds the predicted masks.")
    folder = folder / "masks" if (folder / "masks").is_dir() else folder
    names = [path.relative_to(folder).as_posix() for path in find_images(folder)]
    names = [name for name in names if describe(folder_of(name)).role != "other"]
    test = [sample.name for sample in prepared.dataset.labelled("test", labelset)]
    dataset = prepared.dataset
    # The exact name of another image is not that of a test image, however alike the two are.
    others = {stem_of(each.name) for each in (*labelled_samples(dataset), *dataset.unlabeled, *dataset.withheld)}
    others -= set(map(stem_of, test))
    pairer, found = Pairer(test), defaultdict(list)
    batches = defaultdict(list)
    for name in names:
        if stem_of(name) not in others:
            batches[folder_of(name)].append(name)
    for batch in batches.values():
        pairs = pairer.pair(batch)
        for name, image in pairs.image_of.items():
            found[image].append(name)
        for name, images in pairs.ambiguous.items():
            findings.error(
                f"{name} could be the mask of {itemised(images)}. Put it in a folder named like the image's."
            )
    for image, candidates in found.items():
        if len(candidates) > 1:
            findings.error(f"{itemised(candidates)} could each be the mask of {image}. Give a folder with one of them.")
    if missing := [image for image in test if image not in found]:
        findings.error(
            f"{folder} has no mask for {counted(len(missing), 'test image')} of {len(test)}: {itemised(missing)}."
        )
    return {image: folder / candidates[0] for image, candidates in found.items()}


def _reading(prepared: Prepared, surveys: Sequence[Survey], numbering: Numbering | None) -> tuple[Legend, MaskEncoding]:
    """Decides how to read predicted masks: by colour if they hold the classes' colours, and otherwise by value."""
    own, kind = prepared.legend, surveys[0].kind
    shown = [int(pack(each.color)) for each in prepared.dataset.classes]
    classes = tuple(
        replace(each, colors=each.colors if color in own.by_color else (*each.colors, color))
        for each, color in zip(own.classes, shown, strict=True)
    )
    by_stored = Legend(classes, own.ignore)
    by_index = Legend(tuple(replace(each, values=(i,)) for i, each in enumerate(classes)), LegendEntry("ignore"))
    colors = {color for each in surveys for color in each.colors.tolist()}
    if kind == "palette":
        colors = {color for value, color in palette_entries(surveys) if value != IGNORE}
    may_be_colors = kind != "grey" or all(len(set(color_of(color))) == 1 for color in shown)
    telling = len(colors) > 1 or kind == "rgb"
    if in_color(surveys) or (not numbering and may_be_colors and telling and colors <= by_index.by_color.keys()):
        return by_index, "colors"
    if any(each.lossy for each in surveys):
        return by_stored, by_stored.reading(surveys)

    values = all_values(surveys) - (VOID_VALUES - {value for each in classes for value in each.values})
    drawn = not LAYOUTS[str(prepared.settings.layout)].mask_files
    if not numbering and not drawn and values <= own.by_value.keys() and any(own.by_value[v] != v for v in values):
        if max(values) < len(classes):
            raise UserError(
                f"The masks hold {itemised(sorted(values))}. These may be class indices, or the values in the "
                "dataset's own masks, and the two differ. Pass --numbering indices or --numbering stored."
            )
        numbering = "stored"
    return by_stored if numbering == "stored" and not drawn else by_index, "values"
