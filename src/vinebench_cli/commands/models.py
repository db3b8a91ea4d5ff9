"""`vinebench models`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from vinebench_cli.options import JsonOption

TERMS = {True: "", False: " (non-commercial)", None: " (read its terms)"}


def models(
    names: Annotated[
        list[str] | None, typer.Argument(metavar="[MODEL]...", help="List these, such as fpn:convnext_tiny.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """List architectures and models, with their sizes and their weights' licences."""
    from contextlib import redirect_stdout

    from vinebench.reporting.table import Table
    from vinebench.study.variants import canonical_model
    from vinebench_trainer.models.architectures.registry import ARCHITECTURES
    from vinebench_trainer.models.catalogue import CLASSES, OTHER_MODELS, PAPER_MODELS, describe

    sys.path.append(str(Path.cwd()))
    given = [canonical_model(name) for text in names or () for name in text.split(",") if name.strip()]
    with redirect_stdout(sys.stderr):  # A user's own module may print.
        entries = [describe(name) for name in given or (*PAPER_MODELS, *OTHER_MODELS)]
    takes_backbone = {name: architecture.example is not None for name, architecture in ARCHITECTURES.items()}
    if as_json:
        architectures = [{"name": name, "takes_backbone": takes} for name, takes in takes_backbone.items()]
        print(json.dumps({"architectures": architectures, "models": list(map(asdict, entries))}, indent=2))
        return
    if not given:
        print("With a backbone from timm:", ", ".join(name for name, takes in takes_backbone.items() if takes))
        print("From scratch:", ", ".join(name for name, takes in takes_backbone.items() if not takes), end="\n\n")
    rows = [
        (
            *(entry.model, entry.parameters / 1e6, "yes" if entry.in_paper else "no", entry.weights or "random"),
            entry.licence + TERMS[entry.commercial_use] if entry.licence else "-",
        )
        for entry in entries
    ]
    columns = ["Model", "Parameters, M", "In the paper", "Weights", "Licence"]
    print(Table("Models", columns, rows, f"Parameters are counted for {CLASSES} classes.").text(), end="")
