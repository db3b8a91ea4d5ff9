"""Label Studio's own export, "JSON": a list of tasks with polygons, brush masks, ellipses and rectangles."""

from collections import Counter
from functools import partial
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.discovery.names import suffix_of
from vinebench.data.findings import Findings, itemised
from vinebench.data.readers.annotations import AnnotationSet
from vinebench.data.readers.drawings import Drawing, drawn_export, malformed, path_in, with_original_names
from vinebench.data.readers.shapes import Patch, Shape, ellipse, points_of, rectangle, rotated
from vinebench.errors import UserError
from vinebench.media.images import IMAGE_SUFFIXES, natural_order

_AREAS = ("polygon", "brush", "magicwand", "ellipse", "rectangle")
_NOT_REGIONS = ("", "choices", "taxonomy", "textarea", "rating", "number", "datetime", "relation")
"""Kinds of result that say something about the image or a region. A plain `labels` result names another's class."""


def read(listing: DatasetFiles, findings: Findings) -> AnnotationSet | None:
    drawings: list[Drawing] = []
    for name in listing.ending(".json"):
        with findings.about(name), malformed():
            data = listing.read(name)
            if b'"data"' in data and b'"result"' in data and b'"value"' in data:
                content = listing.json(name)
                drawings += _drawings(name, content if isinstance(content, list) else [content], findings)
    if not any(drawing.shapes for drawing in drawings):
        return None
    if listing.settings.unannotated == "unlabeled":
        drawings = [drawing for drawing in drawings if drawing.shapes]
    labels = sorted({shape.label for each in drawings for shape in each.shapes}, key=natural_order)
    drawings = list(with_original_names(listing, drawings))
    return drawn_export(listing, drawings, labels, findings, layered=False, labels_listed=False)


def _drawings(name: str, tasks: list[dict[str, Any]], findings: Findings) -> list[Drawing]:
    """Returns a drawing for each task that someone submitted. A model's predictions are no annotations."""
    drawings, repeated, left_out = [], [], Counter[str]()
    for task in tasks:
        done = [each for each in task.get("annotations", task.get("completions", ())) if not each.get("was_cancelled")]
        if not done:
            continue
        image = _image_path(task["data"])
        repeated += [image.rpartition("/")[2]] * (len(done) > 1)
        results = max(done[::-1], key=lambda each: (bool(each.get("ground_truth")), each.get("updated_at") or ""))
        results = results["result"]
        left_out.update(kind for each in results if (kind := _kind(each)) not in (*_AREAS, *_NOT_REGIONS))
        regions = [each for each in results if _kind(each) in _AREAS]
        sizes = [(int(r["original_width"]), int(r["original_height"])) for r in regions if r.get("original_width")]
        shapes = [_shape(each, _label(each, results)) for each in regions]
        drawings.append(Drawing(name, path_in(name, image), shapes, sizes[0] if sizes else None))
    if repeated:
        findings.warning(
            f"These images have several annotations in {name}. The one marked as ground truth is used, or else the "
            f"latest: {itemised(repeated)}."
        )
    if areas := [kind for kind in left_out if kind not in ("keypoint", "timeline")]:
        raise UserError(f"Label Studio's regions of the kind {itemised(areas)} are not read. Use polygons or brushes.")
    if left_out:
        findings.warning(f"The {left_out.total()} key points in {name} have no area, and are left out.")
    return drawings


def _kind(result: dict[str, Any]) -> str:
    return result["type"].removesuffix("labels")


def _image_path(data: dict[str, Any]) -> str:
    """Returns the path in a task's address of its image, which may be an upload, a local file or in a bucket."""
    for value in (data.get("image"), *data.values()):
        if isinstance(value, str):
            address = urlsplit(value)
            path = parse_qs(address.query).get("d", [unquote(address.path)])[0]
            if suffix_of(path) in IMAGE_SUFFIXES:
                return path.lstrip("/")
    raise UserError("A task's `data` names no image file. Export a project of images.")


def _label(region: dict[str, Any], results: list[dict[str, Any]]) -> str:
    """Returns the region's class. Some labelling setups store it in another result, which has the same id."""
    for each in (region, *(other for other in results if other.get("id", 0) == region.get("id"))):
        if each["type"].endswith("labels") and (labels := each["value"].get(each["type"])):
            if len(labels) > 1:
                raise UserError(f"A region has the labels {itemised(labels)}, but a pixel has one class. Keep one.")
            return str(labels[0])
    raise UserError(f"The region '{region.get('id')}' has no label. Give it one in Label Studio, or delete it.")


def _shape(region: dict[str, Any], label: str) -> Shape:
    """Coordinates are percentages of the image's sides, and rotations turn about the point (x, y)."""
    value, kind = region["value"], _kind(region)
    if kind in ("brush", "magicwand"):
        corner = int(region.get("original_width") or 0), int(region.get("original_height") or 0)
        return Shape(label, paint=partial(_painted, bytes(value["rle"])), paint_corner=corner)
    if kind == "polygon":
        return Shape(label, [points_of(value["points"]) / 100], relative=True)
    size = np.array([region.get("original_width") or 1, region.get("original_height") or 1])
    keys = ("radiusX", "radiusY") if kind == "ellipse" else ("width", "height")
    anchor, extent = points_of([value[key] for key in ("x", "y", *keys)]) / 100 * size
    outline = ellipse(anchor, extent) if kind == "ellipse" else rectangle(np.array([anchor, anchor + extent]))
    outline = rotated(outline, value.get("rotation") or 0, anchor) / size
    return Shape(label, [outline], relative=True, is_box=kind == "rectangle")


def _painted(packed: bytes, width: int, height: int) -> Patch:
    """Decodes a brush mask, which is a run-length coded RGBA picture whose alpha says what is covered.

    The bit stream starts with the number of values, their width, and four widths for lengths. Each run then has a
    flag for "one value repeated", the index of its length's width, its length less one, and its values.
    """
    bits, position = f"{int.from_bytes(packed):0{8 * len(packed)}b}", 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        return int(bits[position - count : position], 2)

    total, value_bits, length_bits = take(32), take(5) + 1, [take(4) + 1 for _ in range(4)]
    if total != 4 * width * height:
        raise UserError(f"A brush mask has {total // 4:,} pixels, but its image is {width}×{height}.")
    values, lengths = [], []
    while total > 0:
        repeated, length = take(1), take(length_bits[take(2)]) + 1
        values += [take(value_bits) for _ in range(1 if repeated else length)]
        lengths += [length] if repeated else [1] * length
        total -= length
    levels = np.repeat(np.array(values, np.uint8), lengths)[3 : 4 * width * height : 4].reshape(height, width)
    return Patch(0, 0, levels > levels.max() // 2)  # The edges of strokes are smoothed.
