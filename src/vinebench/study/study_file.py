"""The study file, as validated types."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from vinebench import yamlfile
from vinebench.errors import UserError, choose, unknown
from vinebench.scoring.metrics import METRICS, Metric
from vinebench.store.settings import StoredStudy
from vinebench.study.methods import METHODS
from vinebench.study.recipe import Recipe
from vinebench.values import Value

PRESETS = {path.stem: path for path in sorted((Path(__file__).parent / "presets").glob("*.yaml"))}
WIDEST_PRESET = "full"
MAX_TRIALS = 20_000
_BUILT_IN = ("vineyard", "sample")


def _listed(value: object) -> object:
    """Accepts `a, b` and a lone value where a list is expected."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return [value] if isinstance(value, int | dict) else value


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


_Distinct = (BeforeValidator(_listed), Field(max_length=1000), AfterValidator(_distinct))


class ModelChoice(Value):
    name: str = Field(min_length=1)
    """`architecture:backbone`. An architecture with a dot in it is the import path of the user's own network."""
    pretrained: bool | None = None
    recipe: dict[str, Any] = {}
    """Settings that differ from the study's recipe."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: object) -> object:
        if isinstance(value, dict) and len(value) == 1 and not value.keys() & cls.model_fields.keys():
            ((architecture, backbone),) = value.items()
            raise ValueError(f"Write '{architecture}:{backbone}', with no space after the colon.")
        return {"name": value} if isinstance(value, str) else value

    @field_validator("name")
    @classmethod
    def _canonical(cls, name: str) -> str:
        return canonical_model(name)


def canonical_model(name: str) -> str:
    """The one spelling of a model's name. Import paths keep their letter case."""
    architecture, _, backbone = (part.strip() for part in name.partition(":"))
    if "." not in architecture:
        architecture = architecture.lower()
    return f"{architecture}:{backbone.lower()}" if backbone else architecture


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
    methods: Annotated[tuple[Annotated[str, _one_of("method", METHODS)], ...], *_Distinct] = tuple(METHODS)
    labelsets: Annotated[tuple[str, ...], *_Distinct] | None = None
    """None takes all that the dataset has. `first` takes its first."""
    plain_only: Annotated[tuple[str, ...], BeforeValidator(_listed), Field(max_length=1000)] = ()
    """Label sets that get `plain` in place of `methods`."""
    seeds: Annotated[tuple[Annotated[int, Field(ge=0, lt=2**32)], ...], *_Distinct] = (0,)
    pretrained: bool = True
    recipe: Recipe = Recipe()
    protocol: Literal["default", "paper"] = "default"
    select_by: Annotated[Metric, _one_of("metric", [name for name, each in METRICS.items() if each.selects])] = "miou"
    time_inference: bool = True
    resources: Resources = Resources()
    workers_per_trial: int = Field(1, ge=1, le=64)
    checkpoint_seconds: float = Field(120, gt=0)

    @model_validator(mode="after")
    def _one_entry_per_model(self) -> Self:
        names = [model.name for model in self.models]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"The model '{name}' is listed twice with different settings. Keep one.")
        return self

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if len(self.models) * len(self.methods) * len(self.seeds) > MAX_TRIALS:
            raise ValueError(f"A study has at most {MAX_TRIALS:,} trials per label set. Split it into several.")
        return self

    @property
    def selected_on_test(self) -> bool:
        return self.protocol == "paper"

    @property
    def model_names(self) -> list[str]:
        return [model.name for model in self.models]

    def recipe_of(self, model: ModelChoice) -> Recipe:
        inherited = {} if "base" in model.recipe else self.recipe.model_dump()
        recipe = yamlfile.validate(Recipe, inherited | model.recipe, f"The recipe of {model.name}")
        if recipe.refit and self.selected_on_test:
            raise UserError("Under the paper's protocol, `refit` would train on the test images. Leave one out.")
        return recipe

    def is_pretrained(self, model: ModelChoice) -> bool:
        return self.pretrained if model.pretrained is None else model.pretrained

    def stored(self) -> StoredStudy:
        """Returns the study as a manifest keeps it. A model's own `base` recipe is written out, as bases may change."""
        content = self.model_dump(mode="json")
        for model, entry in zip(self.models, content["models"], strict=True):
            if "base" in model.recipe:
                entry["recipe"] = self.recipe_of(model).model_dump(mode="json")
        return StoredStudy.model_validate(content)

    def overridden(self, *, steps: int | None = None, **options: str | None) -> "Study":
        """The study with the command line's options in place of its own. A model that it lists keeps its settings."""
        given = {key: value for key, value in options.items() if value is not None}
        content = yamlfile.validate(Study, self.model_dump() | given, "Options").model_dump()
        listed = {model.name: model.model_dump() for model in self.models}
        content["models"] = [listed.get(model["name"], model) for model in content["models"]]
        if steps is not None:
            for each in (content, *content["models"]):
                each["recipe"]["steps"] = steps
        return yamlfile.validate(Study, content, "Options")


def find_study(reference: str) -> Path:
    """The file of a preset, or the study file at a path."""
    path = Path(reference).expanduser()
    if path.is_file():
        return path.resolve()
    if reference.lower() in PRESETS:
        return PRESETS[reference.lower()]
    if path.suffix or len(path.parts) > 1:
        raise UserError(f"There is no study file at {path}. Give a YAML file, or a preset: {', '.join(PRESETS)}.")
    raise UserError(unknown("preset", reference, PRESETS))


def load_study(path: Path) -> Study:
    """Reads a study file. `extends` names a preset to start from, and `data` is relative to the file."""
    content = _with_preset(path)
    study = yamlfile.validate(Study, content, path)
    for model in study.models:
        study.recipe_of(model)
    beside = path.parent / Path(study.data).expanduser()
    if study.data not in _BUILT_IN or beside.exists():
        return study.model_copy(update={"data": str(beside)})
    return study


def _with_preset(path: Path) -> dict[str, Any]:
    content = {"name": path.stem} | yamlfile.read_mapping(path)
    if "extends" not in content:
        return content
    base = _with_preset(PRESETS[choose("preset", str(content.pop("extends")), PRESETS)])
    if isinstance(content.get("recipe"), dict) and "base" not in content["recipe"]:
        content["recipe"] = base["recipe"] | content["recipe"]
    return base | content
