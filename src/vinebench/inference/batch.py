"""Segments files into a folder. Several threads each decode, segment and encode a frame, and the calling one writes."""

import io
import operator
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from vinebench.errors import UserError
from vinebench.inference.inputs import CONFIDENCE, MASKS, OVERLAYS, InputFile, find_sources
from vinebench.inference.overlay_video import OverlayVideo
from vinebench.inference.prediction_folder import Content, PredictionFolder, content_of
from vinebench.inference.predictor import Predictor
from vinebench.media.frames import Frame, errors_naming, is_video, read_frames
from vinebench.media.mask_files import encode_mask
from vinebench.prefetch import map_ahead
from vinebench.text import Cell
from vinebench.values import sha256

WORKERS = 1 + min(os.cpu_count() or 1, 4)
"""No more frames than one above this are held at once, which keeps memory flat."""
REMARKED_SHARE = 0.1
"""A video gets a remark if it holds for this share of its frames. A few black frames do not make it grey."""


@dataclass
class PredictionSummary:
    frames: int = 0
    failures: list[str] = field(default_factory=list)
    """One message for each file that could not be read, or not to its end."""
    skipped: list[Path] = field(default_factory=list)
    """Files whose names are not those of images or videos."""
    remarks: dict[str, list[str]] = field(default_factory=dict)
    """How inputs differed from the training images, such as in size or colour. Each sentence has its files' names."""


class _Segmented(NamedTuple):
    """The outputs of one frame, ready to be written."""

    source: InputFile
    content: Content
    seconds: float | None
    files: dict[str, bytes]
    row: list[Cell]
    """For `cover.csv`. Its last cell is the mask's name."""
    overlay: np.ndarray | None
    remarks: list[str]


class _Ended(NamedTuple):
    """Follows the last frame of a video, or stands for an input that could not be read."""

    source: InputFile
    failure: str | None = None


def predict_files(
    predictor: Predictor,
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    overlays: bool = False,
    confidence: bool = False,
    report: Callable[[PredictionSummary], None] = lambda summary: None,
) -> PredictionSummary:
    """Segments an image, a video or a folder tree of them, and writes `masks/` and `cover.csv` into `output`.

    `overlays` adds `overlays/`, with a JPEG for each frame and an MP4 for each video. `confidence` adds `confidence/`,
    with grey PNGs in which 255 is a probability of 1. `report` is called with the summary as the work goes on.
    An unreadable file does not stop the others: see `failures` in the summary.
    """
    if confidence:
        predictor.require_confidence()
    parts = [MASKS, *[OVERLAYS] * overlays, *[CONFIDENCE] * confidence]
    folder = PredictionFolder(Path(output).expanduser(), predictor.class_names, {OVERLAYS, *parts})
    sources, skipped = find_sources(Path(source).expanduser(), folder.root)
    damaged = folder.claim(sources)
    summary = PredictionSummary(failures=list(damaged.values()), skipped=skipped)
    jobs = _jobs(predictor, [each for each in sources if each not in damaged], parts)
    results = map_ahead(operator.call, jobs, WORKERS)
    with folder.opened(), closing(_Writer(folder, parts, summary)) as writer, closing(results):
        for result in results:
            writer.take(result)
            report(summary)
    report(summary)
    return summary


def _jobs(
    predictor: Predictor, sources: Sequence[InputFile], parts: Sequence[str]
) -> Iterator[Callable[[], _Segmented | _Ended]]:
    """Yields the work for each frame. Videos are decoded here, because their frames come only in order."""
    for source in sources:
        if not is_video(source.path):
            yield partial(_segment_image, predictor, parts, source)
            continue
        try:
            content = content_of(source.path)
            for frame in read_frames(source.path, predictor.info.bit_depth):
                yield partial(_segment, predictor, parts, source, content, frame, [])
        except UserError as error:
            yield partial(_Ended, source, str(error))
        else:
            yield partial(_Ended, source)


def _segment_image(predictor: Predictor, parts: Sequence[str], source: InputFile) -> _Segmented | _Ended:
    try:
        with errors_naming(source.path):
            data = source.path.read_bytes()
            pixels, remarks = predictor.decode(data)
    except UserError as error:
        return _Ended(source, str(error))
    return _segment(predictor, parts, source, Content(sha256(data), len(data)), Frame(pixels), remarks)


def _segment(
    predictor: Predictor, parts: Sequence[str], source: InputFile, content: Content, frame: Frame, remarks: list[str]
) -> _Segmented:
    stem = source.stem if frame.number is None else f"{source.stem}/{frame.number:06d}"
    with errors_naming(source.path):
        mask, *confidence = predictor.segment_pixels(frame.pixels, confidence=CONFIDENCE in parts)
    files, overlay = {}, None
    if confidence:
        levels = Image.fromarray(np.rint(255 * confidence[0]).astype(np.uint8))
        files[f"{CONFIDENCE}/{stem}.png"] = _encode(levels, "PNG", compress_level=1)
    if OVERLAYS in parts:
        picture = predictor.overlay(frame.pixels, mask)
        files[f"{OVERLAYS}/{stem}.jpg"] = _encode(picture, "JPEG", quality=90)
        overlay = None if frame.number is None else np.asarray(picture)
    files[name := f"{MASKS}/{stem}.png"] = encode_mask(mask, predictor.colors)
    shares = (round(share, 4) for share in predictor.cover(mask).values())
    row: list[Cell] = [source.name, frame.number, frame.seconds and round(frame.seconds, 3), *shares, name]
    return _Segmented(source, content, frame.seconds, files, row, overlay, remarks + predictor.remarks(frame.pixels))


def _encode(image: Image.Image, form: str, **options: int) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, form, **options)
    return buffer.getvalue()


class _Writer:
    """Takes the results of one input after another, and puts them in the folder and the summary."""

    def __init__(self, folder: PredictionFolder, parts: Sequence[str], summary: PredictionSummary) -> None:
        self._folder = folder
        self._parts = parts
        self._summary = summary
        self._latest: _Segmented | None = None
        self._video: OverlayVideo | None = None
        self._frames = 0
        self._remarks: Counter[str] = Counter()

    def take(self, result: _Segmented | _Ended) -> None:
        if isinstance(result, _Ended):
            self._end(*result)
            return
        for name, data in result.files.items():
            self._folder.write(result.source, result.content, name, data, result.row if name == result.row[-1] else ())
        if result.overlay is not None:
            self._video = self._video or OverlayVideo(self._folder.draft())
            self._video.add(result.overlay, result.seconds)
        self._latest = result
        self._frames += 1
        self._summary.frames += 1
        self._remarks.update(result.remarks)
        if not is_video(result.source.path):
            self._end(result.source, None)

    def close(self) -> None:
        if self._video:
            self._video.close()

    def _end(self, source: InputFile, failure: str | None) -> None:
        if self._video and self._latest:
            self._video.finish()
            self._folder.place(source, self._latest.content, f"{OVERLAYS}/{source.stem}.mp4", self._video.path)
        if failure:
            self._summary.failures.append(failure)
        else:
            self._folder.remove_outdated(source, self._parts)
        for remark, count in self._remarks.items():
            if count >= REMARKED_SHARE * self._frames:
                self._summary.remarks.setdefault(remark, []).append(source.name)
        self._latest, self._video, self._frames, self._remarks = None, None, 0, Counter()
