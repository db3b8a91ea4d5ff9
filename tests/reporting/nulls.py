"""Simulated studies with known effects, to count how often the verdict claims a false one and finds a true one.

The confusion matrices of all trials are drawn at once, and go through the product's own jackknife and comparisons.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize

from vinebench.scoring.metrics import METRICS, PixelCounts
from vinebench.scoring.model_comparison import jackknife
from vinebench.stats.comparisons import Questions, compare
from vinebench.stats.grid import ALPHA

SHARES = np.array([0.45, 0.45, 0.04, 0.03, 0.03])
LEVEL = 0.72
"""The mean recall."""


@dataclass(frozen=True)
class Simulation:
    """Luck and noise are standard deviations in points of recall. One such point is about 1.1 of mIoU."""

    models: int = 1
    methods: int = 2
    """With the baseline."""
    seeds: int = 3
    runs: tuple[int, ...] = (13, 11)
    """The lengths of the runs of test frames. These are the vineyard's."""
    correlation: float = 0.6
    """Of one frame's errors with the next one's."""
    seed_luck: float = 1.0
    """Of each training."""
    baseline_luck: float = 1.0
    """How many times that the baseline's luck is."""
    first_model_luck: float = 1.0
    """How many times that the first model's luck is."""
    teacher_luck: float = 1.0
    """Shared by all students of one method and seed."""
    frame_noise: float = 1.5
    """Of a frame's recall, for all classes and again for each. Frames, models, methods and trials each add one."""
    collapses: float = 0.0
    """The share of the trainings that lose 20 points."""
    gain: float = 0.0
    """Of every method over the baseline, in points of mIoU."""

    def outcomes(self, studies, seed):
        """Yields the comparisons of each simulated study."""
        random = np.random.default_rng(seed)
        keys = [(f"model {m}", f"method {k}") for m in range(self.models) for k in range(self.methods)]
        runs = [str(run) for run, length in enumerate(self.runs) for _ in range(length)]
        lift = optimize.brentq(lambda lift: _miou(LEVEL + lift) - _miou(LEVEL) - self.gain, -0.2, 0.2)
        for _ in range(studies):
            recalls, validation = self._draw(random, lift)
            scores, blocks = jackknife(_counts(recalls.reshape(-1, len(runs), len(SHARES))), runs, "miou")
            scores = scores.reshape(len(keys), self.seeds, -1)
            order = np.argsort(-validation.reshape(len(keys), -1).max(axis=1))
            sides = {keys[index]: scores[index] for index in order}
            yield compare(sides, "method 0", blocks, ALPHA / Questions.among(list(sides), "method 0").count)

    def false_claims(self, studies, seed):
        """Returns the share of the studies with any claim. Where training has no luck, `ahead` is a false one too."""
        assert not self.gain
        lucky = self.seed_luck or self.teacher_luck or self.collapses
        claims = {"better", "worse"} if lucky else {"better", "worse", "ahead", "behind"}
        found = self.outcomes(studies, seed)
        return np.mean([any(d.outcome in claims for d in (*c.models, *c.gains, *c.mean_gains)) for c in found])

    def power(self, studies, seed):
        """Returns the share of the studies that call the leading model's best method better than the baseline."""
        return np.mean([each.gains[0].outcome == "better" for each in self.outcomes(studies, seed)])

    def _draw(self, random, lift):
        """Returns (models, methods, seeds, frames, classes) test recalls, and each trial's validation score."""
        trials = (self.models, self.methods, self.seeds)
        taught = (np.arange(self.methods) > 0)[:, None]
        luck = random.normal(0, self.seed_luck, trials)
        luck[:, 0] *= self.baseline_luck
        luck[0] *= self.first_model_luck
        luck += taught * random.normal(0, self.teacher_luck, trials[1:])
        level = LEVEL + taught * lift + (luck - 20 * (random.random(trials) < self.collapses)) / 100
        sharers = (1, 1, 1), (self.models, 1, 1), (1, self.methods, 1), trials
        noise = sum(random.normal(0, self.frame_noise / 100, (*s, sum(self.runs), len(SHARES) + 1)) for s in sharers)
        noise = noise[..., 1:] + noise[..., :1]
        starts = set(np.cumsum(self.runs))
        for frame in (frame for frame in range(1, sum(self.runs)) if frame not in starts):
            noise[..., frame, :] *= (1 - self.correlation**2) ** 0.5
            noise[..., frame, :] += self.correlation * noise[..., frame - 1, :]
        # Validation shares each trial's luck, so the lucky ones are chosen.
        return level[..., None, None] + noise, level + random.normal(0, 0.005, trials)


def _counts(recalls):
    """Returns the pixel counts for these recalls. Missed pixels go to one of the two large classes."""
    true = np.broadcast_to((SHARES * 300_000).astype(int), recalls.shape)
    hits = (np.clip(recalls, 0, 1) * true).astype(int)
    missed, predicted = true - hits, hits.copy()
    predicted[..., 0] += missed[..., 1:].sum(axis=-1)
    predicted[..., 1] += missed[..., 0]
    return PixelCounts(hits, true, predicted)


def _miou(recall):
    return METRICS["miou"].total(_counts(np.full((1, len(SHARES)), recall)))
