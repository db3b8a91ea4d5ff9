"""Simulated studies in which no method has an effect, to count how often the verdict claims one."""

from dataclasses import dataclass

import numpy as np

from tests.reporting.studies import METHODS, SHARES, FakeStudy, matrices
from vinebench.scoring.analysis import Analysis

RUNS = (13, 11)
"""The vineyard's test frames."""


@dataclass(frozen=True)
class Null:
    models: int
    methods: tuple[str, ...] = METHODS
    labelsets: tuple[str, ...] = ("BLDO",)
    correlation: float = 0.6
    """Of one frame's errors with the next one's."""
    models_differ: bool = False
    """Then each training also has its own luck, and one in twenty collapses. Only claims about methods are false."""

    def false_claims(self, studies, seed=0):
        """The share of the studies whose verdict has a false claim."""
        random = np.random.default_rng(seed)
        study = FakeStudy(models=self.models, methods=self.methods, labelsets=self.labelsets, runs=RUNS)
        claims = 0
        for _ in range(studies):
            self._draw(study, random)
            analysis = Analysis(study.results())
            outcomes = set()
            for labelset in self.labelsets:
                if gains := analysis.gains(labelset, "miou"):
                    outcomes |= {each.outcome for each in gains.methods}
                if not self.models_differ:
                    outcomes |= {each.outcome for each in analysis.rivals(labelset, "miou").rivals}
            claims += bool(outcomes & {"better", "worse"})
        return claims / studies

    def _draw(self, study, random):
        difficulty = 0.65 + self._errors(random)
        models = {
            m.name: self._errors(random) + self.models_differ * random.normal(0, 0.05) for m in study.study.models
        }
        for steps in study.trials:
            luck = self.models_differ * (random.normal(0, 0.01) - 0.4 * (random.random() < 0.05))
            test = difficulty + models[steps.slot.model] + self._errors(random) + luck
            val = 0.65 + luck + random.normal(0, 0.04, (3, len(SHARES)))
            study.rescore(steps, matrices(val), matrices(test))

    def _errors(self, random):
        """For each frame and class: an autoregressive series in each run, partly shared by the classes."""
        errors = random.normal(0, 0.03, (sum(RUNS), len(SHARES))) + random.normal(0, 0.03, (sum(RUNS), 1))
        for frame in range(1, sum(RUNS)):
            if frame != RUNS[0]:
                errors[frame] = self.correlation * errors[frame - 1] + (1 - self.correlation**2) ** 0.5 * errors[frame]
        return errors
