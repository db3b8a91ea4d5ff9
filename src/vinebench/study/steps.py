"""The steps of a study. A step's id hashes what can change its result, and nothing else."""

from functools import cached_property
from typing import ClassVar

from pydantic import Field

from vinebench.media.tiling import Geometry
from vinebench.scoring.metrics import Metric
from vinebench.store.records import Hardware
from vinebench.study.methods import ObjectiveName
from vinebench.study.partition import DataSource as DataSource
from vinebench.study.partition import Partition as Partition
from vinebench.study.recipe import Recipe
from vinebench.values import Value, digest


class Step(Value):
    VERSION: ClassVar[int]
    """Raise it whenever the step's code gives another result for the same inputs."""

    source: DataSource = Field(exclude=True)

    @cached_property
    def id(self) -> str:
        return digest(type(self).__name__, self.VERSION, self)


class TrainStep(Step):
    VERSION = 2

    model: str
    code: str | None
    """The checksum of the module that defines a user's own network."""
    pretrained: bool
    classes: int
    geometry: Geometry
    recipe: Recipe
    seed: int
    select_by: Metric
    train: str
    val: str
    objective: ObjectiveName = "supervised"
    pool: str | None = None
    labels: str | None = None
    replicas: int = 1
    """Each draws a batch of its own, and they average their gradients."""
    checkpoint_seconds: float = Field(exclude=True)

    @property
    def crop(self) -> tuple[int, int]:
        """The height and width of the recipe's crop, within a typical training image."""
        height, width = self.geometry.scaled(self.geometry.height, self.geometry.width)
        side = self.recipe.crop
        return (min(side, height), min(side, width)) if side else (height, width)


class LabelStep(Step):
    VERSION = 2

    teachers: tuple[str, ...]
    """Sorted, because their ranking does not change their mean."""
    pool: str


class ScoreStep(Step):
    VERSION = 1

    train: str
    test: str


class TimeStep(Step):
    VERSION = 1

    model: str
    code: str | None
    classes: int
    geometry: Geometry
    hardware: Hardware
    train: str = Field(exclude=True)
    """A finished training step of this model. Which one does not change the time."""
