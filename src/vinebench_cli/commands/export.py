"""`vinebench export`."""

from pathlib import Path
from typing import Annotated

import typer

from vinebench.text import one_line
from vinebench_cli.options import DEFAULT_STORE, LabelsetOption, StoreOption, StudyName
from vinebench_cli.terminal import say


def export(
    name: StudyName,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="A new folder, or an earlier export.")],
    trial: Annotated[str | None, typer.Option(metavar="ID", help="This trial, and not the best.")] = None,
    labelset: LabelsetOption = None,
    class_name: Annotated[str | None, typer.Option("--class", help="Choose the best for this class.")] = None,
    max_latency_ms: Annotated[float | None, typer.Option(help="The most time per image, on this machine.")] = None,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Write the best model on validation as a folder that is ready to deploy."""
    from vinebench.api.exports import export_model

    model = export_model(
        name,
        output,
        store=store,
        trial=trial,
        labelset=labelset,
        class_name=class_name,
        max_latency_ms=max_latency_ms,
        progress=say,
    )
    print(model.runtime_table)
    done = f"Exported trial {model.trial} ({model.description}) to {output}. Its README.md says how to install it."
    for line in filter(None, (*model.caveats, done, model.not_ready)):
        print(one_line(line))
