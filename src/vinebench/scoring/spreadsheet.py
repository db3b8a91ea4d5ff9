"""The cells of a CSV file as spreadsheets save it: any delimiter, either decimal mark."""

import io
import math
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import charset_normalizer
import pandas as pd

from vinebench.errors import UserError

MAX_BYTES = 5_000_000
MAX_COLUMNS = 2000
DecimalMark = Literal["point", "comma"]
Place = tuple[int, int]
"""A cell's line, counted from 1, and its column."""

_UNICODE = ["utf_8", "utf_16"]
"""The encodings that a file itself reveals. Nothing in one says whether the byte F8 is a Czech ř or a Danish ø."""
_NUMBER = r"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d{{1,2}})?"
_PATTERNS: dict[DecimalMark, re.Pattern[str]] = {
    "point": re.compile(_NUMBER.format(mark=".", group=",")),
    "comma": re.compile(_NUMBER.format(mark=",", group=".")),
}
_DECORATION = re.compile(r" ?(?:%|\*|†|(?:±|\+/?-) ?[\d.,]+|\([\d.,±]+\))")
"""What follows a score in a paper's table: a unit, a footnote, a spread or a rank."""
_MISSING = frozenset({"", "-", "--", "–", "—", "?", "na", "n/a", "#n/a", "nan", "null", "none", "failed"})


def read_rows(path: Path, encoding: str | None = None) -> dict[int, list[str]]:
    """Returns the rows that are not empty, by line, and all of one length."""
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}. Give a CSV file.") from error
    if len(data) > MAX_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB. Keep the scores alone.")
    text = charset_normalizer.from_bytes(
        data, threshold=math.inf, cp_isolation=[encoding] if encoding else _UNICODE
    ).best()
    if text is None:
        raise UserError(
            f"{path} is not {encoding or 'Unicode'} text. Save the sheet as CSV UTF-8, or name its encoding: Excel's "
            "plain CSV needs --encoding cp1252 in Western Europe and the Americas, and cp1250 in Central Europe."
        )
    if "\0" in str(text):
        raise UserError(f"{path} is not a text file. Save the sheet as CSV UTF-8.")
    tables = [rows for delimiter in "\t;,|" if (rows := _split(str(text), delimiter)) is not None]
    if not tables:
        raise UserError(
            f"{path} is not a CSV file: a quotation mark is not closed, or its rows differ widely in length. "
            "Save the sheet as CSV UTF-8."
        )
    return max(tables, key=_count_numbers)


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING


def is_number(cell: str) -> bool:
    bare = _bare(cell)
    return any(pattern.fullmatch(bare) for pattern in _PATTERNS.values())


def numbers(cells: Mapping[Place, str], decimal: DecimalMark | None) -> dict[Place, float]:
    """Returns the cells' values, under the one decimal mark that reads them all."""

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


def _split(text: str, delimiter: str) -> dict[int, list[str]] | None:
    """Returns the rows as this delimiter parts them, or None if it makes no table."""
    filled = text.rstrip(f"{delimiter}\r\n ")  # A sheet can end in a million empty rows.
    lines = [line.rstrip(f"{delimiter}\n") for line in io.StringIO(filled, newline=None)] or [""]
    width = max(line.count(delimiter) for line in lines) + 1
    if len(lines) * width > MAX_BYTES or width > MAX_COLUMNS:
        return None
    try:
        frame = pd.read_csv(
            io.StringIO("\n".join([delimiter * width, *lines])),  # The first line tells pandas the width.
            sep=delimiter,
            header=None,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except pd.errors.ParserError:
        return None
    rows = ([" ".join(unicodedata.normalize("NFC", cell).split()) for cell in row] for row in frame.to_numpy().tolist())
    return {line: row for line, row in enumerate(rows) if any(row)}


def _count_numbers(rows: dict[int, list[str]]) -> int:
    """Counts the numbers in the first rows, up to the heading's width: splitting at decimal commas makes too many."""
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
