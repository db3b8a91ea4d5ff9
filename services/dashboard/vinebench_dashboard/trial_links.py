"""Finds the trials that a link names, also where a later run has dropped or replaced them."""

from collections.abc import Sequence
from typing import NamedTuple

from vinebench.scoring.analysis import Analysis
from vinebench.scoring.results import Trial
from vinebench.store.manifest import Slot, TrialSteps
from vinebench.text import fold
from vinebench_dashboard.choices import Choices

SLOT_KEYS = ("model", "method", "seed")
"""With these a link can name a trial without knowing its id."""


class Found(NamedTuple):
    analysis: Analysis
    trial: Trial


def find_by_id(analyses: Sequence[Analysis], trial_id: str) -> Found | None:
    """Looks in the newest results first. A student's id from before its teachers were known is found too."""
    wanted = fold(trial_id.strip())
    found = [Found(analysis, trial) for analysis in analyses for trial in analysis.results.every_trial]
    return next((each for each in found if each.trial.id == wanted), None) or next(
        (each for each in found if TrialSteps(slot=each.trial.slot).id == wanted), None
    )


def linked_trial(analyses: Sequence[Analysis], choices: Choices) -> Found | None:
    """Returns the trial that the URL asks this page for, from the newest results that hold one."""
    key = {"trial": "trial", "predictions": "trials"}.get(choices.path)
    if key and choices.wanted(key):
        found = filter(None, (find_by_id(analyses, each) for each in choices.wanted(key)))
        return min(found, key=lambda each: analyses.index(each.analysis), default=None)
    if key != "trial" or not any(map(choices.wanted, SLOT_KEYS)):
        return None
    wanted = {field: fold(value.strip()) for field in (*SLOT_KEYS, "labelset") for value in choices.wanted(field)[:1]}
    matching = (
        Found(analysis, trial)
        for analysis in analyses
        for trial in analysis.results.every_trial
        if all(fold(str(getattr(trial.slot, field))) == value for field, value in wanted.items())
    )
    return next(matching, None)


def counterpart(slot: Slot, labelset: str, trials: Sequence[Trial]) -> Trial | None:
    """Returns the trial that differs from a slot in its label set at most."""
    wanted = slot.model_copy(update={"labelset": labelset})
    return next((trial for trial in trials if trial.slot == wanted), None)
