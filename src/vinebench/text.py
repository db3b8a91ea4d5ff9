"""Words for messages, and the escaping that keeps users' text from acting in a terminal or a spreadsheet."""

import math
import re
import unicodedata
from collections.abc import Sequence

Cell = str | int | float | None
"""A value in a table. None and NaN are both a missing value."""


def one_line(text: str) -> str:
    """Without line breaks, or the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def csv_cell(cell: str | float | None) -> str:
    if isinstance(cell, str):
        text = one_line(cell)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text  # Or a spreadsheet would run it.
    return "" if cell is None or math.isnan(cell) else str(cell)


def fold(text: str) -> str:
    """Returns the form in which two names are compared: without letter case, and with accents composed."""
    return unicodedata.normalize("NFC", text).casefold()


def listed(names: Sequence[str], most: int = 8) -> str:
    """`a, b and c`, or `a, b and 7 more`."""
    shown = [*names[:most], f"{len(names) - most} more"] if len(names) > most + 1 else list(names)
    return " and ".join(filter(None, (", ".join(shown[:-1]), *shown[-1:])))


def counted(count: int, noun: str) -> str:
    """Returns, for example, `1 image` or `1,200 classes`."""
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"
