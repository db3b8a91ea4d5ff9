"""`vinebench stats`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from vinebench_cli.options import JsonOption


def stats(
    table: Annotated[Path, typer.Argument(metavar="TABLE.csv", help="A row for each block, a column for each method.")],
    baseline: Annotated[
        str | None, typer.Option(help="The method to test the others against. By default plain, or else the first.")
    ] = None,
    lower_is_better: Annotated[bool, typer.Option("--lower-is-better", help="For errors, times and ranks.")] = False,
    decimal: Annotated[
        Literal["point", "comma"] | None, typer.Option(help="The decimal mark, where the file leaves it open.")
    ] = None,
    encoding: Annotated[
        str | None, typer.Option(help="The file's encoding, such as cp1252, if it is neither UTF-8 nor UTF-16.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Run the significance tests on your own table of scores."""
    from vinebench.reporting.method_comparison import compare

    comparison = compare(table.expanduser(), baseline, decimal, not lower_is_better, encoding)
    print(json.dumps(comparison.to_json(), indent=2) if as_json else comparison.text())
