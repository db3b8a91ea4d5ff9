"""How each model is trained on each label set: its recipe, fitted to the data and the machine, and its geometry."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from vinebench.media.tiling import Geometry
from vinebench.store.manifest import KnownTraits, Lengths, Start
from vinebench.study.length import ModelTraits, TrainingSet, fit_recipe
from vinebench.study.recipe import Recipe
from vinebench.study.slots import Cohort, SlotGrid
from vinebench.study.steps import crop_size
from vinebench.study.variants import ModelChoice
from vinebench.text import counted, listed
from vinebench.values import digest


@dataclass(frozen=True)
class Surroundings:
    """What the planner is told, because finding it out takes torch, a store or a worker."""

    traits: KnownTraits | None = None
    starts: Mapping[str, Start] = field(default_factory=dict)
    """By model."""
    lengths: Lengths | None = None
    """As the study's earlier runs fixed them."""
    has_gpu: Callable[[], bool] = lambda: False
    """Called only when a study's lengths are first fixed, because it may have to wait for a worker."""
    packages: tuple[str, ...] = ()
    """See `TimeStep.packages`."""


def traits_key(network: str, pretrained: bool) -> str:
    """Returns the key of a network in `KnownTraits.traits`."""
    return f"{network} pretrained" if pretrained else network


@dataclass(frozen=True)
class Setup:
    """It is fitted to all training labels. Folds and label subsets share it, so they train for just as long."""

    network: str
    traits: ModelTraits
    start: Start | None
    recipe: Recipe
    training_geometry: Geometry
    geometry: Geometry
    """The one that the trained model predicts with."""

    @property
    def other_geometry(self) -> Geometry | None:
        return None if self.geometry == self.training_geometry else self.geometry


class Setups:
    def __init__(self, grid: SlotGrid, surroundings: Surroundings) -> None:
        self._grid = grid
        self._surroundings = surroundings
        self.lengths = surroundings.lengths
        self._derived: set[tuple[str, str]] = set()
        pairs = dict.fromkeys((slot.model, slot.labelset) for slot in grid.slots)
        self._setups = {(model, labelset): self._fit(grid.models[model], labelset) for model, labelset in pairs}

    def of(self, model: str, labelset: str) -> Setup:
        return self._setups[model, labelset]

    def notes(self) -> list[str]:
        """Returns the lines that tell the user how long each model trains, and where it starts."""
        by_steps: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
        for (model, labelset), setup in self._setups.items():
            if setup.recipe.steps:
                by_steps[labelset][setup.recipe.steps].append(model)
        lines = []
        for labelset, models in by_steps.items():
            lengths = "; ".join(f"{counted(steps, 'step')} for {listed(names)}" for steps, names in models.items())
            lines.append(f"Training{f' on {labelset}' if len(self._grid.labelsets) > 1 else ''}: {lengths}.")
        if self._derived and self.lengths:
            machine = "GPU" if self.lengths.on_gpu else "CPU"
            lines.append(
                f"The study's lengths were chosen for a {machine}, and hold on any machine. --steps sets others."
            )
        return lines + [f"{model} starts from {start.title}." for model, start in self._surroundings.starts.items()]

    def _fit(self, model: ModelChoice, labelset: str) -> Setup:
        study, start = self._grid.study, self._surroundings.starts.get(model.title)
        images = self._grid.images[Cohort(labelset, study.seeds[0])]
        data = TrainingSet(images.partition.train, labelset, self._grid.dataset.class_names)
        traits = self._traits(model.name, study.is_pretrained(model))
        if start:
            traits = traits.model_copy(update={"version": start.version, "weights": None})
        as_pretrained = traits.model_copy(update={"weights": start.weights.sha256}) if start else traits

        def fitted(recipe: Recipe, on_gpu: bool = False) -> Recipe:
            return fit_recipe(recipe, data, as_pretrained, on_gpu=on_gpu)

        given = study.recipe_of(model)
        if given.steps is None and fitted(given).steps:
            self._derived.add((model.title, labelset))
            settings = given.model_dump(mode="json", exclude_defaults=True, exclude={"tile"})
            key = digest(images.train, model.name, bool(as_pretrained.weights), settings)
            steps = self._fixed_length(key, lambda on_gpu: fitted(given, on_gpu).steps or 1)
            given = given.model_copy(update={"steps": steps})
        recipe, untiled = fitted(given), fitted(given.model_copy(update={"tile": None}))
        geometry, default = (each.geometry(data.sizes, len(data.class_names)) for each in (recipe, untiled))
        if crop_size(recipe, geometry) == crop_size(recipe, default):  # Then training does not depend on `tile`.
            return Setup(model.name, traits, start, untiled, default, geometry)
        return Setup(model.name, traits, start, recipe, geometry, geometry)

    def _traits(self, network: str, pretrained: bool) -> ModelTraits:
        if known := self._surroundings.traits:
            return ModelTraits.model_validate(known.traits[traits_key(network, pretrained)])
        return ModelTraits(weights=(network.partition(":")[2] or None) if pretrained else None)

    def _fixed_length(self, key: str, derive: Callable[[bool], int]) -> int:
        """Returns the length as it was first planned. A new one is derived for the same kind of machine."""
        if self.lengths is None:
            on_gpu = self._grid.study.resources.gpus != 0 and self._surroundings.has_gpu()
            self.lengths = Lengths(on_gpu=on_gpu, steps={})
        if key not in self.lengths.steps:
            steps = self.lengths.steps | {key: derive(self.lengths.on_gpu)}
            self.lengths = self.lengths.model_copy(update={"steps": steps})
        return self.lengths.steps[key]
