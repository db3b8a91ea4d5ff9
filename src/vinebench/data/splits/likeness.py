"""Judges from thumbnails whether images that follow each other by number are frames of a video."""

import numpy as np

_LEAST_OVERLAP = 0.3
"""Two frames are compared at every shift that leaves this share of the picture in common."""
_UNRELATED = 0.3
"""Unrelated photos score about 0.25, which is the best that chance gives among all shifts."""
_OVERLAPPING = 0.42
_SAME_SCENE = 0.7
_ALWAYS_ALIKE = 0.8
_CLEARLY_CLOSER = 0.75
"""How often a pair of neighbours must be more alike than a distant pair. By chance it is half of the time."""
_LEAST_PAIRS = 10
_MOST_PAIRS = 200


def alike_neighbours(thumbnails: np.ndarray, numbers: np.ndarray, distance: int) -> np.ndarray:
    """Returns for each image but the last whether it shows the same scene as the next one.

    `thumbnails` are those of one series, in the rising order of their `numbers`. If neighbours are on the whole
    more alike than distant images, it is a video and all answers are true. Otherwise only pairs that plainly overlap
    are true, such as a burst among single photos.
    """
    detail, count = _detail(thumbnails), len(thumbnails)
    if not detail.any():  # Blank pictures prove nothing, and to keep them apart is the safe side.
        return np.ones(count - 1, bool)
    close = np.flatnonzero(np.diff(numbers) <= distance)
    near = _likeness(detail[close], detail[close + 1])
    starts = np.arange(0, count, 1 + count // _MOST_PAIRS)
    first, second = np.tile(starts, 2), np.concatenate([starts + count // 2, starts + count // 3]) % count
    distant = np.abs(numbers[first] - numbers[second]) > distance
    typical, plain = np.median(near[0]), _OVERLAPPING
    if distant.sum() < _LEAST_PAIRS:
        is_video = typical > (_UNRELATED + _OVERLAPPING) / 2
    else:
        far = _likeness(detail[first[distant]], detail[second[distant]])
        closer = (near[:, :, None] > far[:, None, :]).mean(axis=(1, 2)).max()
        is_video = typical > _SAME_SCENE or (typical > _UNRELATED and closer > _CLEARLY_CLOSER)
        plain = min(max(plain, 1.25 * float(np.quantile(far[0], 0.9))), _ALWAYS_ALIKE)
    alike = np.full(count - 1, is_video)
    alike[close] |= near[0] > plain
    return alike


def fine_detail(thumbnails: np.ndarray) -> np.ndarray:
    """Returns how much brighter each inner pixel of the thumbnails is than the four around it."""
    around = thumbnails[:, :-2, 1:-1] + thumbnails[:, 2:, 1:-1] + thumbnails[:, 1:-1, :-2] + thumbnails[:, 1:-1, 2:]
    return thumbnails[:, 1:-1, 1:-1] - around / 4


def _detail(thumbnails: np.ndarray) -> np.ndarray:
    """Returns the fine detail with its strong edges damped, so that a horizon does not make two scenes alike."""
    detail = fine_detail(thumbnails)
    damped = detail / (np.abs(detail) + np.abs(detail).mean(axis=(1, 2), keepdims=True) + 1e-3)
    damped -= damped.mean(axis=(1, 2), keepdims=True)
    return damped / np.maximum(np.linalg.norm(damped, axis=(1, 2), keepdims=True), 1e-6)


def _likeness(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Returns two rows: each pair's correlation at its best shift, and with no shift."""
    side = first.shape[1]
    size = 2 * side, 2 * side
    correlation = np.fft.irfft2(np.fft.rfft2(first, size) * np.fft.rfft2(second, size).conj(), size)
    kept = np.abs(np.arange(2 * side) - side) / side
    overlap = np.outer(kept, kept)
    enough = overlap >= _LEAST_OVERLAP
    return np.array([(correlation[:, enough] / np.sqrt(overlap[enough])).max(axis=1), correlation[:, 0, 0]])
