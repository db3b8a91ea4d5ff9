"""The input of the tests between methods: a score for each block and method."""

from dataclasses import dataclass

import numpy as np

ALPHA = 0.05
_TIE_DECIMALS = 12


@dataclass(frozen=True)
class Grid:
    """In a study the blocks are its models and the repeats its seeds."""

    blocks: tuple[str, ...]
    methods: tuple[str, ...]
    scores: np.ndarray
    """(blocks, methods, repeats), with NaN where there is no score."""
    higher_is_better: bool = True

    @property
    def scored_methods(self) -> list[str]:
        return [method for index, method in enumerate(self.methods) if not np.isnan(self.scores[:, index]).all()]

    def paired(self, methods: list[str]) -> tuple[list[str], np.ndarray]:
        """Returns the blocks that have all these methods, and their (blocks, methods) means over the shared repeats."""
        scores = self.scores[:, [self.methods.index(method) for method in methods]]
        whole = ~np.isnan(scores).any(axis=1, keepdims=True)
        kept = whole.any(axis=(1, 2))
        means = np.where(whole, scores, 0.0)[kept].sum(axis=2) / whole[kept].sum(axis=2)
        return [block for block, keep in zip(self.blocks, kept, strict=True) if keep], means

    def merit(self, scores: np.ndarray) -> np.ndarray:
        """Returns the scores or differences with the sign that makes more better."""
        return scores if self.higher_is_better else -scores


def with_ties(values: np.ndarray, scale: float) -> np.ndarray:
    """Returns the values rounded for ranking, so that floating point cannot part 0.3 − 0.2 from 0.2 − 0.1."""
    return np.round(values / (scale or 1.0), _TIE_DECIMALS)
