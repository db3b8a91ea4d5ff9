"""`vinebench check`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from vinebench_cli.options import DEFAULT_STORE, JsonOption, StoreOption


def check(
    data: Annotated[str, typer.Argument(metavar="DATA", help="A folder, a dataset.yaml, vineyard or sample.")],
    write_yaml: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write what was inferred to a new dataset.yaml.")
    ] = None,
    sheet: Annotated[Path | None, typer.Option(metavar="FILE", help="Write overlays to a new PNG or JPEG.")] = None,
    as_json: JsonOption = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Audit a dataset, without training. It is split as the studies in the store have split it."""
    from vinebench.api.datasets import check_dataset
    from vinebench.data.findings import DatasetError

    try:
        checked = check_dataset(data, store=store, write_yaml=write_yaml, sheet=sheet)
    except DatasetError as error:
        if as_json:
            findings = [finding.model_dump() for finding in error.findings]
            print(json.dumps({"classes": [], "splits": {}, "pixels": {}, "findings": findings}, indent=2))
        raise
    for path in filter(None, (write_yaml, sheet)):
        typer.echo(f"Wrote {path}.", err=True)
    print(json.dumps(checked.to_json(), indent=2) if as_json else checked)
