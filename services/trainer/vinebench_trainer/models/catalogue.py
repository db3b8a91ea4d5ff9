"""What `vinebench models` lists: each model's size, and the terms of its pretrained weights."""

import re
from dataclasses import dataclass

import torch

from vinebench.study.study_file import PRESETS, load_study
from vinebench_trainer.models import own
from vinebench_trainer.models.factory import assemble, parse

CLASSES = 5
"""The vineyard's. The number of classes changes only the last layer."""

PAPER_MODELS = tuple(model.name for model in load_study(PRESETS["paper"]).models)
OTHER_MODELS = (
    "dpt:dinov2_small",
    "dpt:dinov2_base",
    "dpt:dinov2_large",
    "segformer:resnet50",
    "upernet:resnet50",
    "fpn:mobilenetv3_large_100",
    "unet:mobilenetv3_large_100",
    "fpn:resnet18",
    "unet:resnet18",
)

_PERMISSIVE = {"apache-2.0", "bsd-3-clause", "cc-by-4.0", "mit"}
_NON_COMMERCIAL = re.compile(r"-nc\b|non-?commercial|apple-amlr|seer-license")


@dataclass(frozen=True)
class CatalogueRow:
    model: str
    parameters: int
    in_paper: bool
    weights: str | None = None
    licence: str | None = None
    commercial_use: bool | None = None
    """None where there are no weights, or where their licence has terms of its own or is not stated."""


def describe(name: str) -> CatalogueRow:
    """Downloads nothing, and allocates no weights for a built-in architecture."""
    if own.is_import_path(name):
        return CatalogueRow(name, _count(own.build(name, CLASSES, pretrained=False)), in_paper=False)
    architecture, backbone = parse(name, pretrained=False)
    with torch.device("meta"):
        parameters = _count(assemble(name, architecture, backbone, CLASSES))
    if backbone is None or not backbone.config.has_weights:
        return CatalogueRow(name, parameters, name in PAPER_MODELS)
    licence = backbone.config.license or "unknown"
    commercial_use = False if _NON_COMMERCIAL.search(licence) else licence in _PERMISSIVE or None
    return CatalogueRow(name, parameters, name in PAPER_MODELS, backbone.name, licence, commercial_use)


def _count(network: torch.nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters())
