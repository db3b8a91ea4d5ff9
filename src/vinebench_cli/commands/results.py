"""`vinebench results`."""

import json
import shutil
import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from vinebench_cli.options import DEFAULT_STORE, StoreOption, StudyName
from vinebench_cli.terminal import say

if TYPE_CHECKING:
    from vinebench.reporting.table import Table
    from vinebench.scoring.results import Results

Format = Literal["table", "csv", "json", "markdown", "latex"]
_METRIC_HELP = "The metric of the classes' columns, such as precision. By default, the one that ranks the trials."


def results(
    name: StudyName,
    form: Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to print them.")] = "table",
    metric: Annotated[str | None, typer.Option("--metric", metavar="METRIC", help=_METRIC_HELP)] = None,
    earlier: Annotated[bool, typer.Option("--earlier", help="Add the trials of earlier data or settings.")] = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Print the scores of a study's trials."""
    from vinebench.api.results import read_results
    from vinebench.errors import choose
    from vinebench.reporting.tables import trials
    from vinebench.scoring.metrics import METRICS

    metric = None if metric is None else choose("metric", metric, METRICS)
    revisions = read_results(name, store, earlier=earlier)
    hint = [] if earlier else trials.earlier_hint(revisions[0])
    if form == "table":
        for each in revisions:
            print_table(each, metric)
        print(*hint, end="\n" if hint else "")
        return
    if form == "json":
        print(json.dumps([row for each in revisions for row in trials.trials_json(each)], indent=2))
    elif form == "csv":
        print(trials.flat_table(revisions).csv(), end="")
    else:
        for each in revisions:
            advice = (trials.not_ready_table(each, labelset) for labelset in each.revision.labelsets)
            for table in (*_tables(each, metric, wide=True), *(table for table in advice if table.rows)):
                print(table.markdown() if form == "markdown" else table.latex())
    for line in (*trials.remarks(revisions[0]), *hint):
        say(line)


def print_table(results: "Results", metric: str | None = None) -> None:
    """Prints each label set's tables with the caveats, then what is not ready and what failed.

    A terminal that is too narrow gets the totals alone, unless a metric was asked for.
    """
    from vinebench.reporting.tables import trials
    from vinebench.text import one_line

    tables, lines = _tables(results, metric, wide=True), []
    if not metric and sys.stdout.isatty() and any(t.width > shutil.get_terminal_size().columns for t in tables):
        tables = _tables(results, metric, wide=False)
        example = f"vinebench results --metric {trials.shown_metric(results, None)}"
        lines.append(f"The terminal is too narrow for the classes' scores and the trials' ids. {example} prints them.")
    for table in tables:
        print(table.text())
    lines += [line for labelset in results.revision.labelsets for line in trials.not_ready_lines(results, labelset)]
    for line in (*lines, *trials.remarks(results)):
        print(one_line(line))


def _tables(results: "Results", metric: str | None, *, wide: bool) -> list["Table"]:
    """Returns each label set's trials, and its tables over seeds, folds and numbers of labels where it has those."""
    from vinebench.reporting.tables import means, trials

    tables = []
    for labelset in results.revision.labelsets:
        tables += [
            trials.trial_table(results, labelset, wide=wide, metric=metric),
            means.seed_table(results, labelset, wide=wide, metric=metric),
            means.fold_table(results, labelset),
            means.subset_table(results, labelset, metric),
        ]
    return [table for table in tables if table.rows]
