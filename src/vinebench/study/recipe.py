"""How a network is trained: the settings, and the named recipes that they start from."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from vinebench.errors import unknown
from vinebench.media.tiling import Geometry
from vinebench.values import Value

MAX_TILE = 1024

# The parts of the recipes that no setting changes.
MAX_ZOOM = 1.4
JITTER = 0.25
"""The most by which brightness, contrast and saturation change."""
CLASS_CENTRED_SHARE = 0.5
WARM_UP = 0.1
PAPER_ROTATION = 10
PAPER_EPOCHS = 20
PAPER_PATIENCE = 3
PAPER_FINAL_LR = 1e-7

_Weight = Annotated[float, Field(ge=0, le=1000)]

_BASES: dict[str, dict[str, Any]] = {
    "default": {},
    "paper": {
        "schedule": "paper",
        "augmentation": "paper",
        "optimiser": "adamw",
        "batch_size": 4,
        "crop": None,
        "image_side": 640,
        "lr": 1e-3,
        "encoder_lr": 1.0,
        "weight_decay": 0.01,
        "dice_weight": 0.0,
        "pool_pseudo_labels": True,
    },
}


class Recipe(Value):
    schedule: Literal["cosine", "paper"] = "cosine"
    """`paper` counts epochs and stops early, so there `steps` is only a cap."""
    augmentation: Literal["default", "paper"] = "default"
    steps: int | None = Field(None, ge=1, le=10_000_000)
    """None derives them from the dataset, the network and the machine: see `length.py`."""
    length: float = Field(1.0, gt=0, le=1000)
    """Multiplies the derived number of steps."""
    steps_per_image: float | None = Field(None, gt=0, le=10_000)
    """Derives `steps` from the number of training images alone."""
    batch_size: int = Field(4, ge=2, le=1024)
    crop: int | None = Field(288, ge=32, le=2048)
    """The side of a training crop, after scaling to `image_side`. None trains on whole frames."""
    image_side: int = Field(1024, ge=64, le=16384)
    """Images shrink by one factor, so that the longer side of a typical training image is at most this."""
    magnify: float = Field(1.0, ge=1, le=4)
    """Small images grow by up to this factor, within `image_side`. A transformer's patches then cover less."""
    tile: int | None = Field(None, ge=64, le=MAX_TILE)
    """The longest side that the network predicts at once, after scaling. None takes one that suits `crop`."""
    vertical_flip: bool = False
    rotation: float = Field(0.0, ge=0, le=180)
    """Crops turn by up to this many degrees either way. 180 suits a camera that looks straight down."""
    optimiser: Literal["muon", "adamw"] = "muon"
    """`muon` trains the small weight matrices with Muon, and all else with AdamW."""
    lr: Annotated[float, Field(gt=0, le=1)] | Literal["auto"] = 2e-3
    encoder_lr: float | None = Field(None, gt=0, le=1)
    """The encoder's share of `lr`. None takes the architecture's own."""
    weight_decay: float = Field(0.01, ge=0, le=1)
    dice_weight: float = Field(1.0, ge=0, le=100)
    log_dice: bool = True
    """Minimise −log Dice, whose gradient is strongest for a class that is not yet predicted, and not 1 − Dice."""
    class_weights: Literal["balanced"] | dict[str, _Weight] | tuple[_Weight, ...] | None = None
    """Of the cross-entropy, by class name or in class order. `balanced` is one over the root of each class's share."""
    freeze: float = Field(0.0, ge=0, le=1)
    """The share of the encoder's weights, counted from its input, that is not trained."""
    views: int | None = Field(None, ge=1)
    """Train on this many fixed views of each image, whose features a frozen encoder computes once."""
    validations: int = Field(3, ge=1, le=1000)
    refit: float = Field(0.0, ge=0, le=0.9)
    """The share of `steps` that comes after the last validation, and trains on the validation images too."""
    unlabelled_share: float = Field(0.5, gt=0, lt=1)
    """The share of a student's crops that come from pseudo-labelled images."""
    pool_pseudo_labels: bool = False
    """Draw from labelled and pseudo-labelled images as one set, in place of `unlabelled_share`."""
    confidence: float = Field(0.95, ge=0, le=1)
    """Below this, the `consistency` teacher's pixels are left out."""
    precision: Literal["auto", "float32"] = "auto"

    @model_validator(mode="before")
    @classmethod
    def _from_base(cls, value: object) -> object:
        if isinstance(value, str):
            value = {"base": value}
        if not isinstance(value, dict):
            return value
        settings = dict(value)
        base = str(settings.pop("base", "default")).lower()
        if base not in _BASES:
            raise ValueError(unknown("recipe", base, _BASES))
        return _BASES[base] | settings

    @model_validator(mode="after")
    def _refit_has_steps_to_share(self) -> Self:
        if self.refit and self.schedule == "paper":
            raise ValueError("The paper's schedule cannot refit. Leave `refit` out, or use the default recipe.")
        return self

    @model_validator(mode="after")
    def _turns_are_not_the_papers(self) -> Self:
        if (self.vertical_flip or self.rotation) and self.augmentation == "paper":
            raise ValueError(
                "The paper's augmentation has its own flips and rotation. "
                "Leave `vertical_flip` and `rotation` out, or set `augmentation: default`."
            )
        return self

    def geometry(self, sizes: list[tuple[int, int]], classes: int) -> Geometry:
        """Returns the scale and tile size for training images of these (height, width)."""
        return Geometry.fit(
            sizes, classes, image_side=self.image_side, magnify=self.magnify, tile=self.tile or MAX_TILE, crop=self.crop
        )
