"""Reads and writes `dataset.yaml`, which holds the settings that cannot be inferred from a dataset's files."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import yaml
from PIL import ImageColor
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from vinebench import yamlfile
from vinebench.data.dataset import Split
from vinebench.data.findings import printable
from vinebench.data.patterns import matches
from vinebench.values import Value

MAX_CLASSES = 150
MAX_NAME_LENGTH = 200
TOO_MANY_CLASSES = f"The limit is {MAX_CLASSES} classes. Merge or ignore some under `classes` in dataset.yaml."
FILE_NAMES = ("dataset.yaml", "dataset.yml")

Color = tuple[int, int, int]


def _is_color(item: object) -> bool:
    if isinstance(item, list | tuple):
        return len(item) == 3 and all(isinstance(level, int) for level in item)
    return isinstance(item, str) and item.startswith("#")


def _several(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def _colors(value: object) -> list[Any]:
    if value is None:
        raise ValueError('A colour such as "#00ff00" needs its quotes.')
    items = [value] if _is_color(value) else _several(value)
    return [ImageColor.getrgb(item)[:3] if isinstance(item, str) else item for item in items]


def _sorted_codes(value: object) -> Any:
    """Reads the short form of `Codes`: numbers are values, three numbers or `#rrggbb` a colour, and words labels."""
    if isinstance(value, dict | Codes):
        return value
    items = [value] if _is_color(value) else _several(value)
    return {
        "value": [item for item in items if isinstance(item, int)],
        "color": [item for item in items if _is_color(item)],
        "label": [item for item in items if not isinstance(item, int) and not _is_color(item)],
    }


_Level = Annotated[int, Field(ge=0, le=255)]
_Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH), AfterValidator(printable)]
_Texts = Annotated[tuple[str, ...], BeforeValidator(_several)]


class _Written(Value):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)


class Codes(_Written):
    """What stands for a class in the annotations. Several of a kind are merged."""

    value: Annotated[tuple[Annotated[int, Field(ge=0, le=65535)], ...], BeforeValidator(_several)] = ()
    color: Annotated[tuple[tuple[_Level, _Level, _Level], ...], BeforeValidator(_colors)] = ()
    label: _Texts = ()
    """Names in the labelling tool. `*` takes all that nothing else takes."""


class ClassSetting(Codes):
    name: _Name


class Video(_Written):
    path: str
    every_seconds: float = Field(1, gt=0, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: object) -> object:
        return {"path": value} if isinstance(value, str) else value


class Settings(_Written):
    name: _Name | None = None
    credit: str = ""
    synthetic: bool = False
    root: str = "."
    """Relative to the file. All other paths are relative to this one."""
    layout: str | None = None
    classes: tuple[ClassSetting, ...] = ()
    ignore: Annotated[Codes, BeforeValidator(_sorted_codes)] = Codes()
    labelsets: dict[_Name, _Texts] = {}
    splits: dict[Split, _Texts] = {}
    groups: str | dict[str, _Texts] | None = None
    neighbours: int | None = Field(None, ge=0, le=1000)
    unlabeled: _Texts = ()
    videos: Annotated[tuple[Video, ...], BeforeValidator(_several)] = ()
    skip: _Texts = ()
    bit_depth: int | None = Field(None, ge=8, le=16)
    mask_orientation: Literal["upright", "stored"] | None = None
    unannotated: Literal["background", "unlabeled"] | None = None
    boxes: Literal["fill", "ignore"] | None = None

    def in_labelsets(self, name: str) -> bool:
        """Returns whether `labelsets` names this file or a folder above it."""
        return any(matches(name, patterns) for patterns in self.labelsets.values())

    @field_validator("classes", mode="before")
    @classmethod
    def _from_short_forms(cls, value: object) -> list[Any]:
        def long_form(item: object) -> object:
            if isinstance(item, str | int):
                return {"name": item}
            if not isinstance(item, dict) or len(item) != 1 or "name" in item:
                return item
            ((key, codes),) = item.items()
            if isinstance(key, int) and isinstance(codes, str) and not _is_color(codes):
                return {"name": codes, "value": key}
            return {"name": key} | _sorted_codes(codes)

        if isinstance(value, str):
            value = value.split(",")
        items = [{key: codes} for key, codes in value.items()] if isinstance(value, dict) else _several(value)
        if len(items) > MAX_CLASSES:
            raise ValueError(f"{len(items)} are listed. {TOO_MANY_CLASSES}")
        return [long_form(item) for item in items]

    @field_validator("groups")
    @classmethod
    def _valid_expression(cls, groups: object) -> object:
        try:
            re.compile(groups if isinstance(groups, str) else "")
        except re.error as error:
            raise ValueError(f"This is not a regular expression ({error}).") from error
        return groups

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        # A tool's labels may differ in letter case alone. Any other two such names are a slip.
        classes = [each.name if each.label else each.name.casefold() for each in self.classes]
        for kind, names in (("class", classes), ("label set", [name.casefold() for name in self.labelsets])):
            for name in names:
                if names.count(name) > 1:
                    raise ValueError(f"The {kind} '{name}' is listed twice. Give all that it holds in one entry.")
        return self


def read_settings(path: Path) -> Settings | None:
    """Returns the settings, or None if the file is YOLO's own, which often has the same name, and holds none."""
    content = yamlfile.read_mapping(path)
    if "names" in content and "classes" not in content:
        content = {key: value for key, value in content.items() if key in Settings.model_fields}
        if content.keys() <= {"name"}:
            return None
    return yamlfile.validate(Settings, {key: value for key, value in content.items() if value is not None}, path)


def settings_text(settings: Settings, root: Path, path: Path) -> str:
    """Returns the text of a `dataset.yaml` that will lie at `path`, for the data below `root`."""
    placed = settings.model_copy(
        update={"root": Path(os.path.relpath(root.resolve(), path.parent.resolve())).as_posix()}
    )
    content = placed.model_dump(mode="json", exclude_defaults=True)
    content["classes"] = [
        {"name": each["name"]} | {key: _lone(each[key]) for key in Codes.model_fields if key in each}
        for each in content.get("classes", ())
    ]
    return yaml.safe_dump(content, sort_keys=False, default_flow_style=None, allow_unicode=True)


def _lone(items: list[Any]) -> Any:
    return items[0] if len(items) == 1 else items
