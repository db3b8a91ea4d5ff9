"""Reads images and videos as upright frames, one at a time."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vinebench.errors import UserError
from vinebench.media.images import decode_image

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".m2ts", ".wmv", ".3gp", ".h264"}
)


class Frame(NamedTuple):
    pixels: np.ndarray
    number: int | None = None
    """In its video, from 0."""
    seconds: float | None = None


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def read_frames(path: Path) -> Iterator[Frame]:
    """Raises `UserError`, after the frames that could be read."""
    if is_video(path):
        yield from _read_video(path)
    else:
        yield Frame(read_image(path))


def read_image(path: Path) -> np.ndarray:
    try:
        return decode_image(path.read_bytes())
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from error
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def _read_video(path: Path) -> Iterator[Frame]:
    import av

    count = 0
    try:
        # In a relative path such as `10:30.mp4`, FFmpeg would take the first part for a protocol.
        with av.open(str(path.absolute()), metadata_errors="ignore") as container:
            stream = container.streams.best("video")
            for frame in container.decode(stream) if isinstance(stream, av.VideoStream) else ():
                upright = np.rot90(frame.to_ndarray(format="rgb24"), round(frame.rotation / 90))
                seconds = None if frame.time is None else frame.time - (container.start_time or 0) / av.time_base
                yield Frame(np.ascontiguousarray(upright), count, seconds)
                count += 1
    except av.FFmpegError as error:
        where = f"is damaged after {count} frames" if count else "cannot be read"
        raise UserError(f"{path}: The video {where} ({error.strerror}). Copy or export it again.") from error
    if not count:
        raise UserError(f"{path}: The file holds no video frames.")
