"""A user's own table of scores, with a row for each block and a column for each method."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np

from vinebench.errors import UserError
from vinebench.scoring import spreadsheet
from vinebench.stats.grid import Grid
from vinebench.text import listed

MAX_METHODS = 200

_LAYOUT = "Give one row for each block (a dataset or a model) and one named column of scores for each method."
_REPEAT = re.compile(r"seed|run|repeat|repetition|rep", re.IGNORECASE)
_ROW_NUMBER = re.compile(r"|#|no\.?|nr\.?|id|index|row|unnamed: \d+", re.IGNORECASE)
_BLOCK = re.compile(
    r"(block|data ?set|model|fold|split|subject|image|task|problem|year|site)s?([ _]id)?", re.IGNORECASE
)
_SUMMARY = re.compile(
    r"((grand|total|overall|average|avg|mean|median|sum|std|stdev|sd|dev|standard|deviation|min|max|ranks?|wins|score"
    r"|accuracy)[ .:_]*)+",
    re.IGNORECASE,
)
_FUNCTIONS: dict[str, Callable[..., np.ndarray]] = {
    **dict.fromkeys(("avg", "average", "mean"), np.mean),
    **{"median": np.median, "sum": np.sum, "min": np.min, "max": np.max},
}


def read_grid(path: Path, decimal: spreadsheet.DecimalMark | None, higher_is_better: bool) -> tuple[Grid, list[str]]:
    """The scores, and notes on how the file was read."""
    rows = spreadsheet.read_rows(path)
    try:
        return _grid(rows, decimal, higher_is_better)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def _grid(rows: dict[int, list[str]], decimal: spreadsheet.DecimalMark | None, higher: bool) -> tuple[Grid, list[str]]:
    heading, body = _heading_and_body(rows)
    labels, methods = _columns(heading, body)
    _check_names([heading[column] for column in methods])
    summaries = {line: row[c] for line, row in body.items() for c in labels if _is_summary(row[c])}
    body = {line: row for line, row in body.items() if line not in summaries}
    cells = {(line, c): row[c] for line, row in body.items() for c in methods if not spreadsheet.is_missing(row[c])}
    values = spreadsheet.numbers(cells, decimal)
    derived = _derived({heading[c]: [values.get((line, c), np.nan) for line in body] for c in methods})
    methods = [column for column in methods if heading[column] not in derived]
    notes = []
    if summaries or derived:
        notes.append(f"Left out as summaries of the other scores: {listed([*summaries.values(), *derived])}.")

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
        raise UserError("A few names fill thousands of rows, and thousands fill one. Give each block its own name.")
    scores = np.full(shape, np.nan)
    for index, repeats in enumerate(blocks.values()):
        scores[index, :, : len(repeats)] = np.transpose(repeats)
    return Grid(tuple(blocks), tuple(heading[column] for column in methods), scores, higher), notes


def _heading_and_body(rows: dict[int, list[str]]) -> tuple[list[str], dict[int, list[str]]]:
    """The heading is the last row of words above the first row of scores. Titles above it are dropped."""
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
    """The columns that name the blocks, and those that hold scores. Text to the right of the scores is a remark."""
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


def _is_numeric(body: dict[int, list[str]], column: int) -> bool:
    cells = [row[column] for row in body.values() if not spreadsheet.is_missing(row[column])]
    return 2 * sum(map(spreadsheet.is_number, cells)) > len(cells)


def _is_summary(name: str) -> bool:
    return bool(_SUMMARY.fullmatch(name[:40])) and name.casefold() not in ("score", "accuracy")


def _derived(columns: dict[str, list[float]]) -> list[str]:
    """The columns that sum up the others. `avg` or `max` may as well be a method, so there the numbers decide."""
    named = [name for name in columns if _is_summary(name)]
    others = [values for name, values in columns.items() if name not in named]

    def follows(name: str) -> bool:
        if not (function := _FUNCTIONS.get(name.casefold())):
            return True
        return not np.any(np.abs(function(others, axis=0) - columns[name]) > _rounding(columns[name]))

    return list(filter(follows, named)) if len(others) > 1 else []


def _rounding(values: list[float]) -> float:
    """One unit of the last decimal that these were written with."""
    return next((10.0**-n for n in range(9) if np.array_equal(np.round(values, n), values, equal_nan=True)), 1e-8)


def _check_names(names: list[str]) -> None:
    if len(names) < 2:
        raise UserError(f"Found fewer than two columns of scores. {_LAYOUT}")
    if len(names) > MAX_METHODS:
        raise UserError(f"There are {len(names)} methods, and the limit is {MAX_METHODS}. {_LAYOUT}")
    if "" in names:
        raise UserError(f"A column of scores has no name. {_LAYOUT}")
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(f"Several columns are named '{twice[0]}'. Give each method its own name.")
