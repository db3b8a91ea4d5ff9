"""Runs whole studies in this process. Steps need no Ray, and most tests are quicker without it."""

from vinebench.data.prepare import prepare
from vinebench.scoring.results import ResultsReader
from vinebench.study.planner import Planner
from vinebench.study.study_file import Study
from vinebench_trainer import own_networks
from vinebench_trainer.driver.run_state import RunState
from vinebench_trainer.hardware import Machine
from vinebench_trainer.steps.execute import run_steps


def run_without_ray(study, ledger):
    prepared = prepare(study.data, ledger.earlier_datasets(study.name))
    ledger.publish(prepared.dataset, prepared.read)
    planner = Planner(study, prepared.dataset, Machine.here().hardware(), own_networks.checksums(study.model_names))
    state = RunState(planner, ledger, ledger.find_manifest(study.name))
    while job := state.take(lambda job: (0,)):
        run_steps(job.steps, ledger, threads=1)
        state.end(job, crash="It left no record.")
    state.save()
    return ResultsReader(ledger, study.name).read()


def tiny_study(data, recipe=None, **settings):
    """A study that takes a moment, unless `settings` say otherwise."""
    defaults = {"name": "tiny", "models": "tests.nets.Tiny", "pretrained": False, "time_inference": False}
    recipe = {"steps": 12, "batch_size": 4, "crop": 32, "lr": 0.03, "validations": 2} | (recipe or {})
    return Study(data=str(data), recipe=recipe, **defaults | settings)
