"""What runs on a Ray worker: a job's steps, in one process or through Ray Train in several."""

import os
import sys
from dataclasses import dataclass

from ray.tune import PlacementGroupFactory

from vinebench.store import STUDY_PATIENCE, open_store
from vinebench.store.ledger import Ledger
from vinebench_trainer.driver.dispatch import Grant
from vinebench_trainer.driver.gpu_check import require_usable_gpu


@dataclass(frozen=True, repr=False)
class Assignment:
    """All that a worker is sent."""

    grant: Grant
    request: dict[str, float]
    """What Ray reserves for each of the job's workers."""
    store: str
    home: str | None
    """On one machine: the user's own, with the model cache and the S3 credentials, in place of Ray's private one."""
    import_paths: tuple[str, ...]

    def __repr__(self) -> str:
        return self.grant.job.id


def resources(config: dict[str, Assignment]) -> PlacementGroupFactory:
    """Returns what Tune reserves. Ray Train reserves its own workers, so a trial that waits for them needs little."""
    assignment = config["assignment"]
    return PlacementGroupFactory([assignment.request if assignment.grant.replicas == 1 else {"memory": 2**20}])


def work(config: dict[str, Assignment]) -> None:
    """Runs one Tune trial."""
    assignment = config["assignment"]
    if assignment.grant.replicas == 1:
        _set_up(assignment)
        _run(assignment, rank=0)
    else:
        from vinebench_trainer.driver.ray_train import run_replicas

        run_replicas(
            assignment.grant.replicas,
            assignment.request,
            set_up=lambda: _set_up(assignment),
            run=lambda rank: _run(assignment, rank),
        )


def _set_up(assignment: Assignment) -> None:
    """Sets the variables that libraries read only once, and checks the worker's GPU."""
    if assignment.home:
        os.environ["HOME"] = assignment.home
    sys.path.extend(path for path in assignment.import_paths if path not in sys.path)
    if assignment.grant.gpus:
        require_usable_gpu()
    else:
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def _run(assignment: Assignment, rank: int) -> None:
    from vinebench_trainer.models.pretrained import weights_from
    from vinebench_trainer.replicas import Replicas
    from vinebench_trainer.steps.execute import run_steps

    grant, store = assignment.grant, open_store(assignment.store)
    store.patience = STUDY_PATIENCE
    with weights_from(store):
        run_steps(grant.job.steps, Ledger(store), grant.cpus, Replicas(rank, grant.replicas))
