"""Tells from its validation scores whether a trained model is not ready for use, and what to do about it."""

from collections.abc import Sequence

import numpy as np

from vinebench.scoring.metrics import Scores
from vinebench.store.records import TrainRecord
from vinebench.text import listed

MISSED_BELOW_IOU = 3.0
"""In percent. Stray pixels that happen to fall on a class score less than this."""
RISING_POINTS = 5.0
"""The gain over the second half of training from which it counts as unfinished.

The decay of the learning rate alone adds a few points, however long training is.
"""


def missed_classes(val: Scores) -> list[int]:
    """Returns the indices of the classes that the validation images hold and the model hardly finds."""
    return np.flatnonzero(val.per_class["miou"] < MISSED_BELOW_IOU).tolist()


def still_rising(train: TrainRecord) -> bool:
    """Returns whether the validation score was at its best in the end, and had climbed steeply to get there."""
    if len(train.curve) < 2:
        return False
    *earlier, last = train.curve
    halfway = min(earlier, key=lambda point: abs(point.step - last.step / 2))
    is_best = all(point.val_score <= last.val_score for point in earlier)
    return is_best and last.val_score - halfway.val_score >= RISING_POINTS


def advice(missed: Sequence[str], rising: bool, steps: int) -> str | None:
    """Returns what is wrong with a model that trained for `steps`, and what to do. None if it is ready.

    `missed` holds the names of the classes that it misses.
    """
    longer = f"Train for longer (--steps {3 * steps})"
    if missed:
        them = "it" if len(missed) == 1 else "them"
        also = ", and its score was still rising" if rising else ""
        return f"It misses {listed(missed)} on validation{also}. {longer}, or label more images that show {them}."
    return f"Its validation score was still rising when training ended. {longer}." if rising else None
