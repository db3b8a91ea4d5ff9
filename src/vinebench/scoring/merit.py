"""The one order by validation scores, which picks teachers and the recommended model."""

import math
from collections.abc import Sequence

from vinebench.scoring import readiness
from vinebench.scoring.metrics import Metric, Scores
from vinebench.store.records import ScoreRecord, TrainRecord


def merit(val: Scores, metric: Metric, missed: Sequence[int], class_index: int | None = None) -> tuple[float, ...]:
    """Returns a key that is larger for the better model, overall or for one class.

    A model that misses no class beats every model that has `missed` some. Then `metric` decides, and then mIoU.
    """
    value = val.total[metric] if class_index is None else val.per_class.get(metric, val.per_class["miou"])[class_index]
    return not missed, *(-math.inf if math.isnan(each) else each for each in (value, val.total["miou"]))


def as_scored(train: TrainRecord, score: ScoreRecord | None) -> TrainRecord:
    """Returns the training's record with the tiles that the model was scored with, and its validation with those."""
    if score is None or score.geometry is None:
        return train
    return train.model_copy(update={"geometry": score.geometry, "val": score.val})


def missed_by_any(*scores: Scores | None) -> list[int]:
    """Returns the classes that any of these validation scores miss: those of the folds, or of the final weights."""
    return sorted({index for each in scores if each for index in readiness.missed_classes(each)})
