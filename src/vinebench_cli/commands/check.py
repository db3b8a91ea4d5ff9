"""`vinebench check`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vinebench.errors import UserError
from vinebench_cli.options import DEFAULT_STORE, JsonOption, StoreOption

if TYPE_CHECKING:
    from vinebench.data.prepare import Prepared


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
    from vinebench.data.audit import summary
    from vinebench.data.contact_sheet import contact_sheet
    from vinebench.data.discovery.files import as_typed
    from vinebench.data.findings import DatasetError
    from vinebench.data.prepare import prepare
    from vinebench.data.settings import settings_text
    from vinebench.store import open_store
    from vinebench.store.ledger import Ledger

    _check_new(write_yaml, ".yaml", ".yml")
    _check_new(sheet, ".png", ".jpg", ".jpeg")
    try:
        prepared = prepare(as_typed(data), Ledger(open_store(store)).earlier_datasets())
    except DatasetError as error:
        if as_json:
            findings = [finding.model_dump() for finding in error.findings]
            print(json.dumps({"classes": [], "splits": {}, "pixels": {}, "findings": findings}, indent=2))
        raise
    if write_yaml:
        _write(write_yaml, settings_text(prepared.settings, prepared.root, write_yaml).encode())
    if sheet:
        _write(sheet, contact_sheet(prepared, "PNG" if sheet.suffix.lower() == ".png" else "JPEG"))
    if as_json:
        print(json.dumps(summary(prepared.dataset), indent=2))
    else:
        _print(prepared)


def _check_new(path: Path | None, *suffixes: str) -> None:
    if path and path.suffix.lower() not in suffixes:
        raise UserError(f"The name of {path} must end in {' or '.join(suffixes)}.")
    if path and path.exists():
        raise UserError(f"{path} exists already. Name a new file, or delete that one.")


def _write(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as stream:
            stream.write(content)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
    typer.echo(f"Wrote {path}.", err=True)


def _print(prepared: "Prepared") -> None:
    from vinebench.data.audit import class_pixels
    from vinebench.data.splits.assignment import labelled_samples
    from vinebench.reporting.table import Table

    dataset = prepared.dataset
    parts = {"all": labelled_samples(dataset), "train": dataset.train, "val": dataset.val, "test": dataset.test}
    print(
        f"Dataset {dataset.name}{' (synthetic)' if dataset.synthetic else ''}\n"
        f"{len(parts['all'])} labelled images: {len(dataset.train)} for training, {len(dataset.val)} for validation, "
        f"{len(dataset.test)} for testing, and {len(dataset.buffer)} as a buffer between those.\n"
        f"{len(dataset.unlabeled)} unlabelled images, and {len(dataset.withheld)} more that are withheld.\n"
    )
    for labelset in dataset.labelsets:
        counts = [class_pixels(dataset, samples, labelset) for samples in parts.values()]
        rows = [
            [index, name, *(float(100 * each[index] / each.sum()) if each[index] else None for each in counts)]
            for index, name in enumerate(dataset.class_names)
        ]
        print(Table(f"Share of the pixels (%), label set {labelset}", ["index", "class", *parts], rows).text())
    if prepared.earlier:
        print("Note: A study in the store has used this dataset, so its splits and class indices are kept.")
    for finding in sorted(dataset.findings, key=lambda finding: finding.level):
        print(f"{'Note' if finding.level == 'info' else 'Warning'}: {finding.message}")
