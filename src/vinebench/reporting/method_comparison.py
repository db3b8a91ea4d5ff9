"""The tests between methods on a user's own table: what `vinebench stats` prints."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from vinebench.errors import UserError, choose
from vinebench.reporting.table import Gain, Precise, shown
from vinebench.reporting.tables.ranking import procedure_tables, signed_rank_table
from vinebench.scoring.score_file import read_grid
from vinebench.scoring.spreadsheet import DecimalMark
from vinebench.stats.gains import Gains, against_baseline
from vinebench.stats.procedure import Procedure, paper_procedure
from vinebench.study.methods import PLAIN
from vinebench.text import counted, listed, one_line


@dataclass(frozen=True)
class MethodComparison:
    procedure: Procedure
    gains: Gains
    notes: list[str]

    @property
    def verdict(self) -> list[str]:
        gains = self.gains
        lines = [
            f"The method {each.method} is {each.outcome} than {gains.baseline}: it wins on {each.wins} of "
            f"{counted(each.blocks, 'block')}, with a typical gain of {shown(Gain(each.hodges_lehmann))} "
            f"(Hodges-Lehmann estimate; adjusted p = {shown(Precise(each.adjusted_p))})."
            for each in gains.methods
            if each.outcome in ("better", "worse")
        ]

        def estimates(outcome: str) -> str:
            return listed(
                [f"{m.method} ({shown(Gain(m.hodges_lehmann))})" for m in gains.methods if m.outcome == outcome]
            )

        if unclear := estimates("unclear"):
            lines.append(f"No clear difference from {gains.baseline}, with the typical gain of each: {unclear}.")
        if too_few := estimates("too_few"):
            most = max(each.blocks for each in gains.methods if each.outcome == "too_few")
            lines.append(
                f"Too few blocks to tell whether a method beats {gains.baseline}: the test needs scores on at least "
                f"{gains.blocks_needed} blocks (datasets or models), and has {most}. Typical gains: {too_few}."
            )
        return lines

    def to_json(self) -> dict[str, Any]:
        wilcoxon = self.gains.model_dump(mode="json")
        return self.procedure.model_dump(mode="json") | {
            "wilcoxon": wilcoxon,
            "verdict": self.verdict,
            "notes": self.notes,
        }

    def text(self) -> str:
        tables = [*procedure_tables(self.procedure, "block"), signed_rank_table(self.gains)]
        return "\n".join([*(table.text() for table in tables), *map(one_line, [*self.notes, *self.verdict])])


def compare(
    path: Path,
    baseline: str | None = None,
    decimal: DecimalMark | None = None,
    higher_is_better: bool = True,
    encoding: str | None = None,
) -> MethodComparison:
    """Runs the tests on a CSV file. The default baseline is `plain` if there is one, or else the first method."""
    grid, notes = read_grid(path, decimal, higher_is_better, encoding)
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
    return MethodComparison(procedure, gains, notes)
