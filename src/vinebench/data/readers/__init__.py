"""One reader for each layout. A new layout is a file here, a line in `READERS` and a name in `Layout`."""

from collections.abc import Callable

from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.findings import Findings
from vinebench.data.readers import coco, folders, labelme, roboflow, vineyard, voc, yolo
from vinebench.data.readers.annotations import AnnotationSet
from vinebench.data.settings import Layout

READERS: dict[Layout, Callable[[DatasetFiles, Findings], AnnotationSet | None]] = {
    "vineyard": vineyard.read,
    "voc": voc.read,
    "roboflow": roboflow.read,
    "folders": folders.read,
    "coco": coco.read,
    "labelme": labelme.read,
    "yolo": yolo.read,
}
"""A reader returns None where it sees nothing of its layout."""

MASK_LAYOUTS: tuple[Layout, ...] = ("vineyard", "voc", "roboflow", "folders")
"""These read the same mask files, so the first that applies is taken."""
