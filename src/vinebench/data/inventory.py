"""Lists a dataset's images, with their annotations and the splits that its files state."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vinebench.data.dataset import Split
from vinebench.data.detection import detect_layout, is_unlabeled
from vinebench.data.discovery.companions import band_of, other_bands
from vinebench.data.discovery.files import DatasetFiles, locate_path
from vinebench.data.discovery.names import describe, folder_of, suffix_of
from vinebench.data.discovery.split_lists import listed_splits
from vinebench.data.discovery.videos import sample_frames
from vinebench.data.findings import Findings, itemised, printable
from vinebench.data.labelsets import Link, assign_labelsets
from vinebench.data.mask_sources import merge_class_folders, refuse_clashing_kinds
from vinebench.data.patterns import matches
from vinebench.data.readers import LAYOUTS
from vinebench.data.readers.annotations import Annotation, AnnotationSet
from vinebench.media.frames import VIDEO_SUFFIXES
from vinebench.media.images import find_images
from vinebench.output_folder import journal_of
from vinebench.text import counted

_PRECEDENCE: tuple[Split, ...] = ("train", "val", "test")


@dataclass(frozen=True)
class ImageEntry:
    name: str
    path: Path
    split: Split | None = None
    annotations: dict[str, Annotation] = field(default_factory=dict)
    """By label set."""


@dataclass(frozen=True)
class Inventory:
    layout: str
    export: AnnotationSet
    labelsets: tuple[str, ...]
    entries: list[ImageEntry]


def take_inventory(listing: DatasetFiles, findings: Findings) -> Inventory:
    """Reads the annotation files, and decodes no photo and only a few masks."""
    detected = detect_layout(listing, findings)
    layout, export, links = detected.layout, detected.export, detected.links
    example = next((link for link in links if link.split != "test"), links[0])
    findings.info(f"The layout is read as '{layout}'. For example, {example.annotation.file} labels {example.image}.")
    _warn_of_predictions(listing, links, findings)
    labelled = list(dict.fromkeys(link.image for link in links))
    others = _without(detected.photos, labelled)
    elsewhere = _from_elsewhere(listing, findings)
    bands = _other_bands([*others, *(each.name for each in elsewhere)], labelled, findings)
    others = _without(others, bands)
    beside = [name for name in others if not is_unlabeled(name, listing)]
    listed = listed_splits(listing, labelled, beside, {each.file for each in export.annotations}, findings)
    links = _link_splits(links, listed, listing, findings)
    if LAYOUTS[layout].mask_files:
        export, links = merge_class_folders(listing, export, links, findings)
    labelsets = assign_labelsets(links, listing.settings, findings)
    refuse_clashing_kinds(listing, export, labelsets, findings)
    annotations: dict[str, dict[str, Annotation]] = defaultdict(dict)
    for labelset, members in labelsets.items():
        for link in members:
            annotations[link.image][labelset] = link.annotation
    splits = {link.image: link.split for link in links}
    entries = [
        ImageEntry(name, listing.root / name, splits[name], annotations[name])
        for name in detected.photos
        if name in annotations
    ]
    entries += _unlabeled(listing, _without(detected.photos, [*annotations, *bands]), entries, listed, findings)
    entries += [each for each in elsewhere if each.name not in bands]
    named = [ImageEntry(printable(each.name), each.path, each.split, each.annotations) for each in entries]
    for name, count in Counter(each.name for each in named).items():
        if count > 1:
            findings.error(f"{count} images would share the name {name}. Rename one, or its folder.")
    return Inventory(layout, export, tuple(labelsets), named)


def _warn_of_predictions(listing: DatasetFiles, links: Sequence[Link], findings: Findings) -> None:
    paths = {Path(folder) for folder in {folder_of(link.annotation.file) for link in links}}
    homes = {home for path in paths for home in (path, *path.parents) if home.name == "masks"}
    if made := sorted(home.as_posix() for home in homes if journal_of(listing.root / home.parent, "predict").exists()):
        findings.warning(
            f"The masks that `vinebench predict` wrote to {itemised(made)} are read as labels. Unless someone has "
            "corrected them, move them out of the dataset, or `skip` them in dataset.yaml."
        )


def _without(names: Sequence[str], unwanted: Iterable[str]) -> list[str]:
    dropped = set(unwanted)
    return [name for name in names if name not in dropped]


def _other_bands(unlabeled: Sequence[str], labelled: Sequence[str], findings: Findings) -> set[str]:
    """Returns the infrared and depth pictures. As unlabelled images they would show a model the test scenes."""
    if len(kinds := Counter(" ".join(sorted(band_of(name))) or "colour" for name in labelled)) > 1:
        findings.warning(
            "By their names, the labelled images are of different bands, and one model is trained on them all: "
            f"{itemised(f'{kind} ({count})' for kind, count in kinds.items())}. To use one band, `skip` the others."
        )
    if bands := other_bands(unlabeled, labelled):
        findings.warning(
            f"Left out, as they show another band than the labelled images, such as infrared or depth: "
            f"{_by_folder(bands)}. They are not used as unlabelled images either."
        )
    return set(bands)


def _by_folder(names: Iterable[str]) -> str:
    counts = Counter(folder_of(name) or name for name in sorted(names))
    return itemised(f"{where} ({count})" for where, count in counts.items())


def _link_splits(
    links: list[Link], listed: Mapping[str, set[Split]], listing: DatasetFiles, findings: Findings
) -> list[Link]:
    """Gives all links of an image one split. dataset.yaml outweighs lists such as `test.txt`, and those folders."""
    claims: dict[str, set[Split]] = defaultdict(set)
    for link in links:
        claims[link.image] |= {link.split} if link.split else set()
    images = list(claims)
    claims |= {image: listed[image] for image in images if image in listed}
    for image in images:
        if stated := _stated_splits(image, listing):
            claims[image] = stated
    if twice := [f"{image} ({' and '.join(sorted(claims[image]))})" for image in images if len(claims[image]) > 1]:
        findings.warning(f"Listed in two splits, and kept out of training: {itemised(twice)}.")
    final = {image: max(claims[image], key=_PRECEDENCE.index, default=None) for image in images}
    # A file of each split may describe the same image. That of its final split is kept.
    described = {link.image for link in links if link.split == final[link.image]}
    kept = [link for link in links if link.split in (None, final[link.image]) or link.image not in described]
    return [Link(link.annotation, link.image, final[link.image]) for link in kept]


def _stated_splits(image: str, listing: DatasetFiles) -> set[Split]:
    return {split for split, patterns in listing.settings.splits.items() if matches(image, patterns)}


def _unlabeled(
    listing: DatasetFiles,
    names: list[str],
    labelled: list[ImageEntry],
    listed: Mapping[str, set[Split]],
    findings: Findings,
) -> list[ImageEntry]:
    homes = {folder_of(each.name) for each in labelled}
    meant = [name for name in names if is_unlabeled(name, listing)]
    rest = [name for name in names if not is_unlabeled(name, listing)]
    orphans = [name for name in rest if folder_of(name) in homes or describe(folder_of(name)).role == "image"]
    if orphans:
        findings.warning(
            f"Used as unlabelled, as they have no annotation ({counted(len(orphans), 'image')}): {itemised(orphans)}."
        )
    if strays := set(rest) - set(orphans):
        findings.warning(
            f"These images are not used: {_by_folder(strays)}. In dataset.yaml, list masks under `labelsets` and "
            "photos of other scenes under `unlabeled`. `skip` the rest, such as edits of labelled photos."
        )
    _report_unread(listing, findings)
    entries = []
    for name in (*meant, *orphans):
        claims = _stated_splits(name, listing) or listed.get(name, set())
        split = max(claims, key=_PRECEDENCE.index, default=describe(folder_of(name)).split)
        entries.append(ImageEntry(name, listing.root / name, split))
    return entries


def _report_unread(listing: DatasetFiles, findings: Findings) -> None:
    if unread := listing.unread_pictures:
        findings.warning(f"Not read, because of their format: {itemised(unread)}. Save them as JPEG or PNG.")
    videos = [name for name in listing.files if suffix_of(name) in VIDEO_SUFFIXES]
    if videos and not listing.settings.videos:
        findings.info(f"To take unlabelled frames from {itemised(videos)}, list them under `videos` in dataset.yaml.")


def _from_elsewhere(listing: DatasetFiles, findings: Findings) -> list[ImageEntry]:
    """Returns the unlabelled images outside the dataset's folder and in videos, named without an absolute path."""
    entries = []
    for written in listing.settings.unlabeled:
        if not any(matches(name, [written]) for name in listing.pictures):
            folder = locate_path(listing.root, written)
            found = find_images(folder) if folder.is_dir() else []
            entries += [ImageEntry(f"unlabeled/{path.relative_to(folder.parent).as_posix()}", path) for path in found]
            if not found:
                findings.error(f"dataset.yaml lists '{written}' as unlabeled, but there are no images at {folder}.")
    for video in listing.settings.videos:
        path = locate_path(listing.root, video.path)
        with findings.about(video.path):
            frames = sample_frames(path, video.every_seconds)
            entries += [ImageEntry(f"unlabeled/{path.name}/{path.stem}_{frame.name}", frame) for frame in frames]
            findings.info(f"{path.name} gives {counted(len(frames), 'frame')}, one every {video.every_seconds:g} s.")
    return entries
