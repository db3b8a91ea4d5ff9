"""`model.json`: what an export's folder says about itself."""

from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from vinebench.data.dataset import SegmentClass
from vinebench.errors import UserError
from vinebench.media.tiling import Geometry
from vinebench.values import StoredValue

INFO_FILE = "model.json"


class Measurement(StoredValue):
    """How one runtime did on the machine that exported the model."""

    median_ms: float
    p95_ms: float
    """Both per typical training image, with all its tiles."""
    peak_memory_mb: float
    val_miou: float
    val_iou: tuple[float | None, ...]
    """By class. None where validation does not hold the class."""
    fault: str | None
    """Why it is not accurate enough to be chosen unasked."""


class ModelInfo(StoredValue):
    format: Literal[1] = 1
    study: str
    trial: str
    model: str
    classes: tuple[SegmentClass, ...]
    """In the order of their indices."""
    geometry: Geometry
    runtimes: dict[str, Measurement]

    @property
    def preferred(self) -> list[str]:
        """The runtimes that are accurate enough, fastest first."""
        accurate = [name for name, measured in self.runtimes.items() if measured.fault is None]
        return sorted(accurate, key=lambda name: self.runtimes[name].median_ms)

    @classmethod
    def read(cls, folder: Path) -> "ModelInfo":
        try:
            return cls.model_validate_json((folder / INFO_FILE).read_text(encoding="utf-8-sig"))
        except OSError as error:
            raise UserError(
                f"{folder} is not an exported model: cannot read {INFO_FILE} there ({error.strerror}). "
                "Give the folder that `vinebench export` wrote."
            ) from error
        except (ValidationError, UnicodeError) as error:
            raise UserError(
                f"{folder / INFO_FILE} is damaged, or from another version of vinebench. "
                "Install the version that the folder's README.md names, or export the model again."
            ) from error
