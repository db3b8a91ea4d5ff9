"""Learns from the labelled images alone, which is what the base class does."""

from vinebench_trainer.training.objective import Objective

OBJECTIVE = Objective
