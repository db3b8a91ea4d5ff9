"""Settles a dataset's classes, from dataset.yaml, the labelling tool's list, the masks and an earlier version."""

import colorsys
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import reduce

from vinebench.data.dataset import IGNORE, SegmentClass
from vinebench.data.findings import Findings, itemised, printable
from vinebench.data.masks.legend import IGNORED_LABEL, Legend, LegendEntry
from vinebench.data.masks.raw import color_of, hex_of, pack
from vinebench.data.masks.survey import Survey, holds_indices, in_color, palette_entries
from vinebench.data.masks.unlisted import further_classes, infer_classes, warn_of_close_classes
from vinebench.data.settings import MAX_CLASSES, MAX_NAME_LENGTH, TOO_MANY_CLASSES, ClassSetting, Codes, Settings
from vinebench.errors import UserError, unknown
from vinebench.text import fold

BACKGROUND = "background"
_IGNORE = "ignore"
_REST = "*"


def settle_classes(
    settings: Settings,
    declared: Sequence[LegendEntry],
    surveys: Sequence[Survey],
    test_surveys: Sequence[Survey],
    earlier: Sequence[str],
    findings: Findings,
) -> Legend:
    """Returns the classes and what is ignored. `declared` is the labelling tool's list, and `earlier` the last names.

    Test masks can only append a class that no other mask and no list holds.
    """
    if unfit := [each.name for each in declared if not 0 < len(each.name) <= MAX_NAME_LENGTH]:
        problem = f"has more than {MAX_NAME_LENGTH} characters: {unfit[0][:40]}…" if unfit[0] else "is empty."
        raise UserError(f"The name of one of the labelling tool's classes {problem} Rename it.")
    tool = {each.name: replace(each, labels=(each.name,)) for each in declared}
    ignore = _resolve(_IGNORE, settings.ignore, tool)
    if IGNORED_LABEL in tool:
        ignore = ignore.merged(tool.pop(IGNORED_LABEL))
    if settings.classes and (tool or any(_has_codes(each) for each in settings.classes)):
        classes = [_resolve(each.name, each, tool) for each in settings.classes]
        classes, ignore = _with_the_rest(settings, classes, ignore, tool)
    elif tool:
        classes = [each for each in tool.values() if not _takes(ignore, each)]
        ignore = reduce(LegendEntry.merged, (each for each in tool.values() if _takes(ignore, each)), ignore)
        _warn_of_spellings([each.name for each in classes], findings)
    elif settings.classes:
        classes = _named_in_order([each.name for each in settings.classes], surveys, ignore, findings)
    else:
        classes = infer_classes(surveys, ignore, earlier, findings)
        findings.info(f"No list of classes was found, so they are numbered: {itemised(each.name for each in classes)}.")
        if further := further_classes(test_surveys, classes, ignore):
            findings.warning(
                f"Only test masks hold {itemised(each.name for each in further)}. Check that this is meant."
            )
            classes += further
        warn_of_close_classes(classes, findings)

    if len(classes) > MAX_CLASSES:
        raise UserError(f"The annotations have {len(classes):,} classes. {TOO_MANY_CLASSES}")
    if (settings.classes or tool) and not any(each.values for each in classes) and _some_hold_indices(surveys):
        classes = [replace(each, values=(index,)) for index, each in enumerate(classes)]
    legend = Legend(tuple(_in_earlier_order(classes, earlier)), ignore)
    if clash := legend.shared("values"):
        raise UserError(clash)
    if any(each.value and each.color for each in settings.classes):
        _check_palette(legend, surveys)
    return legend


def _warn_of_spellings(names: Sequence[str], findings: Findings) -> None:
    spellings = defaultdict(list)
    for name in names:
        spellings[fold(name)].append(name)
    for same in (each for each in spellings.values() if len(each) > 1):
        findings.warning(
            f"The labels {itemised(map(repr, same))} differ only in letter case, and are kept as separate classes. If "
            f"they are one, list all `classes` in dataset.yaml, and this one as `{same[0]}: [{', '.join(same)}]`."
        )


def _spelt_as(name: str, names: Collection[str]) -> str | None:
    """Returns `name` if it is among `names`, or else the only one of them that differs from it in letter case."""
    alike = [each for each in names if fold(each) == fold(name)]
    return printable(name) if printable(name) in names else alike[0] if len(alike) == 1 else None


def _check_palette(legend: Legend, surveys: Sequence[Survey]) -> None:
    """Raises if dataset.yaml gives a class the colour that the masks' palette has for another class's index."""
    entries = palette_entries(surveys)
    if len(entries) == len({value for value, _ in entries}) == len({color for _, color in entries}):
        for value, color in entries:
            if color and value != IGNORE and legend.by_color.get(color) not in (None, legend.by_value.get(value)):
                raise UserError(
                    f"In the masks, index {value} has the colour {hex_of(color)}, but dataset.yaml gives the two to "
                    "different classes. State the classes by `value` or by `color` alone."
                )


def _has_codes(codes: Codes) -> bool:
    return bool(codes.value or codes.color or codes.label)


def _some_hold_indices(surveys: Sequence[Survey]) -> bool:
    return any(holds_indices([each]) for each in surveys if each.kind != "palette")


def _resolve(name: str, codes: Codes, tool: dict[str, LegendEntry]) -> LegendEntry:
    """Returns the values and colours of a stated class. A colour beside a tool's label only says how to draw it."""
    if not tool and codes.label and all(label.isdecimal() for label in codes.label):  # Values that were put in quotes.
        codes = codes.model_copy(update={"value": (*codes.value, *map(int, codes.label)), "label": ()})
    colors = tuple(int(pack(color)) for color in codes.color)
    labels = [label for label in codes.label if label != _REST]
    if isinstance(codes, ClassSetting) and not codes.label and not codes.value:
        if _spelt_as(name, tool) or (tool and not colors):
            labels = [name]
        elif not colors:
            raise UserError(f"The class '{name}' has no value or colour. A colour such as \"#00ff00\" needs quotes.")
    for label in labels:
        if not _spelt_as(label, tool):
            hint = "" if tool else " These masks hold no names: give a `value` or a `color`."
            raise UserError(f"dataset.yaml: {unknown('label', label, (each.name for each in tool.values()))}{hint}")
    only_shown = bool(labels) and isinstance(codes, ClassSetting)
    own = LegendEntry(name, codes.value, () if only_shown else colors, shown=colors[0] if colors else None)
    return reduce(LegendEntry.merged, (tool[str(_spelt_as(label, tool))] for label in labels), own)


def _takes(taker: LegendEntry, label: LegendEntry) -> bool:
    same_code = set(taker.values) & set(label.values) or set(taker.colors) & set(label.colors)
    return label.name in taker.labels or bool(same_code)


def _with_the_rest(
    settings: Settings, classes: list[LegendEntry], ignore: LegendEntry, tool: dict[str, LegendEntry]
) -> tuple[list[LegendEntry], LegendEntry]:
    """Places the tool's labels that dataset.yaml leaves out. It adds the background, and raises for any other."""
    takers, stated = [*classes, ignore], [*settings.classes, settings.ignore]
    rest = [label for label in tool.values() if not any(_takes(taker, label) for taker in takers)]
    if (background := tool.get(_spelt_as(BACKGROUND, tool) or "")) in rest:
        rest.remove(background)
        named = [index for index, each in enumerate(classes) if fold(each.name) == BACKGROUND]
        if named:
            takers[named[0]] = takers[named[0]].merged(background)
        else:
            takers, stated = [background, *takers], [Codes(), *stated]
    for index, codes in enumerate(stated):
        if _REST in codes.label:
            takers[index], rest = reduce(LegendEntry.merged, rest, takers[index]), []
    if rest:
        raise UserError(
            f"dataset.yaml does not place the labels {itemised(each.name for each in rest)}. "
            f'List them under `classes` or `ignore`; "{_REST}" there takes all that are left.'
        )
    return takers[:-1], takers[-1]


def _named_in_order(
    names: list[str], surveys: Sequence[Survey], ignore: LegendEntry, findings: Findings
) -> list[LegendEntry]:
    """Gives bare names the masks' own values in rising order if those are as many, or else 0, 1, 2 and so on."""
    found = infer_classes(surveys, ignore, (), findings)
    if in_color(surveys) or not all(each.values for each in found):
        colors = [hex_of(each.colors[0]) for each in found]
        raise UserError(
            f"The masks hold the colours {itemised(colors)}, and dataset.yaml does not say which is which. "
            f'Write each class as `{names[0]}: "{colors[0] if colors else "#000000"}"`.'
        )
    if len(found) != len(names):
        by_value = {each.values: each for each in found}
        found = [by_value.get((value,), LegendEntry("", (value,))) for value in range(len(names))]
    classes = [replace(each, name=name) for each, name in zip(found, names, strict=True)]
    findings.info(f"The names are taken in order: {itemised(f'{each.name} is {each.values[0]}' for each in classes)}.")
    return classes


def _in_earlier_order(classes: list[LegendEntry], earlier: Sequence[str]) -> list[LegendEntry]:
    """Orders the classes so that each keeps its earlier index. New ones fill the free places."""
    names = [each.name for each in classes]
    kept = [*earlier[: len(classes)]]
    # A name that is still there keeps its place before another spelling of it may take that.
    places = {n: i for i, old in enumerate(kept) if (n := _spelt_as(old, names)) and (n == old or n not in kept)}
    placed = {places[each.name]: each for each in classes if each.name in places}
    others = (each for each in classes if each.name not in places)
    return [placed.get(index) or next(others) for index in range(len(classes))]


def segment_classes(legend: Legend) -> tuple[SegmentClass, ...]:
    """Returns the classes, each in its own colour or in one that is easy to tell from the others."""
    classes = []
    for index, each in enumerate(legend.classes):
        own = each.shown if each.shown is not None else next(iter(each.colors), None)
        if own is not None and (own == 0 or max(color_of(own)) >= 48):
            color = color_of(own)
        elif index == 0:
            color = (0, 0, 0)
        else:
            red, green, blue = colorsys.hsv_to_rgb(index * 0.382 % 1, (0.85, 1, 0.55)[index % 3], (1, 0.9)[index % 2])
            color = (round(255 * red), round(255 * green), round(255 * blue))
        classes.append(SegmentClass(name=each.name, color=color))
    return tuple(classes)


def class_settings(legend: Legend) -> tuple[ClassSetting, ...]:
    """Returns the classes as dataset.yaml states them."""
    return tuple(
        ClassSetting(name=each.name, label=each.labels)
        if each.labels
        else ClassSetting(name=each.name, value=each.values, color=tuple(map(color_of, each.colors)))
        for each in legend.classes
    )
