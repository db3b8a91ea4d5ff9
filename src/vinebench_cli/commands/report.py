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
    from vinebench.api.results import read_results
    from vinebench.reporting.report import write_report

    (results,) = read_results(name, store)
    print(f"Wrote {write_report(results, output.expanduser(), metric)}, with tables and figures beside it.")
