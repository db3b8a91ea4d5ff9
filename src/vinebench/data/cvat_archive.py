"""Writes images and masks as an archive in CVAT's format "Segmentation mask 1.1"."""

import io
import itertools
import re
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

import numpy as np
from PIL import Image

from vinebench.data.dataset import IGNORE, Sample, SegmentClass
from vinebench.data.masks.legend import IGNORED_LABEL, VOC_VOID
from vinebench.data.masks.raw import color_of
from vinebench.text import fold, one_line


def cvat_archive(
    classes: Sequence[SegmentClass],
    frames: Iterable[tuple[str, bytes, np.ndarray]],
    about: str,
    model_labelled: bool = True,
) -> bytes:
    """Returns the ZIP file. `frames` are each a name from `file_names`, the image file, and its class indices.

    `about` becomes the README. Ignored pixels get the label `__ignore__`, which is read back as ignored.
    """
    labels = [(_label(each.name), each.color) for each in classes]
    colors = np.array([*(color for _, color in labels), *[color_of(VOC_VOID)] * (256 - len(labels))], np.uint8)
    archive, stems, has_ignored = io.BytesIO(), [], False
    with zipfile.ZipFile(archive, "w") as files:
        for name, image, mask in frames:
            stems.append(PurePosixPath(name).stem)
            has_ignored |= bool((mask == IGNORE).any())
            files.writestr(f"JPEGImages/{name}", image)
            with files.open(f"SegmentationClass/{stems[-1]}.png", "w") as file:
                Image.fromarray(colors[mask]).save(file, "PNG")
        labels += [(IGNORED_LABEL, color_of(VOC_VOID))] if has_ignored else []
        lines = ["# The masks are model-labelled."] if model_labelled else []
        lines += ["# label:color_rgb:parts:actions", *(f"{name}:{r},{g},{b}::" for name, (r, g, b) in labels)]
        files.writestr("ImageSets/Segmentation/default.txt", "".join(f"{stem}\n" for stem in stems))
        files.writestr("labelmap.txt", "".join(f"{line}\n" for line in lines))
        files.writestr("README", about)
    return archive.getvalue()


def file_names(samples: Sequence[Sample]) -> list[str]:
    """Returns a file name for each sample, without folders and with distinct stems, since CVAT pairs files by stem."""
    names, taken = [], set()
    for sample in samples:
        path = PurePosixPath(" ".join(sample.name.split()))
        stems = itertools.chain([path.stem], (f"{path.stem}~{number}" for number in itertools.count(2)))
        stem = next(each for each in stems if fold(each) not in taken)
        taken.add(fold(stem))
        names.append(stem + (".png" if sample.original else path.suffix))
    return names


def _label(name: str) -> str:
    """Replaces what a label map cannot hold: a colon ends the name there, and `#` starts a comment."""
    return re.sub(r"^#|:", "_", one_line(name).strip())
