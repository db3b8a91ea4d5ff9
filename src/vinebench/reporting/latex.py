"""Lays a table out for LaTeX so that it fits an A4 page, with no package but `booktabs`.

Long text is wrapped. A table that is still too wide is cut into panels that repeat its leading columns, and one that is
too long goes on in a further float. Nothing is scaled, because scaled type soon becomes too small to read.
"""

import math
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from rich.cells import cell_len

from vinebench.text import one_line

_TEXT_WIDTH = 345
"""In points: that of the `article` class on A4 paper at 10 pt, which is the narrowest of its sizes."""
_PAGE_LINES = 50
"""The lines of 10 pt that one float may take, with room left for its caption."""
_RULE_LINES = 2
"""The height of a panel's three rules and of the space below it."""
_PADDING = 3
_WRAP_WIDTHS = (330, 280, 240, 200, 165, 130, 105, 85)
"""In points. Text is wrapped at the first of these widths at which the table fits."""
_PANEL_WRAP_WIDTH = 130
"""For a table that fits at none of them. It holds most models' names on one line."""
_LONGEST_HEADING_WORD = 90
_MOST_WAITING_FLOATS = 10
"""LaTeX stops with an error when too many floats wait for a page."""
_LETTERS_BY_WIDTH = {2.9: " !',.:;[]ilfj-", 3.4: "()Irst", 3.8: "cez", 4.3: "*/0123456789ago", 4.8: "JSbdhknpquvxy"}
_LETTER_WIDTHS = {letter: width for width, letters in _LETTERS_BY_WIDTH.items() for letter in letters}
_LETTER_WIDTHS |= {"m": 7.1, "%": 7.1, "#": 7.1, "M": 7.8, "W": 8.8}
"""In points, for Computer Modern at 8 pt, rounded up."""
_OTHER_LETTER_WIDTH = 6.7
_BOLD = 1.16

_ESCAPES = str.maketrans(
    {character: rf"\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[*"}  # At the start of a row, `\\` would take them as its own.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}"}
    | {"×": r"$\times$", "±": r"$\pm$", "−": "$-$", "≤": r"$\leq$", "≥": r"$\geq$"}
)


def escape(text: str) -> str:
    """Returns LaTeX that prints this text as it is, on one line."""
    return one_line(text).translate(_ESCAPES).replace("--", "-{}-").replace("--", "-{}-")


@dataclass(frozen=True)
class Column:
    heading: str
    cells: Sequence[str]
    numeric: bool
    bold: Collection[int] = ()
    """The rows whose cells stand out."""
    wrap_at: float = math.inf
    """In points."""

    @cached_property
    def lines(self) -> list[list[str]]:
        """The lines of the heading, and then those of each cell."""
        cells = [_wrap(cell, self.wrap_at) for cell in self.cells]
        widest = max((_width(line) for lines in cells for line in lines), default=0)
        words = min(max(map(_width, self.heading.split()), default=0), _LONGEST_HEADING_WORD)
        return [_wrap(self.heading, max(widest, words, _width(self.heading) / 3)), *cells]

    @cached_property
    def width(self) -> float:
        rows = enumerate(self.lines, start=-1)
        return 2 * _PADDING + max(
            _width(line) * (_BOLD if row in self.bold else 1) for row, each in rows for line in each
        )

    def typeset(self, row: int) -> str:
        """Returns one cell as LaTeX. Row -1 is the heading."""
        lines = [rf"\textbf{{{escape(line)}}}" if row in self.bold else escape(line) for line in self.lines[row + 1]]
        if len(lines) == 1:
            return lines[0]
        opening = rf"\begin{{tabular}}[{'b' if row < 0 else 't'}]{{@{{}}{self.alignment}@{{}}}}"
        return opening + r"\\".join(lines) + r"\end{tabular}"

    @property
    def alignment(self) -> str:
        return "r" if self.numeric else "l"


def floats(title: str, columns: Sequence[Column], note: str, caveats: str) -> str:
    """Returns as many `table` environments as the columns need, each with the caveats, and the first with the note."""
    remarks = f"{note} {caveats}".strip()
    room = max(_PAGE_LINES // 4, _PAGE_LINES - len(_wrap(remarks, _TEXT_WIDTH)))
    pages: list[list[str]] = []
    used = room
    for panel in _panels(columns):
        for rows, height in _row_ranges(panel, room):
            if used + height > room:
                pages.append([])
                used = 0
            pages[-1].append(_tabular(panel, rows))
            used += height
    parts = []
    for number, tabulars in enumerate(pages):
        caption, below = (f"{title} (continued)", caveats) if number else (title, remarks)
        parts += [
            *([r"\clearpage"] if number and number % _MOST_WAITING_FLOATS == 0 else []),
            r"\begin{table}[tbp]",
            *([r"\addtocounter{table}{-1}"] if number else []),
            rf"\centering\sloppy\caption{{{escape(caption)}.}}",
            rf"\fontsize{{8}}{{10}}\selectfont\setlength{{\tabcolsep}}{{{_PADDING}pt}}",
            *(rf"\smallskip{tabular}\par" for tabular in tabulars),
            *([rf"\smallskip\raggedright {escape(below)}\par"] if below else []),
            r"\end{table}",
        ]
    return "\n".join(parts) + "\n"


def _panels(columns: Sequence[Column]) -> Iterator[list[Column]]:
    """Yields groups of columns that each fit the width of the page."""
    for wrap_at in _WRAP_WIDTHS:
        if _fits(wrapped := _wrapped(columns, wrap_at)):
            yield wrapped
            return
    wrapped = _wrapped(columns, _PANEL_WRAP_WIDTH)
    leading = wrapped[: _key_count(columns)]
    while not all(_fits([*leading, column]) for column in wrapped[len(leading) :]) and leading:
        leading.pop()
    panel = list(leading)
    for column in wrapped[len(leading) :]:
        if not _fits([*panel, column]):
            yield panel
            panel = list(leading)
        panel.append(column)
    yield panel


def _wrapped(columns: Sequence[Column], width: float) -> list[Column]:
    return [column if column.numeric else replace(column, wrap_at=width) for column in columns]


def _key_count(columns: Sequence[Column]) -> int:
    """Returns how many leading columns it takes to tell the rows apart."""
    for count in range(1, len(columns)):
        keys = list(zip(*(column.cells for column in columns[:count]), strict=True))
        if len(set(keys)) == len(keys):
            return count
    return 1


def _fits(columns: Sequence[Column]) -> bool:
    return sum(column.width for column in columns) <= _TEXT_WIDTH


def _row_ranges(panel: Sequence[Column], room: int) -> Iterator[tuple[range, int]]:
    """Yields runs of rows that take at most `room` lines with their heading, and the lines that each takes."""
    heading, *heights = (max(map(len, row)) for row in zip(*(column.lines for column in panel), strict=True))
    start, used = 0, heading + _RULE_LINES
    for row, height in enumerate(heights):
        if used + height > room and row > start:
            yield range(start, row), used
            start, used = row, heading + _RULE_LINES
        used += height
    yield range(start, len(heights)), used


def _tabular(panel: Sequence[Column], rows: range) -> str:
    import pandas as pd

    head, *body = ([column.typeset(row) for column in panel] for row in (-1, *rows))
    style = pd.DataFrame(body, columns=head).style.hide(axis="index")
    return style.to_latex(column_format="".join(column.alignment for column in panel), hrules=True).strip()


def _wrap(text: str, width: float) -> list[str]:
    """Breaks text into lines of at most `width` points, after a space or a sign where it can."""
    if _width(text) <= width:
        return [text]
    lines = [""]
    for word in re.split(r"(?<=[ :@/])(?! )", text):
        for piece in [word] if _width(word.rstrip()) <= width else word:
            if lines[-1] and _width((lines[-1] + piece).rstrip()) > width:
                lines.append("")
            lines[-1] += piece
    return [line.strip() for line in lines]


@lru_cache(maxsize=4096)
def _width(text: str) -> float:
    """Estimates the width of typeset text, in points. It errs on the wide side."""
    return sum(_LETTER_WIDTHS.get(letter) or _OTHER_LETTER_WIDTH * cell_len(letter) for letter in text)
