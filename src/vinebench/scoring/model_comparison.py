"""Turns the trials' confusion matrices into the arrays that the verdict's intervals are computed from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vinebench.scoring.metrics import METRICS, Metric, PixelCounts
from vinebench.scoring.results import Trial
from vinebench.stats.blocks import ImageBlocks, frame_correlation, image_blocks
from vinebench.store.manifest import Slot


@dataclass(frozen=True)
class BlockScores:
    """The test scores of one label set's finished trials, on all images and then without each block of them."""

    blocks: ImageBlocks
    of_slot: dict[Slot, np.ndarray]
    seeds: tuple[int, ...]

    @classmethod
    def of(cls, trials: Sequence[Trial], runs: Sequence[str], metric: Metric) -> "BlockScores":
        """`runs` has the run of each test image."""
        each = [PixelCounts.of(trial.score.test) for trial in trials if trial.score]
        arrays = zip(*((counts.image_hits, counts.image_true, counts.image_predicted) for counts in each), strict=True)
        scores, blocks = jackknife(PixelCounts(*map(np.stack, arrays)), runs, metric)
        slots = [trial.slot for trial in trials]
        return cls(blocks, dict(zip(slots, scores, strict=True)), tuple(sorted({slot.seed for slot in slots})))

    def sides(self, labels: int | None = None) -> dict[tuple[str, str], np.ndarray]:
        """Returns (model, method) → its scores by seed, for the trials with this many labels, in their order."""
        sides: dict[tuple[str, str], np.ndarray] = {}
        row_of = {seed: row for row, seed in enumerate(self.seeds)}
        for slot, scores in self.of_slot.items():
            if slot.labels == labels:
                if (key := (slot.model, slot.method)) not in sides:
                    sides[key] = np.full((len(self.seeds), len(scores)), np.nan)
                sides[key][row_of[slot.seed]] = scores
        return sides


def jackknife(counts: PixelCounts, runs: Sequence[str], metric: Metric) -> tuple[np.ndarray, ImageBlocks]:
    """Returns the (trials, 1 + blocks) scores on all images and without each block, and the blocks.

    Scores of single blocks would not do, because a rare class is missing from most of them.
    """
    labelled = counts.image_true[0].any(axis=1)
    if labelled.any() and not labelled.all():  # An image whose pixels are all ignored is no evidence.
        counts, runs = counts.of_images(labelled), [run for run, keep in zip(runs, labelled, strict=True) if keep]
    true = counts.image_true[0]
    recalls = (counts.image_hits / np.maximum(true, 1)).sum(axis=2) / np.maximum(np.count_nonzero(true, axis=1), 1)
    blocks = image_blocks(tuple(runs), frame_correlation(recalls, runs))
    total = METRICS[metric].total
    without = (total(counts.of_images(blocks.of_image != block)) for block in range(blocks.count))
    return np.column_stack([total(counts), *without]), blocks


def best_of_each_model(ranked: Sequence[Trial]) -> list[Trial]:
    """Returns the first trial of each model, in the order given."""
    firsts: dict[str, Trial] = {}
    for trial in ranked:
        firsts.setdefault(trial.slot.model, trial)
    return list(firsts.values())
