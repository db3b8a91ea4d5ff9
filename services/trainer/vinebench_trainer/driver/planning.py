"""Gathers what the planner needs to know about the machines and the networks' code."""

from vinebench.data.dataset import Dataset
from vinebench.store.ledger import Ledger
from vinebench.store.manifest import Manifest
from vinebench.study.planner import Planner
from vinebench.study.study_file import Study
from vinebench_trainer import own_networks
from vinebench_trainer.hardware import Machine


def make_planner(
    study: Study, dataset: Dataset, machine: Machine | None, ledger: Ledger, previous: Manifest | None
) -> Planner:
    """`machine` is a worker's, or None where it is not known. `previous` is the study's manifest before this run."""
    return Planner(study, dataset, machine.hardware() if machine else [], own_networks.checksums(study.model_names))
