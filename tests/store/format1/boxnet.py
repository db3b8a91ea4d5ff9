"""The network of the study in this folder. Its stored weights must go on loading, so it must not change."""

from torch import nn


class Tiny(nn.Sequential):
    def __init__(self, classes):
        super().__init__(nn.Conv2d(3, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, classes, 1))
