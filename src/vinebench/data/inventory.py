"""Which images a dataset has, with their annotations and the splits that its files state."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from vinebench.data.dataset import Split
from vinebench.data.discovery.files import DatasetFiles, locate_path
from vinebench.data.discovery.names import describe, folder_of, matches, stem_of, suffix_of
from vinebench.data.discovery.pairing import Pairer
from vinebench.data.discovery.videos import sample_frames
from vinebench.data.findings import Findings, itemised, printable
from vinebench.data.labelsets import Link, assign_labelsets, origin
from vinebench.data.readers import MASK_LAYOUTS, READERS
from vinebench.data.readers.annotations import Annotation, AnnotationSet
from vinebench.data.settings import Layout
from vinebench.media.frames import VIDEO_SUFFIXES
from vinebench.media.images import IMAGE_SUFFIXES, find_images
from vinebench.text import counted

_UNREAD_SUFFIXES = (".heic", ".heif", ".avif", ".dng", ".cr2", ".nef", ".arw", ".jp2", ".exr", ".npy")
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
    layout: Layout
    export: AnnotationSet
    labelsets: tuple[str, ...]
    entries: list[ImageEntry]


def take_inventory(listing: DatasetFiles, findings: Findings) -> Inventory:
    layout, export, links = _read_layout(listing, findings)
    example = next((link for link in links if link.split != "test"), links[0])
    findings.info(f"The layout is read as '{layout}'. For example, {example.annotation.file} labels {example.image}.")
    links = _link_splits(links, listing, findings)
    labelsets = assign_labelsets(links, listing.settings, findings)
    annotations: dict[str, dict[str, Annotation]] = defaultdict(dict)
    for labelset, members in labelsets.items():
        for link in members:
            annotations[link.image][labelset] = link.annotation
    splits = {link.image: link.split for link in links}
    photos = _photos(listing, export)
    entries = [
        ImageEntry(name, listing.root / name, splits[name], annotations[name]) for name in photos if name in annotations
    ]
    entries += _unlabeled(listing, [name for name in photos if name not in annotations], entries, findings)
    entries += _from_elsewhere(listing, findings)
    named = [ImageEntry(printable(each.name), each.path, each.split, each.annotations) for each in entries]
    for name, count in Counter(each.name for each in named).items():
        if count > 1:
            findings.error(f"{count} images would share the name {name}. Rename one, or its folder.")
    return Inventory(layout, export, tuple(labelsets), named)


def _read_layout(listing: DatasetFiles, findings: Findings) -> tuple[Layout, AnnotationSet, list[Link]]:
    stated = listing.settings.layout
    found: dict[Layout, tuple[AnnotationSet, list[Link], Findings]] = {}
    failures, has_masks = Findings(), False
    for layout in (stated,) if stated else READERS:
        if layout in MASK_LAYOUTS and has_masks:
            continue
        own = Findings()
        export = READERS[layout](listing, own)
        has_masks |= export is not None and layout in MASK_LAYOUTS
        if export and (links := _link(listing, export, own)):
            found[layout] = export, links, own
        else:
            failures.items += own.items
    if len(found) == 1:
        ((layout, (export, links, own)),) = found.items()
        findings.items += own.items
        return layout, export, links
    if found:
        readings = " or as ".join(
            f"'{layout}' ({links[0].annotation.file}, …)" for layout, (_, links, _) in found.items()
        )
        findings.error(f"The annotations can be read as {readings}. Choose one with `layout` in dataset.yaml.")
    else:
        _report_unread(listing, failures)
        findings.items += [each for each in failures.items if each.level == "error"]
        hints = "".join(f" {each.message}" for each in failures.items if each.level == "warning")
        findings.error(
            f"No image with an annotation was found among {counted(len(listing.files), 'file')}. Put masks in masks/ "
            "and images of the same names in images/, or give an export from CVAT, Roboflow, labelme, COCO or YOLO "
            f"that includes its images.{hints}"
        )
    raise findings.failure()


def _photos(listing: DatasetFiles, export: AnnotationSet) -> list[str]:
    """A folder such as `segmentation` holds photos if its annotations lie beside them."""
    masks = {each.file for each in export.annotations if each.labels is None}
    homes = {folder_of(each.file) for each in export.annotations}
    return [
        name
        for name in listing.pictures
        if name not in masks and (describe(folder_of(name)).role not in ("mask", "other") or folder_of(name) in homes)
    ]


def _is_unlabeled(name: str, listing: DatasetFiles) -> bool:
    return describe(folder_of(name)).role == "unlabeled" or matches(name, listing.settings.unlabeled)


def _link(listing: DatasetFiles, export: AnnotationSet, findings: Findings) -> list[Link]:
    pairer = Pairer([name for name in _photos(listing, export) if not _is_unlabeled(name, listing)])
    batches: dict[tuple[str, str], list[Annotation]] = defaultdict(list)
    for each in export.annotations:
        batches[origin(each), each.variant].append(each)
    links, orphans = [], []
    for batch in batches.values():
        pairs = pairer.pair([each.refers_to for each in batch], exact=batch[0].labels is not None)
        for each in batch:
            if image := pairs.image_of.get(each.refers_to):
                links.append(Link(each, image, describe(folder_of(image)).split or describe(origin(each)).split))
            elif images := pairs.ambiguous.get(each.refers_to):
                findings.error(f"{each.file} could belong to any of {itemised(images)}. Rename or `skip` the others.")
            else:
                orphans.append(
                    each.file if each.file == each.refers_to else f"{stem_of(each.refers_to)} in {each.file}"
                )
    if orphans:
        findings.warning(
            f"Left out, as no image has a matching name ({counted(len(orphans), 'annotation')}): {itemised(orphans)}."
        )
    return links


def _link_splits(links: list[Link], listing: DatasetFiles, findings: Findings) -> list[Link]:
    """Gives all links of an image one split. dataset.yaml outweighs lists such as `test.txt`, and those folders."""
    claims: dict[str, set[Split]] = defaultdict(set)
    for link in links:
        claims[link.image] |= {link.split} if link.split else set()
    images = list(claims)
    claims |= _listed_splits(listing, images, findings)
    for image in images:
        if stated := {split for split, patterns in listing.settings.splits.items() if matches(image, patterns)}:
            claims[image] = stated
    if twice := [f"{image} ({' and '.join(sorted(claims[image]))})" for image in images if len(claims[image]) > 1]:
        findings.warning(f"Listed in two splits, and kept out of training: {itemised(twice)}.")
    final = {image: max(claims[image], key=_PRECEDENCE.index, default=None) for image in images}
    # A file of each split may describe the same image. That of its final split is kept.
    described = {link.image for link in links if link.split == final[link.image]}
    kept = [link for link in links if link.split in (None, final[link.image]) or link.image not in described]
    return [Link(link.annotation, link.image, final[link.image]) for link in kept]


def _listed_splits(listing: DatasetFiles, images: Sequence[str], findings: Findings) -> dict[str, set[Split]]:
    claims: dict[str, set[Split]] = defaultdict(set)
    pairer = Pairer(images)
    stems = set(map(stem_of, images))
    for name in listing.ending(".txt"):
        about = describe(stem_of(name))
        other_task = folder_of(name).lower().endswith(("imagesets/main", "imagesets/layout", "imagesets/action"))
        if not about.split or about.place not in ((), ("list",)) or other_task or stem_of(name) in stems:
            continue
        with findings.about(name):
            lines = [line.strip('"').replace("\\", "/") for line in listing.lines(name) if line]
            # Some lists give the mask after the image.
            paths = [line.split()[0] if suffix_of(line.split()[0]) in IMAGE_SUFFIXES else line for line in lines]
            found = pairer.pair([f"{folder_of(name)}/{path}" for path in paths], exact=True)
            for image in found.image_of.values():
                claims[image].add(about.split)
            if found.image_of:
                findings.info(f"{name} puts {counted(len(found.image_of), 'image')} in the {about.split} split.")
    return claims


def _unlabeled(
    listing: DatasetFiles, names: list[str], labelled: list[ImageEntry], findings: Findings
) -> list[ImageEntry]:
    homes = {folder_of(each.name) for each in labelled}
    meant = [name for name in names if _is_unlabeled(name, listing)]
    rest = [name for name in names if not _is_unlabeled(name, listing)]
    orphans = [name for name in rest if folder_of(name) in homes or describe(folder_of(name)).role == "image"]
    if orphans:
        findings.warning(
            f"Used as unlabelled, as they have no annotation ({counted(len(orphans), 'image')}): {itemised(orphans)}."
        )
    if strays := Counter(folder_of(name) or name for name in sorted(set(rest) - set(orphans))):
        findings.warning(
            f"These images are not used: {itemised(f'{where} ({count})' for where, count in strays.items())}. "
            "List them under `unlabeled`, `labelsets` or `skip` in dataset.yaml."
        )
    _report_unread(listing, findings)
    entries = [ImageEntry(name, listing.root / name) for name in meant]
    return entries + [ImageEntry(name, listing.root / name, describe(folder_of(name)).split) for name in orphans]


def _report_unread(listing: DatasetFiles, findings: Findings) -> None:
    if unread := [name for name in listing.files if suffix_of(name) in _UNREAD_SUFFIXES]:
        findings.warning(f"Not read, because of their format: {itemised(unread)}. Save them as JPEG or PNG.")
    videos = [name for name in listing.files if suffix_of(name) in VIDEO_SUFFIXES]
    if videos and not listing.settings.videos:
        findings.info(f"To take unlabelled frames from {itemised(videos)}, list them under `videos` in dataset.yaml.")


def _from_elsewhere(listing: DatasetFiles, findings: Findings) -> list[ImageEntry]:
    """Unlabelled folders outside the dataset's, and frames of videos. Their names hold no absolute path."""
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
