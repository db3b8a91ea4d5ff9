"""The settings that a stored study ran with.

These types describe the past, so they check no limits and no names, and they do not follow today's defaults. A study
with a method that this version lacks still opens.
"""

from typing import Any

from vinebench.values import StoredValue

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
    """Each default is what a missing key meant when format 1 was released. `model_dump` gives the other keys too."""

    schedule: str = "cosine"
    steps: int | None = None
    batch_size: int = 4
    crop: int | None = 288
    image_side: int = 1024
    magnify: float = 1.0
    dice_weight: float = 1.0
    freeze: float = 0.0
    refit: float = 0.0


class StoredModel(StoredValue):
    name: str
    pretrained: bool | None = None
    recipe: dict[str, Any] = {}
    """The settings that differ from the study's recipe."""


class StoredStudy(StoredValue):
    name: str
    data: str
    models: tuple[StoredModel, ...]
    methods: tuple[str, ...]
    plain_only: tuple[str, ...] = ()
    seeds: tuple[int, ...]
    pretrained: bool
    recipe: dict[str, Any]
    protocol: str
    select_by: str
    time_inference: bool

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
