"""Checks, before any training, that every model builds, has its weights and takes its crops."""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

import torch
from torch.autograd.graph import saved_tensors_hooks
from torch.utils.flop_counter import FlopCounterMode

from vinebench.errors import UserError
from vinebench.store import Store
from vinebench.store.pretrained import find_pretrained
from vinebench.study.steps import TrainStep
from vinebench.study.study_file import Study
from vinebench_trainer import models
from vinebench_trainer.models.own import is_import_path
from vinebench_trainer.models.pretrained import weights_from

T = TypeVar("T")
R = TypeVar("R")

WEIGHT_COPIES = 6
"""The weights, their gradients, Adam's two moments, the best checkpoint and a teacher."""


class Cost(NamedTuple):
    operations_per_pixel: float
    memory_gb: float
    """In training, at 32 bits. Mixed precision needs less."""


def check_names(names: Iterable[str]) -> None:
    """Raises one `UserError` that lists every name that names no model."""
    _try_all(models.check_name, names)


def check_models(steps: list[TrainStep]) -> dict[str, Cost]:
    """Builds each step's network, runs one crop through it, and returns the costs by network.

    Where several steps share a network, as a model's variants do, the one that needs the most memory counts.
    """
    costs = zip((step.model for step in steps), _try_all(_check_model, steps), strict=True)
    return dict(sorted(costs, key=lambda pair: pair[1].memory_gb))


def store_weights(study: Study, store: Store) -> tuple[list[str], list[str]]:
    """Puts the pretrained weights of a study's models in a store.

    Returns the names of the weights that the store now has, and the models whose weights it cannot take.
    """
    names = list(dict.fromkeys(model.name for model in study.lineup().everyone if study.is_pretrained(model)))
    built_in = [name for name in names if not is_import_path(name)]
    check_names(built_in)
    with weights_from(store, upload=True):
        loaded = _try_all(lambda name: models.build(name, 2, pretrained=True).weights, built_in)
    tags = {name: tag for name, tag in zip(built_in, loaded, strict=True) if tag}
    stored = [tag for tag in dict.fromkeys(tags.values()) if find_pretrained(store, tag)]
    return stored, [name for name in names if name not in built_in or (name in tags and tags[name] not in stored)]


def _check_model(step: TrainStep) -> Cost:
    network = models.build(step.model, step.classes, pretrained=step.pretrained, version=step.traits.version)
    height, width = step.crop
    weights = {parameter.untyped_storage().data_ptr(): parameter.nbytes for parameter in network.parameters()}
    kept = {}

    def note(tensor: torch.Tensor) -> torch.Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    try:
        with FlopCounterMode(display=False) as counter, saved_tensors_hooks(note, lambda tensor: tensor):
            network.eval()(torch.rand(1, 3, height, width))
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{step.model} cannot take crops of {width}×{height}: {error}") from error
    activations = sum(size for pointer, size in kept.items() if pointer not in weights) * step.recipe.batch_size
    memory = WEIGHT_COPIES * sum(weights.values()) + activations
    return Cost(max(1.0, counter.get_total_flops() / (height * width)), memory / 2**30)


def _try_all(check: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Checks every item, and then raises one error with all the faults, so that the user can fix them together."""
    results, faults = [], []
    for item in items:
        try:
            results.append(check(item))
        except UserError as error:
            faults.append(str(error))
    if faults:
        raise UserError("\n  ".join(dict.fromkeys(faults)))
    return results
