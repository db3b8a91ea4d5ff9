"""A table, and its forms for pandas, the terminal, CSV, Markdown, LaTeX and HTML. In each, users' text stays text.

pandas takes longer to import than most commands take to run, so the terminal's form does without it.
"""

import math
import re
import statistics
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from html import escape
from types import NoneType
from typing import TYPE_CHECKING

from rich.cells import cell_len, set_cell_size

from vinebench.reporting import latex
from vinebench.text import Cell, csv_cell, one_line

if TYPE_CHECKING:
    import pandas as pd


class Gain(float):
    """A difference between scores, which is shown with its sign."""


class Precise(float):
    """A number that is shown to three significant digits, as suits a p-value or a score of unknown scale."""


class Mean(float):
    """A mean over seeds or folds, which is shown with its standard deviation: `54.45 ± 6.58`."""

    deviation: float = math.nan

    @classmethod
    def of(cls, values: Iterable[float]) -> "Mean":
        """Returns the mean of the values that are not NaN. Their sample standard deviation needs two of them."""
        known = [float(value) for value in values if not math.isnan(value)]
        mean = cls(statistics.fmean(known) if known else math.nan)
        if len(known) > 1:
            mean.deviation = math.dist(known, [mean] * len(known)) / math.sqrt(len(known) - 1)
        return mean


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    """How to read the table."""
    caveats: Sequence[str] = ()
    """Warnings about the scores. Every form of the table carries them, even CSV."""
    marked: Collection[tuple[int, int]] = ()
    """The (row, column) of the cells that stand out: bold, or starred in the terminal."""

    @property
    def width(self) -> int:
        """The number of terminal columns that the rows of `text` need."""
        return len(self.text().split("\n")[2])

    def frame(self) -> "pd.DataFrame":
        """Returns the cells at full precision, as a DataFrame.

        A column of means is followed by one of their standard deviations, and the caveats fill a last column.
        """
        import pandas as pd

        columns = []
        for index, name in enumerate(self.columns):
            cells = [row[index] for row in self.rows]
            whole = any(type(cell) is int for cell in cells) and all(type(cell) in (int, NoneType) for cell in cells)
            columns.append(pd.Series(cells, name=name, dtype="Int64" if whole else None))  # Or a gap makes 8 into 8.0.
            deviations = [cell.deviation if isinstance(cell, Mean) else math.nan for cell in cells]
            if not all(map(math.isnan, deviations)):
                columns.append(pd.Series(deviations, name=f"{name} SD"))
        if self.caveats:
            columns.append(pd.Series([" ".join(self.caveats)] * len(self.rows), name="caveats"))
        return pd.concat(columns, axis=1) if columns else pd.DataFrame()

    def text(self) -> str:
        """Returns the table as aligned lines for a terminal."""
        head, *body = self._cells(one_line, "* {}".format)
        widths = [max(map(cell_len, column)) for column in zip(head, *body, strict=True)]
        numeric = self._numeric()

        def line(cells: list[str]) -> str:
            padded = (
                " " * (width - cell_len(cell)) + cell if right else set_cell_size(cell, width)
                for cell, width, right in zip(cells, widths, numeric, strict=True)
            )
            return "  ".join(padded).rstrip()

        lines = map(line, [head, ["-" * width for width in widths], *body])
        return "\n".join([one_line(self.title), *lines, *map(one_line, self._remarks())]) + "\n"

    def csv(self) -> str:
        """Returns `frame` as CSV, with text that a spreadsheet would run as a formula made harmless."""
        rows = [[csv_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in self.rows]
        frame = replace(self, rows=rows, caveats=list(map(csv_cell, self.caveats))).frame().rename(columns=csv_cell)
        return frame.to_csv(index=False, lineterminator="\n")

    def markdown(self) -> str:
        """Returns the title, a GitHub-flavoured table, and the remarks as paragraphs."""
        import pandas as pd

        head, *body = self._cells(_escape_markdown, "**{}**".format)
        alignment = ["right" if right else "left" for right in self._numeric()] if body else None
        grid = pd.DataFrame(body, columns=head).to_markdown(index=False, disable_numparse=True, colalign=alignment)
        return (
            "\n\n".join([f"**{_escape_markdown(self.title)}**", grid, *map(_escape_markdown, self._remarks())]) + "\n"
        )

    def latex(self) -> str:
        """Returns `table` environments that fit an A4 page. They need the `booktabs` package."""
        head, *body = self._cells(one_line, str)
        columns = [
            latex.Column(heading, [row[index] for row in body], right, {row for row, at in self.marked if at == index})
            for index, (heading, right) in enumerate(zip(head, self._numeric(), strict=True))
        ]
        return latex.floats(self.title, columns, self.note, " ".join(self.caveats))

    def html(self) -> str:
        """Returns a fragment for `style.css`, which scrolls sideways where it is wider than the page."""
        head, *body = self._cells(escape, "<mark>{}</mark>".format)
        classes = [' class="number"' if right else "" for right in self._numeric()]

        def line(tag: str, cells: list[str]) -> str:
            pairs = zip(classes, cells, strict=True)
            return f"<tr>{''.join(f'<{tag}{kind}>{cell}</{tag}>' for kind, cell in pairs)}</tr>"

        rows = "".join(line("td", cells) for cells in body)
        grid = f"<table><thead>{line('th', head)}</thead><tbody>{rows}</tbody></table>"
        return (
            f'<div class="table"><h3>{escape(self.title)}</h3><div class="scroll">{grid}</div>'
            f'<p class="note">{escape(" ".join(self._remarks()))}</p></div>'
        )

    def _remarks(self) -> list[str]:
        return list(filter(None, [self.note, *self.caveats]))

    def _numeric(self) -> list[bool]:
        return [not any(isinstance(row[index], str) for row in self.rows) for index in range(len(self.columns))]

    def _cells(self, quote: Callable[[str], str], mark: Callable[[str], str]) -> list[list[str]]:
        """Returns the headings and then the rows, as quoted text."""
        body = [[quote(shown(cell)) for cell in row] for row in self.rows]
        for row, column in self.marked:
            body[row][column] = mark(body[row][column])
        return [list(map(quote, self.columns)), *body]


def shown(cell: Cell) -> str:
    """Returns a cell as people read it: rounded, and with a dash for a missing value."""
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return "-"
    if isinstance(cell, Mean) and not math.isnan(cell.deviation):
        return f"{cell:.2f} ± {cell.deviation:.2f}"
    if isinstance(cell, Precise):
        return f"{cell:#.3g}" if abs(cell) < 10 else f"{cell:.2f}"
    if isinstance(cell, Gain):
        return f"{cell:+z.2f}" if abs(cell) >= 0.095 or cell == 0 else f"{cell:+.2g}"
    return f"{cell:.2f}" if isinstance(cell, float) else str(cell)


def _escape_markdown(text: str) -> str:
    """Escapes what Markdown would act on. An underscore inside a word is no emphasis, and is left alone."""
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))
