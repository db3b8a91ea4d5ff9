"""`vinebench results`."""

import json
import shutil
import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from vinebench_cli.options import DEFAULT_STORE, StoreOption, StudyName

if TYPE_CHECKING:
    from vinebench.scoring.results import Results

Format = Literal["table", "csv", "json", "markdown", "latex"]


def results(
    name: StudyName,
    form: Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to print them.")] = "table",
    earlier: Annotated[bool, typer.Option("--earlier", help="Add the trials of earlier data or settings.")] = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Print the scores of a study's trials."""
    from vinebench.reporting.tables import trials
    from vinebench.scoring.results import ResultsReader
    from vinebench.store import open_store
    from vinebench.store.ledger import Ledger
    from vinebench.text import one_line

    reader = ResultsReader(Ledger(open_store(store)), name)
    current = reader.read()
    revisions = [current, *(reader.read_earlier() if earlier else ())]
    if form == "table":
        for each in revisions:
            print_table(each)
    elif form == "json":
        print(json.dumps([row for each in revisions for row in trials.trials_json(each)], indent=2))
    elif form == "csv":
        print(trials.flat_table(revisions).csv(), end="")
    else:
        for table in (table for each in revisions for table in trials.trial_tables(each)):
            print(table.markdown() if form == "markdown" else table.latex())
    lines = [
        *(trials.remarks(current) if form != "table" else ()),
        *(() if earlier else trials.earlier_hint(current)),
    ]
    for line in lines:
        print(one_line(line), file=sys.stdout if form == "table" else sys.stderr)


def print_table(results: "Results") -> None:
    """One table for each label set, with the caveats, and the causes of what failed."""
    from vinebench.reporting.tables import trials
    from vinebench.text import one_line

    tables = trials.trial_tables(results)
    if sys.stdout.isatty() and any(table.width > shutil.get_terminal_size().columns for table in tables):
        tables = trials.trial_tables(results, wide=False)
    for table in tables:
        print(table.text())
    for line in trials.remarks(results):
        print(one_line(line))
