"""Folds and label subsets leak nothing. The relations between images are worked out here anew, pair by pair."""

from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from tests.library.plans import DATASET, LARGER, play, sample, study
from vinebench.data.dataset import SegmentClass
from vinebench.errors import UserError
from vinebench.study.planner import Planner
from vinebench.study.steps import LabelStep, TrainStep

CLASSES = tuple(SegmentClass(name=str(index), color=(index, 0, 0)) for index in range(4))

FACTS = st.fixed_dictionaries(
    {
        "series": st.sampled_from([None, "east", "west"]),
        "frame": st.integers(0, 60),
        "group": st.sampled_from([None] * 8 + ["row 1", "row 2"]),
        "pictures": st.sampled_from([()] * 8 + [("p",), ("q",)]),
        "counts": st.tuples(st.just(9), *[st.sampled_from([0, 0, 5])] * 3),
    }
)


@st.composite
def datasets(draw):
    def split(name, least, most, **fixed):
        drawn = draw(st.lists(FACTS, min_size=least, max_size=most))
        return tuple(sample(f"{name}{index}", **facts | fixed) for index, facts in enumerate(drawn))

    splits = {"train": split("train", 6, 16), "val": split("val", 1, 4), "unlabeled": split("pool", 0, 12, masks={})}
    return DATASET.model_copy(update=splits | {"classes": CLASSES, "neighbours": draw(st.integers(0, 2))})


def related(one, other, distance):
    near = one.series and one.series == other.series and abs(one.frame - other.frame) <= distance
    grouped = one.group and one.group == other.group
    return one.name == other.name or near or grouped or set(one.pictures) & set(other.pictures)


def names(samples):
    return [each.name for each in samples]


def classes(samples):
    return {index for each in samples for index, pixels in enumerate(each.masks["A"].counts) if pixels}


def partitions(dataset, **settings):
    planner = Planner(study("m1", methods="plain", **settings), dataset)
    return [planner.partition(slot) for slot in planner.slots]


@given(datasets(), st.integers(2, 5))
def test_a_fold_learns_from_nothing_that_is_related_to_its_validation_images(dataset, count):
    try:
        plan, _, ran = play(study("m1,m2", methods="distillation,consistency", folds=count), dataset)
    except UserError:
        assume(False)
    steps = {step.id: step for step in ran}

    def learnt_from(step):
        part = step.source.partition(dataset)
        if isinstance(step, LabelStep):
            return [*part.pool, *(each for teacher in step.teachers for each in learnt_from(steps[teacher]))]
        return [
            *part.train,
            *(part.pool if step.pool else ()),
            *(learnt_from(steps[step.labels]) if step.labels else ()),
        ]

    validated = []
    for trial in (trial for trial in plan.trials if trial.slot.fold):
        part, seen = steps[trial.train].source.partition(dataset), learnt_from(steps[trial.train])
        assert part.train and part.val and part.test == list(dataset.test)
        assert not any(related(one, held, dataset.neighbours) for one in seen for held in part.val)
        assert set(names(seen)) <= set(names([*dataset.train, *dataset.val, *dataset.unlabeled]))
        validated += names(part.val) if (trial.slot.model, trial.slot.method) == ("m1", "plain") else []
    assert sorted(validated) == sorted(names([*dataset.train, *dataset.val]))


@given(datasets())
def test_a_fold_gives_up_only_related_images_and_keeps_groups_whole(dataset):
    try:
        _, *folds = partitions(dataset, folds=3)
    except UserError:
        assume(False)
    labelled = [*dataset.train, *dataset.val]
    for part in folds:
        free = [
            e for e in (*labelled, *dataset.unlabeled) if not any(related(e, v, dataset.neighbours) for v in part.val)
        ]
        assert names([*part.train, *part.pool]) == names(free)
        assert all(each in part.val for each in labelled if any(related(each, held, 0) for held in part.val))


def recordings(*lengths):
    frames = [sample(f"{s}-{n:02}", series=str(s), frame=n) for s, length in enumerate(lengths) for n in range(length)]
    return DATASET.model_copy(update={"train": tuple(frames[:-1]), "val": (frames[-1],), "neighbours": 2})


def test_runs_of_neighbours_stay_whole_where_there_are_enough():
    _, *folds = partitions(recordings(7, 6, 5, 3, 2), folds=3)
    assert sorted((len(part.val), len(part.train)) for part in folds) == [(7, 16), (8, 15), (8, 15)]


def test_a_single_recording_is_cut_into_stretches_with_gaps():
    _, *folds = partitions(recordings(20), folds=4)
    assert [[each.frame for each in part.val] for part in folds] == [list(range(n, n + 5)) for n in (0, 5, 10, 15)]
    assert [len(part.train) for part in folds] == [13, 11, 11, 13]


def test_a_rare_class_is_spread_over_the_folds():
    train = tuple(sample(f"t{index:02}", counts=(9, int(index % 3 == 0 and index < 9))) for index in range(11))
    _, *folds = partitions(DATASET.model_copy(update={"train": train, "val": (sample("v", counts=(9, 0)),)}), folds=3)
    assert [(len(part.val), classes(part.val)) for part in folds] == [(4, {0, 1})] * 3


def test_too_few_groups_or_frames_are_refused_with_the_fix():
    train = tuple(sample(f"t{index}", group="row") for index in range(6))
    with pytest.raises(UserError, match=r"make 2 groups. Set `folds: 2`"):
        partitions(DATASET.model_copy(update={"train": train}), folds=5)
    with pytest.raises(UserError, match="neighbours: 0"):
        partitions(recordings(4), folds=2)


def test_teachers_are_chosen_on_the_pooled_folds():
    def val(step):
        lucky = "m1" if step.source.fold_images is None or "val" in step.source.fold_images else "m2"
        return np.array([[[9, 1], [1, 9]] if step.model == lucky else [[5, 5], [5, 5]]])

    plan, _, _ = play(study("m1,m2", methods="distillation", folds=3), LARGER, val=val)
    assert {trial.teachers for trial in plan.trials if trial.slot.method == "distillation"} == {("m2",)}


@given(datasets(), st.integers(0, 9))
def test_label_subsets_are_nested_and_their_other_images_are_unlabelled(dataset, seed):
    main, *subsets = partitions(dataset, labels=[1, 2, 3, 5], seeds=seed)
    assert [len(part.train) for part in subsets] == [1, 2, 3, 5]
    assert all(set(names(small.train)) < set(names(large.train)) for small, large in pairwise([*subsets, main]))
    for part in subsets:
        assert (part.val, part.test) == (main.val, main.test)
        assert sorted(names([*part.train, *part.pool])) == sorted(names([*main.train, *main.pool]))
        assert not any(each.masks for each in part.pool)
        possible = any(classes(some) == classes(main.train) for some in combinations(main.train, len(part.train)))
        assert (classes(part.train) == classes(main.train)) == possible


def test_each_seed_draws_its_own_subsets_and_their_teachers_have_no_more_labels():
    plan, _, ran = play(study("m1", methods="distillation", labels=4, seeds=[0, 1]), LARGER)
    steps = {step.id: step for step in ran}
    students = [steps[trial.train] for trial in plan.trials if trial.slot.labels and trial.teachers]
    assert len({student.train for student in students}) == 2
    assert all(steps[steps[student.labels].teachers[0]].train == student.train for student in students)


def test_subsets_give_students_a_pool_and_large_ones_are_skipped():
    dataset = LARGER.model_copy(update={"unlabeled": ()})
    planner = Planner(study("m1", methods="pseudolabel", labels=[4, 8, "all"]), dataset)
    assert [(slot.labels, slot.method) for slot in planner.slots] == [(None, "plain"), (4, "plain"), (4, "pseudolabel")]
    assert planner.stored.labels == (4,)
    assert any("subsets of 8 labels" in note for note in planner.notes)


def test_folds_and_labels_leave_the_main_trials_ids_and_each_others():
    def trials(**settings):
        return {trial.id for trial in play(study("m1", **settings), LARGER)[0].trials}

    assert trials() < trials(labels=[4]) < trials(labels=[2, 4]) < trials(labels=[2, 4], folds=3)


def test_a_subset_does_not_hash_the_masks_that_it_leaves_out():
    def step(dataset):
        ran = play(study("m1", methods="plain", labels=4, recipe={"steps": 9}), dataset)[2]
        return next(each for each in ran if isinstance(each, TrainStep) and each.source.labelled_images)

    kept = step(LARGER).source.labelled_images
    corrected = tuple(each if each.name in kept else sample(each.name, "corrected") for each in LARGER.train)
    assert step(LARGER.model_copy(update={"train": corrected})).id == step(LARGER).id
