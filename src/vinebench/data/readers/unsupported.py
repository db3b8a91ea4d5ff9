"""Recognises the annotation formats that are not read, so that a message can name them and the export to choose."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.discovery.names import describe, folder_of, stem_of, suffix_of

_MAX_FILES = 50
"""Of each suffix in each folder. The files of one folder are of one format."""


@dataclass(frozen=True)
class Format:
    title: str
    suffixes: tuple[str, ...]
    marks: tuple[bytes, ...]
    """Regular expressions that all match the content of such a file."""
    advice: str
    pictures: Callable[[DatasetFiles, str], Iterable[str]] = lambda listing, file: ()
    """Finds the pictures that belong to such a file, and that would be misread as masks of classes."""
    by_product: bool = False
    """Whether it usually comes beside annotations that are read, so that it needs no mention then."""
    name: str = ""
    """A regular expression that the file's name must match."""


def _panoptic_masks(listing: DatasetFiles, file: str) -> list[str]:
    """Returns the PNGs of segment ids. By convention they lie in a folder that is named like the JSON file."""
    named = {stem_of(each.decode(errors="replace")) for each in re.findall(rb'"([^"]+\.png)"', listing.read(file))}
    masks = [n for n in listing.pictures if stem_of(n) in named and describe(folder_of(n)).role != "image"]
    masks = [name for name in masks if suffix_of(name) == ".png"]
    conventional = [n for n in masks if "panoptic" in folder_of(n).lower() or folder_of(n) == file.rpartition(".")[0]]
    return conventional or [name for name in masks if describe(folder_of(name)).role == "mask"]


def _supervisely_renderings(listing: DatasetFiles, _file: str) -> list[str]:
    return [name for name in listing.pictures if re.search(r"(?:^|/)masks_(?:human|instances)/", name)]


_LABEL_STUDIO = "In Label Studio, export the project as 'JSON', and put the images in images/ beside that file."
_LABEL_STUDIO_MASK = r"task-[0-9]+-annotation-[0-9]+-by-"
_COCO_INSTEAD = "Convert it to COCO with polygons or run lengths, or to masks of class indices."

FORMATS = (
    Format(
        "COCO panoptic",
        (".json",),
        (rb'"segments_info"',),
        "Its PNG files number objects, not classes. Export 'COCO 1.0' (instances) or 'Segmentation mask 1.1' instead.",
        _panoptic_masks,
    ),
    Format(
        "VGG Image Annotator (VIA)",
        (".json", ".csv"),
        (rb"shape_attributes|\"_via_",),
        "In VIA, choose Annotation, then 'Export Annotations (COCO format)'.",
    ),
    Format(
        "Supervisely",
        (".json",),
        (rb'"classTitle"',),
        "In Supervisely, export the project as COCO or as Pascal VOC.",
        _supervisely_renderings,
    ),
    Format("CVAT for video", (".xml",), (rb"<annotations", rb"<track "), "Export 'CVAT for images 1.1' instead."),
    Format(
        "Datumaro",
        (".json",),
        (rb'"items"', rb'"label_id"|"dm_format_version"'),
        "Export 'CVAT for images 1.1', 'COCO 1.0' or 'Segmentation mask 1.1' instead.",
    ),
    Format(
        "Label Studio's brush masks, whose names do not say which image they belong to",
        (".png", ".npy"),
        (),
        _LABEL_STUDIO,
        lambda listing, _file: [name for name in listing.pictures if re.search(_LABEL_STUDIO_MASK, name)],
        name=_LABEL_STUDIO_MASK,
    ),
    Format(
        "Label Studio's JSON-MIN or CSV",
        (".json", ".csv", ".tsv"),
        (rb"polygonlabels|brushlabels", rb'\A(?!(?s:.*)"result")'),
        _LABEL_STUDIO,
    ),
    Format("Labelbox", (".json", ".ndjson"), (rb'"data_row"|"Labeled Data"',), _COCO_INSTEAD),
    Format("V7 Darwin", (".json",), (rb'"slot_names"|darwin-json',), "In V7, export the dataset as COCO."),
    Format("LabelMe XML", (".xml",), (rb"<polygon>", rb"<pt>"), "Export 'CVAT for images 1.1' or COCO instead."),
    Format("GeoJSON", (".geojson", ".json"), (rb'"FeatureCollection"',), "Rasterise it to masks.", by_product=True),
    Format(
        "Cityscapes polygons",
        (".json",),
        (rb'"imgHeight"', rb'"polygon"'),
        "Add the masks, which are named *_gtFine_labelIds.png.",
        by_product=True,
    ),
    Format(
        "Pascal VOC boxes, which have no outlines",
        (".xml",),
        (rb"<bndbox>",),
        "Export polygons or masks, such as 'Segmentation mask 1.1'.",
        by_product=True,
    ),
    Format("an archive", (".zip", ".tar", ".gz", ".7z", ".rar"), (), "Unpack it first.", by_product=True),
)


def find_unsupported(listing: DatasetFiles) -> dict[Format, str]:
    """Returns each format that the dataset holds and that is not read, with one of its files."""
    suffixes = {suffix for each in FORMATS for suffix in each.suffixes}
    folders: dict[tuple[str, str], list[str]] = {}
    for name in listing.files:
        if suffix_of(name) in suffixes:
            folders.setdefault((folder_of(name), suffix_of(name)), []).append(name)
    found: dict[Format, str] = {}
    for (_, suffix), names in folders.items():
        fitting = [each for each in FORMATS if suffix in each.suffixes]
        for name in names[:_MAX_FILES]:
            data = listing.peek(name) if any(each.marks for each in fitting) else b""
            for each in fitting:
                if re.search(each.name, name) and all(re.search(mark, data) for mark in each.marks):
                    found.setdefault(each, name)
                    break
    return found
