from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.library.plans import CPU, DATASET, LARGER, ids, play, sample, study, teachers
from vinebench.errors import UserError
from vinebench.store.ledger import now
from vinebench.store.records import TrainRecord
from vinebench.study import length
from vinebench.study.methods import METHODS
from vinebench.study.planner import Planner
from vinebench.study.setups import Surroundings
from vinebench.study.steps import LabelStep, TrainStep
from vinebench.study.study_file import PRESETS, load_study

STUDIES = Path(__file__).parents[2] / "pipelines" / "studies"


def test_each_method_gets_its_teachers():
    plan, _, _ = play(study("m1,m2,m7,m3,m4,m5,m6"))
    assert teachers(plan, "m1") == {
        "plain": (),
        "pseudolabel": ("m1",),
        "distillation": ("m7",),
        "model_distillation": ("m7", "m6", "m5", "m4", "m3"),
        "consistency": (),
    }


@given(st.randoms(use_true_random=False), st.sets(st.sampled_from(["m1", "m2", "m3"])))
def test_any_order_gives_the_same_plan_and_runs_no_step_twice(random, broken):
    plan, records, ran = play(study(), broken=broken, pick=random.choice)
    assert plan == play(study(), broken=broken)[0]
    assert len({step.id for step in ran}) == len(ran)
    assert all(trial.score in records for trial in plan.trials if trial.slot.model not in broken)


def test_a_failed_model_teaches_nobody():
    plan, _, _ = play(study(), broken={"m3"})
    assert teachers(plan, "m1")["distillation"] == ("m2",)
    assert [(t.slot.model, t.slot.method) for t in plan.trials if t.blocked] == [("m3", "pseudolabel")]


def test_adding_a_model_trains_it_and_the_students_whose_teachers_changed():
    _, records, _ = play(study("m2,m3"))
    plan, _, ran = play(study("m1,m2,m3"), records=records)
    trained = {slot for slot, step in ids(plan, "train").items() if step in {each.id for each in ran}}
    assert {slot for slot in trained if slot[0] != "m1"} == {("m2", "model_distillation"), ("m3", "model_distillation")}
    assert play(study("m3,m2"), records=records)[2] == []


def test_test_masks_change_only_the_scoring():
    before, after = play(study())[0], play(study(), DATASET.model_copy(update={"test": (sample("test", 2),)}))[0]
    assert (ids(before, "train"), before.timings) == (ids(after, "train"), after.timings)
    assert set(ids(before, "score").values()).isdisjoint(ids(after, "score").values())


def test_the_pool_changes_all_but_plain():
    before = ids(play(study())[0], "train")
    after = ids(play(study(), DATASET.model_copy(update={"unlabeled": (sample("more"),)}))[0], "train")
    assert {method for (model, method), step in before.items() if after[model, method] == step} == {"plain"}


def test_a_setting_changes_only_the_method_that_reads_it():
    before, after = (ids(play(study(recipe={"confidence": each}))[0], "train") for each in (0.9, 0.8))
    assert {method for (model, method), step in before.items() if after[model, method] != step} == {"consistency"}


def test_other_hardware_is_timed_again_and_nothing_else_runs():
    _, records, _ = play(study())
    _, _, ran = play(study(), records=records, hardware=[CPU.model_copy(update={"name": "two"})])
    assert [type(step).__name__ for step in ran] == ["TimeStep"] * 3


def test_a_label_set_can_be_kept_to_plain():
    plan, _, _ = play(study("m1", labelsets="A,B", methods="consistency", plain_only="b"))
    assert [(trial.slot.labelset, trial.slot.method) for trial in plan.trials] == [("A", "consistency"), ("B", "plain")]
    with pytest.raises(UserError, match="Unknown label set"):
        Planner(study(plain_only="C"), DATASET)


def test_every_method_gets_the_same_number_of_steps():
    steps = play(study(folds=3, labels=[2, 4]), LARGER)[2]
    assert len({step.recipe.steps for step in steps if isinstance(step, TrainStep)} - {None}) == 1


def test_students_bring_plain_along_and_need_a_pool():
    assert [slot.method for slot in Planner(study("m1", methods="distillation"), DATASET).slots] == [
        "plain",
        "distillation",
    ]
    planner = Planner(study(), DATASET.model_copy(update={"unlabeled": ()}))
    assert ({slot.method for slot in planner.slots}, set(planner.skipped)) == ({"plain"}, set(METHODS) - {"plain"})


@pytest.mark.parametrize(
    ("protocol", "expected"),
    [
        ("default", [["train"], ["val"], ["pool"]]),
        ("paper", [["buffer", "train", "val"], ["test"], ["pool", "withheld"]]),
    ],
)
def test_only_the_papers_protocol_validates_on_the_test_set(protocol, expected):
    planner = Planner(study(protocol=protocol), DATASET)
    part = planner.partition(planner.slots[0])
    assert [[each.name for each in samples] for samples in (part.train, part.val, part.pool)] == expected


def test_the_papers_study_is_planned_whole():
    plan, records, _ = play(load_study(PRESETS["paper"]))
    assert sum(trial.score in records for trial in plan.trials) == len({trial.id for trial in plan.trials}) == 184


@pytest.mark.parametrize("file", [*PRESETS.values(), *sorted(STUDIES.glob("*.yaml"))], ids=lambda file: file.stem)
def test_every_study_that_we_ship_can_be_planned(file):
    assert Planner(load_study(file).overridden(labelsets="A", plain_only=[]), LARGER).plan({}).ready


def test_a_model_that_misses_a_class_does_not_teach_while_one_finds_them_all():
    def val(step):
        return np.array(
            [{"m1": [[900, 90], [0, 10]], "m2": [[500, 490], [0, 10]], "m3": [[990, 0], [10, 0]]}[step.model]]
        )

    plan, _, _ = play(study(select_by="pixel_accuracy"), val=val)
    assert teachers(plan, "m2")["model_distillation"] == ("m1", "m3", "m2")


def test_named_teachers_alone_teach_and_are_only_trained_plain():
    plan, _, _ = play(study("m8,m9", teachers="m1,m2"))
    assert teachers(plan, "m1") == {"plain": ()}
    assert teachers(plan, "m8") == {
        "plain": (),
        "pseudolabel": ("m8",),
        "distillation": ("m2",),
        "model_distillation": ("m2", "m1"),
        "consistency": (),
    }


def test_a_named_teacher_labels_as_soon_as_it_is_trained():
    planner = Planner(study("m1", teachers="m9", methods="distillation", folds=2), LARGER)
    (train,) = planner.plan({}).ready[0].steps
    ready = planner.plan({train.id: TrainRecord.model_construct()}).ready
    assert [job.steps[0].teachers for job in ready if isinstance(job.steps[0], LabelStep)] == [(train.id,)]


def test_students_are_not_left_to_each_other_when_their_teacher_fails():
    plan, _, _ = play(study("m1,m2", teachers="m9", methods="distillation"), broken={"m9"})
    assert [trial.slot.method for trial in plan.trials if trial.blocked] == ["distillation"] * 2


def test_a_teacher_without_students_is_not_trained():
    planner = Planner(study("m1", teachers="m9", methods="plain,pseudolabel"), DATASET)
    assert {slot.model for slot in planner.slots} == {model.name for model in planner.stored.models} == {"m1"}
    assert any(note.startswith("Not training m9") for note in planner.notes)


def test_a_teacher_that_is_a_model_too_is_trained_once():
    planner = Planner(study("m1,m9", teachers="m9", methods="distillation"), DATASET)
    assert (len(planner.slots), planner.stored.teachers, planner.named_teachers) == (4, (), ["m9"])


def test_variants_are_compared_like_models_and_share_what_they_can():
    alone = play(study("m1", recipe={"lr": 0.001}))[0]
    plan, _, ran = play(
        study("m1", recipe={"lr": [0.001, 0.004]}),
        val=lambda step: np.array([[[9, 1], [1, 9000 * step.recipe.lr]]], int),
    )
    assert teachers(plan, "m1@lr=0.001")["distillation"] == ("m1@lr=0.004",)
    assert ids(plan, "train")["m1@lr=0.001", "plain"] == ids(alone, "train")["m1", "plain"]
    assert {step.model for step in ran if isinstance(step, TrainStep)} == {"m1"}
    assert plan.timings == alone.timings
    assert len(play(study("m1", recipe={"image_side": [320, 640]}))[0].timings) == 2


def lengths(planner):
    return {model: step.recipe.steps for (model, _, _), step in planner.plain_steps.items()}


def test_lengths_are_fixed_when_a_study_is_first_planned(monkeypatch):
    on_gpu = Planner(study("m1"), DATASET, surroundings=Surroundings(has_gpu=lambda: True))
    assert lengths(on_gpu)["m1"] > lengths(Planner(study("m1"), DATASET))["m1"]
    assert f"Training: {lengths(on_gpu)['m1']:,} steps for m1." in on_gpu.notes

    kept = Surroundings(lengths=on_gpu.revision(on_gpu.plan({}), now()).lengths, has_gpu=pytest.fail)
    assert set(lengths(Planner(study("m1,m2"), DATASET, surroundings=kept)).values()) == {lengths(on_gpu)["m1"]}
    monkeypatch.setattr(length, "BASE_STEPS", 7)  # As after an upgrade.
    assert Planner(study("m1"), DATASET, surroundings=kept).plan({}) == on_gpu.plan({})


def test_a_trial_run_with_given_steps_fixes_no_length():
    planner = Planner(study(recipe={"steps": 5}), DATASET, surroundings=Surroundings(has_gpu=pytest.fail))
    assert planner.revision(planner.plan({}), now()).lengths is None
