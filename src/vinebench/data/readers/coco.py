"""COCO JSON with polygons or run lengths, one file per split or one for all."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.discovery.names import describe
from vinebench.data.findings import Findings, itemised
from vinebench.data.readers.annotations import AnnotationSet
from vinebench.data.readers.drawings import (
    Drawing,
    drawn_export,
    labelled_drawings,
    malformed,
    path_in,
    with_original_names,
)
from vinebench.data.readers.shapes import Patch, Shape, alternating_runs, points_of, rectangle
from vinebench.errors import UserError


def read(listing: DatasetFiles, findings: Findings) -> AnnotationSet | None:
    drawings: list[Drawing] = []
    labels: list[str] = []
    for name in sorted(listing.ending(".json"), key=lambda name: describe(name).split == "test"):
        with findings.about(name), malformed():
            data = listing.read(name)
            if b'"segments_info"' in data:  # COCO panoptic is among the formats that are refused by name.
                continue
            if b'"images"' in data and any(key in data for key in (b'"annotations"', b'"categories"', b'"file_name"')):
                content = listing.json(name)
                labels += _labels(content)
                drawings += _drawings(name, content)
    if not drawings:
        return None
    drawings = list(with_original_names(listing, labelled_drawings(listing, drawings, findings)))
    return drawn_export(listing, drawings, labels, findings, layered=False)


def _labels(content: dict[str, Any]) -> list[str]:
    """Returns the names of the categories, without the unused parent category that Roboflow adds."""
    categories = sorted(content["categories"], key=lambda category: category["id"])
    used = {each["category_id"] for each in content.get("annotations", ())}
    parents = {each.get("supercategory") for each in categories if each.get("supercategory") != each["name"]}
    names = _category_names(categories)
    return [names[each["id"]] for each in categories if each["id"] in used or each["name"] not in parents]


def _category_names(categories: list[dict[str, Any]]) -> dict[object, str]:
    """Returns the names by id. Namesakes under different parents become `crop leaf` and `weed leaf`."""
    parents: dict[str, set[object]] = defaultdict(set)
    for each in categories:
        parents[each["name"]] |= {each.get("supercategory")} - {None, "", "none", each["name"]}
    return {
        each["id"]: f"{each.get('supercategory') or ''} {each['name']}".strip()
        if len(parents[each["name"]]) > 1
        else str(each["name"])
        for each in categories
    }


def _drawings(name: str, content: dict[str, Any]) -> list[Drawing]:
    labels = _category_names(content["categories"])
    shapes = defaultdict(list)
    for each in content.get("annotations", ()):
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
        drawings.append(Drawing(name, path_in(name, image["file_name"]), shapes[image["id"]], size))
    return drawings


def _shape(label: str, annotation: dict[str, Any]) -> Shape:
    """Reads run lengths, polygons or else the box. `iscrowd` is not looked at: CVAT sets it on every brush mask."""
    outline = annotation.get("segmentation")
    if isinstance(outline, dict):
        return Shape(
            label, paint=partial(_runs, outline), paint_corner=(int(outline["size"][1]), int(outline["size"][0]))
        )
    if outline and any(outline):
        parts = outline if isinstance(outline[0], list) else [outline]
        return Shape(label, [points_of(part) for part in parts])
    corner, size = points_of(annotation["bbox"])
    return Shape(label, [rectangle(np.array([corner, corner + size]))], is_box=True)


def _runs(encoded: dict[str, Any], width: int, height: int) -> Patch:
    if list(encoded["size"]) != [height, width]:
        raise UserError(f"A run-length mask has the size {encoded['size']}, but its image has [{height}, {width}].")
    counts = encoded["counts"]
    if isinstance(counts, str):
        return Patch(0, 0, coco_mask.decode(encoded).astype(bool))
    return Patch(0, 0, alternating_runs(counts, width, height).T)  # COCO counts column by column.
