"""`model.json`: what an export's folder says about itself."""

from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from vinebench.data.dataset import SegmentClass
from vinebench.errors import UserError
from vinebench.media.tiling import Geometry
from vinebench.output_folder import file_checksum, read_journal
from vinebench.values import StoredValue, added_field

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
    """Why it is not accurate enough to be the default."""


class Origin(StoredValue):
    """What a study needs in order to start from this export's weights."""

    network: str
    architecture_version: int
    weights: str
    """The name of the file in the export's folder."""
    weights_sha256: str
    seen_images: tuple[str, ...]
    """The images that these weights learnt from, which must not be scored later."""


class ModelInfo(StoredValue):
    format: Literal[1] = 1
    study: str
    trial: str
    model: str
    classes: tuple[SegmentClass, ...]
    """In the order of their indices."""
    geometry: Geometry
    runtimes: dict[str, Measurement]
    """Those that the exporting machine could run."""
    checksums: dict[str, str] | None = added_field(None)
    """The SHA-256 of each model file, by its name."""
    has_logits: bool = added_field(False)
    """Whether the model files have a second output, from which confidences come."""
    color: bool | None = added_field(None)
    """Whether the training images were in colour, if that is known."""
    bit_depth: int | None = added_field(None)
    """The bits that the training images used, if their files had 16 per channel."""
    origin: Origin | None = added_field(None)

    @property
    def preferred(self) -> list[str]:
        """The names of the runtimes that are accurate enough, fastest first."""
        accurate = [name for name, measured in self.runtimes.items() if measured.fault is None]
        return sorted(accurate, key=lambda name: self.runtimes[name].median_ms)

    def verify(self, folder: Path, files: Iterable[str]) -> None:
        """Raises `UserError` if one of these files of the export is missing or damaged."""
        # Exports of the first release have their checksums only in the folder's journal.
        checksums = self.checksums or {entry.name: entry.checksum for entry in read_journal(folder, "export")}
        for name in files:
            try:
                found = file_checksum(folder / name)
            except OSError as error:
                raise UserError(
                    f"Cannot read {folder / name}: {error.strerror}. Copy the whole export, or name another runtime."
                ) from error
            if checksums.get(name, found) != found:
                raise UserError(
                    f"{folder / name} is damaged: its checksum is not the one that was exported. Copy the export again."
                )

    @classmethod
    def read(cls, folder: Path) -> "ModelInfo":
        """Reads the `model.json` in an export's folder."""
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
