"""Other models against the one chosen on validation: paired t-intervals over blocks of neighbouring test frames."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import Literal

import numpy as np
from scipy import stats

from vinebench.scoring import metrics
from vinebench.scoring.metrics import Metric
from vinebench.scoring.results import Trial
from vinebench.store.manifest import Slot
from vinebench.values import Value

MIN_BLOCKS = 4
_SHORTEST_BLOCK = 3
"""In frames: about as long as one plant stays in view."""
_WANTED_BLOCKS = 8
_MOST_BLOCKS = 40
_LEAST_CORRELATION = 0.5
"""Between adjacent blocks of one run. Two dozen frames can show that it is higher, but not that it is lower."""
_MOST_FRAME_CORRELATION = 0.9


class ModelDifference(Value):
    slot: Slot
    difference: float
    """Its test score less the chosen trial's."""
    interval: tuple[float, float] | None
    """All rivals' intervals hold together, with confidence 1 − alpha. Too few blocks give none."""
    adjusted_p: float | None
    outcome: Literal["better", "worse", "unclear", "too_few"]


class ModelComparison(Value):
    chosen: Slot
    blocks: int
    alpha: float
    rivals: tuple[ModelDifference, ...]
    """The best trial on validation of each other model, best first."""


def frame_blocks(runs: Sequence[str], frame_correlation: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
    """From the run of each frame: the block of each frame, and the correlation assumed between the blocks."""
    length = max(_SHORTEST_BLOCK, len(runs) / _WANTED_BLOCKS)
    sizes: list[int] = []
    run_of_block: list[int] = []
    for run, (_, members) in enumerate(groupby(runs)):
        count = len(list(members))
        parts = np.array_split(range(count), max(1, round(count / length)))
        sizes += map(len, parts)
        run_of_block += [run] * len(parts)
    if len(sizes) > _MOST_BLOCKS:  # Then runs are plentiful, and whole ones make independent blocks.
        count = min(_MOST_BLOCKS, run_of_block[-1] + 1)
        return np.repeat(np.array(run_of_block) % count, sizes), np.eye(count)
    # Of the sums of two adjacent stretches of a first-order autoregressive series.
    frames = np.arange(min(round(length), 100))
    lags = frames - frames[:, None]
    adjacent = (frame_correlation ** (lags + len(frames))).sum() / (frame_correlation ** np.abs(lags)).sum()
    index = np.arange(len(sizes))
    correlation = max(_LEAST_CORRELATION, adjacent) ** np.abs(index - index[:, None]) * np.equal.outer(
        run_of_block, run_of_block
    )
    return np.repeat(index, sizes), correlation


def best_of_each_model(ranked: Sequence[Trial]) -> list[Trial]:
    firsts: dict[str, Trial] = {}
    for trial in ranked:
        firsts.setdefault(trial.slot.model, trial)
    return list(firsts.values())


def against_chosen(
    ranked: Sequence[Trial], runs: Sequence[str], metric: Metric, alpha: float
) -> ModelComparison | None:
    """`ranked` is best first on validation, and `runs` has each test frame's run. None without a second model.

    The error is the jackknife's, leaving out a block at a time, so the difference is the one that the tables show.
    Scores of single blocks would not do: a rare class is missing from most.
    """
    trials = best_of_each_model(ranked)
    if len(trials) < 2:
        return None
    chosen, *others = trials
    block_of, correlation = frame_blocks(runs, _frame_correlation(trials, runs))
    count = len(correlation)
    enough = count >= MIN_BLOCKS
    if enough:
        base = _without_each_block(chosen, block_of, metric)
        # Correlated blocks make the mean vary more than they show, and lie closer to each other than they should.
        effect = correlation.sum() / count
        inflation = effect * (count - 1) / (count - effect)
        quantile = stats.t.isf(alpha / len(others) / 2, count - 1)
    rivals = []
    for trial in others:
        assert trial.test is not None and chosen.test is not None
        difference = trial.test.total[metric] - chosen.test.total[metric]
        spread = np.var(_without_each_block(trial, block_of, metric) - base) if enough else math.nan
        if math.isnan(spread):
            rivals.append(
                ModelDifference(
                    slot=trial.slot, difference=difference, interval=None, adjusted_p=None, outcome="too_few"
                )
            )
            continue
        error = max(math.sqrt(spread * (count - 1) * inflation), 1e-12)
        p = min(1.0, 2 * stats.t.sf(abs(difference) / error, count - 1) * len(others))
        rivals.append(
            ModelDifference(
                slot=trial.slot,
                difference=difference,
                interval=(difference - quantile * error, difference + quantile * error),
                adjusted_p=p,
                outcome="unclear" if p > alpha else "better" if difference > 0 else "worse",
            )
        )
    return ModelComparison(chosen=chosen.slot, blocks=count, alpha=alpha, rivals=tuple(rivals))


def _frame_correlation(trials: Sequence[Trial], runs: Sequence[str]) -> float:
    """How alike the models' leads over each other are in neighbouring frames, judged by each frame's mean recall."""
    stacks = [trial.score.test for trial in trials if trial.score]
    true = stacks[0].sum(axis=2)
    recalls = np.array([(np.einsum("icc->ic", stack) / np.maximum(true, 1)).sum(axis=1) for stack in stacks])
    leads = (recalls - recalls.mean(axis=0)) / np.maximum(np.count_nonzero(true, axis=1), 1)
    leads -= leads.mean(axis=1, keepdims=True)
    neighbours = np.array(runs[1:]) == np.array(runs[:-1])
    if not neighbours.any() or not leads.any():
        return 0.0
    estimate = 1 - (np.diff(leads)[:, neighbours] ** 2).mean() / (2 * (leads**2).mean())
    # A short series hides part of its correlation in its mean (Kendall's correction).
    return float(np.clip(estimate + (1 + 3 * estimate) / len(runs), 0, _MOST_FRAME_CORRELATION))


def _without_each_block(trial: Trial, block_of: np.ndarray, metric: Metric) -> np.ndarray:
    assert trial.score is not None
    matrices, blocks = trial.score.test, np.arange(block_of.max() + 1)
    if metric != "msa":  # The others pool pixels, so one matrix can stand for a block.
        matrices = np.stack([matrices[block_of == block].sum(axis=0, dtype=np.int64) for block in blocks])
        block_of = blocks
    return np.array([metrics.score(matrices[block_of != block]).total[metric] for block in blocks])
