"""The pages on studies of every kind and in every state, and on screens of every size."""

import json
import os
from datetime import timedelta

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.dashboard.browser import choose, dashboard, follow, lacks, open_page, shows, visit, wait_for_query
from tests.reporting.studies import FakeStudy, matrices
from tests.studies import run_without_ray, tiny_study
from vinebench.store import open_store
from vinebench.store.leases import STALE_SECONDS
from vinebench.store.ledger import Ledger, now
from vinebench.store.manifest_files import study_hash
from vinebench.store.records import Heartbeat

TEACHER, VARIANTS = "dpt:dinov2_small", ["unet:resnet18@lr=0.001", "unet:resnet18@lr=0.004"]

MISFITS = """() => {
    const main = document.querySelector('[data-testid="stMain"]'), edge = main.getBoundingClientRect().right;
    const charts = [...main.querySelectorAll('[data-testid="stVegaLiteChart"] svg.marks')];
    const boxes = charts.map(chart => chart.getBoundingClientRect());
    const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    return [
        ...(main.scrollWidth > main.clientWidth ? ["the page is too wide"] : []),
        ...boxes.filter(box => box.right > edge).map(() => "a chart is cut off"),
        ...boxes.flatMap((a, i) => boxes.slice(0, i).filter(b => overlap(a, b))).map(() => "two charts overlap"),
    ];
}"""


def test_seeds_folds_subsets_variants_a_teacher_a_failure_and_gpu_timings_on_s3(page, s3_url):
    options = {"seeds": (0, 1, 2), "folds": 2, "labels": (2,), "teachers": [TEACHER], "runs": (4, 4)}
    study = FakeStudy(models=VARIANTS, methods=["plain", "distillation"], **options)
    study.fail(study.steps(VARIANTS[0], seed=2, fold=2), "CUDA out of memory")
    blind = study.steps(VARIANTS[1], seed=1)
    study.rescore(blind, val=matrices(np.tile([0.9, 0.9, 0.9, 0.9, 0], (3, 1))))
    study.save(Ledger(open_store(s3_url)))
    expected = {
        "overview": ["Fold 2 failed: CUDA out of memory", "It misses bunch"],
        "scores": [*VARIANTS, "Means over seeds", "Fold 2"],
        "ranking": [VARIANTS[1], "distillation adds unlabelled images", "Score against labels"],
        "time": ["Test GPU (GPU)", TEACHER],
        "predictions": ["seed", "Its errors"],
        "pseudolabels": [f"model-labelled by {TEACHER}, seed"],
        "labels": ["stored no predictions"],
        "dataset": ["Splits"],
        "trial": ["Confusion matrix"],
    }
    with dashboard(s3_url) as address:
        visit(page, address)
        for path, texts in expected.items():
            open_page(page, path)
            shows(page, *texts)
        follow(page, "trial", model=TEACHER)
        shows(page, "This model is a teacher")
        follow(page, "trial", trial=blind.id)
        shows(page, "This model is not ready. It misses bunch")
        choose(page, "Trained on", "2 labels")
        wait_for_query(page, trial=study.steps(VARIANTS[1], seed=1, labels=2).id)
        shows(page, "learnt from a part of the labels")
        follow(page, "trial", model=VARIANTS[0], method="plain", seed=2)
        shows(page, "This trial failed: Fold 2 failed")


def test_a_run_that_starts_and_is_killed(page, served):
    study, ledger = FakeStudy("killed", models=1, methods=["plain", "distillation"]), served.ledger
    train, _ = study.hold_back(study.trials[1])
    with ledger.running_study("killed"):
        study.save(ledger)
        visit(page, served.address, study="killed")
        shows(page, "Starting", "The run is starting")
        lacks(page, "Run the study again")
        study.save(ledger, expected_end=now() + timedelta(minutes=30))
        ledger.beat(Heartbeat(step=train.id, attempt="killed", started=now(), updated=now(), progress=0.5))
        shows(page, "(50%)", "About 30 min")
        leases = {entry.key: ledger.store.get(entry.key) for entry in ledger.store.entries("leases")}
    for key, data in leases.items():  # A killed driver removes nothing: its signs of life only grow old.
        ledger.store.put(key, data)
    for key in (*leases, "heartbeats/killed.json"):
        os.utime(f"{ledger.store.url}/{key}", (now().timestamp() - STALE_SECONDS - 1,) * 2)
    shows(page, "Not running", "The run stopped before its end. Run the study again to finish its remaining 1 trial")


def test_a_refitted_trial_lists_only_the_settings_that_it_used(page, served, shapes):
    study = tiny_study(shapes, {"refit": 0.25}, name="refitted", methods=["plain", "consistency"])
    run_without_ray(study, served.ledger)
    visit(page, served.address, "trial", study="refitted", method="consistency")
    shows(page, "The model was then refitted", "recipe.refit", "recipe.confidence", "Cross-entropy")
    choose(page, "Method", "plain")
    shows(page, "plain trains on the labelled images alone", "recipe.refit")
    lacks(page, "recipe.confidence")
    lacks(page, "Teachers")
    open_page(page, "pseudolabels")
    shows(page, "This study makes no pseudo-labels, because it has none of the methods")


def test_a_plain_only_label_set_and_a_newer_study_are_explained(page, served):
    study = FakeStudy("two label sets", models=1, labelsets=("BLDO", "OSO"), plain_only=["oso"])
    study.trials = [each for each in study.trials if each.slot.labelset == "BLDO" or each.slot.method == "plain"]
    study.save(served.ledger)
    newer = json.loads(served.ledger.manifest("two label sets").model_dump_json().replace("two label sets", "future"))
    key = f"studies/{study_hash('future')}.json"
    served.ledger.store.put(key, json.dumps(newer | {"format": 99}).encode())
    try:
        visit(page, served.address, study="two label sets", labelset="OSO")
        shows(page, "The study 'future' cannot be opened", "The recommended model is", "runs only plain on OSO")
    finally:
        served.ledger.store.delete(key)
    for path in ("scores", "ranking"):
        open_page(page, path)
        shows(page, "runs only plain on OSO")
    open_page(page, "pseudolabels")
    shows(page, "There will be no pseudo-labels on OSO")


@pytest.mark.parametrize(("width", "scheme"), [(390, "dark"), (1024, "light")])
def test_charts_fit_the_screen_and_follow_its_theme(page, served, width, scheme):
    study = FakeStudy("eleven classes", models=4, methods=["plain", "distillation"], runs=(4, 4))
    names = [each.model_copy(update={"name": f"a class named {n}"}) for n, each in enumerate(study.dataset.classes * 3)]
    study.dataset = study.dataset.model_copy(update={"classes": tuple(names[:11])})
    for steps in study.trials:
        counts = np.random.default_rng(0).integers(1, 99, (8, 11, 11)) + 900 * np.eye(11, dtype=int)
        study.rescore(steps, val=counts[:3], test=counts)
    study.save(served.ledger)
    page.set_viewport_size({"width": width, "height": 900})
    page.emulate_media(color_scheme=scheme)
    visit(page, served.address, "trial", study="eleven classes")
    for path in ("trial", "ranking", "time"):
        follow(page, path, study="eleven classes", labelset="BLDO")
        charts = page.get_by_test_id("stVegaLiteChart")
        expect(charts.nth(1)).to_be_visible()
        expect(charts.locator("svg.marks")).to_have_count(charts.count())
        page.wait_for_function(f"() => ({MISFITS})().length === 0")  # A chart takes its width after it appears.
    colors = [
        page.get_by_test_id("stApp").evaluate("app => getComputedStyle(app).backgroundColor"),
        page.locator(".caveat").first.evaluate("box => getComputedStyle(box).backgroundColor"),
        page.locator(".role-axis-label text").first.evaluate("text => getComputedStyle(text).fill"),
    ]
    is_dark = [int(color.removeprefix("rgb(").split(",")[0]) < 128 for color in colors]
    assert is_dark == [scheme == "dark", scheme == "dark", scheme == "light"]
