import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vinebench.data.dataset import Dataset, Mask, Sample, SegmentClass
from vinebench.errors import UserError
from vinebench.store.records import Hardware, Record, TrainRecord
from vinebench.study.planner import Planner
from vinebench.study.steps import LabelStep, TrainStep
from vinebench.study.study_file import PRESETS, Study, load_study
from vinebench.values import File

CPU = Hardware(device="cpu", name="one", threads=2)


def sample(name, mask=None):
    masks = {each: Mask(file=File.blob(b""), digest=f"{each}{name}{mask}", counts=(1, 1)) for each in ("A", "B")}
    return Sample(name=name, image=File.blob(name.encode()), width=64, height=48, masks=masks, run=name)


DATASET = Dataset(
    name="d",
    classes=(SegmentClass(name="soil", color=(0, 0, 0)), SegmentClass(name="crop", color=(0, 255, 0))),
    labelsets=("A", "B"),
    train=(sample("train"),),
    val=(sample("val"),),
    buffer=(sample("buffer"),),
    test=(sample("test"),),
    unlabeled=(sample("pool"),),
    withheld=(sample("withheld"),),
)


def study(models="m1,m2,m3", **settings):
    return Study(name="s", models=models, **{"labelsets": "A"} | settings)


def play(study, dataset=DATASET, records=None, broken=(), pick=lambda jobs: jobs[0], hardware=(CPU,)):
    """Runs the plan without training: model `mN` scores N. Returns the last plan, the records and the steps run."""
    planner, records, failed, ran = Planner(study, dataset, hardware), dict(records or {}), set(), []
    while (plan := planner.plan(records, failed)).ready:
        for step in pick(plan.ready).steps:
            ran.append(step)
            if not isinstance(step, TrainStep):
                assert not isinstance(step, LabelStep) or records.keys() >= set(step.teachers)
                records[step.id] = Record.model_construct()
            elif step.model in broken:
                failed.add(step.id)
                break
            else:
                assert step.labels is None or step.labels in records
                right = int("".join(filter(str.isdigit, step.model)) or 0)
                records[step.id] = TrainRecord.model_construct(val=np.array([[[right, 100], [100, right]]]))
    return plan, records, ran


def teachers(plan, model):
    return {trial.slot.method: trial.teachers for trial in plan.trials if trial.slot.model == model}


def ids(plan, step):
    return {(trial.slot.model, trial.slot.method): getattr(trial, step) for trial in plan.trials}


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
    assert {step.recipe.steps for step in play(study())[2] if isinstance(step, TrainStep)} == {280}


def test_students_bring_plain_along_and_need_a_pool():
    assert Planner(study(methods="distillation"), DATASET).methods == ["plain", "distillation"]
    planner = Planner(study(), DATASET.model_copy(update={"unlabeled": ()}))
    assert (planner.methods, len(planner.skipped)) == (["plain"], 4)


@pytest.mark.parametrize(
    ("protocol", "expected"),
    [
        ("default", [["train"], ["val"], ["pool"]]),
        ("paper", [["buffer", "train", "val"], ["test"], ["pool", "withheld"]]),
    ],
)
def test_only_the_papers_protocol_validates_on_the_test_set(protocol, expected):
    part = Planner(study(protocol=protocol), DATASET).partitions["A"]
    assert [[each.name for each in samples] for samples in (part.train, part.val, part.pool)] == expected


@pytest.mark.parametrize(("preset", "trials"), [("paper", 184), ("full", 270)])
def test_the_wide_presets_are_planned_whole(preset, trials):
    plan, records, _ = play(load_study(PRESETS[preset]))
    assert sum(trial.score in records for trial in plan.trials) == len({trial.id for trial in plan.trials}) == trials
