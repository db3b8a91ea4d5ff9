"""Turns the outputs of an exported model into probabilities."""

import numpy as np

from vinebench.inference.runtimes import Infer


def class_probabilities(infer: Infer, tile: np.ndarray) -> list[np.ndarray]:
    """Runs a model that returns logits, and returns every class's probability, shaped (1, classes, H, W)."""
    odds = _odds(infer(tile)[1])
    return [np.divide(odds, odds.sum(1, keepdims=True), out=odds)]


def mask_and_confidence(infer: Infer, tile: np.ndarray) -> list[np.ndarray]:
    """Runs a model that returns logits, and returns the mask and the probability of each pixel's chosen class."""
    mask, logits = infer(tile)
    return [mask, 1 / _odds(logits).sum(1)]


def _odds(logits: np.ndarray) -> np.ndarray:
    """Returns each class's probability relative to the likeliest one. It overwrites the logits."""
    logits -= logits.max(1, keepdims=True)
    return np.exp(logits, out=logits)
