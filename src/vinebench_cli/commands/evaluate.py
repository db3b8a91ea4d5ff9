"""`vinebench evaluate`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from vinebench.errors import UserError
from vinebench_cli.options import DEFAULT_STORE, DataOption, JsonOption, LabelsetOption, StoreOption


def evaluate(
    masks: Annotated[Path, typer.Argument(metavar="MASKS", help="A folder with a predicted mask for each test image.")],
    data: DataOption = None,
    labelset: LabelsetOption = None,
    numbering: Annotated[
        Literal["indices", "stored"] | None,
        typer.Option(help="Whether the masks hold class indices, or the values that the dataset's masks store."),
    ] = None,
    as_json: JsonOption = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Score a folder of predicted test masks from any tool."""
    from vinebench.data.discovery.files import as_typed
    from vinebench.data.prepare import prepare
    from vinebench.reporting.table import Table
    from vinebench.scoring import evaluation
    from vinebench.store import open_store
    from vinebench.store.ledger import Ledger

    if not data:
        raise UserError("Name the dataset with --data: its folder, its dataset.yaml, vineyard or sample.")
    prepared = prepare(as_typed(data), Ledger(open_store(store)).earlier_datasets())
    if prepared.test_change:
        typer.echo(f"Warning: {prepared.test_change}", err=True)
    done = evaluation.evaluate(masks, prepared, labelset, numbering)
    names, scores = prepared.dataset.class_names, done.scores
    if done.unclassified:
        typer.echo(f"Warning: {done.unclassified:,} predicted pixels are of no class, and count as wrong.", err=True)
    if as_json:
        about = {"labelset": done.labelset, "images": done.images, "unclassified_pixels": done.unclassified}
        print(json.dumps(scores.to_json(names) | about, indent=2))
        return
    rows = [
        [
            name,
            *(
                float(scores.per_class[metric][index]) if metric in scores.per_class else None
                for metric in scores.total
            ),
        ]
        for index, name in enumerate(names)
    ]
    title = f"Scores (%) on {done.images} test images, label set {done.labelset}"
    print(Table(title, ["class", *scores.total], [*rows, ["all", *scores.total.values()]]).text(), end="")
