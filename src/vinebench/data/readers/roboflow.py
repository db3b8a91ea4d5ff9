"""Roboflow's "Semantic Segmentation Masks" export."""

import csv
from dataclasses import replace

from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.findings import Findings
from vinebench.data.masks.legend import LegendEntry
from vinebench.data.readers import folders
from vinebench.data.readers.annotations import AnnotationSet, by_name
from vinebench.errors import UserError


def read(listing: DatasetFiles, findings: Findings) -> AnnotationSet | None:
    tables = listing.named("_classes.csv")
    if not tables:
        return None
    classes = []
    for name in tables:
        with findings.about(name):
            classes += _table(listing.lines(name))
    export = folders.read(listing, findings)
    return export and replace(export, classes=by_name(sorted(classes, key=lambda each: each.values)))


def _table(lines: list[str]) -> list[LegendEntry]:
    classes = []
    for number, row in enumerate(csv.reader(lines, skipinitialspace=True), 1):
        cells = [cell.strip() for cell in row if cell.strip()]
        if not cells or cells[0].lower() == "pixel value":
            continue
        if len(cells) < 2 or not cells[0].isdecimal():
            raise UserError(f"Line {number} is not a pixel value and a class, with a comma between them.")
        classes.append(LegendEntry(", ".join(cells[1:]), (int(cells[0]),)))
    return classes
