"""`vinebench suggest`."""

from pathlib import Path
from typing import Annotated

import typer

from vinebench_cli.options import DEFAULT_STORE, LabelsetOption, StoreOption, StudyName
from vinebench_cli.terminal import say


def suggest(
    name: StudyName,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Gets the frames and cvat.zip.")],
    count: Annotated[int, typer.Option("--count", "-n", help="How many frames to pick.")] = 20,
    labelset: LabelsetOption = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Pick the unlabelled frames most worth labelling next."""
    from vinebench.store import open_store
    from vinebench.store.ledger import Ledger
    from vinebench_trainer.suggest import picking as suggestions

    table = suggestions.suggest(Ledger(open_store(store)), name, output.expanduser(), count, labelset=labelset, say=say)
    print(table.text())
    if len(table.rows) < count:
        print(f"There are only {len(table.rows)} different unlabelled frames.")
    print(f'Import {output / suggestions.ARCHIVE} into CVAT as "Segmentation mask 1.1". Its masks are model-labelled.')
