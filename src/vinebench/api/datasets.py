"""Checks a dataset without training on it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vinebench.errors import UserError

if TYPE_CHECKING:
    from vinebench.data.prepare import Prepared


@dataclass(frozen=True)
class DatasetCheck:
    """How a dataset was read. The attributes are the keys of `vinebench check --json`. Print it for a summary."""

    name: str
    synthetic: bool
    classes: list[str]
    """The class names, in index order."""
    labelsets: list[str]
    splits: dict[str, int]
    """The number of images in `train`, `val`, `test`, `buffer`, `unlabeled` and `withheld`."""
    pixels: dict[str, dict[str, int]]
    """For each label set, the number of pixels of each class."""
    findings: list[dict[str, str]] = field(repr=False)
    """What was inferred and what looks wrong. Each has a `level` (`info` or `warning`) and a `message`."""
    images: dict[str, list[str]] = field(repr=False)
    """The images' paths, under the same keys as `splits`."""
    _prepared: "Prepared" = field(repr=False, compare=False)

    def to_json(self) -> dict[str, Any]:
        """Returns the attributes as a dict."""
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    def __str__(self) -> str:
        from vinebench.reporting.dataset_text import dataset_text

        return dataset_text(self._prepared)


def check_dataset(
    data: str | Path,
    *,
    store: str | Path | None = None,
    write_yaml: str | Path | None = None,
    sheet: str | Path | None = None,
) -> DatasetCheck:
    """Reads, checks and splits a dataset as a study would, and returns its classes, splits and findings.

    >>> checked = vinebench.check_dataset("my-export")
    >>> checked.classes, checked.splits["test"]
    (['background', 'leaf'], 8)

    `data` is a folder, a dataset.yaml, `"vineyard"` or `"sample"`. If a study in `store` has used the dataset, its
    test images are kept. The default store is `VINEBENCH_STORE`, or `vinebench-store`, and it is only read.
    `write_yaml` names a new file for the inferred settings, and `sheet` a new PNG or JPEG of masks over their images.
    Raises `vinebench.UserError`, with every fault in its message, if the dataset cannot be used.
    """
    from vinebench.data.audit import summary
    from vinebench.data.contact_sheet import contact_sheet
    from vinebench.data.discovery.files import as_typed
    from vinebench.data.prepare import prepare
    from vinebench.data.settings import settings_text
    from vinebench.output_folder import write_new_file
    from vinebench.store import open_store
    from vinebench.store.ledger import Ledger

    yaml_path, sheet_path = _new_file(write_yaml, ".yaml", ".yml"), _new_file(sheet, ".png", ".jpg", ".jpeg")
    prepared = prepare(as_typed(str(data)), Ledger(open_store(store)).earlier_datasets())
    if yaml_path:
        write_new_file(yaml_path, settings_text(prepared.settings, prepared.root, yaml_path).encode())
    if sheet_path:
        write_new_file(sheet_path, contact_sheet(prepared, "PNG" if sheet_path.suffix.lower() == ".png" else "JPEG"))
    report = summary(prepared.dataset)
    report["findings"] = [finding.model_dump() for finding in prepared.findings]
    return DatasetCheck(**report, _prepared=prepared)


def _new_file(name: str | Path | None, *suffixes: str) -> Path | None:
    from vinebench.output_folder import require_new_file

    path = Path(name).expanduser() if name else None
    if path and path.suffix.lower() not in suffixes:
        raise UserError(f"The name of {path} must end in {' or '.join(suffixes)}.")
    if path:
        require_new_file(path)
    return path
