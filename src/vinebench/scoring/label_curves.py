"""How the test score depends on the number of labelled images, and how many labels the unlabelled images are worth."""

from collections import defaultdict

import numpy as np

from vinebench.scoring.model_comparison import BlockScores
from vinebench.stats.comparisons import ModelDifference
from vinebench.stats.differences import differences
from vinebench.stats.label_curve import labels_to_reach
from vinebench.study.methods import PLAIN
from vinebench.values import Value


class LabelPoint(Value):
    model: str
    method: str
    labels: int
    scores: tuple[float, ...]
    """The test score of each finished seed."""

    @property
    def mean(self) -> float:
        return sum(self.scores) / len(self.scores)


class LastStep(ModelDifference):
    """The gain from the largest subset of the labels to all of them."""

    fewer: int
    labels: int


class LabelWorth(ModelDifference):
    """A method's gain over `plain` on a subset of the labels, and the labels that `plain` needs to make it up."""

    labels: int
    plain_labels: float | None
    """It equals `labels` where there is no gain. None where `plain` stays behind even with `most_labels`."""
    plain_labels_range: tuple[float | None, float | None] | None
    """The same for both ends of the gain's interval. It takes the curve of `plain` as exact."""
    most_labels: int
    """Where the curve of `plain` ends."""


class LabelCurves(Value):
    points: tuple[LabelPoint, ...]
    """By model, best first on validation, then by method and by the number of labels."""
    last_steps: tuple[LastStep, ...]
    worth: tuple[LabelWorth, ...]


def label_curves(scores: BlockScores, all_labels: int, alpha: float) -> LabelCurves:
    """Computes the curves. `all_labels` is the number of the main trials' labels, and all intervals share `alpha`."""
    curves: dict[tuple[str, str], dict[int, np.ndarray]] = defaultdict(dict)
    for labels in [None, *sorted({slot.labels for slot in scores.of_slot if slot.labels})]:
        for key, side in scores.sides(labels).items():
            curves[key].setdefault(labels or all_labels, side)
    curves = {key: dict(sorted(curve.items())) for key, curve in curves.items()}
    points = [
        LabelPoint(model=model, method=method, labels=labels, scores=side[~np.isnan(side[:, 0]), 0].tolist())
        for (model, method), curve in curves.items()
        for labels, side in curve.items()
    ]

    steps = [(key, list(curve)[-2]) for key, curve in curves.items() if len(curve) > 1 and all_labels in curve]
    gains = [
        (key, labels)
        for key, curve in curves.items()
        for labels in curve
        if key[1] != PLAIN and labels < all_labels and labels in curves.get((key[0], PLAIN), ())
    ]
    pairs = [(curves[key][all_labels], curves[key][fewer]) for key, fewer in steps]
    pairs += [(curves[key][labels], curves[key[0], PLAIN][labels]) for key, labels in gains]
    if not pairs:
        return LabelCurves(points=points, last_steps=(), worth=())
    first, second = np.stack(pairs, axis=1)
    found = differences(first, second, scores.blocks, alpha)
    last_steps = [
        LastStep(model=model, method=method, fewer=fewer, labels=all_labels, **dict(each))
        for ((model, method), fewer), each in zip(steps, found, strict=False)
    ]
    worth = [
        _worth(ModelDifference(model=model, method=method, **dict(each)), labels, curves[model, PLAIN])
        for ((model, method), labels), each in zip(gains, found[len(steps) :], strict=True)
    ]
    return LabelCurves(points=points, last_steps=last_steps, worth=worth)


def _worth(gain: ModelDifference, labels: int, plain: dict[int, np.ndarray]) -> LabelWorth:
    counts = [count for count in plain if count >= labels]
    means = [float(np.nanmean(plain[count][:, 0])) for count in counts]

    def needed(points: float) -> float | None:
        return labels_to_reach(counts, means, means[0] + points)

    return LabelWorth(
        labels=labels,
        plain_labels=needed(gain.difference),
        plain_labels_range=gain.interval and (needed(gain.interval[0]), needed(gain.interval[1])),
        most_labels=counts[-1],
        **dict(gain),
    )
