"""`start_from`, with real stores and tiny networks."""

import json
import shutil
from pathlib import Path

import pytest
from PIL import Image

from tests.shapes import save_pair, write_shapes
from tests.studies import drive_without_ray, run_without_ray, tiny_study
from vinebench.data.prepare import prepare
from vinebench.errors import UserError
from vinebench.inference.package import ModelInfo
from vinebench.scoring.lineage import seen_images
from vinebench.store import open_store
from vinebench.store.copy import copy_study
from vinebench.store.gc import collect
from vinebench.store.ledger import Ledger
from vinebench_trainer.driver.planning import make_planner

FORMAT_1 = Path(__file__).parents[1] / "store" / "format1"
SHORT = {"steps": 2, "validations": 1}


@pytest.fixture(scope="module")
def first_round(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    study = tiny_study(write_shapes(folder / "shapes"), SHORT, name="first", methods="pseudolabel")
    return folder, run_without_ray(study, Ledger(open_store(str(folder / "store"))))


@pytest.fixture
def ledger(first_round, tmp_path):
    return Ledger(open_store(str(shutil.copytree(first_round[0] / "store", tmp_path / "store"))))


@pytest.fixture
def plain(first_round):
    return first_round[1].trials[0]


@pytest.fixture
def student(first_round):
    return first_round[1].trials[1]


def new_field(root, **extra):
    """Other images than the first round's, and those of its numbers in `extra` in the splits that they name."""
    for first, split in enumerate(("train", "val", "test")):
        for number in (*range(9000 + 100 * first, 9030 + 100 * first, 10), *extra.get(split, ())):
            save_pair(root / split, number)
    return root


def second(data, start, **settings):
    return tiny_study(data, SHORT, **{"name": "second", "methods": "plain", "start_from": str(start)} | settings)


def plan(study, ledger):
    return make_planner(
        study, prepare(study.data).dataset, None, ledger, ledger.find_manifest(study.name), dry_run=True
    )


def start_of(planner):
    return next(iter(planner.plain_steps.values())).start


def test_a_study_keeps_its_start_when_the_first_round_is_gone(ledger, plain, tmp_path, new_ledger):
    study = second(new_field(tmp_path / "field"), plain.id)
    weights = ledger.store.fetch(plain.train.weights)
    results = run_without_ray(study, ledger)
    assert f"tests.nets.Tiny started from trial {plain.id} of the study 'first'." in results.caveats
    collect(ledger, forget=["first"])
    copy_study("second", ledger, other := new_ledger())
    assert other.store.fetch(results.revision.starts["tests.nets.Tiny"].weights) == weights
    assert drive_without_ray(study, other).counts["reused"] == 1


def test_classes_are_matched_by_name(ledger, plain, first_round, tmp_path):
    old = first_round[1].dataset.class_names
    dataset = prepare(str(new_field(tmp_path / "field"))).dataset
    names = [old[2].upper(), "weed", old[0]]
    renamed = tuple(each.model_copy(update={"name": name}) for each, name in zip(dataset.classes, names, strict=True))
    planner = make_planner(second("", plain.id), dataset.model_copy(update={"classes": renamed}), None, ledger, None)
    assert start_of(planner).class_sources == (2, None, 0)


@pytest.mark.parametrize(("split", "title"), [("val", "validation"), ("test", "test")])
def test_a_start_that_trained_on_a_held_out_image_is_refused(ledger, plain, tmp_path, split, title):
    with pytest.raises(UserError, match=f"trained on 1 {title} image of this study.*plant_10.png"):
        plan(second(new_field(tmp_path / "field", **{split: [10]}), plain.id), ledger)


def test_an_image_is_known_after_it_was_saved_again(ledger, plain, tmp_path):
    field = new_field(tmp_path / "field", test=[10])
    Image.open(file := field / "test/images/plant_10.png").save(file.with_suffix(".jpg"))
    file.unlink()
    with pytest.raises(UserError, match=r"plant_10\.jpg"):
        plan(second(field, plain.id), ledger)


def test_unlabelled_images_count_for_a_student_and_for_whatever_starts_from_it(ledger, plain, student, tmp_path):
    corrected = new_field(tmp_path / "corrected", val=[5000])
    assert start_of(plan(second(corrected, plain.id), ledger))
    (grandchild,) = run_without_ray(second(new_field(tmp_path / "field"), student.id), ledger).trials
    for start in (student, grandchild):
        with pytest.raises(UserError, match="1 validation image"):
            plan(second(corrected, start.id, name="third"), ledger)


def test_a_teachers_start_counts_for_its_students(ledger, plain, tmp_path):
    field = new_field(tmp_path / "field")
    save_pair(tmp_path / "more", 7000)
    shutil.copytree(tmp_path / "more/images", field / "unlabeled")
    teacher = {"name": "tests.nets.Tiny", "start_from": plain.id}
    study = tiny_study(field, SHORT, name="second", teachers=teacher, methods="distillation")
    _, alone, taught = run_without_ray(study, ledger).trials
    revisited = new_field(tmp_path / "revisited", test=[10])
    assert start_of(plan(second(revisited, alone.id, name="third"), ledger))
    with pytest.raises(UserError, match="1 test image"):
        plan(second(revisited, taught.id, name="third"), ledger)


def test_the_same_data_can_go_on_but_not_in_folds(ledger, plain, first_round):
    assert start_of(plan(second(first_round[0] / "shapes", plain.id), ledger))
    with pytest.raises(UserError, match="With `folds`"):
        plan(second(first_round[0] / "shapes", plain.id, folds=2), ledger)


def test_a_start_is_for_the_models_of_its_network(ledger, plain, tmp_path):
    field = new_field(tmp_path / "field")
    planner = plan(second(field, plain.id, models="tests.nets.Tiny,cgnet"), ledger)
    assert [bool(step.start) for step in planner.plain_steps.values()] == [True, False]
    with pytest.raises(UserError, match=r"network is tests.nets.Tiny. List that under `models`"):
        plan(second(field, plain.id, models="cgnet"), ledger)
    with pytest.raises(UserError, match="neither an export's folder nor a finished trial"):
        plan(second(field, "0123456789ab"), ledger)


def test_an_export_starts_a_study_in_any_store_just_as_its_trial_would(
    ledger, plain, first_round, tmp_path, new_ledger
):
    (export := tmp_path / "model").mkdir()
    (export / "weights.safetensors").write_bytes(ledger.store.fetch(plain.train.weights))
    origin = {
        "network": plain.train.model,
        "architecture_version": 1,
        "weights": "weights.safetensors",
        "weights_sha256": plain.train.weights.sha256,
        "seen_images": seen_images(ledger.store, first_round[1], plain),
    }
    info = ModelInfo.read(FORMAT_1 / "export").model_dump(mode="json")
    (export / "model.json").write_text(json.dumps(info | {"origin": origin}))
    field, other = new_field(tmp_path / "field"), new_ledger()
    (trial,) = run_without_ray(second(field, export), other).trials
    assert trial.steps.train == plan(second(field, plain.id), ledger).plan({}).trials[0].train
    with pytest.raises(UserError, match="1 test image"):
        plan(second(new_field(tmp_path / "leaky", test=[10]), export), other)

    (export / "model.json").write_text(
        json.dumps(info | {"origin": origin | {"weights_sha256": "0"}, "study": "second"})
    )
    assert drive_without_ray(second(field, export), other).counts["reused"] == 1  # It was exported over its start.
    with pytest.raises(UserError, match="missing or damaged"):
        drive_without_ray(second(new_field(field, train=[8000]), export), other)  # A third round reads the new one.


def test_an_export_of_format_1_is_looked_up_in_its_store(tmp_path, new_ledger, monkeypatch):
    released = shutil.copytree(FORMAT_1, tmp_path / "released")
    monkeypatch.syspath_prepend(released)
    study = second(new_field(tmp_path / "field"), released / "export", models="boxnet.Tiny")
    start = start_of(plan(study, Ledger(open_store(str(released / "store")))))
    assert (start.title, start.class_sources) == ("trial 6a6979b2e063 of the study 'released'", (0, 1, 2))
    with pytest.raises(UserError, match="store of the study 'released'"):
        plan(study, new_ledger())
