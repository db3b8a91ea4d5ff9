import json

import numpy as np
import pytest

from tests.library.plans import LARGER, by_number, play, study
from vinebench.scoring.results import Results, trial_of
from vinebench.store.ledger import now
from vinebench.store.manifest import Manifest
from vinebench.store.records import Failure
from vinebench.study.planner import Planner

FINDS_BOTH, MISSES_CROP = np.array([[[600, 390], [0, 100]]]), np.array([[[990, 0], [100, 0]]])


def results_of(study, val=by_number, lose=lambda slot: False, edit=lambda manifest: None):
    """`lose` picks the slots whose training failed. `edit` changes the manifest's JSON."""
    plan, records, _ = play(study, LARGER, val=val)
    content = json.loads(Manifest(current=Planner(study, LARGER).revision(plan, now())).model_dump_json())
    edit(content)
    manifest = Manifest.model_validate(content)
    assert json.loads(manifest.model_dump_json()) == content
    failures = {t.train: Failure(step=t.train, failed=now(), cause="No luck.") for t in plan.trials if lose(t.slot)}
    records = {step: record for step, record in records.items() if step not in failures}
    trials = [trial_of(steps, records, failures, {}) for steps in manifest.current.trials]
    return Results.of(manifest, manifest.current, LARGER, trials, [records[step] for step in plan.timings])


def order(results, class_index=None):
    return [trial.slot.model for trial in results.ranked("A", class_index)]


@pytest.mark.parametrize("metric", ["miou", "pixel_accuracy", "worst_class"])
def test_a_model_that_misses_a_class_comes_last_and_says_what_to_do(metric):
    results = results_of(
        study("m1,m2", methods="plain", select_by=metric),
        lambda step: MISSES_CROP if step.model == "m1" else FINDS_BOTH,
    )
    assert order(results) == order(results, 0) == ["m2", "m1"]
    missing, finding = results.trials
    assert missing.val.total["miou"] > finding.val.total["miou"]
    assert "misses crop" in results.not_ready(missing) and results.not_ready(finding) is None


def test_folds_are_pooled_and_decide_the_ranking():
    def val(step):
        held = step.source.fold_images
        right = {"m1": 9, "m2": 5}[step.model] if held is None else {"m1": 3, "m2": 4}[step.model] + ("val" in held)
        return np.array([[[right, 1], [1, right]]])

    results = results_of(study("m1,m2", methods="plain", folds=3, labels=4), val)
    assert order(results) == ["m2", "m1"]
    first = results.trials[0]
    assert [fold.slot.fold for fold in first.folds] == [1, 2, 3]
    assert (first.val.total["miou"], first.own_val.total["miou"]) == pytest.approx((100 * 10 / 16, 100 * 9 / 11))
    assert [len(results.partition(trial).train) for trial in (first, *first.folds, results.label_trials[0])] == [
        8,
        6,
        6,
        6,
        4,
    ]


def test_weights_that_miss_a_class_are_not_saved_by_their_folds():
    results = results_of(
        study("m1", methods="plain", folds=2), lambda step: FINDS_BOTH if step.source.fold_images else MISSES_CROP
    )
    assert results.trials[0].missed_classes == [1]


def test_a_trial_with_a_failed_fold_is_not_ranked():
    results = results_of(
        study("m1,m2", methods="plain", folds=2), lose=lambda slot: (slot.model, slot.fold) == ("m2", 2)
    )
    assert order(results) == ["m1"]
    failed = results.trials[1]
    assert (failed.status, failed.cause, failed.val) == ("failed", "Fold 2 failed: No luck.", None)


def test_each_variant_has_the_timings_of_its_own_geometry():
    results = results_of(study("m1", methods="plain", recipe={"image_side": [320, 640]}))
    small, large = (results.timings_of(trial.slot.model) for trial in results.trials)
    assert [[record.id for record in each] for each in (small, large)] == [[step] for step in results.revision.timings]


def test_random_weights_are_named_whether_asked_for_or_not():
    results = results_of(
        study(["m1", "own.Net", "m2:resnet18", {"name": "m3:resnet18", "pretrained": False}], methods="plain")
    )
    assert results.study_caveats == ["m3:resnet18 started from random weights."]
    assert results.caveats[1:] == [
        "m1 started from random weights, having no pretrained backbone.",
        "own.Net started from random weights, unless the network's own code loads others.",
    ]


def test_a_study_from_a_newer_version_opens_and_keeps_what_is_unknown():
    def edit(manifest):
        revision = manifest["current"]
        revision["study"] |= {"select_by": "boundary_f1", "methods": ["fixmatch"], "protocol": "nested", "budget": 3}
        revision["study"]["recipe"] |= {"crop": "auto", "mixup": 0.2}
        for trial in revision["trials"]:
            trial["slot"] |= {"method": "fixmatch"}

    results = results_of(study("m1,m2", methods="plain"), edit=edit)
    assert order(results) == ["m2", "m1"]
    assert "lacks the study's metric 'boundary_f1'" in results.caveats[0]
    assert results.study.recipe_of(results.study.models[0]).model_dump()["crop"] == "auto"
