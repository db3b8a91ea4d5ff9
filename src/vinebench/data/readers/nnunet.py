"""nnU-Net's two-dimensional datasets: `imagesTr/x_0000.png`, `labelsTr/x.png`, and the classes in `dataset.json`."""

import re
from dataclasses import replace

from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.discovery.names import folder_of, stem_of
from vinebench.data.findings import Findings, itemised
from vinebench.data.masks.legend import IGNORED_LABEL, LegendEntry
from vinebench.data.readers.annotations import AnnotationSet, mask_file
from vinebench.data.readers.class_lists import with_class_lists
from vinebench.data.readers.drawings import malformed
from vinebench.errors import UserError

_MASK_FOLDER = re.compile(r"(?:^|/)labelst[rs]/", re.IGNORECASE)
_FURTHER_CHANNEL = re.compile(r"(?:^|/)imagest[rs]/.*_000[1-9]\.\w+$", re.IGNORECASE)


def read(listing: DatasetFiles, findings: Findings) -> AnnotationSet | None:
    names = [name for name in listing.pictures if _MASK_FOLDER.search(name)]
    if not names or not listing.named("dataset.json"):
        return None

    def image(name: str) -> str:
        return f"{folder_of(name)}/{stem}.png" if (stem := f"{stem_of(name)}_0000") in listing.stems else name

    masks = [mask_file(listing, name, refers_to=image(name)) for name in names]
    channels = [n for n in listing.pictures if _FURTHER_CHANNEL.search(n) and f"{stem_of(n)[:-1]}0" in listing.stems]
    if channels:
        findings.warning(f"Only the first file of each image, _0000, is used. Left out: {itemised(channels)}.")
    return replace(with_class_lists(listing, masks, {"dataset.json": _labels}, findings), unused=channels)


def _labels(listing: DatasetFiles, file: str) -> list[LegendEntry]:
    """Reads `labels`, which maps names to values in version 2, and values to names in version 1."""
    with malformed():
        labels = listing.json(file)["labels"]
        if any(isinstance(value, list) and len(value) != 1 for value in labels.values()):
            raise UserError("Its `labels` are regions that overlap. Give each class one value.")
        first_version = all(key.isdecimal() and isinstance(name, str) for key, name in labels.items())
        pairs = labels.items() if first_version else ((value, name) for name, value in labels.items())
        numbered = sorted((int(value[0] if isinstance(value, list) else value), name) for value, name in pairs)
    return [LegendEntry(IGNORED_LABEL if name == "ignore" else name, (value,)) for value, name in numbered]
