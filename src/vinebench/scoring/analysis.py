"""A study's scores arranged for the tests, and the tests' outcomes. Label sets are never mixed."""

from functools import cache, cached_property

import numpy as np

from vinebench.scoring.metrics import Metric
from vinebench.scoring.model_comparison import ModelComparison, against_chosen, best_of_each_model
from vinebench.scoring.results import Results, Trial
from vinebench.stats.gains import Gains, against_baseline, paired_gains
from vinebench.stats.grid import ALPHA, Grid
from vinebench.stats.procedure import Procedure, paper_procedure
from vinebench.study.methods import PLAIN


class Analysis:
    """Computes each part once, when it is first asked for."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.study = results.study
        self.labelsets = results.revision.labelsets
        self.models = tuple(dict.fromkeys(trial.slot.model for trial in results.trials))
        planned = dict.fromkeys(trial.slot.method for trial in results.trials)
        self.methods = tuple(sorted(planned, key=lambda method: method != PLAIN))
        self.ranked = cache(results.ranked)
        self.grid = cache(self._grid)
        self.gains = cache(self._gains)
        self.rivals = cache(self._rivals)
        self.procedure = cache(self._procedure)

    @cached_property
    def questions(self) -> int:
        """The verdict asks up to two of each label set: whether the methods differ, and whether the models do."""
        return sum(
            bool(paired_gains(self.grid(labelset, self.study.select_by), PLAIN))
            + (len(best_of_each_model(self.ranked(labelset))) > 1)
            for labelset in self.labelsets
        )

    @property
    def alpha(self) -> float:
        """The questions share the 5%, so that it bounds the chance of any false claim in the whole verdict."""
        return ALPHA / max(1, self.questions)

    def unfinished(self, labelset: str) -> list[Trial]:
        return [trial for trial in self.results.trials if trial.slot.labelset == labelset and trial.status != "done"]

    def _grid(self, labelset: str, metric: Metric, class_index: int | None = None) -> Grid:
        """Test scores, in total or of one class."""
        planned = {trial.slot.method for trial in self.results.trials if trial.slot.labelset == labelset}
        methods = tuple(method for method in self.methods if method in planned)
        trials = self.ranked(labelset)
        axes = (self.models, methods, sorted({trial.slot.seed for trial in trials}) or [0])
        rows, columns, repeats = ({name: index for index, name in enumerate(axis)} for axis in axes)
        scores = np.full([len(axis) for axis in axes], np.nan)
        for trial in trials:
            assert trial.test is not None
            value = trial.test.total[metric] if class_index is None else trial.test.per_class[metric][class_index]
            scores[rows[trial.slot.model], columns[trial.slot.method], repeats[trial.slot.seed]] = value
        return Grid(self.models, methods, scores)

    def _gains(self, labelset: str, metric: Metric) -> Gains | None:
        return against_baseline(self.grid(labelset, metric), PLAIN, self.alpha)

    def _rivals(self, labelset: str, metric: Metric) -> ModelComparison | None:
        runs = [sample.run for sample in self.results.dataset.labelled("test", labelset)]
        return against_chosen(self.ranked(labelset), runs, metric, self.alpha)

    def _procedure(self, labelset: str, metric: Metric) -> Procedure | None:
        return paper_procedure(self.grid(labelset, metric))
