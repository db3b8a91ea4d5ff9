"""Takes unlabelled frames from videos, and keeps them in the cache."""

import hashlib
from functools import partial
from pathlib import Path

from PIL import Image

from vinebench.data.cache import cached_folder
from vinebench.errors import UserError
from vinebench.media.frames import ASSUMED_RATE, is_video, read_frames
from vinebench.media.images import find_images
from vinebench.values import digest

_CACHE_VERSION = 2
"""Raise it when the frames of a video are decoded differently."""


def sample_frames(video: Path, every_seconds: float) -> list[Path]:
    """Returns a JPEG file for each sampled frame, named by its number in the video."""
    if not video.is_file() or not is_video(video):
        raise UserError(f"There is no video at {video}. Check `videos` in dataset.yaml.")
    with video.open("rb") as stream:
        checksum = hashlib.file_digest(stream, "sha256").hexdigest()
    name = f"video-{digest(checksum, every_seconds, _CACHE_VERSION)}"
    return find_images(cached_folder(name, partial(_save, video, every_seconds)))


def _save(video: Path, every_seconds: float, folder: Path) -> None:
    last_slot = None
    for number, frame in enumerate(read_frames(video)):
        seconds = number / ASSUMED_RATE if frame.seconds is None else frame.seconds
        slot = (seconds + 1e-6) // every_seconds
        if slot != last_slot:
            Image.fromarray(frame.pixels).save(folder / f"{number:06d}.jpg", quality=95)
        last_slot = slot
