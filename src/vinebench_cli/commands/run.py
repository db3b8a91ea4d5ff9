"""`vinebench run`."""

import json
import sys
from contextlib import closing, redirect_stdout
from typing import TYPE_CHECKING, Annotated

import typer

from vinebench.text import one_line
from vinebench_cli.options import DEFAULT_STORE, JsonOption, StoreOption
from vinebench_cli.terminal import say

if TYPE_CHECKING:
    from vinebench.api.studies import StudyRun

INTERRUPTED = 130

_STUDY_HELP = "A study file, or a preset: demo, quick, robot, best, paper or full."
_DATA_HELP = "A dataset's folder or its dataset.yaml. Default: VINEBENCH_DATA. A resumed study keeps its own."


def run(
    study: Annotated[str, typer.Argument(help=_STUDY_HELP)],
    data: Annotated[str | None, typer.Option(help=_DATA_HELP)] = None,
    store: StoreOption = DEFAULT_STORE,
    name: Annotated[str | None, typer.Option(help="The study's name in the store.")] = None,
    models: Annotated[str | None, typer.Option(help="As architecture:backbone, separated by commas.")] = None,
    methods: Annotated[str | None, typer.Option(help="Separated by commas.")] = None,
    labelsets: Annotated[str | None, typer.Option(help="Separated by commas.")] = None,
    seeds: Annotated[str | None, typer.Option(help="Separated by commas.")] = None,
    steps: Annotated[int | None, typer.Option(help="Optimiser steps per trial.")] = None,
    teachers: Annotated[str | None, typer.Option(help="Models that only teach, separated by commas.")] = None,
    folds: Annotated[int | None, typer.Option(help="Cross-validate with this many folds.")] = None,
    labels: Annotated[str | None, typer.Option(help="Also train on this many labelled images, such as 5,10.")] = None,
    start_from: Annotated[str | None, typer.Option(help="Start from the weights of this trial or export.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan, and train and store nothing.")] = False,
    verify: Annotated[bool, typer.Option("--verify", help="Check stored files, and rebuild lost ones.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Run a study, or resume it. What is already in the store is reused."""
    from vinebench.api.studies import run_study
    from vinebench_cli.progress import ProgressDisplay

    try:
        # Ray reports a dead worker on standard output, which is kept for the result.
        with closing(ProgressDisplay()) as display, redirect_stdout(sys.stderr):
            done = run_study(
                study,
                data,
                store,
                dry_run=dry_run,
                verify=verify,
                say=display.say,
                report=display.report,
                name=name,
                models=models,
                methods=methods,
                labelsets=labelsets,
                seeds=seeds,
                steps=steps,
                teachers=teachers,
                folds=folds,
                labels=labels,
                start_from=start_from,
            )
    except KeyboardInterrupt:
        say("Stopped. Finished steps are kept: run the same command to go on.")
        raise typer.Exit(INTERRUPTED) from None

    if as_json:
        _print_json(done)
    elif done.results is None:
        _print_plan(done)
    else:
        from vinebench_cli.commands.results import print_table

        print_table(done.results)
        print(*map(one_line, done.verdict), sep="\n")
        print("{total} trials: {trained} trained, {reused} reused, {failed} failed.".format(**done.counts))
    if done.failed_steps:
        say(f"Failed steps: {done.failed_steps}. The same command tries them again.")
        raise typer.Exit(1)


def _print_json(done: "StudyRun") -> None:
    not_ready = [{"trial": trial.id, **trial.slot.model_dump(), "advice": advice} for trial, advice in done.not_ready]
    facts = {"study": done.name, "store": done.store, "skipped": done.skipped, "verdict": done.verdict}
    print(json.dumps({"trials": done.counts, **facts, "not_ready": not_ready}, indent=2))
    for trial, advice in done.not_ready:
        say(f"{trial.slot}: {advice}")


def _print_plan(done: "StudyRun") -> None:
    for trial in done.trials:
        action = "reuse" if trial.id in done.reused else "train" if trial.steps.train else "train after its teachers"
        print(one_line(f"{trial.slot}: {action}"))
    print(done)
