"""labelme: one JSON file of shapes for each image."""

import base64
from functools import partial
from typing import Any

import numpy as np

from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.discovery.names import folder_of, stem_of
from vinebench.data.findings import Findings
from vinebench.data.masks.raw import read_stored
from vinebench.data.readers.annotations import AnnotationSet
from vinebench.data.readers.drawings import Drawing, drawn_export, malformed
from vinebench.data.readers.shapes import Patch, Shape, ellipse, points_of, rectangle
from vinebench.errors import UserError
from vinebench.media.images import natural_order

_PEN_RADIUS = 5
"""Half the width of points and lines, as in the masks that labelme itself makes."""


def read(listing: DatasetFiles, findings: Findings) -> AnnotationSet | None:
    stems = listing.stems
    drawings, unreadable = [], Findings()
    for name in listing.ending(".json"):
        with unreadable.about(name), malformed():
            if b'"shapes"' in listing.read(name):
                drawings.append(_drawing(name, listing.json(name), stems))
            elif stem_of(name) in stems:
                listing.json(name)  # It may be cut off before its shapes.
    if not drawings and not unreadable.failed:
        return None
    findings.items += unreadable.items
    labels = sorted({shape.label for each in drawings for shape in each.shapes}, key=natural_order)
    return drawn_export(listing, drawings, labels, findings, layered=True, labels_listed=False)


def _drawing(name: str, content: dict[str, Any], stems: set[str]) -> Drawing:
    """Reads one file. It labels the image of its own name, since renaming both leaves `imagePath` out of date."""
    image = str(content.get("imagePath") or name).replace("\\", "/").rpartition("/")[2]
    refers_to = name if stem_of(name) in stems else f"{folder_of(name)}/{image}"
    width, height = content.get("imageWidth"), content.get("imageHeight")
    size = (int(width), int(height)) if width and height else None
    return Drawing(name, refers_to, [_shape(each) for each in content["shapes"]], size)


def _shape(shape: dict[str, Any]) -> Shape:
    label = str(shape["label"])
    points, kind = points_of(shape["points"]), shape.get("shape_type") or "polygon"
    if kind == "mask":
        return Shape(label, paint=partial(_painted, shape["mask"], points), paint_corner=tuple(points.max(axis=0)))
    if kind in ("polygon", "quadrilateral", "rotation", "oriented_rectangle"):
        outlines = [points]
    elif kind == "rectangle":
        outlines = [rectangle(points)]
    elif kind == "circle":
        outlines = [ellipse(points[0], float(np.linalg.norm(points[1] - points[0])))]
    elif kind in ("point", "points", "line", "linestrip"):
        outlines = [ellipse(point, _PEN_RADIUS) for point in points]
        if kind.startswith("line"):
            outlines += map(_stroke, points, points[1:])
    else:
        raise UserError(f"The shape type '{kind}' is not read. Draw it as a polygon.")
    return Shape(label, outlines)


def _stroke(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    side = (end - start)[::-1] * (1, -1) * _PEN_RADIUS / max(float(np.linalg.norm(end - start)), 1e-9)
    return np.array([start + side, end + side, end - side, start - side])


def _painted(png: str, corners: np.ndarray, _width: int, _height: int) -> Patch:
    left, top = corners.min(axis=0).astype(int).tolist()
    return Patch(left, top, read_stored(base64.b64decode(png)).codes > 0)
