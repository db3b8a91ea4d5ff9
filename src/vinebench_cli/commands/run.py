"""`vinebench run`."""

import json
import sys
from contextlib import closing, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vinebench_cli.options import DEFAULT_STORE, DataOption, JsonOption, StoreOption

if TYPE_CHECKING:
    from vinebench_trainer.driver.study import RunOutcome

INTERRUPTED = 130


def run(
    study: Annotated[str, typer.Argument(help="A study file, or a preset: demo, quick, best, paper or full.")],
    data: DataOption = None,
    store: StoreOption = DEFAULT_STORE,
    name: Annotated[str | None, typer.Option(help="The study's name in the store.")] = None,
    models: Annotated[str | None, typer.Option(help="As architecture:backbone, separated by commas.")] = None,
    methods: Annotated[str | None, typer.Option(help="Separated by commas.")] = None,
    labelsets: Annotated[str | None, typer.Option(help="Separated by commas.")] = None,
    seeds: Annotated[str | None, typer.Option(help="Separated by commas.")] = None,
    steps: Annotated[int | None, typer.Option(help="Optimiser steps per trial.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan, and train and store nothing.")] = False,
    verify: Annotated[bool, typer.Option("--verify", help="Check stored files, and rebuild lost ones.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Run a study, or resume it. What is already in the store is reused."""
    from vinebench.data.discovery.files import as_typed
    from vinebench.scoring.results import ResultsReader
    from vinebench.store import open_store
    from vinebench.store.ledger import Ledger
    from vinebench.study.study_file import find_study, load_study
    from vinebench_cli.progress import ProgressDisplay
    from vinebench_trainer.driver.study import run_study

    path, data = find_study(study), data and as_typed(data)
    spec = load_study(path).overridden(
        data=data, name=name, models=models, methods=methods, labelsets=labelsets, seeds=seeds, steps=steps
    )
    ledger = Ledger(open_store(store))
    try:
        # Ray reports a dead worker on standard output, which is the result's alone.
        with closing(ProgressDisplay()) as display, redirect_stdout(sys.stderr):
            outcome = run_study(
                spec,
                ledger,
                dry_run=dry_run,
                verify=verify,
                code_folders=[path.parent, Path.cwd()],
                say=display.say,
                report=display.report,
            )
    except KeyboardInterrupt:
        print("Stopped. Finished steps are kept: run the same command to go on.", file=sys.stderr)
        raise typer.Exit(INTERRUPTED) from None

    verdict = []
    if not dry_run:
        from vinebench.reporting.summary import aggregate

        results = ResultsReader(ledger, spec.name).read()
        verdict = aggregate(ledger, results)
    if as_json:
        facts = {"study": spec.name, "store": ledger.store.url, "skipped": outcome.skipped, "verdict": verdict}
        print(json.dumps({"trials": outcome.counts, **facts}, indent=2))
    elif dry_run:
        _print_plan(outcome)
    else:
        from vinebench.text import one_line
        from vinebench_cli.commands.results import print_table

        print_table(results)
        print(*map(one_line, verdict), sep="\n")
        print("{total} trials: {trained} trained, {reused} reused, {failed} failed.".format(**outcome.counts))
    if outcome.failed_steps:
        print(f"Failed steps: {outcome.failed_steps}. The same command tries them again.", file=sys.stderr)
        raise typer.Exit(1)


def _print_plan(outcome: "RunOutcome") -> None:
    for trial in outcome.trials:
        action = "reuse" if trial.id in outcome.reused else "train" if trial.steps.train else "train after its teachers"
        print(f"{trial.slot}: {action}")
    print("{total} trials, of which {reused} are known to be in the store.".format(**outcome.counts))
