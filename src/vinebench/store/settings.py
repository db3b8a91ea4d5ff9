"""The settings that a stored study ran with.

These types describe the past, so they check no limits and no names, and they do not follow today's defaults. A study
with a method that this version lacks still opens.
"""

from typing import Annotated, Any, TypeVar

from pydantic import PlainSerializer, PlainValidator

from vinebench.values import StoredValue, added_field

T = TypeVar("T")
_Unchecked = Annotated[T, PlainValidator(lambda value: value), PlainSerializer(lambda value: value)]

_FORMAT_1_PAPER_RECIPE = {
    "schedule": "paper",
    "augmentation": "paper",
    "crop": None,
    "image_side": 640,
    "lr": 1e-3,
    "encoder_lr": 1.0,
    "dice_weight": 0.0,
    "pool_pseudo_labels": True,
}


class StoredRecipe(StoredValue):
    """Each default is what a missing key meant when format 1 was released. `model_dump` gives the other keys too.

    Values are not checked, because a newer version may allow more, such as a word in place of a number.
    """

    schedule: _Unchecked[str] = "cosine"
    steps: _Unchecked[int | None] = None
    batch_size: _Unchecked[int] = 4
    crop: _Unchecked[int | None] = 288
    image_side: _Unchecked[int] = 1024
    magnify: _Unchecked[float] = 1.0
    dice_weight: _Unchecked[float] = 1.0
    freeze: _Unchecked[float] = 0.0
    refit: _Unchecked[float] = 0.0


class StoredModel(StoredValue):
    name: str
    pretrained: bool | None = None
    recipe: dict[str, Any] = {}
    """The settings that differ from the study's recipe."""
    variant_of: str | None = added_field(None)

    @property
    def network(self) -> str:
        """The `architecture:backbone` that it is built from."""
        return self.variant_of or self.name

    @property
    def has_backbone(self) -> bool:
        return ":" in self.network


class StoredStudy(StoredValue):
    name: str
    data: str
    models: tuple[StoredModel, ...]
    """Each variant and each teacher is one."""
    teachers: tuple[str, ...] = added_field(())
    """The names of those models that have only `plain` trials, and teach the others."""
    methods: tuple[str, ...]
    plain_only: tuple[str, ...] = ()
    seeds: tuple[int, ...]
    pretrained: bool
    recipe: dict[str, Any]
    protocol: str
    select_by: str
    time_inference: bool
    folds: int | None = added_field(None)
    labels: tuple[int, ...] = added_field(())
    """The sizes of the label subsets. The main trials, on all labels, come on top of them."""

    @property
    def selected_on_test(self) -> bool:
        return self.protocol == "paper"

    @property
    def selection_split(self) -> str:
        """The word for the images on which checkpoints, teachers and the winner were chosen."""
        return "test" if self.selected_on_test else "validation"

    def recipe_of(self, model: StoredModel) -> StoredRecipe:
        own = dict(model.recipe)
        if "base" not in own:
            return StoredRecipe.model_validate(self.recipe | own)
        is_paper = str(own.pop("base")).lower() == "paper"
        return StoredRecipe.model_validate((_FORMAT_1_PAPER_RECIPE if is_paper else {}) | own)

    def is_pretrained(self, model: StoredModel) -> bool:
        return self.pretrained if model.pretrained is None else model.pretrained
