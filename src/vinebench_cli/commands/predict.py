"""`vinebench predict`."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from vinebench.errors import UserError
from vinebench.text import counted, listed
from vinebench_cli.terminal import say

if TYPE_CHECKING:
    from vinebench.inference.batch import PredictionSummary

QUIET_SECONDS = 10
STREAMS = 2
"""Two frames on half of the cores each are done sooner than one after the other on all of them."""


def predict(
    model: Annotated[Path, typer.Argument(metavar="MODEL_DIR", help="A folder that `vinebench export` wrote.")],
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="An image, a video, or a folder tree of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Gets masks/ and cover.csv.")],
    overlays: Annotated[
        bool, typer.Option("--overlays", help="Also paint the masks over the frames. A video gets an MP4 too.")
    ] = False,
    confidence: Annotated[
        bool, typer.Option("--confidence", help="Also write the probability of each pixel's class, as a grey PNG.")
    ] = False,
    min_confidence: Annotated[
        float, typer.Option(help="From 0 to 1. Pixels whose class is less likely become 255 in the masks.")
    ] = 0,
    scale: Annotated[
        float | None,
        typer.Option(
            help="Resize inputs by this factor: 1 for a mosaic or crop at the training images' resolution. "
            "Default: inputs of the training images' shape take their size, and others stay as they are."
        ),
    ] = None,
    runtime: Annotated[
        str | None, typer.Option(help="One that the export's README.md lists, such as onnx. Default: its choice.")
    ] = None,
    threads: Annotated[int | None, typer.Option(min=1, max=1024, help="For the model. Default: one per core.")] = None,
) -> None:
    """Segment an image, a folder or a video with an exported model."""
    from vinebench.allocator import keep_freed_memory
    from vinebench.inference import Predictor, predict_files
    from vinebench.inference.runtimes import RUNTIMES
    from vinebench.media.frames import is_video
    from vinebench.media.images import IMAGE_SUFFIXES

    keep_freed_memory()
    streams = STREAMS if threads != 1 and (source.is_dir() or is_video(source)) else 1
    predictor = Predictor(model, runtime, threads, scale=scale, min_confidence=min_confidence, streams=streams)
    title = RUNTIMES[predictor.runtime].title
    if (measured := predictor.info.runtimes.get(predictor.runtime)) is None:
        say(
            f"Warning: the export did not run {title}, so its accuracy is unchecked. `vinebench evaluate` scores masks."
        )
    elif measured.fault:
        say(f"Warning: {title} {measured.fault}.")
    started = spoke = time.monotonic()
    reported = 0

    def report(summary: "PredictionSummary") -> None:
        nonlocal spoke, reported
        for failure in summary.failures[reported:]:
            say(f"Unreadable: {failure}")
        reported = len(summary.failures)
        if time.monotonic() - spoke > QUIET_SECONDS:
            spoke = time.monotonic()
            say(f"{summary.frames} frames so far.")

    summary = predict_files(predictor, source, output, overlays=overlays, confidence=confidence, report=report)
    rate = summary.frames / (time.monotonic() - started)
    for remark, names in summary.remarks.items():
        say(f"{listed(names)}: {remark}")
    if suffixes := ", ".join(sorted({path.suffix.lower() or "no suffix" for path in summary.skipped})[:10]):
        say(f"Skipped {counted(len(summary.skipped), 'file')} of a kind that is no image or video ({suffixes}).")
    if not summary.frames:
        nothing = "Nothing could be read, so no masks were written."
        if not (source.is_dir() or is_video(source) or source.suffix.lower() in IMAGE_SUFFIXES):
            raise UserError(nothing)
        say(nothing)
        raise typer.Exit(1)
    print(f"Frames segmented: {summary.frames}, at {rate:.1f} per second with {title}. They are in {output}.")
    if summary.failures:
        say(f"Unreadable files: {len(summary.failures)}.")
        raise typer.Exit(1)
