"""Writes images and masks as an archive in CVAT's format "Segmentation mask 1.1"."""

import io
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

import numpy as np
from PIL import Image

from vinebench.data.dataset import SegmentClass
from vinebench.text import one_line


def cvat_archive(classes: Sequence[SegmentClass], frames: Iterable[tuple[str, bytes, np.ndarray]], about: str) -> bytes:
    """`frames` are each a file name, the file, and its class indices."""
    colors = np.array([each.color for each in classes], np.uint8)
    labels = "".join(f"{_label(each.name)}:{','.join(map(str, each.color))}::\n" for each in classes)
    archive, stems = io.BytesIO(), []
    with zipfile.ZipFile(archive, "w") as files:
        for name, image, mask in frames:
            stems.append(PurePosixPath(name).stem)
            files.writestr(f"JPEGImages/{name}", image)
            with files.open(f"SegmentationClass/{stems[-1]}.png", "w") as file:
                Image.fromarray(colors[mask]).save(file, "PNG")
        files.writestr("ImageSets/Segmentation/default.txt", "".join(f"{stem}\n" for stem in stems))
        files.writestr("labelmap.txt", f"# The masks are model-labelled.\n# label:color_rgb:parts:actions\n{labels}")
        files.writestr("README", about)
    return archive.getvalue()


def _label(name: str) -> str:
    """In a label map, a colon ends the name and `#` starts a comment."""
    return re.sub(r"^#|:", "_", one_line(name).strip())
