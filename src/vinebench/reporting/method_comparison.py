"""The tests between methods on a user's own table: what `vinebench stats` prints."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from vinebench.errors import UserError, choose
from vinebench.reporting.tables.ranking import gains_table, procedure_tables
from vinebench.reporting.verdict import of_gains
from vinebench.scoring.score_file import read_grid
from vinebench.scoring.spreadsheet import DecimalMark
from vinebench.stats.gains import Gains, against_baseline
from vinebench.stats.procedure import Procedure, paper_procedure
from vinebench.study.methods import PLAIN
from vinebench.text import listed, one_line


@dataclass(frozen=True)
class Comparison:
    procedure: Procedure
    gains: Gains
    notes: list[str]

    @property
    def verdict(self) -> list[str]:
        return of_gains(self.gains, "block")

    def to_json(self) -> dict[str, Any]:
        wilcoxon = self.gains.model_dump(mode="json")
        return self.procedure.model_dump(mode="json") | {
            "wilcoxon": wilcoxon,
            "verdict": self.verdict,
            "notes": self.notes,
        }

    def text(self) -> str:
        tables = [*procedure_tables(self.procedure, "block"), gains_table(self.gains, "block")]
        return "\n".join([*(table.text() for table in tables), *map(one_line, [*self.notes, *self.verdict])])


def compare(
    path: Path, baseline: str | None = None, decimal: DecimalMark | None = None, higher_is_better: bool = True
) -> Comparison:
    """The baseline is `plain` if there is such a column, and otherwise the first."""
    grid, notes = read_grid(path, decimal, higher_is_better)
    methods = grid.scored_methods
    procedure = paper_procedure(grid)
    if not procedure:
        raise UserError(f"{path}: The tests need two rows or more with a score for every method. Fill the empty cells.")
    baseline = choose("baseline", baseline or next((m for m in methods if m.casefold() == PLAIN), methods[0]), methods)
    gains = against_baseline(grid, baseline)
    assert gains is not None

    if empty := [method for method in grid.methods if method not in methods]:
        notes.append(f"Left out, having no scores: {listed(empty)}.")
    if procedure.left_out:
        notes.append(
            f"Incomplete, and left out of the tests that need their missing scores: {listed(procedure.left_out)}."
        )
    notes.append(f"{'Higher' if higher_is_better else 'Lower'} scores count as better.")
    scores = grid.paired(methods)[1]
    if higher_is_better and np.array_equal(scores, stats.rankdata(scores, axis=1)):
        notes.append("These scores look like ranks. If 1 is the best, add --lower-is-better.")
    return Comparison(procedure, gains, notes)
