"""The models of a study. A list in a recipe, or a network that is listed twice, makes several variants of one."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from pathlib import PurePath
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, field_validator, model_validator

from vinebench.errors import UserError
from vinebench.study.recipe import Recipe
from vinebench.validation_messages import shown
from vinebench.values import Value, digest

MAX_VARIANTS = 1000
"""Of one entry under `models`."""


def _as_settings(recipe: object) -> object:
    if isinstance(recipe, Recipe):
        return recipe.model_dump()
    return {"base": recipe} if isinstance(recipe, str) else {} if recipe is None else recipe


RecipeSettings = Annotated[dict[str, Any], BeforeValidator(_as_settings)]
"""A recipe as the user wrote it, where a setting may be a list of values to compare. A name stands for its `base`."""


def refuse_recipe_settings(content: Mapping[Any, Any], model: type[Value]) -> None:
    """Raises `ValueError` for a recipe's setting that stands among the keys of a study or of a model."""
    for key in content:
        if key in Recipe.model_fields and key not in model.model_fields:
            raise ValueError(f"`{key}` is a setting of the recipe. Write `recipe: {{{key}: …}}`.")


class ModelChoice(Value):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    name: str = Field(min_length=1)
    """`architecture:backbone`. An architecture with a dot in it is the import path of the user's own network."""
    pretrained: bool | None = None
    recipe: RecipeSettings = {}
    """Settings that differ from the study's recipe."""
    start_from: str | None = Field(None, min_length=1)
    variant: str | None = Field(None, min_length=1)
    """Tells it from the study's other models of the same network."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        if isinstance(value, dict) and len(value) == 1 and not value.keys() & cls.model_fields.keys():
            ((architecture, backbone),) = value.items()
            if isinstance(backbone, str):
                raise ValueError(f"Write '{architecture}:{backbone}', with no space after the colon.")
            raise ValueError(f"Write '{architecture}' alone, or with settings as {{name: {architecture}, recipe: …}}.")
        if not isinstance(value, str | dict | cls):
            raise ValueError(f"Give a model's name, such as unet:resnet18, not {shown(value)}.")
        if isinstance(value, dict):
            refuse_recipe_settings(value, cls)
        return {"name": value} if isinstance(value, str) else value

    @field_validator("name")
    @classmethod
    def _canonical(cls, name: str) -> str:
        if "@" in name:
            raise ValueError(f"The study has no variant '{name}'. `--dry-run` lists those that it has.")
        return canonical_model(name)

    @field_validator("variant")
    @classmethod
    def _fits_an_option(cls, variant: str | None) -> str | None:
        if variant and "," in variant:
            raise ValueError("Leave out the comma, which separates models in `--models`.")
        return variant

    @property
    def title(self) -> str:
        """Its name in trials and tables."""
        return f"{self.name}@{self.variant}" if self.variant else self.name


def canonical_model(name: str) -> str:
    """Returns the one spelling of a model's name. Import paths keep their letter case."""
    architecture, _, backbone = (part.strip() for part in name.partition(":"))
    if "." not in architecture:
        architecture = architecture.lower()
    return f"{architecture}:{backbone.lower()}" if backbone else architecture


def combinations(settings: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yields the settings once for each combination of the values in their lists."""
    lists = _lists(settings)
    if empty := [key for key, values in lists.items() if not values]:
        raise UserError(f"The recipe's list for `{empty[0]}` is empty. Give at least one value.")
    if (count := math.prod(map(len, lists.values()))) > MAX_VARIANTS:
        raise UserError(f"A recipe's lists make {count:,} variants, and the limit is {MAX_VARIANTS:,}. Shorten them.")
    for values in product(*lists.values()):
        yield {**settings, **dict(zip(lists, values, strict=True))}


def expand(
    entries: Sequence[ModelChoice], shared: Mapping[str, Any], resolve: Callable[[ModelChoice], object]
) -> list[list[ModelChoice]]:
    """Returns each entry's variants, which have no lists left and a title each.

    `shared` is the study's recipe. Variants for which `resolve` gives equal values train alike, and become one.
    """
    distinct: dict[str, ModelChoice] = {}
    keys: list[list[str]] = []
    for entry in entries:
        keys.append([])
        inherited = {} if "base" in entry.recipe else _lists(shared)
        for settings in combinations(inherited | entry.recipe):
            model = entry.model_copy(update={"recipe": settings})
            keys[-1].append(key := digest(model.name, model.variant, resolve(model)))
            distinct.setdefault(key, model)
    siblings = defaultdict(list)
    for model in distinct.values():
        siblings[model.name, model.variant].append(_own_settings(model))
    differing = {name: _differing(settings) for name, settings in siblings.items()}
    named = {key: _named(model, differing[model.name, model.variant]) for key, model in distinct.items()}
    if len({model.title for model in named.values()}) < len(named):
        raise UserError("Two models with different settings would get the same name. Give each its own `variant`.")
    return [[named[key] for key in dict.fromkeys(own)] for own in keys]


def _lists(settings: Mapping[str, Any]) -> dict[str, Sequence[Any]]:
    """Returns the settings that list values to compare."""
    lists = {key: value for key, value in settings.items() if isinstance(value, list | tuple)}
    return {key: values for key, values in lists.items() if not _is_one_value(key, values)}


def _is_one_value(key: str, values: Sequence[object]) -> bool:
    """Tells whether the setting takes a list of numbers, as class weights do, and these are its numbers."""
    return bool(values) and _accepts(key, [1]) and not any(_accepts(key, value) for value in values)


def _accepts(key: str, value: object) -> bool:
    try:
        Recipe.model_validate({key: value})
    except ValidationError:
        return False
    return True


def _own_settings(model: ModelChoice) -> dict[str, str]:
    settings = model.recipe | ({} if model.pretrained is None else {"pretrained": model.pretrained})
    start = {"start_from": PurePath(model.start_from).name} if model.start_from else {}
    return {key: _spelt(value) for key, value in settings.items()} | start


def _differing(siblings: Sequence[Mapping[str, str]]) -> set[str]:
    return {key for key in set().union(*siblings) if len({each.get(key) for each in siblings}) > 1}


def _named(model: ModelChoice, differing: set[str]) -> ModelChoice:
    settings = [f"{key}={value}" for key, value in sorted(_own_settings(model).items()) if key in differing]
    return model.model_copy(update={"variant": "+".join(filter(None, [model.variant, *settings])) or None})


def _spelt(value: object) -> str:
    """Returns a setting's value without commas, and the same for `1e-3`, which YAML reads as text, as for `0.001`."""
    if isinstance(value, dict):
        return "/".join(f"{key}:{_spelt(each)}" for key, each in value.items()).replace(",", " ")
    if isinstance(value, list | tuple):
        return "/".join(map(_spelt, value))
    try:
        return f"{float(str(value)):.12g}"
    except ValueError:
        return str(value).lower()
