"""What the values and colours of masks mean, and how a stored mask becomes class indices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from vinebench.data.dataset import IGNORE
from vinebench.data.findings import itemised
from vinebench.data.masks.raw import GREY, RawMask, Runs, hex_of
from vinebench.data.masks.snapping import LEAST_AREA, Snapped, snap
from vinebench.data.masks.survey import VOID_VALUES, Survey, all_values, holds_indices, in_color, palette_entries
from vinebench.errors import UserError

VOC_VOID = 0xC0E0E0
"""The packed colour in which Pascal VOC outlines objects. It is ignored."""
IGNORED_LABEL = "__ignore__"
"""In any labelling tool, what has this label is ignored."""

MaskEncoding = Literal["values", "colors", "shades"]
"""Exact values; the nearest class colour; or the nearest class value, in grey masks that were smoothed."""


@dataclass(frozen=True)
class LegendEntry:
    """A class, and the values and colours that stand for it in the user's masks."""

    name: str
    values: tuple[int, ...] = ()
    colors: tuple[int, ...] = ()
    """Each packed into one number, as by `pack`."""
    shown: int | None = None
    """The colour to draw it in, if not the first of `colors`."""
    labels: tuple[str, ...] = ()
    """The labelling tool's names for it."""

    def merged(self, other: "LegendEntry") -> "LegendEntry":
        return replace(
            self,
            values=tuple(dict.fromkeys(self.values + other.values)),
            colors=tuple(dict.fromkeys(self.colors + other.colors)),
            labels=tuple(dict.fromkeys(self.labels + other.labels)),
        )


@dataclass(frozen=True)
class Legend:
    classes: tuple[LegendEntry, ...]
    ignore: LegendEntry

    @cached_property
    def by_value(self) -> dict[int, int]:
        stated = {value: index for index, each in self._indexed for value in each.values}
        return dict.fromkeys(sorted(VOID_VALUES), IGNORE) | stated

    @cached_property
    def by_color(self) -> dict[int, int]:
        return {color: index for index, each in self._indexed for color in each.colors}

    @property
    def _indexed(self) -> list[tuple[int, LegendEntry]]:
        return [*enumerate(self.classes), (IGNORE, self.ignore)]

    def shared(self, codes: Literal["values", "colors"]) -> str:
        """Returns a message if two classes claim one value or colour."""
        owners: dict[int, str] = {}
        for _, each in self._indexed:
            for code in dict.fromkeys(getattr(each, codes)):
                if code in owners:
                    spelt = f"value {code}" if codes == "values" else f"colour {hex_of(code)}"
                    return f"'{owners[code]}' and '{each.name}' both have the {spelt}. Give it to one of them."
                owners[code] = each.name
        return ""

    def reading(self, surveys: Sequence[Survey]) -> MaskEncoding:
        """Decides how to read these masks, which are all of one kind."""
        has_values = any(each.values for each in self.classes)
        has_colors = any(each.colors for each in self.classes)
        kind, values = surveys[0].kind, all_values(surveys)
        if has_colors and not self.shared("colors") and self._colors_decide(surveys):
            return "colors"
        if has_values and not in_color(surveys):
            exact = kind == "palette" or holds_indices(surveys) or values <= self.by_value.keys()
            if exact and not any(each.lossy for each in surveys):
                return "values"
            if not has_colors or any(value > 32 for each in self.classes for value in each.values):
                if unlisted := sorted(_painted_values(surveys) - self.by_value.keys()):
                    raise UserError(
                        f"No class has the value {itemised(unlisted)}, which fills areas of the masks. List it under "
                        "`classes` or `ignore` in dataset.yaml."
                    )
                if min(np.diff(sorted(self.by_value))) < 16 and any(each.noisy for each in surveys):
                    raise UserError(
                        "The masks are JPEG or smoothed, which mixes up class values that lie close together. "
                        "Export them as PNG, with no smoothing."
                    )
                return "shades"
        if not has_colors:
            raise UserError("The masks hold colours, but the classes have none. Give each a `color` in dataset.yaml.")
        if kind != "palette" and holds_indices(surveys):
            raise UserError("Some masks hold colours and some indices. Give each class a `value` and a `color`.")
        if clash := self.shared("colors"):
            raise UserError(clash)
        return "colors"

    def _colors_decide(self, surveys: Sequence[Survey]) -> bool:
        """Returns whether to go by colour. Tools renumber palettes, so a class's exact colour outweighs an index."""
        if surveys[0].kind == "palette":
            entries = [(value, self.by_color.get(color), color) for value, color in palette_entries(surveys)]
            if len({color for *_, color in entries}) == 1:
                return False
            disagree = [color for value, index, color in entries if index not in (None, self.by_value.get(value))]
            return any(disagree) or all(index is not None for value, index, _ in entries if value != IGNORE)
        if surveys[0].kind == "grey" and (holds_indices(surveys) or all_values(surveys) == {0}):
            return False
        return all(color in self.by_color for each in surveys for color in each.colors.tolist())

    def convert(self, stored: RawMask, reading: MaskEncoding) -> Snapped:
        if reading == "shades":
            return snap(stored, {value * GREY: index for value, index in self.by_value.items() if value <= 255})
        if reading == "colors":
            return self._by_colors(stored)
        runs = Runs(stored.codes)
        values = (runs.codes & 255 if stored.kind == "rgb" else runs.codes).tolist()
        indices = runs.paint(np.array([self.by_value.get(value, IGNORE) for value in values], np.uint8))
        unknown = np.array([value not in self.by_value for value in values])
        if not unknown.any():
            return Snapped(indices, 0, np.zeros(0, bool))
        return Snapped(
            indices, 0, runs.paint(unknown), f"No class has the value {itemised(np.compress(unknown, values))}"
        )

    def _by_colors(self, stored: RawMask) -> Snapped:
        if stored.kind != "palette" or self.by_value[IGNORE] != IGNORE or not (void := stored.codes == IGNORE).any():
            return snap(stored, self.by_color, {VOC_VOID: IGNORE})
        color = int(stored.palette[IGNORE])
        snapped = snap(stored, self.by_color, {VOC_VOID: IGNORE, color: IGNORE})
        if color in stored.palette[:IGNORE]:  # A palette padded with black gives index 255 the background's colour.
            snapped.indices[void] = IGNORE
        return snapped


def _painted_values(surveys: Sequence[Survey]) -> set[int]:
    """Returns the values that fill an area of a crisp mask, and so are no blends."""
    crisp = [(each.values, each.flat) for each in surveys if not each.noisy and each.values is not None]
    return {value for values, flat in crisp for value in values[flat >= LEAST_AREA].tolist()}
