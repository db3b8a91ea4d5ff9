"""The study file, as validated types."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from vinebench import yamlfile
from vinebench.errors import UserError, choose, unknown
from vinebench.scoring.metrics import METRICS, Metric
from vinebench.store.settings import StoredModel, StoredStudy
from vinebench.study.methods import METHODS
from vinebench.study.recipe import Recipe
from vinebench.study.variants import (
    ModelChoice,
    RecipeSettings,
    canonical_model,
    combinations,
    expand,
    refuse_recipe_settings,
)
from vinebench.values import Value

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}
WIDEST_PRESET = "full"
MAX_TRIALS = 20_000
BUILT_IN_DATA = ("vineyard", "sample")


def _listed(value: object) -> object:
    """Accepts `a, b` and a lone value where a list is expected."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [value] if isinstance(value, int | float | dict) else value


def _distinct(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise ValueError("Give at least one.")
    return tuple(value for index, value in enumerate(values) if values.index(value) == index)


def _one_of(kind: str, valid: Iterable[str]) -> BeforeValidator:
    def check(name: object) -> str:
        try:
            return choose(kind, str(name), valid)
        except UserError as error:
            raise ValueError(str(error)) from error

    return BeforeValidator(check)


def _label_counts(value: object) -> object:
    """Drops `all`, because the trials on all labels are always there."""
    counts = _listed(value)
    return [each for each in counts if str(each).lower() != "all"] if isinstance(counts, list | tuple) else counts


_List = (BeforeValidator(_listed), Field(max_length=1000))
_Distinct = (*_List, AfterValidator(_distinct))
_LabelCounts = Annotated[
    tuple[Annotated[int, Field(ge=1)], ...],
    BeforeValidator(_label_counts),
    AfterValidator(lambda counts: tuple(sorted(set(counts)))),
]


class Lineup(NamedTuple):
    """A study's models, with one entry for each variant."""

    models: list[ModelChoice]
    teachers: list[ModelChoice]

    @property
    def everyone(self) -> list[ModelChoice]:
        """The teachers, and then the models that are not among them."""
        return _once([*self.teachers, *self.models])


def _once(models: Iterable[ModelChoice]) -> list[ModelChoice]:
    return list({model.title: model for model in models}.values())


class Resources(Value):
    """What one worker of a trial holds while it runs. Unset values are fitted to the machines."""

    cpus: int | None = Field(None, ge=1)
    gpus: float | None = Field(None, ge=0, le=1)
    memory_gb: float = Field(4, gt=0)


class Study(Value):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str = Field(min_length=1, max_length=200)
    data: str = "vineyard"
    """A dataset's folder or `dataset.yaml`, or `vineyard` or `sample` for the built-in ones."""
    models: Annotated[tuple[ModelChoice, ...], *_Distinct]
    teachers: Annotated[tuple[ModelChoice, ...], *_List] = ()
    """If there are any, they alone teach in the methods that pick the best teachers. They are trained `plain`."""
    methods: Annotated[tuple[Annotated[str, _one_of("method", METHODS)], ...], *_Distinct] = tuple(METHODS)
    labelsets: Annotated[tuple[str, ...], *_Distinct] | None = None
    """None takes all that the dataset has. `first` takes its first."""
    plain_only: Annotated[tuple[str, ...], *_List] = ()
    """Label sets that get `plain` in place of `methods`."""
    seeds: Annotated[tuple[Annotated[int, Field(ge=0, lt=2**32)], ...], *_Distinct] = (0,)
    folds: int | None = Field(None, ge=2, le=100)
    labels: _LabelCounts = ()
    """The sizes of subsets of the training labels to train on too."""
    pretrained: bool = True
    start_from: str | None = Field(None, min_length=1)
    """A trial's id or an export's folder. The models of the same network start from its weights."""
    recipe: RecipeSettings = {}
    protocol: Literal["default", "paper"] = "default"
    select_by: Annotated[Metric, _one_of("metric", METRICS)] = "miou"
    time_inference: bool = True
    resources: Resources = Resources()
    workers_per_trial: int = Field(1, ge=1, le=64)
    checkpoint_seconds: float = Field(120, gt=0)

    @model_validator(mode="before")
    @classmethod
    def _keys_are_in_place(cls, value: object) -> object:
        if isinstance(value, dict):
            refuse_recipe_settings(value, cls)
        return value

    @field_validator("select_by")
    @classmethod
    def _may_select(cls, metric: Metric) -> Metric:
        if not METRICS[metric].selects:
            others = ", ".join(name for name, each in METRICS.items() if each.selects)
            raise ValueError(f"'{metric}' alone would pick a poor model. Choose from: {others}.")
        return metric

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        if self.folds and self.selected_on_test:
            raise UserError("The paper's protocol validates on the test images, so it has no `folds`. Leave one out.")
        for settings in combinations(self.recipe):
            _recipe(settings)
        models = self.lineup().everyone
        trials = len(models) * len(self.methods) * len(self.seeds) * (1 + (self.folds or 0) + len(self.labels))
        if trials > MAX_TRIALS:
            raise UserError(f"A study has at most {MAX_TRIALS:,} trials per label set. Split it into several.")
        return self

    @property
    def selected_on_test(self) -> bool:
        return self.protocol == "paper"

    @property
    def model_names(self) -> list[str]:
        """The names of the networks that it trains, those of the teachers included."""
        return list(dict.fromkeys(model.name for model in (*self.models, *self.teachers)))

    def lineup(self) -> Lineup:
        """Returns the models and the teachers, with each list in a recipe turned into variants."""
        entries = (*self.models, *self.teachers)
        count = 0

        def resolve(model: ModelChoice) -> object:
            nonlocal count
            if (count := count + 1) > MAX_TRIALS:
                raise UserError(f"A study has at most {MAX_TRIALS:,} models and variants. Split it into several.")
            return self.recipe_of(model), self.is_pretrained(model), model.start_from

        variants, split = expand(entries, self.recipe, resolve), len(self.models)
        return Lineup(*(_once(m for own in part for m in own) for part in (variants[:split], variants[split:])))

    def recipe_of(self, model: ModelChoice) -> Recipe:
        """Returns the whole recipe of one of the `lineup`."""
        inherited = {} if "base" in model.recipe else self.recipe
        recipe = _recipe(inherited | model.recipe, model.name)
        if recipe.refit and self.selected_on_test:
            raise UserError("Under the paper's protocol, `refit` would train on the test images. Leave one out.")
        if recipe.schedule == "paper" and self.labels:
            raise UserError(
                "The paper's schedule counts epochs, so fewer `labels` would also mean shorter training. "
                "Leave `labels` out, or use the default recipe."
            )
        return recipe

    def is_pretrained(self, model: ModelChoice) -> bool:
        return self.pretrained if model.pretrained is None else model.pretrained

    def stored(self) -> StoredStudy:
        """Returns the study as a manifest keeps it: with a model for each variant, and with recipes written out."""
        lineup = self.lineup()
        compared = {model.title for model in lineup.models}
        return StoredStudy.model_validate(
            self.model_dump(mode="json", exclude={"models", "teachers", "recipe", "start_from"})
            | {
                "models": [self._stored_model(model) for model in lineup.everyone],
                "teachers": [model.title for model in lineup.teachers if model.title not in compared],
                "recipe": Recipe.model_validate(next(combinations(self.recipe))).model_dump(mode="json"),
            }
        )

    def _stored_model(self, model: ModelChoice) -> StoredModel:
        own = None if "base" in model.recipe else set(model.recipe)  # A base may change in a later version.
        return StoredModel(
            name=model.title,
            variant_of=model.name if model.variant else None,
            pretrained=model.pretrained,
            recipe=self.recipe_of(model).model_dump(mode="json", include=own),
        )

    def overridden(self, *, steps: int | None = None, **options: Any) -> "Study":
        """Returns the study with the given keys in place of its own. Those that are None are left as they are.

        A model that the study lists keeps its settings. `steps` holds for every model and teacher.
        """
        given = {key: value for key, value in options.items() if value is not None}
        given |= {key: os.fspath(value) for key, value in given.items() if isinstance(value, os.PathLike)}
        for key in given.keys() & {"models", "teachers"}:
            if isinstance(names := _listed(given[key]), list | tuple):
                given[key] = [entry for name in names for entry in self._entries_named(name)]
        study = yamlfile.validate(Study, _merged(self.model_dump(), given), "Options")
        if steps is None:
            return study
        content = study.model_dump()
        content["recipe"]["steps"] = steps
        for model in (*content["models"], *content["teachers"]):
            if model["recipe"].keys() & {"steps", "base"}:
                model["recipe"]["steps"] = steps
        return yamlfile.validate(Study, content, "Options")

    def _entries_named(self, name: object) -> Sequence[object]:
        """Returns the study's own entries for a network or a variant, or else the name as it is."""
        if not isinstance(name, str):
            return [name]
        if "@" in name:
            return [model for model in self.lineup().everyone if model.title.casefold() == name.casefold()] or [name]
        models, teachers = (
            [m for m in each if m.name == canonical_model(name)] for each in (self.models, self.teachers)
        )
        return models or teachers or [name]


def _recipe(settings: dict[str, Any], model: str | None = None) -> Recipe:
    for key, value in settings.items():
        # Otherwise `rotation: true` would turn crops by one degree.
        if isinstance(value, bool) and key in Recipe.model_fields and Recipe.model_fields[key].annotation is not bool:
            settings = settings | {key: str(value).lower()}
    return yamlfile.validate(Recipe, settings, model, under=["recipe"])


def find_study(reference: str) -> Path:
    """Returns the path of a study file, or of the preset with this name."""
    path = typed_path(reference)
    if path.is_file():
        return path.resolve()
    if reference.lower() in PRESETS:
        return PRESETS[reference.lower()]
    if path.suffix or len(path.parts) > 1:
        raise UserError(f"There is no study file at {path}. Give a YAML file, or a preset: {', '.join(PRESETS)}.")
    raise UserError(unknown("preset", reference, PRESETS))


def load_study(path: Path) -> Study:
    """Reads a study file. `extends` names a preset to start from, and paths are relative to the file."""
    study = yamlfile.validate(Study, _with_preset(path), path)

    def located(text: str | None, is_name: bool) -> str | None:
        beside = path.parent / typed_path(text or "")
        return text if text is None or (is_name and not beside.exists()) else str(beside)

    def start(reference: str | None) -> dict[str, str | None]:
        return {"start_from": located(reference, is_trial_id(reference or ""))}

    entries = {
        key: tuple(model.model_copy(update=start(model.start_from)) for model in getattr(study, key))
        for key in ("models", "teachers")
    }
    data = located(study.data, study.data.lower() in BUILT_IN_DATA)
    data = study.data.lower() if data == study.data and data.lower() in BUILT_IN_DATA else data
    # Only a study that states its `data` has it in `model_fields_set`, by which a resumed study finds its own.
    moved = {} if data == study.data else {"data": data}
    return study.model_copy(update=moved | start(study.start_from) | entries)


def typed_path(text: str) -> Path:
    """Returns a path with `~` expanded."""
    return Path(os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises for a user that does not exist.)


def is_trial_id(text: str) -> bool:
    return re.fullmatch(r"[0-9a-fA-F]{12}", text) is not None


def _with_preset(path: Path) -> dict[str, Any]:
    """Returns the file's keys on top of its preset's. A key with no value counts as left out."""
    given = {key: value for key, value in yamlfile.read_mapping(path).items() if value is not None}
    content = {"name": path.stem} | given
    if "extends" not in content:
        return content
    return _merged(_with_preset(PRESETS[choose("preset", str(content.pop("extends")), PRESETS)]), content)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Returns `base` with `changes`. Recipe settings are added to those of `base`, unless they name a recipe."""
    if isinstance(recipe := changes.get("recipe"), dict) and "base" not in recipe:
        return base | changes | {"recipe": base.get("recipe", {}) | recipe}
    return base | changes
