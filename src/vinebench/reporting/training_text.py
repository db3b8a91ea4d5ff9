"""The part of the methods text that says how the networks were trained. It reads the trials' own records."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from vinebench.reporting.tables.speed import hardware_name
from vinebench.scoring.results import Results
from vinebench.store.records import TrainRecord
from vinebench.study import recipe as fixed
from vinebench.text import listed


@dataclass(frozen=True)
class _Training:
    """One trial's record and settings."""

    model: str
    record: TrainRecord
    recipe: dict[str, Any]

    def number(self, setting: str) -> float:
        """Returns a setting's value, or 0 if it is absent or is a word, as a newer version may have stored."""
        value = self.recipe.get(setting)
        return value if isinstance(value, int | float) else 0


def training_paragraphs(results: Results) -> list[list[str]]:
    """Returns the sentences on training in words, and then those that give every setting. Empty until one has run."""
    planned = {model.name: results.study.recipe_of(model) for model in results.study.models}
    trainings = [
        _Training(trial.slot.model, trial.train, (trial.train.recipe or planned[trial.slot.model]).model_dump())
        for trial in results.trials
        if trial.train and trial.train.curve
    ]
    if not trainings:
        return []
    by_model: dict[str, list[_Training]] = {}
    for training in trainings:
        by_model.setdefault(training.model, []).append(training)
    subjects = (_scaling, _weights, _steps, _augmentation, _loss, _refit)
    sentences = [sentence for subject in subjects for sentence in _for_each_model(by_model, subject)]
    return [[*sentences, _software(trainings)], _settings(by_model)]


def all_listed(names: Sequence[str]) -> str:
    """Returns `a, b and c`, however many there are."""
    return listed(names, most=len(names))


def _for_each_model(by_model: dict[str, list[_Training]], describe: Callable[[list[_Training]], str]) -> list[str]:
    """Returns one sentence for each group of models that `describe` says the same of."""
    groups: dict[str, list[str]] = {}
    for model, trainings in by_model.items():
        groups.setdefault(describe(trainings), []).append(model)
    if len(groups) == 1:
        return [f"{clause[0].upper()}{clause[1:]}." for clause in groups if clause]
    return [f"For {all_listed(models)}, {clause}." for clause, models in groups.items() if clause]


def _scaling(trainings: list[_Training]) -> str:
    geometry = trainings[0].record.geometry
    factor = _span(training.record.geometry.scale for training in trainings)
    scaled = (
        "kept their size"
        if factor == "1"
        else f"were scaled {'down' if geometry.scale < 1 else 'up'} by a factor of {factor}"
    )
    if geometry.frame and geometry.scale != 1:
        (height, width), (new_height, new_width) = geometry.frame, geometry.scaled(*geometry.frame)
        scaled += f" (from {width}×{height} to {new_width}×{new_height} pixels)"
    height, width = geometry.scaled(geometry.height, geometry.width)
    return f"images {scaled}, and were predicted in overlapping tiles where larger than {width}×{height} pixels"


def _weights(trainings: list[_Training]) -> str:
    record = trainings[0].record
    if record.started_from:
        start = f"training started from {record.started_from}"
    elif record.pretrained:
        start = f"the encoder started from timm's {record.pretrained} weights"
    else:
        start = "training started from random weights"
    frozen = trainings[0].number("freeze")
    return start + (f", with the first {frozen:.0%} of the encoder frozen" if frozen else "")


def _steps(trainings: list[_Training]) -> str:
    recipe = trainings[0].recipe
    steps = _span(
        each.record.curve[-1].step if recipe["schedule"] == "paper" else each.number("steps") or _all_steps(each)
        for each in trainings
    )
    crops = f"crops of {recipe['crop']} pixels" if recipe["crop"] else "whole frames"
    schedule = f"{fixed.WARM_UP:.0%} linear warm-up and cosine decay"
    if recipe["schedule"] == "paper":
        schedule = (
            f"one cycle of up to {fixed.PAPER_EPOCHS} epochs, then as many at {fixed.PAPER_FINAL_LR:g}, "
            f"each with a patience of {fixed.PAPER_PATIENCE}"
        )
    optimiser = "Muon (for small weight matrices) and AdamW" if recipe.get("optimiser") == "muon" else "AdamW"
    return (
        f"training ran for {steps} steps of {optimiser} on batches of {recipe['batch_size']} {crops}, with a peak "
        f"learning rate of {_span(each.record.lr for each in trainings)} ({schedule})"
    )


def _all_steps(training: _Training) -> int:
    """Returns the steps of a record that does not state them. Its curve ends before any refitting."""
    return round(training.record.curve[-1].step / (1 - training.number("refit")))


def _augmentation(trainings: list[_Training]) -> str:
    recipe = trainings[0].recipe
    if recipe.get("augmentation") == "paper":
        rotated = f"rotated by up to {fixed.PAPER_ROTATION} degrees"
        return f"images were flipped, transposed, {rotated} and grid-distorted at random"
    changes = [f"zoomed by up to {fixed.MAX_ZOOM} either way", "mirrored"]
    changes += ["flipped vertically"] * bool(recipe.get("vertical_flip"))
    changes += [f"rotated by up to {degrees:g} degrees"] if (degrees := trainings[0].number("rotation")) else []
    changes.append(f"changed by up to {fixed.JITTER:.0%} in brightness, contrast and saturation")
    centred = f"{fixed.CLASS_CENTRED_SHARE:.0%} were centred on a class picked evenly"
    return f"crops were randomly {all_listed(changes)}, and {centred}"


def _loss(trainings: list[_Training]) -> str:
    recipe = trainings[0].recipe
    loss = f"the loss was {'class-weighted ' if recipe.get('class_weights') else ''}cross-entropy"
    if weight := trainings[0].number("dice_weight"):
        dice = "the negative logarithm of soft Dice" if recipe.get("log_dice") else "(1 - soft Dice)"
        loss += f" plus {dice}" if weight == 1 else f" plus {weight:g} times {dice}"
    return loss


def _refit(trainings: list[_Training]) -> str:
    share = trainings[0].number("refit")
    return f"the last {share:.0%} of the steps trained on the training and validation images together" if share else ""


def _software(trainings: list[_Training]) -> str:
    versions: dict[str, set[str]] = {}
    for training in trainings:
        for name, version in training.record.versions.items():
            versions.setdefault(name, set()).add(version)
    software = [f"{name} {' or '.join(sorted(numbers))}" for name, numbers in versions.items()]
    hardware = sorted({hardware_name(training.record.hardware) for training in trainings})
    return f"We trained on {all_listed(hardware)}, with {all_listed(software)}."


def _settings(by_model: dict[str, list[_Training]]) -> list[str]:
    """Returns every recipe setting as a study file spells it: those that all models share, then each model's own."""
    of_model: dict[str, list[str]] = {}
    for model, trainings in by_model.items():
        values: dict[str, list[object]] = {}
        for training in trainings:
            for name, value in training.recipe.items():
                if value not in values.setdefault(name, []):
                    values[name].append(value)
        of_model[model] = [f"{name}: {' or '.join(map(_as_yaml, each))}" for name, each in values.items()]
    shared = [each for each in next(iter(of_model.values())) if all(each in own for own in of_model.values())]
    groups: dict[str, list[str]] = {}
    for model, settings in of_model.items():
        groups.setdefault(", ".join(each for each in settings if each not in shared), []).append(model)
    return [
        f"In full, the recipe was {{{', '.join(shared)}}}.",
        *(f"For {all_listed(models)} it also had {{{own}}}." for own, models in groups.items() if own),
    ]


def _as_yaml(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _span(values: Iterable[float]) -> str:
    ordered = sorted(values)
    low, high = (f"{value:,}" if isinstance(value, int) else f"{value:.3g}" for value in (ordered[0], ordered[-1]))
    return low if low == high else f"{low} to {high}"
