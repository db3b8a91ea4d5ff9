"""From a model's name to a network that is known to run."""

from dataclasses import replace

import torch
from torch import Tensor

from vinebench.errors import UserError, choose
from vinebench.store import StoreError
from vinebench.study.length import ModelTraits
from vinebench_trainer.models import own
from vinebench_trainer.models.architectures.registry import ARCHITECTURES, Architecture
from vinebench_trainer.models.backbones import Backbone
from vinebench_trainer.models.convolutions import speed_up_depthwise
from vinebench_trainer.models.network import Network


def check_name(name: str) -> None:
    """Raises `UserError` for a name that names no model. It builds and downloads nothing."""
    if own.is_import_path(name):
        own.find_factory(name)
    else:
        parse(name, pretrained=False)


def identity(name: str, pretrained: bool) -> ModelTraits:
    """Returns what the planner must know of a model. It builds and downloads nothing."""
    if own.is_import_path(name):
        return ModelTraits(weights=(name.partition(":")[2] or None) if pretrained else None)
    architecture, backbone = parse(name, pretrained=pretrained)
    weights = backbone.name if backbone and pretrained else None
    return ModelTraits(version=architecture.version, weights=weights, size_dependent=architecture.size_dependent)


@torch.inference_mode(False)
def build(name: str, classes: int, *, pretrained: bool, version: int | None = None) -> Network:
    """Returns a network in training mode. `pretrained` means nothing to an architecture without a backbone.

    `version` is that of stored weights. None builds the newest.
    """
    if own.is_import_path(name):
        return own.build(name, classes, pretrained=pretrained)
    architecture, backbone = parse(name, pretrained=pretrained)
    if version:
        if version > architecture.version:
            raise UserError(f"These weights of '{name}' are from a newer vinebench. Upgrade to use them.")
        architecture = architecture.at_version(version)
    if backbone and pretrained:
        # Whatever fails after this is the weights' fault, and nothing is downloaded for a pair that does not fit.
        with torch.device("meta"), torch.random.fork_rng([]):
            assemble(name, architecture, replace(backbone, pretrained=False), classes)
    network = assemble(name, architecture, backbone, classes)
    speed_up_depthwise(network)
    if backbone is None:
        return network
    try:
        logits = network.eval()(torch.zeros(1, 3, 1, 1))
    except Exception as error:
        raise _misfit(name, architecture, error) from error
    _freeze_unused(network, logits)
    return network.train()


def parse(name: str, *, pretrained: bool) -> tuple[Architecture, Backbone | None]:
    kind, _, backbone = name.partition(":")
    if backbone and kind not in ARCHITECTURES:
        own.refuse_entry_point(kind, backbone)
    kind = choose("architecture", kind.replace("+", "plus"), ARCHITECTURES)
    architecture = ARCHITECTURES[kind]
    if architecture.example and not backbone:
        raise UserError(f"'{kind}' needs a backbone. Write, for example, '{kind}:{architecture.example}'.")
    if backbone and not architecture.example:
        raise UserError(f"'{kind}' takes no backbone: it is trained from scratch. Write '{kind}' alone.")
    return architecture, Backbone.find(backbone, pretrained=pretrained) if backbone else None


def assemble(name: str, architecture: Architecture, backbone: Backbone | None, classes: int) -> Network:
    """Builds the layers without running them, so it also works on the meta device."""
    if backbone is None:
        body = architecture.create(classes)
        return Network(body, multiple=getattr(body, "multiple", 32), min_side=architecture.min_side)
    try:
        body = architecture.create(classes, backbone)
    except StoreError:
        raise
    except Exception as error:
        raise (_no_weights(backbone, error) if backbone.pretrained else _misfit(name, architecture, error)) from error
    return Network(
        body,
        has_encoder=True,
        weights=backbone.name if backbone.pretrained else None,
        multiple=getattr(body, "multiple", 32),
        min_side=architecture.min_side,
        mean=backbone.config.mean,
        std=backbone.config.std,
    )


def _freeze_unused(network: Network, logits: Tensor) -> None:
    """Some backbones keep stages that the decoder never reads."""
    seen, pending = set(), [logits.grad_fn]
    while pending:
        if (node := pending.pop()) is not None and node not in seen:
            seen.add(node)
            pending.extend(following for following, _ in node.next_functions)
    used = {id(node.variable) for node in seen if hasattr(node, "variable")}
    for parameter in network.parameters():
        parameter.requires_grad_(id(parameter) in used)


def _misfit(name: str, architecture: Architecture, error: Exception) -> UserError:
    kind, _, backbone = name.partition(":")
    return UserError(
        f"'{kind}' cannot use the backbone '{backbone}': {_gist(error)}. "
        f"Choose another, such as '{kind}:{architecture.example}'."
    )


def _no_weights(backbone: Backbone, error: Exception) -> UserError:
    if not backbone.config.has_weights:
        cause = f"timm has no pretrained weights for '{backbone.name}'. Choose another backbone"
    else:
        cause = (
            f"The pretrained weights '{backbone.name}' could not be loaded: {_gist(error)}. "
            "Check the connection to the Hugging Face hub, copy them into its cache (HF_HOME), "
            "or put them in the store from a connected machine with `vinebench weights`"
        )
    return UserError(f"{cause}. To train from random weights, ask for them by name: `pretrained: false`.")


def _gist(error: Exception) -> str:
    return (str(error).strip().partition("\n")[0] or type(error).__name__).rstrip(".:")
