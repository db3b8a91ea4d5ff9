"""Reads the files that say which class each value or colour of a mask is."""

import csv
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.discovery.names import folder_of, nearest_above
from vinebench.data.findings import Findings, itemised
from vinebench.data.masks.legend import IGNORED_LABEL, VOC_VOID, Legend, LegendEntry
from vinebench.data.masks.raw import RawMask, pack
from vinebench.data.masks.survey import holds_indices, survey
from vinebench.data.readers.annotations import Annotation, AnnotationSet, by_name, class_name
from vinebench.data.settings import MAX_CLASSES, TOO_MANY_CLASSES
from vinebench.errors import UserError

Parser = Callable[[DatasetFiles, str], list[LegendEntry]]

_LEVEL = r"\s*([0-9]{1,3})\s*"
_LABELMAP_LINE = re.compile(rf"(.+?):(?:{_LEVEL},{_LEVEL},{_LEVEL}|\s*)(?::[^:]*){{0,2}}")
_COLOR_LINE = re.compile(r"([0-9]{1,3})[\s,]+([0-9]{1,3})[\s,]+([0-9]{1,3})[\s,]+(.+)")
_VALUE_HEADER = re.compile(r"pixel[\s_]*value", re.IGNORECASE)


def labelmap(listing: DatasetFiles, file: str) -> list[LegendEntry]:
    """Reads CVAT's lines `name:r,g,b::`. The colour is optional, and masks may hold the line's position instead."""
    classes: list[LegendEntry] = []
    for number, line in _entries(listing, file):
        match = _LABELMAP_LINE.fullmatch(line)
        if not match or (not match[2] and re.search(r":|[,;\t]\s*[0-9]", match[1])):  # That is a broken colour.
            raise UserError(f"Line {number} is not of the form name:r,g,b::.")
        colors = _color(match.groups()[1:], number) if match[2] else ()
        classes.append(LegendEntry(IGNORED_LABEL if colors == (VOC_VOID,) else match[1], (len(classes),), colors))
    return classes


def label_colors(listing: DatasetFiles, file: str) -> list[LegendEntry]:
    """Reads the lines `r g b name` of CamVid and Cityscapes exports. Masks may hold the line's position instead."""
    classes: list[LegendEntry] = []
    for number, line in _entries(listing, file):
        if match := _COLOR_LINE.fullmatch(line):
            classes.append(LegendEntry(match[4], (len(classes),), _color(match.groups()[:3], number)))
        elif any(word.isdecimal() for word in re.split(r"[\s,]+", line)):
            raise UserError(f"Line {number} is not of the form 'r g b name'.")
        else:
            classes.append(LegendEntry(line, (len(classes),)))
    return classes


def names_in_order(listing: DatasetFiles, file: str) -> list[LegendEntry]:
    """Reads one name a line, in index order, as labelme's converters write them. `__ignore__` has no index."""
    names = [line for _, line in _entries(listing, file) if line != IGNORED_LABEL]
    return [LegendEntry(name, (index,)) for index, name in enumerate(names)]


def pixel_values(listing: DatasetFiles, file: str) -> list[LegendEntry]:
    """Reads Roboflow's table, which is headed `Pixel Value, Class`. Rows above the header are passed over."""
    lines = listing.lines(file)
    start = next((index for index, line in enumerate(lines) if _VALUE_HEADER.search(line)), None)
    delimiter = max(",;\t|", key="".join(lines[start or 0 :][:1]).count)
    table = csv.reader((f"{line}\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    rows = [[cell.strip() for cell in row] for row in table]
    header = ["pixel value", "class"] if start is None else [cell.lower() for cell in rows[start]]
    values = next(index for index, cell in enumerate(header) if _VALUE_HEADER.search(cell))
    names = next((index for index, cell in enumerate(header) if re.fullmatch(r"class(?:[\s_]*name)?", cell)), None)
    if names is None:
        raise UserError("The header has no column 'Class'. It must be 'Pixel Value, Class'.")
    classes = []
    for number, row in list(enumerate(rows, 1))[0 if start is None else start + 1 :]:
        if not any(row) or (row[0].startswith("#") and not any(row[1:])) or [cell.lower() for cell in row] == header:
            continue
        value = row[values].removesuffix(".0") if len(row) > max(values, names) and row[names] else ""
        if not value.isdecimal():
            raise UserError(f"Line {number} does not hold a pixel value and a class. Correct or delete it.")
        # Roboflow does not quote a name that holds a comma.
        name = ", ".join(filter(None, row[names:])) if names == len(header) - 1 else row[names]
        classes.append(LegendEntry(name, (int(value),)))
    return sorted(classes, key=lambda each: each.values)


def with_class_lists(
    listing: DatasetFiles, masks: Sequence[Annotation], parsers: Mapping[str, Parser], findings: Findings
) -> AnnotationSet:
    """Returns the masks with the classes that the dataset's lists name. `parsers` are by the list's file name.

    If lists give one value or colour to different classes, each mask is read by the list that lies nearest above it.
    """
    lists = {}
    for file, parse in _lists_in_use(listing, masks, parsers).items():
        with findings.about(file):
            lists[file] = [replace(each, name=class_name(each.name)) for each in parse(listing, file)]
            if not lists[file]:
                raise UserError("It lists no class. Export it again, or delete it.")
    classes = by_name(each for entries in lists.values() for each in entries)
    if lists:
        findings.info(f"The classes are named by {itemised(lists)}.")
    if any(each.colors for each in classes) and not any(each.value for each in listing.settings.classes):
        _refuse_borrowed_numbers(masks, lists, findings)
    merged = Legend(tuple(classes), LegendEntry(IGNORED_LABEL))
    if len(set(map(tuple, lists.values()))) < 2 or not (merged.shared("values") or merged.shared("colors")):
        return AnnotationSet(list(masks), classes)
    if len(classes) > MAX_CLASSES:
        findings.error(f"The lists of classes name {len(classes):,} in all. {TOO_MANY_CLASSES}")
    indices, translated = {each.name: index for index, each in enumerate(classes)}, []
    for mask in masks:
        if own := nearest_above(mask.file, lists):
            by_name_there = {each.name: each for each in by_name(lists[own[0]])}
            legend = Legend(tuple(by_name_there.get(name, LegendEntry(name)) for name in indices), merged.ignore)
            translated.append(replace(mask, load=partial(_translated, mask, legend, own[0])))
        else:
            findings.error(f"{itemised(lists)} disagree, and none lies in a folder above {mask.file}. Put one there.")
    renumbered = [LegendEntry(e.name, (indices[e.name],), shown=next(iter(e.colors), None)) for e in classes]
    return AnnotationSet(translated, renumbered)


def _lists_in_use(
    listing: DatasetFiles, masks: Sequence[Annotation], parsers: Mapping[str, Parser]
) -> dict[str, Parser]:
    """Returns all lists of the first kind that the dataset has, after any other that is the nearest above a mask."""
    kinds = [files for name, parse in parsers.items() if (files := dict.fromkeys(listing.named(name), parse))]
    if len(kinds) < 2:
        return kinds[0] if kinds else {}
    every = {file: parse for files in kinds for file, parse in files.items()}
    one_per_folder = {folder_of(mask.file): mask.file for mask in masks}.values()
    nearest = {file for name in one_per_folder for file in nearest_above(name, every)[:1]}
    return {file: parse for file, parse in every.items() if file in nearest and file not in kinds[0]} | kinds[0]


def _refuse_borrowed_numbers(masks: Sequence[Annotation], lists: Collection[str], findings: Findings) -> None:
    """Adds an error if grey masks lie outside the export whose colours are listed. Its order need not be theirs."""
    homes = tuple(f"{folder_of(file)}/".lstrip("/") for file in lists)
    outside = [mask for mask in masks if not mask.file.startswith(homes)]
    if not 0 < len(outside) < len(masks):
        return
    for mask in {folder_of(mask.file): mask for mask in outside}.values():
        with suppress(UserError, OSError):  # It is reported when all masks are read.
            found = survey(mask.load(0, 0))
            if found.kind == "grey" or (found.kind == "rgb" and holds_indices([found])):
                findings.error(
                    f"{mask.file} holds values, and lies outside the export that {itemised(lists)} describes. Put a "
                    "class_names.txt in a folder above it, or give each class its `value` and `color` in dataset.yaml."
                )
                return


def _translated(mask: Annotation, legend: Legend, source: str, width: int, height: int) -> RawMask:
    stored = mask.load(width, height)
    converted = legend.convert(stored, legend.reading([survey(stored)]))
    if converted.fault:
        raise UserError(f"{converted.fault}. Correct the mask, or {source}.")
    return RawMask(converted.indices)


def _entries(listing: DatasetFiles, file: str) -> list[tuple[int, str]]:
    return [(number, line) for number, line in enumerate(listing.lines(file), 1) if line and not line.startswith("#")]


def _color(levels: Sequence[str], line: int) -> tuple[int]:
    red, green, blue = map(int, levels)
    if max(red, green, blue) > 255:
        raise UserError(f"Line {line} has a colour with a level above 255.")
    return (int(pack((red, green, blue))),)
