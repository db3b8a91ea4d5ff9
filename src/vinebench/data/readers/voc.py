"""Pascal VOC, and CVAT's "Segmentation mask" export, which adds `labelmap.txt`."""

import re
from dataclasses import replace

from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.findings import Findings
from vinebench.data.masks.legend import VOC_VOID, LegendEntry
from vinebench.data.masks.raw import pack
from vinebench.data.readers import folders
from vinebench.data.readers.annotations import AnnotationSet, by_name
from vinebench.errors import UserError

_LINE = re.compile(r"(.+?):\s*([0-9]{1,3})\s*,\s*([0-9]{1,3})\s*,\s*([0-9]{1,3})\s*(?::.*)?")


def read(listing: DatasetFiles, findings: Findings) -> AnnotationSet | None:
    labelmaps = listing.named("labelmap.txt")
    if not labelmaps and not any("segmentationclass" in name.lower() for name in listing.pictures):
        return None
    export = folders.read(listing, findings)
    lists = []
    for name in labelmaps:
        with findings.about(name):
            lists.append(_labelmap(listing.lines(name)))
    if not export or not lists:
        return export
    if all(each == lists[0] for each in lists):
        # CVAT can also write the positions in this list, in place of the colours.
        lists = [[replace(each, values=(index,)) for index, each in enumerate(lists[0])]]
    classes = by_name(each for labelmap in lists for each in labelmap)
    return replace(export, classes=[each for each in classes if each.colors != (VOC_VOID,)])


def _labelmap(lines: list[str]) -> list[LegendEntry]:
    classes = []
    for number, line in enumerate(lines, 1):
        if line and not line.startswith("#"):
            match = _LINE.fullmatch(line)
            if not match or max(map(int, match.groups()[1:])) > 255:
                raise UserError(f"Line {number} is not of the form name:r,g,b::.")
            red, green, blue = map(int, match.groups()[1:])
            classes.append(LegendEntry(match[1], colors=(int(pack((red, green, blue))),)))
    return classes
