"""`vinebench predict`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vinebench.errors import UserError
from vinebench_cli.terminal import say

if TYPE_CHECKING:
    from vinebench.inference.batch import PredictionSummary

QUIET_SECONDS = 10


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL_DIR", help="A folder that `vinebench export` wrote.")],
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="An image, a video, or a folder tree of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Gets masks/ and cover.csv.")],
    overlays: Annotated[bool, typer.Option("--overlays", help="Also paint the masks over the images.")] = False,
    runtime: Annotated[
        str | None, typer.Option(help="onnx, cuda, openvino, bf16 or int8. Default: the export's choice.")
    ] = None,
    threads: Annotated[int | None, typer.Option(min=1, max=1024, help="For the model. Default: one per core.")] = None,
) -> None:
    """Segment an image, a folder or a video with an exported model."""
    from vinebench.inference import Predictor, predict_files
    from vinebench.inference.runtimes import RUNTIMES

    predictor = Predictor(model, runtime, threads)
    title = RUNTIMES[predictor.runtime].title
    if (measured := predictor.info.runtimes.get(predictor.runtime)) and measured.fault:
        say(f"Warning: {title} {measured.fault}.")
    started = spoke = time.monotonic()
    reported = 0

    def report(outcome: "PredictionSummary") -> None:
        nonlocal spoke, reported
        for failure in outcome.failures[reported:]:
            say(f"Unreadable: {failure}")
        reported = len(outcome.failures)
        if time.monotonic() - spoke > QUIET_SECONDS:
            spoke = time.monotonic()
            say(f"{outcome.frames} frames so far.")

    outcome = predict_files(predictor, source, output, overlays=overlays, report=report)
    if suffixes := ", ".join(sorted({path.suffix.lower() or "no suffix" for path in outcome.skipped})[:10]):
        say(f"Files left out, as not images or videos that can be read: {len(outcome.skipped)} ({suffixes}).")
    if not outcome.frames:
        raise UserError("Nothing could be read, so there are no masks.")
    rate = outcome.frames / (time.monotonic() - started)
    print(f"Frames segmented: {outcome.frames}, at {rate:.1f} per second with {title}. They are in {output}.")
    if outcome.failures:
        say(f"Unreadable files: {len(outcome.failures)}.")
        raise typer.Exit(1)
