import json

import numpy as np
import pytest

from tests.reporting.studies import FakeStudy, matrices
from vinebench.reporting import sections
from vinebench.reporting.methods_text import methods_paragraph
from vinebench.reporting.summary import Summary, aggregate, summarise
from vinebench.reporting.verdict import findings, verdict
from vinebench.scoring.analysis import Analysis
from vinebench.scoring.metrics import METRICS
from vinebench.store import open_store
from vinebench.store.ledger import Ledger
from vinebench.store.settings import StoredRecipe

SEEDS = (0, 1, 2)
TWO = ("plain", "distillation")
UNET, FPN, TEACHER = "unet:resnet18", "fpn:resnet18", "dpt:dinov2_small"


def said(study):
    return " ".join(verdict(Analysis(study.results())))


def change_training(study, change):
    for steps in study.trials:
        record = study.records[steps.train]
        study.records[steps.train] = record.model_copy(update=change(record))
    return study


def converged(study):
    return change_training(study, lambda record: {"curve": record.curve[-1:]})


def level(study, steps, recall):
    study.rescore(steps, matrices(np.full((3, 5), recall)), matrices(np.full((24, 5), recall)))


def test_the_summary_is_stored_with_its_verdict(tmp_path):
    store = open_store(str(tmp_path))
    sentences = aggregate(Ledger(store), FakeStudy(models=4, labelsets=("BLDO", "OSO"), seeds=SEEDS).results())
    (entry,) = store.entries("summaries")
    summary = Summary.model_validate_json(store.get(entry.key))
    assert list(summary.verdict) == sentences
    assert json.loads(store.get(entry.key))["format"] == 1
    assert len(summary.trials) == 96
    comparisons = summary.labelsets["OSO"].comparisons
    assert (comparisons.alpha, len(comparisons.models), len(comparisons.gains)) == (0.05 / 6, 3, 12)
    assert [each.outcome for each in comparisons.mean_gains] == ["better"] * 3
    assert any(line.startswith("OSO: Averaged over the models") for line in sentences)


def test_the_first_sentences_say_which_model_how_sure_and_whether_the_unlabelled_images_helped():
    study = converged(FakeStudy(models=2, methods=TWO, seeds=SEEDS, gain=0.06))
    choice, sure, helped, other, scope = verdict(Analysis(study.results()))
    assert choice.startswith(f"The recommended model is {FPN} (distillation, seed") and "Its 3 seeds range" in choice
    assert sure.startswith("The choice is clear")
    assert helped.startswith(f"The unlabelled images helped {FPN}.") and "labelled images alone" in helped
    assert other.startswith(f"The unlabelled images helped {UNET}.")
    assert "24 test images and the 3 seeds" in scope


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"models": 1, "methods": ["plain"]}, "the only finished trial"),
        ({"models": 1, "methods": ["plain"]}, "No unlabelled images were used"),
        ({"models": 1}, f"helped {UNET} in this one run"),
        ({"models": 1, "seeds": (1,)}, "--seeds 1,0,2"),
        ({"models": 2}, "The choice holds for these trained networks"),
        ({"methods": ["pseudolabel", "distillation"]}, "plain, which is not among"),
        ({"runs": (5,)}, "the 5 test images make 2"),
        ({"runs": (1,), "seeds": SEEDS, "labels": (4,)}, "too few test images"),
        ({"models": 9, "noise": 0, "gain": 0, "spread": 0}, "No clear winner"),
        ({"models": 9, "noise": 0, "gain": 0, "spread": 0, "seeds": SEEDS}, "not clear that the unlabelled"),
        ({"models": 1, "gain": -0.05, "seeds": SEEDS}, f"made {UNET} worse."),
        ({"models": 1, "gain": 0, "seeds": SEEDS, "luck": 0.03}, "--seeds 0,1,2,3,4"),
        ({"select_by": "msa"}, "ahead of every other model in test MSA"),
        ({"protocol": "paper"}, "with the best test mIoU"),
        ({"folds": 3}, "best 3-fold cross-validated mIoU"),
        ({}, "It is not ready for use. Its validation score was still rising"),
        ({"models": [f"{UNET}@lr=0.001", f"{UNET}@lr=0.004"]}, f"{UNET}@lr=0.004 is ahead of every other model"),
    ],
)
def test_every_kind_of_study_gets_an_answer(settings, words):
    analysis = Analysis(FakeStudy(**settings).results())
    assert words in " ".join(verdict(analysis))
    json.dumps(summarise(analysis).model_dump()["labelsets"], allow_nan=False)
    assert not any("nan" in line.split() for metric in METRICS for line in findings(analysis, "BLDO", metric))


def test_one_seed_never_calls_a_method_better_however_many_models_gain():
    comparisons = Analysis(FakeStudy(models=23, gain=0.1).results()).comparisons("BLDO", "miou")
    assert {each.outcome for each in comparisons.mean_gains} == {"ahead"}
    assert "better" not in {each.outcome for each in (*comparisons.gains, *comparisons.models)}


def test_the_luck_of_a_shared_teacher_is_not_averaged_away():
    study = FakeStudy(models=12, methods=TWO, seeds=SEEDS)
    for steps in study.trials:
        level(study, steps, 0.7 + (steps.slot.method != "plain") * (0.04, 0.01, -0.01)[steps.slot.seed])
    (gain,) = Analysis(study.results()).comparisons("BLDO", "miou").mean_gains
    assert (gain.wins, gain.outcome) == (12, "unclear")


def test_a_winning_teacher_is_followed_by_what_its_students_gained():
    lines = verdict(Analysis(converged(FakeStudy(models=1, methods=TWO, seeds=SEEDS, teachers=[TEACHER])).results()))
    assert lines[0].startswith(f"The recommended model is {TEACHER}")
    assert f"{UNET} scores -" in lines[1]
    assert lines[2].startswith(f"As a teacher, {TEACHER}")
    assert lines[3].startswith(f"The unlabelled images helped {UNET}.")


def test_a_higher_score_that_misses_a_class_is_not_called_the_best():
    study = converged(FakeStudy(models=2, methods=["plain"]))
    study.rescore(study.steps(FPN), val=matrices(np.tile([1, 1, 1, 1, 0], (3, 1))))
    assert "of the trials that miss no class (1 of 2)" in said(study)
    study.rescore(study.steps(UNET), val=matrices(np.tile([0.5, 0.5, 0.5, 0.5, 0], (3, 1))))
    assert "It is not ready for use. It misses bunch" in said(study)


def test_folds_and_subsets_change_no_comparison_of_the_main_trials():
    plain, rich = (FakeStudy(models=2, methods=TWO, seeds=SEEDS, **k) for k in ({}, {"folds": 3, "labels": (4,)}))
    for steps in plain.trials:
        rich.rescore(rich.steps(**dict(steps.slot)), test=plain.records[steps.score].test)
    found = [Analysis(study.results()).comparisons("BLDO", "miou") for study in (plain, rich)]
    assert [d.difference for d in found[0].gains] == [d.difference for d in found[1].gains]
    assert (found[0].alpha, found[1].alpha) == (0.05 / 2, 0.05 / 3)


def test_failed_and_unfinished_trials_are_named():
    study = FakeStudy(models=2, methods=["plain"])
    study.fail(study.steps(UNET), "Out of memory")
    study.hold_back(study.steps(FPN))
    text = said(study)
    assert "No trial has finished" in text
    assert "1 failed trial: unet:resnet18 (plain)" in text
    assert "1 trial still to finish" in text


def test_a_side_with_one_finished_seed_makes_no_claim_about_the_method():
    study = FakeStudy(models=4, methods=TWO, seeds=SEEDS, gain=0.1)
    for seed in (1, 2):
        study.fail(study.steps(UNET, seed=seed), "Out of memory")
    comparisons = Analysis(study.results()).comparisons("BLDO", "miou")
    assert {each.model: each.outcome for each in comparisons.gains if each.seeds == 1} == {UNET: "ahead"}
    assert [(each.models, each.seeds, each.left_out) for each in comparisons.mean_gains] == [(3, 3, (UNET,))]
    assert "Where only one seed has finished" in said(study)


def test_a_better_test_score_is_reported_and_changes_no_choice():
    study = FakeStudy(models=2, methods=["plain"])
    study.rescore(study.steps(UNET), test=matrices(np.full((24, 5), 0.99)))
    text = said(study)
    assert "The recommended model is fpn:resnet18" in text
    assert "fpn:resnet18 has a lower test mIoU than unet:resnet18" in text


def test_test_images_without_labelled_pixels_are_no_evidence():
    study = FakeStudy(models=2, methods=["plain"])
    for labelled, words in ((6, "the 24 test images make 2"), (0, "The recommended model")):
        for steps in study.trials:
            study.rescore(steps, test=study.records[steps.score].test * (np.arange(24) < labelled)[:, None, None])
        assert words in said(study)


def test_the_unlabelled_images_are_valued_between_measured_points_only():
    # In MSA, each doubling of the labels adds 4 points and the method adds 6: it is worth 1.5 doublings.
    study = FakeStudy(models=1, methods=TWO, seeds=SEEDS, labels=(4, 8), gain=0.06, noise=0, select_by="msa")
    analysis = Analysis(study.results())
    curves = analysis.label_curves("BLDO", "msa")
    assert [(p.labels, round(p.mean)) for p in curves.points if p.method == "plain"] == [(4, 57), (8, 61), (16, 65)]
    assert [each.plain_labels for each in curves.worth] == [pytest.approx(4 * 2**1.5, rel=0.01), None]
    text = said(study)
    assert "More labels were still helping: from 8 to 16" in text
    assert "With 4 labels, the unlabelled images are worth about 7 further labels" in text
    assert "With 8 labels, the unlabelled images are worth more than 8 further labels" in text
    figure, points, worth = sections.label_curves(analysis, "BLDO")
    assert figure.chart["layer"] and points.columns[2:] == ["4 labels", "8 labels", "All 16"]
    assert [row[-1] for row in worth.rows] == ["11", "more than 16"]


def test_a_label_curve_with_gaps_and_losses_values_nothing():
    study = FakeStudy(models=1, methods=TWO, labels=(4, 8), gain=-0.06)
    study.fail(study.steps(UNET, labels=8), "Out of memory")
    text = said(study)
    assert "With 4 labels, the unlabelled images saved no labels" in text and "With 8 labels" not in text
    assert "1 failed trial: unet:resnet18 (plain, 8 labels)" in text
    assert not sections.label_curves(Analysis(FakeStudy(models=1).results()), "BLDO")


def test_an_unclear_loss_does_not_prove_that_no_labels_were_saved():
    study = FakeStudy(models=1, methods=TWO, seeds=SEEDS, labels=(4,), gain=0, noise=0)
    for seed, recall in enumerate((0.5, 0.6, 0.7)):
        level(study, study.steps(UNET, "distillation", seed=seed, labels=4), recall)
    assert "With 4 labels, the unlabelled images were not shown to save any labels" in said(study)


def test_the_methods_text_holds_what_repeating_the_study_takes():
    def change(record):
        geometry = record.geometry.model_copy(update={"scale": 0.25, "frame": (3000, 4000)})
        recipe = StoredRecipe(steps=120, crop=256, log_dice=True, rotation=180, a_later_setting=7, freeze="auto")
        return {"geometry": geometry, "recipe": recipe, "versions": {"vinebench": "0.0.9"}}

    study = change_training(FakeStudy(models=1, seeds=(4, 5), folds=3, labels=(4,), teachers=[TEACHER]), change)
    text = methods_paragraph(Analysis(study.results()))
    facts = [
        *("scaled down by a factor of 0.25 (from 4000×3000 to 1000×750 pixels)", "crops of 256"),
        "120 steps of AdamW on batches",
        *(
            "rotated by up to 180",
            "logarithm of soft Dice",
            "a_later_setting: 7",
            "freeze: auto",
            "vinebench 0.0.9",
            "in1k",
        ),
        *(
            "2 seeds (4 and 5)",
            "3 folds",
            "subsets of 4",
            f"As teachers, {TEACHER}",
            "test/frame_0.png to test/frame_12",
        ),
    ]
    assert [fact for fact in facts if fact not in text] == []


@pytest.mark.parametrize("seeds", [(0,), SEEDS])
def test_the_methods_text_says_when_all_pairs_of_models_were_corrected_for(seeds):
    text = methods_paragraph(Analysis(FakeStudy(methods=["plain"], seeds=seeds).results()))
    assert ("all their pairs" in text) == (len(seeds) > 1)


def test_file_names_keep_letters_of_any_script():
    assert sections.file_stem("Cohen's d: řez/../葡萄") == "cohens-d-řez-葡萄"
    assert len(sections.file_stem("葡" * 200).encode()) < 200
