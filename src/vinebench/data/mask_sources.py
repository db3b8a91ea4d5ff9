"""Looks at a few masks of each folder, to tell a folder for each class from label sets, and to find sets that clash."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TypeVar

import numpy as np

from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.discovery.names import describe, folder_of
from vinebench.data.findings import Findings, itemised
from vinebench.data.labelsets import Link, by_source, origin
from vinebench.data.masks.raw import RawMask, unpack
from vinebench.data.masks.survey import VOID_VALUES, Survey, all_values, holds_indices, in_color, survey
from vinebench.data.readers.annotations import Annotation, AnnotationSet
from vinebench.data.readers.drawings import Drawing, drawn_export
from vinebench.data.readers.shapes import Patch, Shape
from vinebench.data.settings import MAX_CLASSES
from vinebench.errors import UserError

T = TypeVar("T")

_INDICES, _PALETTE, _COLORS, _SHADES = "class indices", "a palette", "colours", "shades of grey"
_OBJECTS = "more values than there can be classes"
_CLASHES = (
    {_INDICES, _COLORS},
    {_INDICES, _SHADES},
    {_PALETTE, _SHADES},
    *({_OBJECTS, kind} for kind in (_INDICES, _PALETTE, _COLORS, _SHADES)),
)
_SAMPLES = 8
_STRAY_PIXELS = 16
_SAME_OBJECTS = 0.25
"""Two folders of black-and-white masks with at least this IoU mark the same objects, and so are label sets."""


def merge_class_folders(
    listing: DatasetFiles, export: AnnotationSet, links: list[Link], findings: Findings
) -> tuple[AnnotationSet, list[Link]]:
    """If there is a black-and-white mask for each class, returns one annotation for each image, made from those."""
    settings = listing.settings
    if export.classes or settings.labelsets or any(each.value or each.color for each in settings.classes):
        return export, links
    masks: dict[str, dict[str, Link]] = defaultdict(dict)
    for name, members in by_source(links).items():
        for link in members:
            masks[link.image][name] = link
    shared = [each for each in masks.values() if len(each) > 1]
    if not shared:
        _warn_of_unmerged(links, findings)
    if not shared or sum(map(len, masks.values())) < len(links) or not (overlaps := _overlaps(_spread(shared))):
        return export, links
    names = list(by_source(links))
    if min(overlaps) >= _SAME_OBJECTS:
        return export, links
    if max(overlaps) >= _SAME_OBJECTS:
        findings.error(
            f"The black-and-white masks of {itemised(names)} look like a mask for each class, but some mark the same "
            "objects. In dataset.yaml, `skip` those that are no class, or name them all under `labelsets`."
        )
        return export, links
    findings.info(
        f"The black-and-white masks of {itemised(names)} mark different objects, so there is a mask for each class. "
        "If they are different labellings of one class, name them under `labelsets` in dataset.yaml."
    )
    firsts = [next(iter(each.values())) for each in masks.values()]
    drawings = [
        Drawing(
            first.annotation.file,
            first.annotation.refers_to,
            [Shape(name, paint=partial(_painted, link.annotation)) for name, link in masks[first.image].items()],
        )
        for first in firsts
    ]
    merged = drawn_export(listing, drawings, names, findings, layered=False)
    links = [Link(each, first.image, first.split) for each, first in zip(merged.annotations, firsts, strict=True)]
    unused = {*export.unused, *(each.file for each in export.annotations)}
    return AnnotationSet(merged.annotations, merged.classes, unused=unused), links


def refuse_clashing_kinds(
    listing: DatasetFiles, export: AnnotationSet, labelsets: Mapping[str, Sequence[Link]], findings: Findings
) -> None:
    """Raises if one label set holds class indices and another colours or shades, with no list that explains both."""
    stated = listing.settings.classes
    if len(labelsets) < 2 or any(each.colors for each in export.classes) or any(each.color for each in stated):
        return
    values = {v for each in export.classes for v in each.values} | {v for each in stated for v in each.value}
    kinds = {name: _kind(_surveys(links), values) for name, links in labelsets.items()}
    if any(clash <= set(kinds.values()) for clash in _CLASHES):
        held = itemised(f"'{name}' holds {kind}" for name, kind in kinds.items() if kind)
        example = next(name for kind in (_INDICES, _PALETTE, _COLORS, _SHADES) for name in kinds if kinds[name] == kind)
        folders = ", ".join(dict.fromkeys(origin(link.annotation) for link in labelsets[example]))
        findings.error(
            f"Label sets share their classes, but {held}. Choose those of one kind in dataset.yaml, as in "
            f"`labelsets: {{{example}: [{folders}]}}`."
        )
        raise findings.failure()


def _kind(surveys: Sequence[Survey], listed_values: set[int]) -> str | None:
    if not surveys or (not in_color(surveys) and all_values(surveys) == {0}):
        return None
    if in_color(surveys):
        return _COLORS
    if len(all_values(surveys) - VOID_VALUES) > MAX_CLASSES and not any(each.noisy for each in surveys):
        return _OBJECTS
    if surveys[0].kind == "palette":
        return _PALETTE
    return _INDICES if holds_indices(surveys) or all_values(surveys) <= listed_values else _SHADES


def _surveys(links: Sequence[Link]) -> list[Survey]:
    found = []
    for link in _spread([link for link in links if link.annotation.labels is None]):
        with suppress(UserError, OSError):  # It is reported when all masks are read.
            found.append(survey(link.annotation.load(0, 0)))
    return found


def _spread(items: Sequence[T]) -> Sequence[T]:
    return items[:: 1 + (len(items) - 1) // _SAMPLES] if items else items


def _overlaps(images: Sequence[Mapping[str, Link]]) -> list[float]:
    """Returns the IoU of each pair of sources over these images, or nothing unless all masks are black and white."""
    pixels: dict[tuple[str, str], np.ndarray] = defaultdict(lambda: np.zeros(2))
    try:
        for links in images:
            marked = {name: _marked(link.annotation.load(0, 0)) for name, link in links.items()}
            for (name, first), (other, second) in itertools.combinations(marked.items(), 2):
                pixels[name, other] += np.count_nonzero(first & second), np.count_nonzero(first | second)
    except (UserError, OSError, ValueError):
        return []
    return [both / either for both, either in pixels.values() if either]


def _warn_of_unmerged(links: Sequence[Link], findings: Findings) -> None:
    """Warns where folders of masks may be batches or classes, and no image has two masks to tell by."""
    photo_places = {part for link in links for part in describe(folder_of(link.image)).place}
    sources = defaultdict(list)
    for link in links:
        own = [part for part in describe(origin(link.annotation)).place if part not in photo_places]
        sources["/".join(filter(None, [*own, link.annotation.variant]))].append(link)
    if len(sources) > 1 and "" not in sources:
        with suppress(UserError, OSError):
            for members in _spread(list(sources.values())):
                _marked(members[0].annotation.load(0, 0))
            findings.warning(
                f"The black-and-white masks of {itemised(sources)} are all read as the same class. If there is a "
                "folder for each class, give one image a mask in two of them, which may be all black."
            )


def _marked(mask: RawMask) -> np.ndarray:
    """Returns the pixels that are not black. Raises if the mask holds more than one class beside black."""
    found = survey(mask)
    if found.noisy:
        levels = unpack(mask.colors_of(mask.codes)).max(axis=2)
        if (np.abs(levels / max(1, levels.max()) - 0.5) < 0.25).mean() < 0.1 and found.values is not None:
            return levels > max(32, levels.max() // 2)
    elif np.count_nonzero(found.colors[found.counts > _STRAY_PIXELS] if found.values is None else found.values) < 2:
        return mask.codes > 0
    raise UserError("It holds more than black and one other value, unlike the other masks of its class.")


def _painted(annotation: Annotation, width: int, height: int) -> Patch:
    try:
        marked = _marked(annotation.load(width, height))
    except UserError as error:
        raise UserError(f"{annotation.file}: {error}") from error
    if marked.shape != (height, width):
        raise UserError(f"{annotation.file} is {marked.shape[1]}×{marked.shape[0]}, not {width}×{height}.")
    return Patch(0, 0, marked)
