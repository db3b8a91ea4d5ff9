"""YOLO segmentation: a text file of normalised polygons for each image, and the names in `data.yaml`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from vinebench import yamlfile
from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.discovery.names import describe, folder_of, stem_of
from vinebench.data.findings import Findings
from vinebench.data.readers.annotations import AnnotationSet
from vinebench.data.readers.shapes import Drawing, Patch, Shape, drawn_export, malformed, points_of, polygons, rectangle
from vinebench.errors import UserError


def read(listing: DatasetFiles, findings: Findings) -> AnnotationSet | None:
    photos = [name for name in listing.pictures if describe(folder_of(name)).role in ("image", None)]
    stems = {stem_of(name) for name in photos}
    names = _names(listing, findings)
    texts = [name for name in listing.ending(".txt") if stem_of(name) != "classes"]
    # Without a list of names, a text file beside an image is more likely a note.
    folders = {folder_of(name) for name in texts if stem_of(name) in stems}
    folders = {folder for folder in folders if names or describe(folder).role == "mask"}
    files = [
        n for n in texts if folder_of(n) in folders and (stem_of(n) in stems or describe(folder_of(n)).role == "mask")
    ]
    if not files:
        return None
    drawings = []
    for name in files:
        # A file that has no image and is no annotation is a note.
        with (findings if stem_of(name) in stems else Findings()).about(name):
            rows = [(number, line.split()) for number, line in enumerate(listing.lines(name), 1) if line]
            drawings.append(Drawing(name, name, [_shape(number, fields, names) for number, fields in rows]))
    if listing.settings.unannotated == "background":
        drawings += _without_file(photos, files)
    used = sorted({shape.label for each in drawings for shape in each.shapes}, key=lambda label: (len(label), label))
    return drawn_export(listing, drawings, names.values() if names else used, findings, ordered=bool(names))


def _names(listing: DatasetFiles, findings: Findings) -> dict[int, str]:
    for name in (*listing.ending(".yaml"), *listing.ending(".yml")):
        with findings.about(name), malformed():
            if b"names" in listing.read(name) and (names := yamlfile.read_mapping(listing.root / name).get("names")):
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return dict(sorted((int(index), str(label)) for index, label in pairs))
    for name in listing.named("classes.txt", "obj.names"):
        with findings.about(name):
            return dict(enumerate(filter(None, listing.lines(name))))
    return {}


def _without_file(photos: list[str], files: list[str]) -> Iterator[Drawing]:
    def key(name: str) -> tuple[object, ...]:
        folder = describe(folder_of(name))
        return folder.split, folder.place, stem_of(name)

    have = set(map(key, files))
    return (Drawing(name, name, []) for name in photos if key(name) not in have)


def _shape(line: int, fields: list[str], names: dict[int, str]) -> Shape:
    try:
        index, points = int(fields[0].removesuffix(".0")), points_of(fields[1:])
    except ValueError as error:
        raise UserError(f"Line {line} is not a class number followed by pairs of coordinates.") from error
    if names and index not in names:
        raise UserError(f"Line {line} has the class {index}, which the list of names lacks.")
    if len(points) < 2 or not (np.abs(points - 0.5) <= 1).all():
        raise UserError(f"Line {line} is not a polygon with coordinates from 0 to 1.")
    is_box = len(points) == 2
    outline = rectangle(np.array([points[0] - points[1] / 2, points[0] + points[1] / 2])) if is_box else points
    return Shape(names.get(index, f"object_{index}"), partial(_scaled, outline), is_box)


def _scaled(outline: np.ndarray, width: int, height: int) -> Iterator[Patch]:
    return polygons([outline * (width, height)], width, height)
