"""Works out the classes of masks that come with no list of them."""

import itertools
import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from vinebench.data.findings import Findings, itemised
from vinebench.data.masks.legend import VOC_VOID, LegendEntry
from vinebench.data.masks.raw import GREY, color_of, hex_of, unpack
from vinebench.data.masks.snapping import find_colors
from vinebench.data.masks.survey import VOID_VALUES, Survey, all_values, holds_indices, in_color, palette_entries
from vinebench.data.settings import MAX_CLASSES, TOO_MANY_CLASSES
from vinebench.errors import UserError

_CLOSE = 12
_LEAST_LINE = 64


def infer_classes(
    surveys: Sequence[Survey], ignore: LegendEntry, known: Collection[str], findings: Findings
) -> list[LegendEntry]:
    """Returns the classes, named by value or colour so that more masks never rename one. `known` are older names."""
    classes = _candidates(surveys, ignore, by_color=in_color(surveys) or _palettes_are_renumbered(surveys))
    values = [each.values[0] for each in classes if each.values]
    for void in sorted(VOID_VALUES & set(values), reverse=True):
        others = [value for value in values if value != void]
        if f"class_{void}" in known or _is_class(void, others, surveys):
            findings.info(f"The masks hold {itemised(values)}, so {void} is read as a class, not as 'ignore'.")
        else:
            findings.info(f"The masks hold class indices and {void}, so {void} is read as 'ignore'.")
            classes, values = [each for each in classes if each.values != (void,)], others
    return classes


def further_classes(
    surveys: Sequence[Survey], classes: Sequence[LegendEntry], ignore: LegendEntry
) -> list[LegendEntry]:
    """Returns the classes in these masks that `classes` lacks."""
    colors = unpack(np.array([color for each in classes for color in each.colors], np.uint32))
    values = {value for each in classes for value in each.values}
    entries = {(value, color) for each in classes for value in each.values for color in each.colors}
    renumbered = any(
        color and (value, color) not in entries and color in {c for _, c in entries}
        for value, color in palette_entries(surveys)
    )
    by_color = not values or in_color(surveys) or renumbered
    slack = 48 if any(each.noisy for each in surveys) else 0

    def is_new(candidate: LegendEntry) -> bool:
        if by_color:
            return bool(len(colors)) and np.linalg.norm(colors - color_of(candidate.colors[0]), axis=1).min() > slack
        return all(abs(candidate.values[0] - value) > slack for value in values | VOID_VALUES)

    return [each for each in _candidates(surveys, ignore, by_color) if is_new(each)]


def warn_of_close_classes(classes: Sequence[LegendEntry], findings: Findings) -> None:
    """Warns of two colours or shades that the eye cannot tell apart, since one may be a slip of the colour picker."""
    values = [each.values[0] for each in classes if each.values]
    if values and (max(values) > 255 or min(filter(None, values), default=0) <= _CLOSE):
        return  # These are indices.
    colors = {e.name: color_of(e.values[0] * GREY if e.values else e.colors[0]) for e in classes}
    for (name, color), (other, its_color) in itertools.combinations(colors.items(), 2):
        if math.dist(color, its_color) <= _CLOSE < max(color + its_color):
            findings.warning(
                f"{name} and {other} look almost the same, and are kept as separate classes. If they are one, give "
                "both to one entry of `classes` in dataset.yaml."
            )


def _candidates(surveys: Sequence[Survey], ignore: LegendEntry, by_color: bool) -> list[LegendEntry]:
    if by_color:
        colors = sorted(set(find_colors(surveys)) - {VOC_VOID}, key=color_of)
        ignored = unpack(np.array(ignore.colors, np.uint32))
        colors = [color for color in colors if not (np.abs(ignored - color_of(color)).max(axis=1) <= 3).any()]
        classes = [LegendEntry(f"color_{hex_of(color)[1:]}", colors=(color,)) for color in colors]
    else:
        classes = _by_value(surveys, ignore)
    if len([each for each in classes if not VOID_VALUES & set(each.values)]) > MAX_CLASSES:
        raise UserError(
            f"The masks hold more than {MAX_CLASSES} {'colours' if by_color else 'values'}. {TOO_MANY_CLASSES} "
            "If they number objects, export masks of classes instead."
        )
    return classes


def _by_value(surveys: Sequence[Survey], ignore: LegendEntry) -> list[LegendEntry]:
    palette = dict(palette_entries(surveys).keys())
    values = all_values(surveys)
    if not palette and not holds_indices(surveys) and max(values, default=0) <= 255:
        if any(each.lossy for each in surveys) and max(values) < 48:
            raise UserError("The masks are class indices saved as JPEG, which mixes them up. Export them as PNG.")
        if len(values) <= MAX_CLASSES + 1 or any(each.noisy for each in surveys):
            values = {color // GREY for color in find_colors(surveys)} | _thin_lines(surveys)
    # Pillow's palette for an image that was given none is a ramp of greys, or all black.
    distinct = len(set(palette.values())) == len(palette) and any(c != v * GREY for v, c in palette.items())
    classes = [LegendEntry(f"class_{value}", (value,)) for value in sorted(values - set(ignore.values))]
    classes = [each for each in classes if palette.get(each.values[0]) not in ignore.colors]
    return [
        replace(each, colors=(palette[each.values[0]],)) if distinct and each.values[0] in palette else each
        for each in classes
    ]


def _thin_lines(surveys: Sequence[Survey]) -> set[int]:
    """Returns the values of crisp masks that form lines close to another value. A blend would lie well between two."""
    counts: Counter[int] = Counter()
    for each in surveys:
        if not each.noisy and each.values is not None:
            counts.update(dict(zip(each.values.tolist(), each.counts.tolist(), strict=True)))
    common = [value for value, count in counts.items() if count >= _LEAST_LINE]
    blended = len(counts) - len(common) > 1 or any(each.noisy for each in surveys)
    return set() if blended else {v for v in common if any(0 < abs(v - other) <= _CLOSE for other in common)}


def _palettes_are_renumbered(surveys: Sequence[Survey]) -> bool:
    """Returns whether each file has a palette of its own, as image editors make them, so that colours count."""
    entries = [(value, color) for value, color in palette_entries(surveys) if value not in VOID_VALUES]
    indices, colors = {value for value, _ in entries}, {color for _, color in entries}
    if len(entries) == len(indices):
        return any(each.noisy for each in surveys) and max(indices, default=0) > 32 and len(colors) > 32
    if len(entries) > len(colors):
        return True
    index = next(value for value in sorted(indices) if sum(each == value for each, _ in entries) > 1)
    raise UserError(
        f"Index {index} has the colours {itemised(hex_of(color) for value, color in entries if value == index)} in "
        "different masks. Either the indices are the classes or the colours are. List `classes` in dataset.yaml, "
        "each with its `value` or with its `color`."
    )


def _is_class(void: int, others: list[int], surveys: Sequence[Survey]) -> bool:
    if not any(others) or (any(each.noisy for each in surveys) and not holds_indices(surveys)):
        return True
    steps = np.diff([0, *filter(None, others), void])
    if steps.max() - steps.min() <= 2:
        return steps.min() > 2
    if max(others) <= max(32, 3 * len(others)):
        held = [set(each.values.tolist()) for each in surveys if each.values is not None and void in each.values]
        never_together = others == [0, 1] and not any(1 in values for values in held)
        if not (never_together and len(held) >= max(2, len(surveys) / 4)):
            return False
    raise UserError(
        f"The masks hold {itemised([*others, void])}. Either {void} is a class, alone or merged with another value, "
        f"or it marks pixels to ignore. In dataset.yaml, give it under `classes`, or write `ignore: {void}`."
    )
