"""Masks in folders of their own, or beside their images."""

from collections import defaultdict
from contextlib import suppress

from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.discovery.names import (
    MASK_WORDS,
    NAMING_WORDS,
    describe,
    folder_of,
    matches,
    stem_of,
    suffix_of,
    words,
)
from vinebench.data.findings import Findings
from vinebench.data.masks.legend import LegendEntry
from vinebench.data.masks.raw import read_stored
from vinebench.data.masks.survey import survey
from vinebench.data.readers.annotations import AnnotationSet, by_name, mask_file
from vinebench.errors import UserError

_JPEG = (".jpg", ".jpeg")


def read(listing: DatasetFiles, findings: Findings) -> AnnotationSet | None:
    folders: dict[str, list[str]] = defaultdict(list)
    for name in listing.pictures:
        if not matches(name, listing.settings.unlabeled):
            folders[folder_of(name)].append(name)
    if patterns := [pattern for each in listing.settings.labelsets.values() for pattern in each]:
        masks = {name: "" for name in listing.pictures if matches(name, patterns)}
    else:
        masks = _find_masks(listing, folders)
    annotations = [mask_file(listing, name, variant) for name, variant in masks.items()]
    return AnnotationSet(annotations, _listed_classes(listing, findings))


def _find_masks(listing: DatasetFiles, folders: dict[str, list[str]]) -> dict[str, str]:
    """Each mask, with its variant."""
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
        elif roles[folder] is None:
            twins = [name for name in names if stem_of(name) in stems]
            if len(twins) > len(names) / 2 and all(_is_flat(listing, name) for name in twins[:3]):
                masks |= dict.fromkeys(names, "")
    return masks


def _beside_images(names: list[str]) -> dict[str, str]:
    """`x_mask.png` beside `x.jpg`, `gt_1.png` beside `color_1.jpg`, or `x.png` beside `x.jpg`."""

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
    """Whether a picture looks like a mask. One that cannot be read is reported later, as an image."""
    with suppress(UserError, OSError):
        stored = read_stored(listing.read(name))
        found = survey(stored)
        return sum(sorted(found.counts)[-32:]) > 0.8 * stored.codes.size
    return False


def _listed_classes(listing: DatasetFiles, findings: Findings) -> list[LegendEntry]:
    """labelme's converter lists the names in index order."""
    classes = []
    for name in listing.named("class_names.txt"):
        with findings.about(name):
            names = [line for line in listing.lines(name) if line and line != "__ignore__"]
            classes += [LegendEntry(each.replace("_background_", "background"), (i,)) for i, each in enumerate(names)]
    return by_name(classes)
