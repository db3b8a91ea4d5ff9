"""The verdict's sentences on the methods: whether the unlabelled images helped, and how many labels they are worth."""

from collections.abc import Sequence

from vinebench.reporting.table import Gain, shown
from vinebench.reporting.tables.ranking import OUTCOMES, label_count
from vinebench.scoring.analysis import Analysis
from vinebench.scoring.label_curves import LabelCurves, LabelWorth
from vinebench.scoring.metrics import METRICS, Metric
from vinebench.stats.comparisons import Comparisons, MeanGain, ModelDifference
from vinebench.stats.differences import Difference
from vinebench.store.manifest import Slot
from vinebench.study.methods import METHODS, PLAIN
from vinebench.text import counted, listed

_MOST_OTHER_MODELS = 3
"""Past this many, only the best other model gets a sentence of its own."""
_ANSWERS = {
    "better": "The unlabelled images helped {}.",
    "ahead": "The unlabelled images helped {} in this one run.",
    "unclear": "It is not clear that the unlabelled images helped {}.",
    "too_few": "There are too few test images to tell whether the unlabelled images helped {}.",
    "behind": "The unlabelled images made {} worse in this one run.",
    "worse": "The unlabelled images made {} worse.",
}
"""A model's answer is the first that any of its methods earns."""
_MORE_LABELS = {
    "better": "More labels were still helping",
    "ahead": "More labels were still helping in this one run",
    "unclear": "It is not clear that more labels were still helping",
    "too_few": "There are too few test images to tell whether more labels were still helping",
    "behind": "More labels did harm in this one run, so check the masks",
    "worse": "More labels did harm, so check the masks",
}


def in_a_sentence(metric: Metric) -> str:
    """Returns a metric's title as it is written inside a sentence: `mIoU`, or `pixel accuracy`."""
    title = METRICS[metric].title
    return title.lower() if title == title.capitalize() and metric != "dice" else title


def with_interval(each: Difference, *remarks: str) -> str:
    """Returns, for example, `+2.10 (interval -0.4 to +4.6)`, with any remarks inside the brackets."""
    bounds = [f"interval {each.interval[0]:+.1f} to {each.interval[1]:+.1f}"] if each.interval else []
    inside = ", ".join([*bounds, *remarks])
    return shown(Gain(each.difference)) + (f" ({inside})" if inside else "")


def of_unlabelled_images(analysis: Analysis, comparisons: Comparisons, chosen: Slot, measure: str) -> list[str]:
    """Returns the answer for the chosen model, and then for the other models."""
    by_model: dict[str, list[ModelDifference]] = {}
    for gain in comparisons.gains:
        by_model.setdefault(gain.model, []).append(gain)
    baseline = f"{PLAIN}, which trains on the labelled images alone"
    lines = []
    if own := by_model.pop(chosen.model, None):
        lines.append(_of_model(own, measure, baseline))
    else:
        lines.append(why_no_gains(analysis, chosen))
    others = list(by_model.values())
    shown_models = len(others) if len(others) <= _MOST_OTHER_MODELS else 1
    for index, gains in enumerate(others[:shown_models]):
        lines.append(_of_model(gains, measure, PLAIN if own or index else baseline))
    answers = {gains[0].model: _answer(gains) for gains in others[shown_models:]}
    groups = {outcome: [model for model, answer in answers.items() if answer == outcome] for outcome in _ANSWERS}
    rest = [_ANSWERS[outcome].format(listed(models, most=4)) for outcome, models in groups.items() if models]
    return lines + [" ".join(rest)] * bool(rest)


def why_no_gains(analysis: Analysis, chosen: Slot) -> str:
    """Returns why a model has no gain over `plain` to show."""
    slots = [trial.slot for trial in analysis.results.trials if trial.slot.labelset == chosen.labelset]
    methods = {slot.method for slot in slots}
    if PLAIN not in methods:
        return f"Methods are judged against {PLAIN}, which is not among these trials."
    if methods == {PLAIN}:
        reason = next(iter(analysis.results.revision.skipped.values()), None)
        return f"No unlabelled images were used: only {PLAIN}, which trains on the labelled images alone, was run." + (
            f" The other methods were skipped: {reason}" if reason else ""
        )
    if chosen.model in analysis.study.teachers:
        return (
            f"As a teacher, {chosen.model} learnt from the labelled images alone, and labelled the rest for the others."
        )
    return (
        f"Whether the unlabelled images helped {chosen.model} is open until it has finished {PLAIN} and another method."
    )


def of_mean_gains(gains: Sequence[MeanGain], measure: str) -> list[str]:
    """Returns the sentence on the methods across models, if there are enough models for one."""
    parts = []
    for each in gains:
        wins = f"{each.wins} of {counted(each.models, 'model')} gained"
        parts.append(f"{each.method} {with_interval(each, OUTCOMES[each.outcome], wins)}")
    return [f"Averaged over the models, the gain in {measure} over {PLAIN} is: {listed(parts)}."] if parts else []


def of_label_curves(curves: LabelCurves, measure: str) -> list[str]:
    """Returns whether more labels were still helping, and what the unlabelled images are worth.

    Both speak of the model that ranks first on validation, among those that used the unlabelled images.
    """
    lines = []
    worth = [each for each in curves.worth if _uses_unlabelled(each.method)]
    steps = [step for step in curves.last_steps if worth and step.model == worth[0].model] or curves.last_steps
    if steps:
        step = steps[0]
        lines.append(
            f"{_MORE_LABELS[step.outcome]}: from {step.fewer} to {step.labels} labelled images, the {measure} of "
            f"{step.model} ({step.method}) changed by {with_interval(step)}. Nothing was measured beyond {step.labels}."
        )
    lines += [_of_worth(each) for each in worth if (each.model, each.method) == (worth[0].model, worth[0].method)]
    return lines


def _of_worth(worth: LabelWorth) -> str:
    opening = f"With {counted(worth.labels, 'label')}, the unlabelled images"
    gain = f"{worth.model} ({worth.method}) gains {with_interval(worth, OUTCOMES[worth.outcome])}"
    if worth.difference <= 0:
        saved = "saved no" if worth.outcome in ("worse", "behind") else "were not shown to save any"
        return f"{opening} {saved} labels: {gain} over {PLAIN}."
    if worth.most_labels == worth.labels:
        return f"{opening} cannot be valued until {PLAIN} has finished with more: {gain}."
    verb = "are worth" if worth.outcome == "better" else "were worth" if worth.outcome == "ahead" else "may be worth"
    if worth.plain_labels is None:
        amount = f"more than {counted(worth.most_labels - worth.labels, 'further label')}"
        match = f"{PLAIN} does not match even with {worth.most_labels}"
    else:
        amount = f"about {counted(round(worth.plain_labels) - worth.labels, 'further label')}"
        match = f"{PLAIN} matches with about {worth.plain_labels:.0f}"
    if worth.plain_labels_range and worth.plain_labels_range[0] is not None:
        low, high = (label_count(end, worth.most_labels) for end in worth.plain_labels_range)
        match += f" (anything from {low} to {high} fits the interval)"
    return f"{opening} {verb} {amount}: {gain}, which {match}."


def _of_model(gains: Sequence[ModelDifference], measure: str, baseline: str) -> str:
    model, answer = gains[0].model, _answer(gains)
    mixed = answer is None or any(each.outcome != answer for each in gains)
    parts = [f"{each.method} {with_interval(each, *[OUTCOMES[each.outcome]] * mixed)}" for each in gains]
    if answer and len(gains) == 1:
        detail = f"With {gains[0].method}, its gain in {measure} is {with_interval(gains[0])} over {baseline}."
    else:
        detail = f"Its gains in {measure} over {baseline}: {listed(parts)}."
    opening = _ANSWERS[answer] if answer else "No method used the unlabelled images for {}."
    return f"{opening.format(model)} {detail}"


def _answer(gains: Sequence[ModelDifference]) -> str | None:
    """Returns a key of `_ANSWERS`, or None if none of these methods uses the unlabelled images."""
    outcomes = {each.outcome for each in gains if _uses_unlabelled(each.method)}
    return next((outcome for outcome in _ANSWERS if outcome in outcomes), None)


def _uses_unlabelled(method: str) -> bool:
    """A method from a newer version is taken to use them, as all but `plain` do today."""
    return method not in METHODS or METHODS[method].needs_unlabelled
