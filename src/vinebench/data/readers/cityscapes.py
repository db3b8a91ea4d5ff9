"""Cityscapes, and exports in its form: `x_leftImg8bit.png` with `x_gtFine_labelIds.png` and its companions."""

import re

from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.discovery.names import folder_of, stem_of
from vinebench.data.findings import Findings
from vinebench.data.readers import class_lists
from vinebench.data.readers.annotations import AnnotationSet, mask_file

_MASK = re.compile(r"(.+)_gt(?:fine|coarse)_([a-z]+)")
_PREFERRED = ("labelTrainIds", "labelIds", "color")
"""The kinds of mask that hold classes. `label_colors.txt` lists the values of `labelIds`, not the training ids."""


def read(listing: DatasetFiles, findings: Findings) -> AnnotationSet | None:
    found = {name: match for name in listing.pictures if (match := _MASK.fullmatch(stem_of(name)))}
    kinds = _PREFERRED[1:] + _PREFERRED[:1] if listing.named("label_colors.txt") else _PREFERRED
    kind = next((each for each in kinds if any(match[2] == each.lower() for match in found.values())), None)
    if not kind or (listing.settings.labelsets and not any(map(listing.settings.in_labelsets, found))):
        return None
    if listing.settings.labelsets:
        chosen = list(filter(listing.settings.in_labelsets, found))
        chosen = [name for name in chosen if found[name][2] == kind.lower()] or chosen
    else:
        chosen = [name for name, match in found.items() if match[2] == kind.lower()]
        findings.info(f"Of the Cityscapes files for each image, the one that ends in '{kind}' is used as its mask.")

    def image(name: str) -> str:
        stem = f"{found[name][1]}_leftimg8bit"
        return f"{folder_of(name)}/{stem if stem in listing.stems else found[name][1]}.png"

    masks = [mask_file(listing, name, refers_to=image(name)) for name in chosen]
    export = class_lists.with_class_lists(listing, masks, {"label_colors.txt": class_lists.label_colors}, findings)
    return AnnotationSet(export.annotations, export.classes, unused=found.keys() - set(chosen))
