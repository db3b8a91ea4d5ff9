"""Gathers what the planner must be told: about the machines, the networks' code and the study's earlier runs."""

from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import vinebench_trainer
from vinebench.data.dataset import Dataset
from vinebench.inference.runtimes import installed_packages
from vinebench.store.ledger import Ledger
from vinebench.store.manifest import KnownTraits, Manifest
from vinebench.study import length
from vinebench.study.planner import Planner
from vinebench.study.setups import Surroundings, traits_key
from vinebench.study.study_file import Study
from vinebench.values import digest, sha256
from vinebench_trainer import own_networks
from vinebench_trainer.driver.starts import StartFinder
from vinebench_trainer.hardware import Machine


def make_planner(
    study: Study,
    dataset: Dataset,
    machine: Machine | None,
    ledger: Ledger,
    previous: Manifest | None,
    *,
    dry_run: bool = False,
    ask_machine: Callable[[], Machine] = Machine.here,
) -> Planner:
    """Returns the study's planner, and stores the weights that its models start from unless this is a dry run.

    `previous` is the study's manifest before this run. `machine` is a worker's, or None if none is known yet. Then
    the timings stay those of the previous run, and `ask_machine` is called only if the lengths of training need it.
    """
    before = previous.current if previous else None
    finder = StartFinder(study, dataset, ledger, before)
    surroundings = Surroundings(
        traits=_known_traits(study, before.known_traits if before else None),
        starts=finder.starts,
        lengths=before.lengths if before else None,
        has_gpu=lambda: (machine or ask_machine()).gpu is not None,
        packages=(*installed_packages(), f"torch=={version('torch')}"),
    )
    hardware = machine.hardware() if machine else before.hardware if before else ()
    planner = Planner(study, dataset, hardware, own_networks.checksums(study.model_names), surroundings)
    finder.refuse_leaks(planner.grid)
    if not dry_run:
        finder.store_files()
    return planner


def _known_traits(study: Study, remembered: KnownTraits | None) -> KnownTraits:
    """Returns each network's traits. It imports torch only for a new network, or after the code has changed."""
    code = _model_code()
    known = remembered.traits if remembered and remembered.code == code else {}
    traits = {}
    for model in (*study.models, *study.teachers):
        key = traits_key(model.name, pretrained := study.is_pretrained(model))
        if key in known:
            traits[key] = known[key]
        else:
            from vinebench_trainer import models  # torch takes seconds to import.

            traits[key] = models.identity(model.name, pretrained).model_dump()
    return KnownTraits(code=code, traits=traits)


def _model_code() -> str:
    """Returns a digest of all that a network's traits depend on: our definitions, and timm's choice of weights."""
    files = [*sorted((Path(vinebench_trainer.__file__).parent / "models").rglob("*.py")), Path(length.__file__)]
    return digest(version("timm"), [sha256(file.read_bytes()) for file in files])
