"""Made-up datasets, and a stand-in for the workers, with which the planner is tested."""

import numpy as np

from vinebench.data.dataset import Dataset, Mask, Sample, SegmentClass
from vinebench.store.records import Hardware, Record, ScoreRecord, TimeRecord, TrainRecord
from vinebench.study.planner import Planner
from vinebench.study.steps import LabelStep, ScoreStep, TimeStep, TrainStep
from vinebench.study.study_file import Study
from vinebench.values import File

CPU = Hardware(device="cpu", name="one", threads=2)


def sample(name, mask=None, counts=(1, 1), **facts):
    masks = {each: Mask(file=File.blob(b""), digest=f"{each}{name}{mask}", counts=counts) for each in ("A", "B")}
    facts = {"width": 640, "height": 480, "masks": masks} | facts
    return Sample(name=name, image=File.blob(name.encode()), run=name, **facts)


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


LARGER = DATASET.model_copy(update={"train": tuple(sample(f"train{index}") for index in range(8))})


def study(models="m1,m2,m3", **settings):
    return Study(name="s", models=models, **{"labelsets": "A"} | settings)


def by_number(step):
    """Returns validation matrices in which the model `mN` is the better, the higher N is."""
    right = 100 + int("".join(filter(str.isdigit, step.model)) or 0)
    return np.array([[[right, 100], [100, right]]])


def play(study, dataset=DATASET, records=None, broken=(), pick=lambda jobs: jobs[0], val=by_number, **known):
    """Runs the plan without training. Returns the last plan, the records and the steps run."""
    planner = Planner(study, dataset, **{"hardware": (CPU,)} | known)
    records, failed, ran = dict(records or {}), set(), []
    while (plan := planner.plan(records, failed)).ready:
        for step in pick(plan.ready).steps:
            ran.append(step)
            if not isinstance(step, TrainStep):
                assert not isinstance(step, LabelStep) or records.keys() >= set(step.teachers)
                kind = {ScoreStep: ScoreRecord, TimeStep: TimeRecord}.get(type(step), Record)
                records[step.id] = kind.model_construct(id=step.id)
            elif step.model in broken:
                failed.add(step.id)
                break
            else:
                assert step.labels is None or step.labels in records
                records[step.id] = TrainRecord.model_construct(val=val(step), model=step.model, curve=(), best_step=1)
    return plan, records, ran


def teachers(plan, model):
    return {trial.slot.method: trial.teachers for trial in plan.trials if trial.slot.model == model}


def ids(plan, step):
    return {(trial.slot.model, trial.slot.method): getattr(trial, step) for trial in plan.trials}
