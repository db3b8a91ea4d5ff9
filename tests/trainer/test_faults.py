"""Checkpoints, and rebuilding what is damaged."""

import pytest

from tests.studies import run_without_ray, tiny_study
from vinebench_trainer import images
from vinebench_trainer.steps.checkpoints import Checkpoints


def interrupt_at(monkeypatch, step):
    real = Checkpoints.save_if_due

    def interrupted(self, capture):
        real(self, capture)
        if capture()[0].done == step:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoints, "save_if_due", interrupted)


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
    said = []
    return run_without_ray(study, ledger, verify=verify, say=said.append), said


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
    assert sum("will run again" in line for line in said) == 2
    assert results.trials[1].train.attempt == student.train.attempt
    for record in (results.trials[0].train, results.trials[1].labels):
        assert all(map(ledger.store.fetch, ledger.files_of(record)))
