"""Builds and runs a Typer command line in the way that all our entry points share."""

import sys

import typer

from vinebench.errors import UserError


def new_app() -> typer.Typer:
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def launch(app: typer.Typer) -> None:
    """Runs a command line. A mistake of the user's ends it with one message and status 2."""
    try:
        app()
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
