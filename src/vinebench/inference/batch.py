"""Segments files into a folder. One thread decodes and another writes while the model runs."""

import csv
import io
import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import numpy as np

from vinebench.errors import UserError
from vinebench.inference.inputs import MASKS, OVERLAYS, InputFile, find_sources
from vinebench.inference.predictor import Predictor
from vinebench.media.frames import Frame, is_video, read_frames
from vinebench.media.mask_files import encode_mask
from vinebench.output_folder import OutputFolder
from vinebench.text import Cell, csv_cell

COVER_FILE = "cover.csv"
QUEUED_FRAMES = 2
"""On each side of the model. This is what keeps memory flat."""


@dataclass
class PredictionSummary:
    frames: int = 0
    failures: list[str] = field(default_factory=list)
    """One message for each file that could not be read."""
    skipped: list[Path] = field(default_factory=list)
    """Files whose names are not those of images or videos."""


def predict_files(
    predictor: Predictor,
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    overlays: bool = False,
    report: Callable[[PredictionSummary], None] = lambda outcome: None,
) -> PredictionSummary:
    """Writes masks and `cover.csv` for an image, a video or a folder tree. `report` is called as the work goes on."""
    folder = OutputFolder(Path(output).expanduser(), "predict", (MASKS, OVERLAYS, COVER_FILE))
    sources, skipped = find_sources(Path(source).expanduser(), folder.root)
    outcome = PredictionSummary(skipped=skipped)
    with _cover_table(folder, predictor.class_names, _superseded(folder, sources)) as add_row:

        def save(source: InputFile, frame: Frame, mask: np.ndarray) -> None:
            stem = source.stem if frame.number is None else f"{source.stem}/{frame.number:06d}"
            name, origin = f"{MASKS}/{stem}.png", _origin(source)
            folder.write(name, encode_mask(mask, predictor.colors), origin)
            if overlays:
                picture = io.BytesIO()
                predictor.overlay(frame.pixels, mask).save(picture, "JPEG", quality=90)
                folder.write(f"{OVERLAYS}/{stem}.jpg", picture.getvalue(), origin)
            shares = (round(share, 4) for share in predictor.cover(mask).values())
            add_row([source.name, frame.number, frame.seconds and round(frame.seconds, 3), *shares, name])

        with ThreadPoolExecutor(1) as writer:
            saving: deque[Future[None]] = deque()
            for each, frame in _read_ahead(sources):
                if isinstance(frame, UserError):
                    outcome.failures.append(str(frame))
                else:
                    saving.append(writer.submit(save, each, frame, predictor(frame.pixels)))
                    outcome.frames += 1
                if len(saving) > QUEUED_FRAMES:
                    saving.popleft().result()
                report(outcome)
            for job in saving:
                job.result()
    return outcome


def _read_ahead(sources: Sequence[InputFile]) -> Iterator[tuple[InputFile, Frame | UserError]]:
    def read() -> Iterator[tuple[InputFile, Frame | UserError]]:
        for source in sources:
            try:
                yield from ((source, frame) for frame in read_frames(source.path))
            except UserError as error:
                yield source, error

    frames = read()
    with ThreadPoolExecutor(1) as reader:
        reading = deque(reader.submit(lambda: next(frames, None)) for _ in range(QUEUED_FRAMES))
        while item := reading.popleft().result():
            reading.append(reader.submit(lambda: next(frames, None)))
            yield item


def _origin(source: InputFile) -> str:
    return os.path.abspath(source.path)  # noqa: PTH100  Resolving would tell apart no more, and is slow.


def _superseded(folder: OutputFolder, sources: Sequence[InputFile]) -> list[str]:
    """What earlier runs made from these same files. It refuses to take the place of what other files gave."""
    images = {source.stem: source for source in sources if not is_video(source.path)}
    videos = {source.stem: source for source in sources if is_video(source.path)}
    origins = {_origin(source) for source in sources}
    for name, origin in folder.origins.items():
        path = PurePosixPath(name.partition("/")[2] or ".")
        rival = path.name and (images.get(str(path.with_suffix(""))) or videos.get(str(path.parent)))
        if rival and origin not in origins:
            raise UserError(
                f"{folder.root / name} was made from {origin}, and {rival.path} would overwrite it. "
                "Choose another folder for the output, or give a folder that holds both as the input."
            )
    return [name for name, origin in folder.origins.items() if origin in origins]


@contextmanager
def _cover_table(
    folder: OutputFolder, classes: Sequence[str], superseded: Sequence[str]
) -> Iterator[Callable[[Sequence[Cell]], object]]:
    """Keeps one row for each mask in the folder, those of earlier runs included."""
    path = folder.root / COVER_FILE
    heading = [csv_cell(name) for name in ("file", "frame", "seconds", *classes, "mask")]
    kept = {csv_cell(name) for name in folder.origins.keys() - superseded if name.startswith(f"{MASKS}/")}
    with folder.writing():
        rows = []
        if kept and path.exists():
            with path.open(encoding="utf-8", errors="surrogateescape", newline="") as file:
                earlier = csv.reader(file)
                if next(earlier, heading) != heading:
                    raise UserError(f"{folder.root} holds masks of other classes. Choose another folder.")
                rows = [row for row in earlier if row[-1] in kept]
        folder.remove(superseded)
        folder.root.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("w", buffering=1, encoding="utf-8", errors="surrogateescape", newline="") as file:
                table = csv.writer(file, lineterminator="\n")
                table.writerows([heading, *rows])
                yield lambda row: table.writerow(map(csv_cell, row))
        finally:
            folder.adopt(COVER_FILE)
