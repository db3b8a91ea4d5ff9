"""CVAT's own export, "CVAT for images 1.1": one XML file with polygons, brush masks, ellipses and boxes."""

from collections import Counter
from functools import partial
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.discovery.names import describe
from vinebench.data.findings import Findings, itemised
from vinebench.data.readers.annotations import AnnotationSet
from vinebench.data.readers.drawings import Drawing, drawn_export, labelled_drawings, malformed, path_in
from vinebench.data.readers.shapes import Patch, Shape, alternating_runs, ellipse, points_of, rectangle, rotated
from vinebench.errors import UserError
from vinebench.media.images import MAX_PIXELS

_AREAS = ("polygon", "mask", "ellipse", "box")
_LABEL_TYPES = ("any", "polygon", "mask", "ellipse", "rectangle")


def read(listing: DatasetFiles, findings: Findings) -> AnnotationSet | None:
    drawings: list[Drawing] = []
    labels: list[str] = []
    for name in listing.ending(".xml"):
        with findings.about(name), malformed():
            data = listing.read(name)
            if b"<annotations" in data and b"<image " in data:
                root = _parse(data)
                drawings += [_drawing(name, image) for image in root.findall("image")]
                labels += _listed_labels(root)
                others = Counter(e.tag for e in root.findall("image/*") if e.tag not in (*_AREAS, "tag"))
                if others:
                    kinds = itemised(f"{kind} ({count})" for kind, count in others.items())
                    findings.warning(f"These shapes in {name} have no area, and are left out: {kinds}.")
    if not drawings:
        return None
    used = [shape.label for drawing in drawings for shape in drawing.shapes]
    drawings = labelled_drawings(listing, drawings, findings)
    return drawn_export(listing, drawings, labels + sorted(used), findings, layered=True, labels_listed=bool(labels))


def _parse(data: bytes) -> Element:
    try:
        return ElementTree.fromstring(data)
    except (ElementTree.ParseError, LookupError) as error:
        raise UserError(f"The file is not valid XML ({error}). Export it again.") from error


def _listed_labels(root: Element) -> list[str]:
    """Returns the labels that an area can have. The others are for tags and for the points of skeletons."""
    return [
        each.findtext("name", "")
        for each in root.findall("meta/*/labels/label")
        if each.findtext("type", "any") in _LABEL_TYPES and not each.findtext("parent")
    ]


def _drawing(name: str, image: Element) -> Drawing:
    areas = sorted((each for each in image if each.tag in _AREAS), key=lambda each: int(each.get("z_order", 0)))
    size = (int(image.attrib["width"]), int(image.attrib["height"])) if "width" in image.attrib else None
    subset = image.get("subset", "")  # The export of a project has a folder of images for each subset.
    path = path_in(name, f"{subset}/{image.attrib['name']}".lstrip("/"))
    return Drawing(name, path, [_shape(each) for each in areas], size, describe(subset).split)


def _shape(element: Element) -> Shape:
    def numbers(*keys: str) -> np.ndarray:
        return points_of([element.attrib[key] for key in keys])

    label, rotation = element.attrib["label"], float(element.get("rotation", 0))
    if element.tag == "polygon":
        return Shape(label, [points_of([pair.split(",") for pair in element.attrib["points"].split(";")])])
    if element.tag == "ellipse":
        centre, radii = numbers("cx", "cy", "rx", "ry")
        return Shape(label, [rotated(ellipse(centre, radii), rotation, centre)])
    if element.tag == "box":
        corners = numbers("xtl", "ytl", "xbr", "ybr")
        return Shape(label, [rotated(rectangle(corners), rotation, corners.mean(axis=0))], is_box=True)
    (left, top), (width, height) = numbers("left", "top", "width", "height").astype(int).tolist()
    if not 0 <= width * height <= MAX_PIXELS:
        raise UserError(f"A mask has the size {width}×{height}. Export it again.")
    paint = partial(_painted, element.attrib["rle"], left, top, width, height)
    return Shape(label, paint=paint, paint_corner=(left + width, top + height))


def _painted(runs: str, left: int, top: int, width: int, height: int, *_image_size: int) -> Patch:
    return Patch(left, top, alternating_runs([int(count) for count in runs.split(",")], height, width))
