"""Runs whole studies through the real driver, with the steps in this process. Most tests are quicker without Ray."""

from functools import partial

from vinebench.scoring.results import ResultsReader
from vinebench.study.study_file import Study
from vinebench_trainer.driver.cluster import Cluster
from vinebench_trainer.driver.study import drive
from vinebench_trainer.steps.execute import run_steps


class _NoRay(Cluster):
    def start(self):
        """There is nothing to start."""


def _run_here(state, previous, cluster, costs, recovery, say, report):
    while state.plan.ready:
        state.start(job := state.plan.ready[0])
        run_steps(job.steps, state.ledger, threads=1)
        state.end(job, "It left no record.", partial(recovery.should_retry, shared_gpu=False))


drive_without_ray = partial(drive, new_cluster=_NoRay, run_jobs=_run_here)


def run_without_ray(study, ledger, **options):
    """Returns the study's results. `options` are those of `drive`, such as `verify` and `say`."""
    drive_without_ray(study, ledger, **options)
    return ResultsReader(ledger, study.name).read()


def tiny_study(data, recipe=None, **settings):
    """A study that takes a moment, unless `settings` say otherwise."""
    defaults = {"name": "tiny", "models": "tests.nets.Tiny", "pretrained": False, "time_inference": False}
    recipe = {"steps": 12, "batch_size": 4, "crop": 32, "lr": 0.03, "validations": 2} | (recipe or {})
    return Study(data=str(data), recipe=recipe, **defaults | settings)
