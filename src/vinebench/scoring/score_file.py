"""A user's own table of scores, with a row for each block and a column for each method."""

import re
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from vinebench.errors import UserError
from vinebench.scoring import spreadsheet, summary_rows
from vinebench.stats.grid import Grid
from vinebench.text import listed

MAX_METHODS = 200

_LAYOUT = "Give one row for each block (a dataset or a model) and one named column of scores for each method."
_REPEAT = re.compile(r"seed|run|repeat|repetition|rep", re.IGNORECASE)
_ROW_NUMBER = re.compile(r"|#|no\.?|nr\.?|id|index|row|unnamed: \d+", re.IGNORECASE)
_BLOCK = re.compile(
    r"(block|data ?set|model|fold|split|subject|image|task|problem|year|site)s?([ _]id)?", re.IGNORECASE
)


def read_grid(
    path: Path, decimal: spreadsheet.DecimalMark | None, higher_is_better: bool, encoding: str | None = None
) -> tuple[Grid, list[str]]:
    """Returns the scores, and notes on how the file was read."""
    rows = spreadsheet.read_rows(path, encoding)
    try:
        return _grid(rows, decimal, higher_is_better)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def _grid(rows: dict[int, list[str]], decimal: spreadsheet.DecimalMark | None, higher: bool) -> tuple[Grid, list[str]]:
    heading, body = _heading_and_body(rows)
    labels, methods = _columns(heading, body)
    _check_names([heading[column] for column in methods])
    names = {line: _last_name(row, labels) for line, row in body.items()}
    totals = [line for line in body if summary_rows.is_total(names[line])]
    body = {line: row for line, row in body.items() if line not in totals}
    cells = {(line, c): row[c] for line, row in body.items() for c in methods if not spreadsheet.is_missing(row[c])}
    values = spreadsheet.numbers(cells, decimal)

    by_row = {line: [values.get((line, column), np.nan) for column in methods] for line in body}
    totals += summary_rows.derived(by_row, names, "row")
    body = {line: row for line, row in body.items() if line not in totals}
    by_column = {column: [values.get((line, column), np.nan) for line in body] for column in methods}
    derived = summary_rows.derived(by_column, dict(enumerate(heading)), "column")
    methods = [column for column in methods if column not in derived]
    notes = []
    if left_out := [*(names[line] for line in sorted(totals)), *(heading[column] for column in derived)]:
        notes.append(f"Left out as summaries of the other scores: {listed(left_out)}.")

    unnamed = (_REPEAT, _ROW_NUMBER)
    naming = [c for c in labels if not (_is_numeric(body, c) and any(p.fullmatch(heading[c]) for p in unnamed))]
    blocks: dict[str, list[list[float]]] = defaultdict(list)
    for line, row in body.items():
        name = " ".join(filter(None, (row[column] for column in naming or labels))) or f"line {line}"
        blocks[name].append([values.get((line, column), np.nan) for column in methods])
    if repeated := [name for name, repeats in blocks.items() if len(repeats) > 1]:
        notes.append(f"Rows of one name are repeats, and are averaged: {listed(repeated)}.")
    shape = (len(blocks), len(methods), max(map(len, blocks.values()), default=1))
    if np.prod(shape) > spreadsheet.MAX_BYTES:
        raise UserError("The table is too large, as some names repeat in thousands of rows. Average those rows first.")
    scores = np.full(shape, np.nan)
    for index, repeats in enumerate(blocks.values()):
        scores[index, :, : len(repeats)] = np.transpose(repeats)
    return Grid(tuple(blocks), tuple(heading[column] for column in methods), scores, higher), notes


def _heading_and_body(rows: dict[int, list[str]]) -> tuple[list[str], dict[int, list[str]]]:
    """Returns the heading, which is the last row of words above the scores, and the rows below it."""
    counts = {line: sum(map(spreadsheet.is_number, row)) for line, row in rows.items()}
    columns = Counter(c for row in rows.values() for c, cell in enumerate(row) if spreadsheet.is_number(cell))
    if len(columns) < 2:
        raise UserError(f"Found fewer than two columns of scores. {_LAYOUT}")
    scored = [column for column, count in sorted(columns.items()) if 2 * count > max(columns.values())]
    first = next((line for line, row in rows.items() if counts[line] > 1 and 2 * counts[line] > len(scored)), 0)
    above = [row for line, row in rows.items() if line < first and all(row[column] for column in scored[1:])]
    if not above:
        raise UserError(
            f"No row above the scores names every column. {_LAYOUT} A method's name must not be a number alone."
        )
    heading = max(reversed(above), key=lambda row: len({row[column] for column in scored}))  # Not a row of units.
    start = next(line for line, row in rows.items() if row is heading)
    return heading, {line: row for line, row in rows.items() if line > start and row not in above}


def _columns(heading: list[str], body: dict[int, list[str]]) -> tuple[list[int], list[int]]:
    """Returns the columns that name the blocks, and those that hold scores. Text right of the scores is ignored."""
    labels: list[int] = []
    methods: list[int] = []
    for column, name in enumerate(heading):
        cells = [row[column] for row in body.values() if not spreadsheet.is_missing(row[column])]
        if not name and not cells:
            continue
        if any(pattern.fullmatch(name) for pattern in (_REPEAT, _ROW_NUMBER, _BLOCK)) and (name or not methods):
            labels.append(column)
        elif cells and not _is_numeric(body, column):
            if name.casefold() == "method":
                raise UserError(f"The methods stand in the rows. {_LAYOUT}")
            if not methods:
                labels.append(column)
            elif any(map(spreadsheet.is_number, cells)):
                methods.append(column)
        elif not labels and not methods and cells and all(cell.isdigit() for cell in cells):
            if np.any(np.diff([float(cell) for cell in cells]) != 1) or int(cells[0]) > 1:
                raise UserError(
                    f"The whole numbers under '{name}' could name the rows or be scores. "
                    "Rename that column 'block', or add a first column of names."
                )
            labels.append(column)
        else:
            methods.append(column)
    return labels, methods


def _last_name(row: list[str], columns: list[int]) -> str:
    """Returns the last of these cells that holds words: of `unet, mean`, that is `mean`."""
    return next((row[c] for c in reversed(columns) if row[c] and not spreadsheet.is_number(row[c])), "")


def _is_numeric(body: dict[int, list[str]], column: int) -> bool:
    cells = [row[column] for row in body.values() if not spreadsheet.is_missing(row[column])]
    return 2 * sum(map(spreadsheet.is_number, cells)) > len(cells)


def _check_names(names: list[str]) -> None:
    if len(names) < 2:
        raise UserError(f"Found fewer than two columns of scores. {_LAYOUT}")
    if len(names) > MAX_METHODS:
        raise UserError(f"There are {len(names)} methods, and the limit is {MAX_METHODS}. {_LAYOUT}")
    if "" in names:
        raise UserError(f"A column of scores has no name. {_LAYOUT}")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"Several columns are named '{twice[0]}'. Give each method its own name.")
