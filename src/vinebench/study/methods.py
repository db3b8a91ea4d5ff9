"""The training methods, by what each does with the unlabelled images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

ObjectiveName = Literal["supervised", "pseudo_labels", "consistency"]

PLAIN = "plain"
ENSEMBLE_SIZE = 5


@dataclass(frozen=True)
class Method:
    objective: ObjectiveName
    teachers: Callable[[str, Sequence[str]], Sequence[str]] | None = None
    """From the student's model and the finished plain models, best first, to the models that teach it."""
    ranks_teachers: bool = False
    """Whether the choice has to wait for every plain model, and not for the student's own alone."""


METHODS = {
    PLAIN: Method("supervised"),
    "pseudolabel": Method("pseudo_labels", lambda own, ranked: [model for model in ranked if model == own]),
    "distillation": Method("pseudo_labels", lambda own, ranked: ranked[:1], ranks_teachers=True),
    "model_distillation": Method("pseudo_labels", lambda own, ranked: ranked[:ENSEMBLE_SIZE], ranks_teachers=True),
    "consistency": Method("consistency"),
}
