"""Finds the layout that a dataset is in, and pairs its annotations with their images."""

from collections import defaultdict
from dataclasses import dataclass

from vinebench.data.discovery.companions import maps_without_classes
from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.discovery.names import describe, folder_of, stem_of
from vinebench.data.discovery.pairing import Pairer
from vinebench.data.findings import Findings, itemised
from vinebench.data.labelsets import Link, origin
from vinebench.data.patterns import matches
from vinebench.data.readers import LAYOUTS
from vinebench.data.readers.annotations import Annotation, AnnotationSet
from vinebench.data.readers.unsupported import Format, find_unsupported
from vinebench.errors import UserError, choose
from vinebench.text import counted


@dataclass(frozen=True)
class Detected:
    layout: str
    export: AnnotationSet
    links: list[Link]
    photos: list[str]
    """All pictures that are photos, with an annotation or without."""


def detect_layout(listing: DatasetFiles, findings: Findings) -> Detected:
    """Tries each layout, or the one that dataset.yaml states. Raises unless exactly one gives labelled images."""
    unsupported = find_unsupported(listing)
    listing = _without_other_maps(listing, unsupported, findings)
    found: list[tuple[Detected, Findings]] = []
    faults, unpaired, has_masks = Findings(), [], False
    for name in _layouts_to_try(listing):
        layout, own = LAYOUTS[name], Findings()
        if layout.mask_files and has_masks:
            continue
        export = layout.read(listing, own)
        has_masks |= export is not None and layout.mask_files
        photos = _photos(listing, export) if export else []
        if export and (links := _link(listing, export, photos, own)):
            found.append((Detected(name, export, links, photos), own))
            continue
        faults.items += [each for each in own.items if each.level == "error"]
        if export and export.annotations and not own.failed:
            unpaired.append(
                f"No image was found for the {counted(len(export.annotations), 'annotation')} of the layout '{name}', "
                f"such as {_described(export.annotations[0])}. {layout.missing_images}"
            )
    if len(found) == 1:
        findings.items += found[0][1].items
        for fault in faults.items:
            findings.warning(f"Not used: {fault.message}")
        for form, file in unsupported.items():
            if not form.by_product:
                findings.warning(f"Not used: {file} is in a format that is not read: {form.title}.")
        return found[0][0]
    if found:
        readings = " or as ".join(f"'{each.layout}' ({each.links[0].annotation.file}, …)" for each, _ in found)
        findings.error(f"The annotations can be read as {readings}. Choose one with `layout` in dataset.yaml.")
    else:
        _explain_nothing_found(listing, unsupported, faults, unpaired, findings)
    raise findings.failure()


def is_unlabeled(name: str, listing: DatasetFiles) -> bool:
    """Returns whether an image lies where the user put the unlabelled ones."""
    return describe(folder_of(name)).role == "unlabeled" or matches(name, listing.settings.unlabeled)


def _layouts_to_try(listing: DatasetFiles) -> list[str]:
    try:
        return [choose("layout", listing.settings.layout, LAYOUTS)] if listing.settings.layout else list(LAYOUTS)
    except UserError as error:
        raise UserError(f"dataset.yaml: {error}") from error


def _without_other_maps(listing: DatasetFiles, unsupported: dict[Format, str], findings: Findings) -> DatasetFiles:
    """Drops the pictures that look like masks but hold no classes, unless dataset.yaml names them as a label set."""
    foreign = {name for form in unsupported for name in form.pictures(listing, unsupported[form])}
    maps = [name for name in maps_without_classes(listing.pictures) if name not in foreign]
    maps = [name for name in maps if not listing.settings.in_labelsets(name)]
    folders = {folder_of(n) for n in listing.pictures if not listing.settings.in_labelsets(n) and n not in foreign}
    folders = {each for each in folders if describe(each).role == "other"}
    if maps or folders:
        passed_over = itemised([*sorted(folders), *maps])
        findings.info(f"Not used as masks, since their names say that they hold no classes: {passed_over}.")
    return listing.without({*foreign, *maps})


def _explain_nothing_found(
    listing: DatasetFiles, unsupported: dict[Format, str], faults: Findings, unpaired: list[str], findings: Findings
) -> None:
    named = {form: file for form, file in unsupported.items() if not form.by_product}
    findings.items += faults.items
    for form, file in (named or ({} if faults.failed or unpaired else unsupported)).items():
        findings.error(f"{file} is in a format that is not read: {form.title}. {form.advice}")
    for message in () if named else unpaired:
        findings.error(message)
    if not findings.failed:
        findings.error(
            f"No annotation was found among {counted(len(listing.files), 'file')}. Put masks of classes in masks/ and "
            "images of the same names in images/, or give an export of CVAT, Label Studio, Roboflow, labelme, COCO or "
            "YOLO that includes its images. If the masks are there under other names, give them under `labelsets` in "
            "dataset.yaml."
        )
    if unread := listing.unread_pictures:
        findings.error(f"Not read, because of their format: {itemised(unread)}. Save them as JPEG or PNG.")


def _photos(listing: DatasetFiles, export: AnnotationSet) -> list[str]:
    """Returns the pictures that are no masks. A folder such as `segmentation` holds photos if it holds both."""
    masks = {each.file for each in export.annotations if each.labels is None} | set(export.unused)
    homes = {folder_of(each.file) for each in export.annotations}
    return [
        name
        for name in listing.pictures
        if name not in masks and (describe(folder_of(name)).role not in ("mask", "other") or folder_of(name) in homes)
    ]


def _link(listing: DatasetFiles, export: AnnotationSet, photos: list[str], findings: Findings) -> list[Link]:
    pairer = Pairer([name for name in photos if not is_unlabeled(name, listing)])
    batches: dict[tuple[str, str], list[Annotation]] = defaultdict(list)
    for each in export.annotations:
        batches[origin(each), each.variant].append(each)
    links, orphans = [], []
    for batch in batches.values():
        pairs = pairer.pair([each.refers_to for each in batch], exact=batch[0].labels is not None)
        for each in batch:
            if image := pairs.image_of.get(each.refers_to):
                split = each.split or describe(folder_of(image)).split or describe(origin(each)).split
                links.append(Link(each, image, split))
            elif images := pairs.ambiguous.get(each.refers_to):
                findings.error(f"{each.file} could belong to any of {itemised(images)}. Rename or `skip` all but one.")
            else:
                orphans.append(_described(each))
    if orphans:
        findings.warning(
            f"Left out, as no image has a matching name ({counted(len(orphans), 'annotation')}): {itemised(orphans)}."
        )
    return links


def _described(annotation: Annotation) -> str:
    is_own_file = annotation.labels is None or annotation.file == annotation.refers_to
    return annotation.file if is_own_file else f"{stem_of(annotation.refers_to)} in {annotation.file}"
