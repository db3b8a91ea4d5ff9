"""The steps of a study. A step's id hashes what can change its result, and nothing else."""

from functools import cached_property
from typing import Any, ClassVar

from pydantic import Field

from vinebench.media.tiling import Geometry
from vinebench.scoring.metrics import Metric
from vinebench.store.manifest import Start
from vinebench.store.records import Hardware
from vinebench.study.length import ModelTraits
from vinebench.study.methods import ObjectiveName
from vinebench.study.partition import DataSource
from vinebench.study.recipe import Recipe
from vinebench.values import Value, digest


class Step(Value):
    VERSION: ClassVar[int]
    """Raise it whenever the step's code, or a default of one of its settings, gives another result than before."""
    UNHASHED: ClassVar[dict[str, Any]] = {}
    """The parts of its fields that cannot change its result, in the form of pydantic's `exclude`."""

    source: DataSource = Field(exclude=True)

    @cached_property
    def id(self) -> str:
        """Leaves out every setting that has its default, so a new setting changes no id."""
        settings = self.model_dump(mode="json", exclude_defaults=True, exclude=self.UNHASHED)
        return digest(type(self).__name__, self.VERSION, settings)


class TrainStep(Step):
    VERSION = 4
    UNHASHED: ClassVar = {
        "recipe": {"image_side", "magnify", "tile"},  # They act through `geometry` alone.
        "traits": {"size_dependent"},
        "start": {"reference", "title", "class_names", "seen_images"},
    }

    model: str
    """The name of the network, which variants share."""
    code: str | None
    """The checksum of the source of a user's own network."""
    pretrained: bool
    """Whether to load the backbone's pretrained weights. False where it has none, or where there is a `start`."""
    traits: ModelTraits
    start: Start | None = None
    classes: int
    geometry: Geometry
    """For crops and for the choice of checkpoint. A recipe's own `tile` acts here only if it cuts the crops."""
    recipe: Recipe
    seed: int
    select_by: Metric
    train: str
    val: str
    objective: ObjectiveName = "supervised"
    pool: str | None = None
    labels: str | None = None
    replicas: int = 1
    """The number of workers. Each draws a batch of its own, and they average their gradients."""
    checkpoint_seconds: float = Field(exclude=True)

    @property
    def crop(self) -> tuple[int, int]:
        """The height and width of the recipe's crop, within a typical training image."""
        return crop_size(self.recipe, self.geometry)


def crop_size(recipe: Recipe, geometry: Geometry) -> tuple[int, int]:
    height, width = geometry.scaled(geometry.height, geometry.width)
    return (min(recipe.crop, height), min(recipe.crop, width)) if recipe.crop else (height, width)


class LabelStep(Step):
    VERSION = 3

    teachers: tuple[str, ...]
    """The ids of their training steps. They are sorted, because their ranking does not change their mean."""
    pool: str
    geometries: dict[str, Geometry] = {}
    """By id, for the teachers that predict with other tiles than they were trained with."""


class ScoreStep(Step):
    VERSION = 2

    train: str
    test: str
    geometry: Geometry | None = None
    """Set where the model predicts with other tiles than it was trained with. Validation is then scored again."""
    predicts_labelled: bool = False
    """Whether it also stores predictions for the training and validation images, which the dashboard shows."""


class TimeStep(Step):
    VERSION = 3

    model: str
    code: str | None
    architecture_version: int = 1
    classes: int
    geometry: Geometry
    hardware: Hardware
    packages: tuple[str, ...] = ()
    """`name==version` of each installed package that decides which runtimes work, and how fast."""
    train: str = Field(exclude=True)
    """A finished training step of this model. Which one does not change the time."""
