"""The layouts that can be read. A new layout is a file here, and an entry in `LAYOUTS`."""

from collections.abc import Callable
from dataclasses import dataclass

from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.findings import Findings
from vinebench.data.readers import cityscapes, coco, cvat, folders, label_studio, labelme, nnunet, vineyard, yolo
from vinebench.data.readers.annotations import AnnotationSet


@dataclass(frozen=True)
class Layout:
    read: Callable[[DatasetFiles, Findings], AnnotationSet | None]
    """Returns None where it sees nothing of its layout."""
    mask_files: bool = False
    """Whether the annotations are mask files, and not shapes. Of such layouts, the first that applies is taken."""
    missing_images: str = "Export the dataset so that it includes its images, or put them in images/."
    """What to do if the annotations are there and their images are not."""


LAYOUTS = {
    "vineyard": Layout(vineyard.read, mask_files=True),
    "cityscapes": Layout(cityscapes.read, mask_files=True),
    "nnunet": Layout(nnunet.read, mask_files=True),
    "voc": Layout(folders.read_voc, mask_files=True),
    "roboflow": Layout(folders.read_roboflow, mask_files=True),
    "folders": Layout(folders.read, mask_files=True, missing_images="Put images of the same names in images/."),
    "coco": Layout(coco.read),
    "cvat": Layout(cvat.read, missing_images="Export it with 'Save images' on, so that it includes its images."),
    "label_studio": Layout(
        label_studio.read, missing_images="Label Studio's JSON export has no images. Copy them into images/ beside it."
    ),
    "labelme": Layout(
        labelme.read,
        missing_images="Copy each photo beside its JSON file. The copy in the file's `imageData` is not read.",
    ),
    "yolo": Layout(yolo.read),
}
"""By the name that `layout` has in dataset.yaml."""
