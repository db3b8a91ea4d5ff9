"""Training on images in memory, with no store."""

import numpy as np
import torch

from tests.shapes import scene
from vinebench.study.recipe import Recipe
from vinebench_trainer import models
from vinebench_trainer.device import Device
from vinebench_trainer.models.architectures.registry import ARCHITECTURES
from vinebench_trainer.segmenter import place
from vinebench_trainer.training import freezing
from vinebench_trainer.training.crops import Example
from vinebench_trainer.training.objective import TrainingTask, find_objective
from vinebench_trainer.training.step import Stepper

CPU = Device(torch.device("cpu"), None)
SMALL_BACKBONES = {"hrnet": "hrnet_w18_small", "dpt": "test_vit", "dpt_classic": "test_vit"}


def example(image, mask, classes=3):
    return Example(mask.shape, lambda: image, lambda: mask, np.bincount(mask.ravel(), minlength=256)[:classes])


def small_model(architecture):
    """The architecture's name, with the smallest backbone that it takes."""
    if not ARCHITECTURES[architecture].example:
        return architecture
    return f"{architecture}:{SMALL_BACKBONES.get(architecture, 'test_resnet')}"


def new_stepper(model, objective, device=CPU, **settings):
    torch.manual_seed(0)
    network = place(models.build(model, 3, pretrained=False), device)
    freezing.train_unfrozen(network)
    examples = [example(*scene(seed)) for seed in range(8)]
    recipe = Recipe(**{"steps": 10, "batch_size": 4} | settings)
    task = TrainingTask(recipe, 3, (32, 32), 0, examples[:4], examples[4:])
    return Stepper(network, find_objective(objective)(network, task, device)), network
