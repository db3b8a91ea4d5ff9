"""A table, and its forms for the terminal, CSV, Markdown, LaTeX and HTML. In each, users' text stays text."""

import csv
import io
import math
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from html import escape

from rich.cells import cell_len, set_cell_size

from vinebench.text import Cell, csv_cell, one_line


class Gain(float):
    """Shown with its sign."""


class Precise(float):
    """Shown to three significant digits, as suits a p-value or a score of unknown scale."""


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    """How to read it."""
    caveats: Sequence[str] = ()
    """What must be said wherever it goes."""
    marked: Collection[tuple[int, int]] = ()
    """The (row, column) of the cells that stand out: bold, or starred in the terminal."""

    @property
    def width(self) -> int:
        """In a terminal's columns."""
        return len(self.text().split("\n")[2])

    def text(self) -> str:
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
        """Numbers at full precision. The caveats fill a last column, which keeps the file rectangular."""
        heading, caveats = (["caveats"], [" ".join(self.caveats)]) if self.caveats else ([], [])
        rows: list[list[Cell]] = [[*self.columns, *heading]]
        rows += [[*row, *caveats] for row in self.rows]
        output = io.StringIO()
        csv.writer(output, lineterminator="\n").writerows([csv_cell(cell) for cell in row] for row in rows)
        return output.getvalue()

    def markdown(self) -> str:
        head, *body = self._cells(_markdown, "**{}**".format)
        rule = ["---:" if right else "---" for right in self._numeric()]
        grid = "\n".join(f"| {' | '.join(cells)} |" for cells in (head, rule, *body))
        return "\n\n".join([f"**{_markdown(self.title)}**", grid, *map(_markdown, self._remarks())]) + "\n"

    def latex(self) -> str:
        """Needs the `booktabs` package."""
        head, *body = (" & ".join(cells) + r" \\" for cells in self._cells(latex, r"\textbf{{{}}}".format))
        caption = latex(" ".join([f"{self.title}.", *self._remarks()]))
        alignment = "".join("r" if right else "l" for right in self._numeric())
        opening = [
            r"\begin{table}",
            r"\centering\small",
            rf"\caption{{{caption}}}",
            rf"\begin{{tabular}}{{{alignment}}}",
        ]
        closing = [r"\end{tabular}", r"\end{table}", ""]
        return "\n".join([*opening, r"\toprule", head, r"\midrule", *body, r"\bottomrule", *closing])

    def html(self) -> str:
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
        """The heading and the rows, as text."""
        body = [[quote(shown(cell)) for cell in row] for row in self.rows]
        for row, column in self.marked:
            body[row][column] = mark(body[row][column])
        return [list(map(quote, self.columns)), *body]


def shown(cell: Cell) -> str:
    if cell is None or (isinstance(cell, float) and math.isnan(cell)):
        return "-"
    if isinstance(cell, Precise):
        return f"{cell:#.3g}" if abs(cell) < 10 else f"{cell:.2f}"
    if isinstance(cell, Gain):
        return f"{cell:+z.2f}" if abs(cell) >= 0.095 or cell == 0 else f"{cell:+.2g}"
    return f"{cell:.2f}" if isinstance(cell, float) else str(cell)


def latex(text: str) -> str:
    return one_line(text).translate(_LATEX)


_LATEX = str.maketrans(
    {character: rf"\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[*"}  # At the start of a row, `\\` would take them as its own.
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "×": r"$\times$"}
)


def _markdown(text: str) -> str:
    """An underscore inside a word is no emphasis, and is left alone."""
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text))
