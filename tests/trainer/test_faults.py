"""Checkpoints, and rebuilding what is damaged."""

import pytest

from tests.studies import run_without_ray, tiny_study
from vinebench.data.prepare import prepare
from vinebench.scoring.results import ResultsReader
from vinebench.study.planner import Planner
from vinebench_trainer import images, own_networks
from vinebench_trainer.driver.recovery import Recovery
from vinebench_trainer.driver.run_state import RunState
from vinebench_trainer.steps.execute import run_steps
from vinebench_trainer.training.optimiser import Optimiser


def interrupt_at(monkeypatch, step):
    real = Optimiser.step

    def interrupted(self, objective, index, *settings):
        if index == step and len(settings) == 2:  # The range test gives no momentum.
            raise KeyboardInterrupt
        return real(self, objective, index, *settings)

    monkeypatch.setattr(Optimiser, "step", interrupted)


def outcome(trial):
    return trial.train.weights.sha256, [(each.step, each.train_loss, each.val_loss) for each in trial.train.curve]


@pytest.mark.parametrize(
    ("method", "recipe", "step"),
    [
        ("consistency", {"lr": "auto", "confidence": 0.4}, 4),
        ("consistency", {"confidence": 0.4}, 9),
        ("plain", {"base": "paper", "steps": None}, 21),
        ("plain", {"refit": 0.5}, 6),
        ("consistency", {"refit": 0.5, "confidence": 0.4}, 9),
    ],
)
def test_a_resumed_trial_ends_as_an_undisturbed_one(shapes, new_ledger, monkeypatch, method, recipe, step):
    study = tiny_study(shapes, recipe, models="tests.nets.Slow", methods=method, checkpoint_seconds=1e-6)
    (undisturbed,) = run_without_ray(study, new_ledger()).trials
    ledger = new_ledger()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_at(patch, step)
        run_without_ray(study, ledger)
    (resumed,) = run_without_ray(study, ledger).trials
    assert resumed.train.resumed_at == step
    assert outcome(resumed) == outcome(undisturbed)
    assert not [entry for entry in ledger.store.entries("attempts") if "checkpoint" in entry.key]


def test_a_damaged_checkpoint_costs_only_time(shapes, new_ledger, monkeypatch):
    study, ledger = tiny_study(shapes, methods="plain", checkpoint_seconds=1e-6), new_ledger()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt_at(patch, 5)
        run_without_ray(study, ledger)
    (checkpoint,) = ledger.store.entries("attempts")
    ledger.store.put(checkpoint.key, b"rot")
    (trial,) = run_without_ray(study, ledger).trials
    assert trial.train.resumed_at == 0
    assert outcome(trial) == outcome(run_without_ray(study, new_ledger()).trials[0])


def run_with_recovery(study, ledger, *, verify=False):
    images._cache.clear()  # As on a new worker.
    data, said = prepare(study.data), []
    planner = Planner(study, data.dataset, code=own_networks.checksums(study.model_names))
    board = RunState(planner, ledger, ledger.find_manifest(study.name))
    recovery = Recovery(board, data, said.append)
    if verify:
        recovery.verify()
    while job := board.take(lambda job: (0,)):
        run_steps(job.steps, ledger, threads=1)
        board.end(job, "It left no record.", lambda *failed: recovery.should_retry(*failed, shared_gpu=False))
    board.save()
    return ResultsReader(ledger, study.name).read(), said


DAMAGE = {
    "an image": lambda results: results.dataset.train[0].image.key,
    "a mask": lambda results: next(iter(results.dataset.val[0].masks.values())).file.key,
    "the teacher's weights": lambda results: results.trials[0].train.weights.key,
    "a record": lambda results: f"records/{results.trials[0].train.id}.json",
}


@pytest.mark.parametrize("what", DAMAGE)
def test_a_step_that_meets_damage_has_it_rebuilt(shapes, new_ledger, what):
    study, ledger = tiny_study(shapes, methods="pseudolabel"), new_ledger()
    ledger.store.put(DAMAGE[what](run_without_ray(study.overridden(methods="plain"), ledger)), b"rot")
    results, _ = run_with_recovery(study, ledger)
    assert list(map(outcome, results.trials)) == list(map(outcome, run_without_ray(study, new_ledger()).trials))
    assert ledger.store.fetch(results.trials[0].train.weights)


def test_verify_rebuilds_only_what_is_lost_in_a_finished_study(shapes, new_ledger):
    study, ledger = tiny_study(shapes, methods="pseudolabel"), new_ledger()
    plain, student = run_without_ray(study, ledger).trials
    ledger.store.delete(ledger.files_of(student.labels)[-1].key)
    ledger.store.put(plain.train.weights.key, b"rot")
    results, said = run_with_recovery(study, ledger, verify=True)
    assert len(said) == 2
    assert results.trials[1].train.attempt == student.train.attempt
    for record in (results.trials[0].train, results.trials[1].labels):
        assert all(map(ledger.store.fetch, ledger.files_of(record)))
