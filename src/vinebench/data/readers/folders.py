"""Mask files, in folders of their own or beside their images: plain folders, Pascal VOC and Roboflow's masks."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from vinebench.data.discovery.companions import band_of
from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.discovery.names import (
    MASK_WORDS,
    NAMING_WORDS,
    core_of,
    describe,
    folder_of,
    stem_of,
    suffix_of,
    words,
)
from vinebench.data.findings import Findings
from vinebench.data.masks.raw import read_stored
from vinebench.data.masks.survey import survey
from vinebench.data.patterns import matches
from vinebench.data.readers.annotations import Annotation, AnnotationSet, mask_file
from vinebench.data.readers.class_lists import label_colors, labelmap, names_in_order, pixel_values, with_class_lists
from vinebench.errors import UserError

_CLASS_LISTS = {
    "class_names.txt": names_in_order,
    "label_names.txt": names_in_order,
    "label_colors.txt": label_colors,
    "label_colours.txt": label_colors,
}
_JPEG = (".jpg", ".jpeg")


def read(listing: DatasetFiles, findings: Findings) -> AnnotationSet:
    return with_class_lists(listing, mask_files(listing), _CLASS_LISTS, findings)


def read_voc(listing: DatasetFiles, findings: Findings) -> AnnotationSet | None:
    """Reads Pascal VOC, and CVAT's "Segmentation mask" export, which adds `labelmap.txt`."""
    if not listing.named("labelmap.txt") and not any("segmentationclass" in n.lower() for n in listing.pictures):
        return None
    parsers = {"labelmap.txt": labelmap, "_classes.csv": pixel_values, **_CLASS_LISTS}
    return with_class_lists(listing, mask_files(listing), parsers, findings)


def read_roboflow(listing: DatasetFiles, findings: Findings) -> AnnotationSet | None:
    """Reads Roboflow's "Semantic Segmentation Masks" export."""
    if not listing.named("_classes.csv"):
        return None
    return with_class_lists(listing, mask_files(listing), {"_classes.csv": pixel_values}, findings)


def mask_files(listing: DatasetFiles) -> list[Annotation]:
    """Returns the masks that `labelsets` names, or else those that their names and folders give away."""
    if listing.settings.labelsets:
        masks = dict.fromkeys(filter(listing.settings.in_labelsets, listing.pictures), "")
    else:
        folders: dict[str, list[str]] = defaultdict(list)
        for name in listing.pictures:
            if not matches(name, listing.settings.unlabeled):
                folders[folder_of(name)].append(name)
        masks = _find_masks(listing, folders)
    endings = _class_endings(list(masks), [name for name in listing.pictures if name not in masks])
    return [mask_file(listing, name, *endings.get(name, (variant, name))) for name, variant in masks.items()]


def _class_endings(masks: Sequence[str], photos: Sequence[str]) -> dict[str, tuple[str, str]]:
    """Returns the ending, and the name without it, of masks such as `x_leaf.png` and `x_wood.png` for `x.jpg`."""
    stems, cores = set(map(stem_of, photos)), set(map(core_of, photos))
    found = {
        name: (match[2], f"{folder_of(name)}/{match[1]}.png")
        for name in masks
        if core_of(name) not in cores
        and (match := re.fullmatch(r"(.+?)(?:[_-]mask)?[_-]([^\W0-9_]+)(?:[_-]mask)?", stem_of(name)))
        and match[1] in stems
        and not band_of(stem_of(name))
    }
    return found if len({ending for ending, _ in found.values()}) > 1 else {}


def _find_masks(listing: DatasetFiles, folders: dict[str, list[str]]) -> dict[str, str]:
    """Returns each mask, with the words that tell it from other masks of its image in the same folder."""
    roles = {folder: describe(folder).role for folder in folders}
    stems = {stem_of(name) for folder, role in roles.items() if role == "image" for name in folders[folder]}
    masks: dict[str, str] = {}
    for folder, names in folders.items():
        beside = _beside_images(names) if roles[folder] in ("image", "mask", None) else {}
        holds_photos = beside and all(suffix_of(name) in _JPEG for name in names if name not in beside)
        if roles[folder] == "mask" and not (holds_photos and "image" not in roles.values()):
            masks |= {name: "_".join(word for word in words(name) if word in NAMING_WORDS) for name in names}
        elif beside:
            masks |= {name: variant for name, variant in beside.items() if variant or _is_flat(listing, name)}
        elif roles[folder] is None and not all(map(band_of, names)):
            twins = [name for name in names if stem_of(name) in stems]
            if len(twins) > len(names) / 2 and all(_is_flat(listing, name) for name in twins[:3]):
                masks |= dict.fromkeys(names, "")
    return masks


def _beside_images(names: list[str]) -> dict[str, str]:
    """Finds `x_mask.png` beside `x.jpg`, `gt_1.png` beside `color_1.jpg`, or `x.png` beside `x.jpg`."""

    def key(name: str) -> tuple[tuple[str, ...], list[str]]:
        return tuple(w for w in words(name) if w not in NAMING_WORDS), [w for w in words(name) if w in MASK_WORDS]

    keys = {name: key(name) for name in names}
    fewest: dict[tuple[str, ...], int] = {}
    for rest, marks in keys.values():
        fewest[rest] = min(len(marks), fewest.get(rest, len(marks)))
    paired = {name for name, (rest, marks) in keys.items() if len(marks) > fewest[rest]}
    if paired:
        # Masks that have lost their image are named like the others, and must not pass for photos.
        styles = {(keys[name][1][-1], suffix_of(name)) for name in paired}
        partners = {keys[name][0] for name in paired}
        return {
            name: marks[-1]
            for name, (rest, marks) in keys.items()
            if name in paired or (marks and rest not in partners and (marks[-1], suffix_of(name)) in styles)
        }
    photos = {stem_of(name) for name in names if suffix_of(name) in _JPEG}
    others = [name for name in names if suffix_of(name) not in _JPEG]
    return dict.fromkeys(others, "") if any(stem_of(name) in photos for name in others) else {}


def _is_flat(listing: DatasetFiles, name: str) -> bool:
    """Returns whether a picture looks like a mask. One that cannot be read is reported later, as an image."""
    with suppress(UserError, OSError):
        stored = read_stored(listing.read(name))
        found = survey(stored)
        return sum(sorted(found.counts)[-32:]) > 0.8 * stored.codes.size
    return False
