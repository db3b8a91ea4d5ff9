"""Studies with teachers, folds, label subsets and variants, through the real driver."""

import subprocess
import sys
from functools import partial

import pytest

from tests.studies import drive_without_ray, run_without_ray, tiny_study
from vinebench.data.prepare import prepare
from vinebench.scoring.results import ResultsReader
from vinebench.store.copy import copy_study
from vinebench.store.gc import collect
from vinebench_trainer.driver import planning
from vinebench_trainer.driver.forecast import Forecast
from vinebench_trainer.driver.monitor import Monitor
from vinebench_trainer.hardware import Machine
from vinebench_trainer.steps.execute import run_steps


def run_watched(titles, state, previous, cluster, costs, recovery, say, report):
    """Runs the most urgent job first and reports after each, as the scheduler does."""
    forecast = Forecast(state, {model: cost.operations_per_pixel for model, cost in costs.items()})
    monitor = Monitor(state, forecast, say, report)
    while state.plan.ready:
        state.start(job := max(state.plan.ready, key=forecast.urgency))
        titles.append(job.title)
        run_steps(job.steps, state.ledger, threads=1)
        state.end(job, "It left no record.")
        monitor.tick(lambda: 1)


def test_folds_labels_and_a_teacher_run_to_the_end_and_survive_gc_and_copy(shapes, new_ledger):
    teacher = {"name": "tests.nets.Tiny", "variant": "large", "recipe": {"steps": 2}}
    settings = {"teachers": teacher, "methods": "distillation", "folds": 2, "labels": [2, "all"]}
    study, ledger = tiny_study(shapes, {"steps": 1, "validations": 1, "lr": 1e-6}, **settings), new_ledger()
    assert drive_without_ray(study, ledger, dry_run=True).counts["total"] == 12
    titles, reports = [], []
    results = run_without_ray(study, ledger, report=reports.append, run_jobs=partial(run_watched, titles))

    assert titles[:2] == [
        "train tests.nets.Tiny@large plain default seed 0",
        "label with tests.nets.Tiny@large default seed 0",
    ]
    assert (reports[-1].done, reports[-1].total, reports[-1].seconds_left) == (12, 12, 0)
    assert reports[0].seconds_left > 0
    marked = [line for report in reports for line in report.news if "NOT READY" in line]
    assert len(marked) == 3 and all("Train for longer" in line for line in marked)
    assert [len(trial.folds) for trial in results.trials] == [2] * 3
    assert [sum(len(fold.train.val) for fold in trial.folds) for trial in results.trials] == [8] * 3
    assert results.label_trials[-1].labels.images == 4 + 4

    collect(ledger, orphans=True)
    copy_study(study.name, ledger, other := new_ledger())
    assert [trial.status for trial in ResultsReader(other, study.name).read().every_trial] == ["done"] * 12
    assert drive_without_ray(study, other, verify=True).counts["reused"] == 12


def test_a_finished_study_is_planned_again_without_torch(shapes, new_ledger):
    study, ledger = tiny_study(shapes, {"steps": 1, "validations": 1}, methods="plain"), new_ledger()
    run_without_ray(study, ledger)
    script = f"""
import sys
from vinebench.store import open_store
from vinebench.store.ledger import Ledger
from vinebench.study.study_file import Study
from vinebench_trainer.driver.study import drive
outcome = drive(Study.model_validate_json(sys.argv[1]), Ledger(open_store({ledger.store.url!r})), code_folders=["."])
assert outcome.counts["reused"] == 1 and "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script, study.model_dump_json()], check=True)


@pytest.mark.parametrize("upgraded", [False, True])
def test_remembered_traits_are_asked_again_after_an_upgrade(shapes, new_ledger, monkeypatch, upgraded):
    study, ledger = tiny_study(shapes, {"steps": 1, "validations": 1}, methods="plain"), new_ledger()
    manifest = run_without_ray(study, ledger).manifest
    manifest.current.known_traits.traits["tests.nets.Tiny"]["version"] = 7
    if upgraded:
        monkeypatch.setattr(planning, "version", lambda package: "99")
    planner = planning.make_planner(study, prepare(study.data).dataset, None, ledger, manifest)
    assert [step.traits.version for step in planner.plain_steps.values()] == [1 if upgraded else 7]


def test_a_study_that_was_planned_for_a_gpu_keeps_its_lengths_on_a_cpu(shapes, new_ledger, monkeypatch):
    study, ledger = tiny_study(shapes, {"steps": None, "length": 0.002}, methods="plain"), new_ledger()
    on_cpu, on_gpu, resumed = [], [], []
    drive_without_ray(study, ledger, dry_run=True, say=on_cpu.append)
    with monkeypatch.context() as patch:
        patch.setattr("vinebench_trainer.hardware._smallest_gpu", lambda: ("made up", 16))
        assert Machine.here().gpu
        drive_without_ray(study, ledger, say=on_gpu.append)
    assert drive_without_ray(study, ledger, say=resumed.append).counts["reused"] == 1
    short, long, kept = ([line for line in said if line.startswith("Training")] for said in (on_cpu, on_gpu, resumed))
    assert short != long == kept


def test_another_tile_keeps_the_weights_and_scores_them_again(shapes, new_ledger):
    ledger, recipe = new_ledger(), {"steps": 6, "magnify": 2}
    (whole,) = run_without_ray(tiny_study(shapes, recipe, methods="plain"), ledger).trials
    (tiled,) = run_without_ray(tiny_study(shapes, recipe | {"tile": 64}, methods="plain"), ledger).trials
    assert tiled.train.weights == whole.train.weights
    assert (whole.train.geometry.width, tiled.train.geometry.width <= 32) == (64, True)
    assert tiled.train.val is tiled.score.val
