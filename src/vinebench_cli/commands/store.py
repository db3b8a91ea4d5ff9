"""`vinebench gc` and `vinebench copy`."""

from typing import Annotated

import typer

from vinebench.text import counted
from vinebench_cli.options import DEFAULT_STORE, StoreOption, StudyName
from vinebench_cli.terminal import say


def gc(
    forget: Annotated[list[str] | None, typer.Option(metavar="NAME", help="First remove this study, for good.")] = None,
    orphans: Annotated[bool, typer.Option("--orphans", help="Also remove steps that no study names.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would go, and remove nothing.")] = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Remove from the store what no study can need."""
    from vinebench.store import open_store
    from vinebench.store.gc import collect
    from vinebench.store.ledger import Ledger

    collected = collect(Ledger(open_store(store)), forget=forget or (), orphans=orphans, dry_run=dry_run)
    for warning in collected.warnings:
        say(f"Warning: {warning}")
    if dry_run:
        for entry in collected.removed:
            print(entry.key)
    megabytes = sum(entry.size for entry in collected.removed) / 1e6
    print(f"{'Would remove' if dry_run else 'Removed'} {len(collected.removed):,} objects, {megabytes:,.1f} MB.")
    if not collected.idle:
        print("A study is running, so all that it might use was kept.")
    if collected.orphans:
        megabytes = sum(entry.size for entry in collected.orphans) / 1e6
        say(
            f"Kept {counted(len(collected.orphans), 'object')}, {megabytes:,.1f} MB, of steps that no study names. "
            "A study that needs a finished one reuses it. `vinebench gc --orphans` removes them."
        )


def copy(
    name: StudyName,
    target: Annotated[str, typer.Argument(help="The store to copy to: a folder or s3://bucket/prefix.")],
    scores_only: Annotated[bool, typer.Option("--scores-only", help="Leave out images, masks and models.")] = False,
    store: StoreOption = DEFAULT_STORE,
) -> None:
    """Copy a study, with its data and models, to another store."""
    from vinebench.reporting.summary import aggregate
    from vinebench.scoring.results import ResultsReader
    from vinebench.store import open_store
    from vinebench.store.copy import copy_study
    from vinebench.store.ledger import Ledger

    there = Ledger(open_store(target))
    steps = copy_study(name, Ledger(open_store(store)), there, scores_only=scores_only)
    aggregate(there, ResultsReader(there, name).read())
    print(f"{there.store.url} now holds the study, with {steps:,} finished steps.")
