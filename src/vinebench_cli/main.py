"""The entry point of `vinebench`."""

from collections.abc import Callable
from typing import Annotated

import typer

from vinebench_cli.app import launch, new_app
from vinebench_cli.commands.check import check
from vinebench_cli.commands.dashboard import dashboard
from vinebench_cli.commands.evaluate import evaluate
from vinebench_cli.commands.export import export
from vinebench_cli.commands.metrics import metrics
from vinebench_cli.commands.models import models
from vinebench_cli.commands.predict import predict
from vinebench_cli.commands.report import report
from vinebench_cli.commands.results import results
from vinebench_cli.commands.run import run
from vinebench_cli.commands.stats import stats
from vinebench_cli.commands.store import copy, gc
from vinebench_cli.commands.suggest import suggest
from vinebench_cli.commands.weights import weights

COMMANDS: list[Callable[..., None]] = [
    check,
    models,
    run,
    results,
    report,
    stats,
    evaluate,
    dashboard,
    metrics,
    export,
    predict,
    suggest,
    copy,
    weights,
    gc,
]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"vinebench {version('vinebench')}")
        raise typer.Exit


def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Choose a segmentation network and a training method."""


def main() -> None:
    app = new_app()
    app.callback(no_args_is_help=True)(_options)
    for command in COMMANDS:
        app.command()(command)
    launch(app)
