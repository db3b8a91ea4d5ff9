"""The training methods. Each entry says all that the planner, the tables and the docs need to know of one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

ObjectiveName = str
"""The name of a module in `vinebench_trainer.training.methods`, which computes the loss."""

PLAIN = "plain"
ENSEMBLE_SIZE = 5


@dataclass(frozen=True)
class Method:
    meaning: str
    """What it does, as the rest of a sentence that starts with its name."""
    objective: ObjectiveName
    needs_unlabelled: bool = False
    """Whether it reads the unlabelled images. Without any, it is skipped."""
    settings: tuple[str, ...] = ()
    """The recipe settings that it reads and `plain` does not. They are left out of other methods' step ids."""
    teachers: Callable[[str, Sequence[str]], Sequence[str]] | None = None
    """From the student's model and the finished plain models, best first, to the models that teach it."""
    ranks_teachers: bool = False
    """Whether the choice has to wait for every plain model, and not for the student's own alone."""


def _taught(meaning: str, teachers: Callable[[str, Sequence[str]], Sequence[str]], *, ranks: bool = True) -> Method:
    """Returns a method whose student learns the masks that its teachers give the unlabelled images."""
    settings = ("unlabelled_share", "pool_pseudo_labels")
    return Method(meaning, "pseudo_labels", True, settings, teachers, ranks)


METHODS = {
    PLAIN: Method("trains on the labelled images alone", "supervised"),
    "pseudolabel": _taught(
        "adds unlabelled images, labelled by the plain model of the same architecture and backbone",
        lambda own, ranked: [model for model in ranked if model == own],
        ranks=False,
    ),
    "distillation": _taught(
        "adds unlabelled images, labelled by the best plain model (the best teacher, where the study names teachers)",
        lambda own, ranked: ranked[:1],
    ),
    "model_distillation": _taught(
        "adds unlabelled images, labelled by the mean probabilities of up to five best plain models or teachers",
        lambda own, ranked: ranked[:ENSEMBLE_SIZE],
    ),
    "consistency": Method(
        "learns to agree with a moving average of itself on differently augmented unlabelled images",
        "consistency",
        needs_unlabelled=True,
        settings=("confidence",),
    ),
}


def unread_settings(method: str) -> set[str]:
    """Returns the recipe settings that other methods read and this one does not."""
    return {name for each in METHODS.values() for name in each.settings} - set(METHODS[method].settings)
