"""`vinebench report`."""

from pathlib import Path
from typing import Annotated

import typer

from vinebench_cli.options import DEFAULT_STORE, StoreOption, StudyName


def report(
    name: StudyName,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write to.")],
    metric: Annotated[
        str | None, typer.Option(help="One metric for tables and tests. By default MSA, and the study's select_by.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Write a study's HTML report, with its tables and figures for a paper."""
    from vinebench.reporting.report import write_report
    from vinebench.scoring.results import ResultsReader
    from vinebench.store import open_store
    from vinebench.store.ledger import Ledger

    results = ResultsReader(Ledger(open_store(store)), name).read()
    print(f"Wrote {write_report(results, output.expanduser(), metric)}, with tables and figures beside it.")
