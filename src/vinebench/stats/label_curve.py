"""Reads a curve of score against the number of labelled images."""

from collections.abc import Sequence
from itertools import pairwise


def labels_to_reach(labels: Sequence[int], scores: Sequence[float], target: float) -> float | None:
    """Returns the fewest labels at which the curve reaches `target`, or None if it never does.

    `labels` is in rising order. Between two points the curve is straight in the logarithm of the labels. It is never
    extended: a target below the first score gives the first number of labels.
    """
    if target <= scores[0]:
        return labels[0]
    for (fewer, low), (more, high) in pairwise(zip(labels, scores, strict=True)):
        if target <= high:
            return fewer * (more / fewer) ** ((target - low) / (high - low))
    return None
