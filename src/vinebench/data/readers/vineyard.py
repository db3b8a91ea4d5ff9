"""The S3CAV vineyard dataset as published: plain folders, with the classes that its README gives."""

from vinebench.data.builtin.download import REPOSITORY
from vinebench.data.builtin.sample import VINEYARD_CLASSES
from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.findings import Findings
from vinebench.data.masks.legend import LegendEntry
from vinebench.data.masks.raw import pack
from vinebench.data.readers import folders
from vinebench.data.readers.annotations import AnnotationSet

CREDIT = (
    f"S3CAV vineyard dataset ({REPOSITORY}), labelled by its authors at CNR-STIIMA. Milella, Marani, Petitti and Reina "
    "(2019), Computers and Electronics in Agriculture 156, 293–306."
)
_MARKS = ("Training/Ground Truth/BLDO labels/gt_", "Training/Ground Truth/OSO labels/gt_")


def read(listing: DatasetFiles, findings: Findings) -> AnnotationSet | None:
    if not any(mark in name for name in listing.pictures for mark in _MARKS):
        return None
    classes = [LegendEntry(name, colors=(int(pack(color)),)) for name, color in VINEYARD_CLASSES.items()]
    return AnnotationSet(folders.mask_files(listing), classes, name="vineyard", credit=CREDIT)
