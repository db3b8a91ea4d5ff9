"""The cells of a CSV file as spreadsheets save it: any delimiter, either decimal mark."""

import csv
import io
import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import charset_normalizer

from vinebench.errors import UserError

MAX_BYTES = 5_000_000
DecimalMark = Literal["point", "comma"]
Place = tuple[int, int]
"""A cell's line, counted from 1, and its column."""

_NUMBER = r"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d{{1,2}})?"
_PATTERNS: dict[DecimalMark, re.Pattern[str]] = {
    "point": re.compile(_NUMBER.format(mark=".", group=",")),
    "comma": re.compile(_NUMBER.format(mark=",", group=".")),
}
_DECORATION = re.compile(r" ?(?:%|\*|†|(?:±|\+/?-) ?[\d.,]+|\([\d.,±]+\))")
"""What follows a score in a paper's table: a unit, a footnote, a spread or a rank."""
_MISSING = frozenset({"", "-", "--", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none", "failed"})


def read_rows(path: Path) -> dict[int, list[str]]:
    """The rows that are not empty, by line, and all of one length."""
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Give a CSV file.") from error
    if len(data) > MAX_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB. Keep the scores alone.")
    text = charset_normalizer.from_bytes(data, threshold=1.0, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None or "\0" in str(text):
        raise UserError(f"{path} is not a text file. Save the sheet as CSV UTF-8.")
    try:
        return max((_split(str(text), delimiter) for delimiter in "\t;,|"), key=_count_numbers)
    except csv.Error as error:
        raise UserError(f"{path} is not a CSV file ({error}). Save the sheet as CSV UTF-8.") from error


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING


def is_number(cell: str) -> bool:
    bare = _bare(cell)
    return any(pattern.fullmatch(bare) for pattern in _PATTERNS.values())


def numbers(cells: Mapping[Place, str], decimal: DecimalMark | None) -> dict[Place, float]:
    """The cells' values, under the one decimal mark that reads them all."""

    def fault(place: Place, problem: str) -> UserError:
        return UserError(f"Line {place[0]}, column {place[1] + 1}: '{cells[place]}' {problem}")

    marks = [decimal] if decimal else list(_PATTERNS)
    for place, cell in cells.items():
        if not is_number(cell):
            raise fault(place, "is not a number. Correct it, or leave the cell empty if there is no score.")
        marks = [mark for mark in marks if _PATTERNS[mark].fullmatch(_bare(cell))]
        if not marks:
            raise fault(place, "has another decimal mark than the rest. Use either points or commas throughout.")
    readings = [{place: _value(cell, mark) for place, cell in cells.items()} for mark in marks]
    if len(readings) == 2 and readings[0] != readings[1]:  # Each cell is like 1,234 or like 987.
        if not all(re.search("[.,]", _bare(cell)) for cell in cells.values()):
            place = next(place for place in cells if readings[0][place] != readings[1][place])
            raise fault(place, "could be a fraction or thousands. Say which with --decimal point or --decimal comma.")
        readings.sort(key=lambda reading: sum(map(abs, reading.values())))
    values = readings[0]
    fractions = [place for place, cell in cells.items() if "%" not in cell and 0 < abs(values[place]) <= 1]
    if fractions and any("%" in cell for cell in cells.values()):
        raise fault(fractions[0], "stands among percentages. Write all scores as percentages, or none.")
    return values


def _split(text: str, delimiter: str) -> dict[int, list[str]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    rows = {line: [" ".join(cell.split()) for cell in row] for line, row in enumerate(reader, start=1)}
    width = max((index + 1 for row in rows.values() for index, cell in enumerate(row) if cell), default=0)
    if len(rows) * width > MAX_BYTES:
        raise csv.Error("its rows differ widely in length")
    return {line: (row + [""] * width)[:width] for line, row in rows.items() if any(row)}


def _count_numbers(rows: dict[int, list[str]]) -> int:
    """Of the first rows. A row that splits wrongly at decimal commas has more cells than the heading."""
    first = list(rows.values())[:200]
    named = max((sum(not is_missing(cell) and not is_number(cell) for cell in row) for row in first), default=0)
    return sum(min(named + 1, sum(map(is_number, row))) for row in first)


def _bare(cell: str) -> str:
    return _DECORATION.sub("", cell.replace("−", "-").replace("\u2019", "'")).lstrip("'")


def _value(cell: str, mark: DecimalMark) -> float:
    digits = re.sub("[ ',]" if mark == "point" else "[ '.]", "", _bare(cell))
    value = float(digits.replace(",", "."))
    if not math.isfinite(value * value):
        raise UserError(f"'{cell[:20]}' is too large for a score. Correct it.")
    return value
