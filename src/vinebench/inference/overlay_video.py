"""Writes overlays as a video that common players open."""

from fractions import Fraction
from pathlib import Path

import numpy as np

from vinebench.media.frames import ASSUMED_RATE

_TICKS_PER_SECOND = 90_000


class OverlayVideo:
    """An H.264 MP4 whose frames keep the times that they had in the input."""

    def __init__(self, path: Path) -> None:
        import av

        self.path = path
        self._container = av.open(str(path.absolute()), "w", format="mp4")
        self._stream = self._container.add_stream("libx264", options={"preset": "veryfast"})
        self._stream.codec_context.time_base = Fraction(1, _TICKS_PER_SECOND)
        self._last_tick: int | None = None

    def add(self, pixels: np.ndarray, seconds: float | None) -> None:
        """Appends RGB bytes (H, W, 3). Frames are resized to the first one."""
        import av

        if self._last_tick is None:
            # Players want colour at half resolution, which needs even sides.
            self._stream.height, self._stream.width = (side + side % 2 for side in pixels.shape[:2])
        tick = round((seconds or 0) * _TICKS_PER_SECOND)
        if self._last_tick is not None and tick <= self._last_tick:
            tick = self._last_tick + _TICKS_PER_SECOND // ASSUMED_RATE
        frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
        frame.time_base, frame.pts = Fraction(1, _TICKS_PER_SECOND), tick
        self._container.mux(self._stream.encode(frame))
        self._last_tick = tick

    def finish(self) -> None:
        """Writes the frames that the encoder holds back, and closes the file."""
        self._container.mux(self._stream.encode())
        self.close()

    def close(self) -> None:
        self._container.close()
