"""A study's scores arranged for the tests, and the tests' outcomes. Label sets are never mixed."""

import math
from functools import cache, cached_property

import numpy as np

from vinebench.scoring.label_curves import LabelCurves, label_curves
from vinebench.scoring.metrics import Metric
from vinebench.scoring.model_comparison import BlockScores
from vinebench.scoring.results import Results, Trial
from vinebench.stats.comparisons import Comparisons, Questions, compare
from vinebench.stats.differences import differences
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
        self.comparisons = cache(self._comparisons)
        self.label_curves = cache(self._label_curves)
        self.procedure = cache(self._procedure)
        self._block_scores = cache(self._jackknife)

    @cached_property
    def questions(self) -> int:
        """The number of questions that the verdict asks: up to three of each label set, and one of its label curves."""
        return sum(
            Questions.among(list(dict.fromkeys((t.slot.model, t.slot.method) for t in self.ranked(name))), PLAIN).count
            + bool(self._on_subsets(name))
            for name in self.labelsets
        )

    @property
    def alpha(self) -> float:
        """The level of each question. They share the 5%, which so bounds the chance of any false claim at all."""
        return ALPHA / max(1, self.questions)

    def unfinished(self, labelset: str) -> list[Trial]:
        """Returns the main trials of a label set that failed or have yet to finish."""
        return [trial for trial in self.results.trials if trial.slot.labelset == labelset and trial.status != "done"]

    def score_interval(self, trial: Trial, metric: Metric) -> tuple[float, float] | None:
        """Returns the 95% interval of one finished trial's test score, or None if there are too few test images."""
        scores = self._block_scores(trial.slot.labelset, metric)
        side = scores.of_slot[trial.slot][None, None]
        interval = differences(side, np.zeros_like(side), scores.blocks, ALPHA)[0].interval
        return interval and (max(0.0, interval[0]), min(100.0, interval[1]))

    def _grid(self, labelset: str, metric: Metric, class_index: int | None = None) -> Grid:
        """Returns the test scores, in total or of one class."""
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

    def _comparisons(self, labelset: str, metric: Metric) -> Comparisons | None:
        """Compares the models with the chosen one and the methods with `plain`. None until a trial has a test score."""
        ranked = self.ranked(labelset)
        if not ranked or not (test := ranked[0].test) or math.isnan(test.total[metric]):
            return None
        scores = self._block_scores(labelset, metric)
        return compare(scores.sides(), PLAIN, scores.blocks, self.alpha, chosen_on_test=self.study.selected_on_test)

    def _label_curves(self, labelset: str, metric: Metric) -> LabelCurves | None:
        """Returns the label curves, or None until a main trial and one on a subset of the labels have finished."""
        if not self._on_subsets(labelset) or not self.comparisons(labelset, metric):
            return None
        all_labels = len(self.results.partition(self.ranked(labelset)[0]).train)
        return label_curves(self._block_scores(labelset, metric), all_labels, self.alpha)

    def _on_subsets(self, labelset: str) -> list[Trial]:
        return [t for t in self.results.label_trials if t.slot.labelset == labelset and t.status == "done"]

    def _jackknife(self, labelset: str, metric: Metric) -> BlockScores:
        runs = [sample.run for sample in self.results.dataset.labelled("test", labelset)]
        return BlockScores.of([*self.ranked(labelset), *self._on_subsets(labelset)], runs, metric)

    def _procedure(self, labelset: str, metric: Metric) -> Procedure | None:
        return paper_procedure(self.grid(labelset, metric))
