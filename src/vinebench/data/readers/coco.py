"""COCO JSON with polygons or run lengths, one file per split or one for all."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.discovery.names import describe
from vinebench.data.findings import Findings, itemised
from vinebench.data.readers.annotations import AnnotationSet
from vinebench.data.readers.shapes import (
    Drawing,
    Patch,
    Shape,
    drawn_export,
    malformed,
    points_of,
    polygons,
    rectangle,
    run_lengths,
)
from vinebench.errors import UserError
from vinebench.text import counted


def read(listing: DatasetFiles, findings: Findings) -> AnnotationSet | None:
    drawings: list[Drawing] = []
    labels: list[str] = []
    for name in sorted(listing.ending(".json"), key=lambda name: describe(name).split == "test"):
        with findings.about(name), malformed():
            data = listing.read(name)
            if b'"images"' in data and any(key in data for key in (b'"annotations"', b'"categories"', b'"file_name"')):
                content = listing.json(name)
                drawings += _drawings(name, content)
                labels += _labels(content)
    if not drawings:
        return None
    empty = [each.refers_to.rpartition("/")[2] for each in drawings if not each.shapes]
    unannotated = listing.settings.unannotated
    if unannotated == "unlabeled":
        drawings = [each for each in drawings if each.shapes]
    elif not unannotated and len(empty) > len(drawings) / 4:
        findings.error(
            f"{len(empty)} of {len(drawings)} images have no annotation. Either they show only background, or they "
            "were not labelled yet. Write `unannotated: background` or `unannotated: unlabeled` in dataset.yaml."
        )
    elif not unannotated and empty:
        findings.warning(
            f"Taken as all background, since they are listed with no annotation ({counted(len(empty), 'image')}): "
            f"{itemised(empty)}. If they were not labelled yet, write `unannotated: unlabeled` in dataset.yaml."
        )
    return drawn_export(listing, drawings, labels, findings)


def _labels(content: dict[str, Any]) -> list[str]:
    """Roboflow adds a parent category that nothing uses."""
    categories = sorted(content["categories"], key=lambda category: category["id"])
    used = {each["category_id"] for each in content.get("annotations", ())}
    parents = {each.get("supercategory") for each in categories if each.get("supercategory") != each["name"]}
    return [str(each["name"]) for each in categories if each["id"] in used or each["name"] not in parents]


def _drawings(name: str, content: dict[str, Any]) -> list[Drawing]:
    labels = {category["id"]: str(category["name"]) for category in content["categories"]}
    shapes = defaultdict(list)
    for each in content.get("annotations", ()):
        if "segments_info" in each:
            raise UserError("This is COCO panoptic, which is not read. Export COCO instances or masks instead.")
        if each["category_id"] not in labels:
            raise UserError(f"An annotation has the category {each['category_id']}, which `categories` lacks.")
        shapes[each["image_id"]].append(_shape(labels[each["category_id"]], each))
    if len({image["id"] for image in content["images"]}) < len(content["images"]):
        raise UserError("Several images share an id, so their annotations cannot be told apart. Export it again.")
    if lost := shapes.keys() - {image["id"] for image in content["images"]}:
        raise UserError(f"Annotations refer to the image ids {itemised(sorted(lost, key=str))}, which `images` lacks.")
    drawings = []
    for image in content["images"]:
        size = (int(image["width"]), int(image["height"])) if image.get("width") and image.get("height") else None
        path = image["file_name"].replace("\\", "/")
        drawings.append(Drawing(name, f"{name.rpartition('.')[0]}/{path}", shapes[image["id"]], size))
    return drawings


def _shape(label: str, annotation: dict[str, Any]) -> Shape:
    """`iscrowd` is not looked at: CVAT sets it on every mask painted with the brush."""
    outline = annotation.get("segmentation")
    if isinstance(outline, dict):
        return Shape(label, partial(_runs, outline))
    if outline and any(outline):
        parts = outline if isinstance(outline[0], list) else [outline]
        return Shape(label, partial(polygons, [points_of(part) for part in parts]))
    corner, size = points_of(annotation["bbox"])
    return Shape(label, partial(polygons, [rectangle(np.array([corner, corner + size]))]), is_box=True)


def _runs(encoded: dict[str, Any], width: int, height: int) -> Iterator[Patch]:
    if list(encoded["size"]) != [height, width]:
        raise UserError(f"A run-length mask has the size {encoded['size']}, but its image has [{height}, {width}].")
    counts = encoded["counts"]
    if isinstance(counts, str):
        yield 0, 0, run_lengths(encoded)
    elif sum(counts) == width * height and min(counts) >= 0:
        yield 0, 0, np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(width, height).T
    else:
        raise UserError("The run lengths of a mask do not add up to its size. Export it again.")
