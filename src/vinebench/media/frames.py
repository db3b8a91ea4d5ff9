"""Reads images and videos as upright frames, one at a time."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vinebench.errors import UserError
from vinebench.media.images import decode_image, to_8_bits
from vinebench.text import counted

if TYPE_CHECKING:
    import av
    from av.container import InputContainer

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".m2ts", ".wmv", ".3gp", ".h264"}
)
ASSUMED_RATE = 25
"""Frames per second, for a bare stream that holds no times."""

_DAMAGE_ONLY_LOGGED = ("matroska", "asf")
"""FFmpeg's readers for these containers pass over damage, and tell of it only in their log."""
_TRANSPORT_PACKET, _SYNC_BYTE = 188, b"\x47"

logging.getLogger("libav").addHandler(logging.NullHandler())  # Our own message names the damaged file.


class Frame(NamedTuple):
    pixels: np.ndarray
    number: int | None = None
    """In its video, from 0."""
    seconds: float | None = None


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def read_frames(path: Path, bit_depth: int | None = None) -> Iterator[Frame]:
    """Yields an image, or each frame of a video as a player shows it.

    A damaged video first yields all frames that can be read, on both sides of the damage, and then raises `UserError`.
    """
    if not is_video(path):
        yield Frame(read_image(path, bit_depth))
        return
    with errors_naming(path):
        yield from _VideoReader(path).frames(bit_depth)


def read_image(path: Path, bit_depth: int | None = None) -> np.ndarray:
    """Returns an image file as upright RGB bytes (H, W, 3)."""
    with errors_naming(path):
        return decode_image(path.read_bytes(), bit_depth)


def check_readable(path: Path) -> None:
    """Raises `UserError` for a damaged image, or a video whose container is damaged. It decodes no video frames."""
    if not is_video(path):
        read_image(path)
        return
    with errors_naming(path):
        _VideoReader(path).check_container()


@contextmanager
def errors_naming(path: Path) -> Iterator[None]:
    """Turns an error in reading or decoding a file into a `UserError` that starts with its path."""
    try:
        yield
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}.") from error
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


class _VideoReader:
    """Reads past damage, and remembers that there was some."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._damaged = False

    def frames(self, bit_depth: int | None) -> Iterator[Frame]:
        import av

        count, number = 0, -1
        with self._open() as (container, stream):
            start, rate = (container.start_time or 0) / av.time_base, float(stream.guessed_rate or ASSUMED_RATE)
            for frame in self._decode(container, stream):
                seconds = None if frame.time is None else frame.time - start
                count, number = count + 1, number + 1
                if self._damaged and seconds:  # Frames that were lost keep their numbers.
                    number = max(number, round(seconds * rate))
                yield Frame(_as_displayed(frame, bit_depth), number, seconds)
        if self._damaged:
            raise UserError(
                f"The video is damaged or cut short. {counted(count, 'frame')} could be read, and those just after "
                "the damage may be smeared. Copy or export it again."
            )
        if not count:
            raise UserError("The file holds no video frames.")

    def check_container(self) -> None:
        with self._open() as (container, stream):
            for _ in self._packets(container, stream):
                pass
        if self._damaged:
            raise UserError("The video is damaged or cut short. Copy or export it again.")

    @contextmanager
    def _open(self) -> Iterator[tuple["InputContainer", "av.VideoStream"]]:
        import av

        av.logging.set_level(max(av.logging.get_level() or 0, av.logging.ERROR))
        av.logging.set_skip_repeated(False)  # Or a second file with the same damage would pass.
        try:
            # In a relative path such as `10:30.mp4`, FFmpeg would take the first part for a protocol.
            with self._watching_log():
                container = av.open(str(self._path.absolute()), metadata_errors="ignore")
            with container:
                if not isinstance(stream := container.streams.best("video"), av.VideoStream):
                    raise UserError("The file holds no video frames.")
                yield container, stream
        except av.FFmpegError as error:
            raise UserError(f"The video cannot be read ({error.strerror}). Copy or export it again.") from error

    def _decode(self, container: "InputContainer", stream: "av.VideoStream") -> Iterator["av.VideoFrame"]:
        import av

        def decode(packet: "av.Packet | None") -> list["av.VideoFrame"]:
            try:
                frames = stream.decode(packet)
            except av.FFmpegError:
                self._damaged = True
                return []
            self._damaged |= any(frame.is_corrupt for frame in frames)
            return frames

        for packet in self._packets(container, stream):
            yield from decode(packet)
        last = av.Packet()  # An empty packet asks for the frames that the decoder holds back.
        if stream.time_base:
            last.time_base = stream.time_base
        yield from decode(last)

    def _packets(self, container: "InputContainer", stream: "av.VideoStream") -> Iterator["av.Packet"]:
        import av

        packets, count, last_time = container.demux(), 0, 0
        while True:
            try:
                with self._watching_log():
                    packet = next(packets, None)
            except av.FFmpegError:
                packet, self._damaged = None, True
            if packet is None:
                break
            self._damaged |= packet.is_corrupt
            if packet.size and packet.stream_index == stream.index:
                count, last_time = count + 1, packet.dts or 0
                yield packet
        match container.format.name.partition(",")[0]:
            case "avi":  # Its times count frames. Some writers follow each frame with an empty one.
                self._damaged |= last_time + 2 < stream.frames
            case "mov":
                self._damaged |= count < sum(entry.size > 0 for entry in stream.index_entries)
            case "mpegts":
                self._damaged |= not _ends_with_whole_packet(self._path)

    @contextmanager
    def _watching_log(self) -> Iterator[None]:
        import av

        with av.logging.Capture() as lines:
            yield
        self._damaged |= any(
            level <= av.logging.ERROR and name.startswith(_DAMAGE_ONLY_LOGGED) for level, name, _ in lines
        )


def _ends_with_whole_packet(path: Path) -> bool:
    """Checks the end of a transport stream, which states no length. Some have 16 check bytes after each packet."""
    with path.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - _TRANSPORT_PACKET - 16))
        tail = file.read()
    return _SYNC_BYTE in (tail[:1], tail[16:17])


def _as_displayed(frame: "av.VideoFrame", bit_depth: int | None) -> np.ndarray:
    """Returns RGB bytes, turned and mirrored as the frame's display matrix asks."""
    if bit_depth and frame.format.name.startswith(("gray16", "rgb48", "gbrp16")):
        pixels = to_8_bits(frame.to_ndarray(format="rgb48le"), bit_depth)
    else:
        pixels = frame.to_ndarray(format="rgb24")
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is not None:
        # The matrix moves the point (x, y) to (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return np.ascontiguousarray(pixels)
