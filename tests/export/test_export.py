import json
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from importlib import metadata

import numpy as np
import onnx
import onnxruntime
import pytest

from tests.commandline import vinebench
from tests.inference.handmade import contents, read_mask
from tests.shapes import save_pair, write_shapes
from tests.studies import run_without_ray, tiny_study
from vinebench.api.exports import export_model
from vinebench.errors import UserError
from vinebench.inference import Predictor
from vinebench.inference.package import ModelInfo
from vinebench.inference.runtimes import FP16_FILE, RUNTIMES, LoadOptions, onnx_on_cpu, usable_runtimes
from vinebench.media.frames import read_image
from vinebench.media.mask_files import decode_mask
from vinebench.output_folder import OutputFolder, file_checksum
from vinebench.scoring import metrics
from vinebench.scoring.results import ResultsReader
from vinebench.store import open_store
from vinebench.store.ledger import Ledger
from vinebench.store.records import Timing
from vinebench_trainer.export import accuracy, build, formats, quantise, wheel
from vinebench_trainer.export.folder import export
from vinebench_trainer.selection import ranked_trials, trial_by_id


@pytest.fixture(scope="module")
def exported(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported") / "my model"
    done = vinebench("export", "TINY", "-o", folder, "--store", study.ledger.store.url)
    assert "random weights" in done.stdout
    return folder


@pytest.fixture
def times(monkeypatch):
    """Sets the milliseconds by model and runtime, since a test cannot rely on a clock."""
    table = {}

    def time(builder, runtime):
        ms = table.get((builder._trial.slot.model, runtime), 100)
        return Timing(runtime=runtime, median_ms=ms, p95_ms=ms, per_100_images_ms=100 * ms, peak_memory_mb=1)

    monkeypatch.setattr(build.Builder, "_time", time)
    return table


def blind(monkeypatch, runtime):
    """Makes a runtime see the first class everywhere."""
    broken = replace(RUNTIMES[runtime], start=lambda file, options: lambda images: [images[..., 0] * 0])
    monkeypatch.setitem(RUNTIMES, runtime, broken)
    if derived := formats.DERIVED_FILES.get(broken.file):
        monkeypatch.setitem(formats.DERIVED_FILES, broken.file, replace(derived, start=broken.start))


def test_the_best_trial_is_exported_with_its_card(study, exported):
    info, best = ModelInfo.read(exported), study.results.ranked(study.results.revision.labelsets[0])[0]
    assert (info.trial, info.model) == (best.id, "tests.export.nets.Deep")
    assert info.classes == study.results.dataset.classes
    assert set(info.runtimes) == set(usable_runtimes("cpu")) >= {"onnx", "openvino", "int8"}
    assert info.runtimes["onnx"].val_miou == pytest.approx(best.val.total["miou"], abs=0.5)
    assert "FakeQuantize" in (exported / "model-int8.xml").read_text()
    card = (exported / "README.md").read_text()
    assert f"{best.test.total['miou']:.2f}" in card
    assert all(caveat in card for caveat in study.results.caveats)
    lacking = "" if "bf16" in info.runtimes else "bf16, "  # Not every processor has it.
    assert f"neither scored nor timed: {lacking}cuda, fp16 and tensorrt" in card
    assert file_checksum(exported / info.origin.weights) == info.origin.weights_sha256 == best.train.weights.sha256
    assert set(info.origin.seen_images) >= {sample.image.sha256 for sample in study.results.dataset.train}
    assert info.checksums.keys() == {name for runtime in RUNTIMES.values() for name in runtime.files}


def test_the_card_gives_the_precision_and_recall_of_min_confidence(study, shapes, exported):
    predictor, samples = Predictor(exported, min_confidence=0.7), study.results.dataset.val
    found = np.stack([predictor(shapes / sample.name) for sample in samples])
    masks = [each.file for sample in samples for each in sample.masks.values()]
    truth = np.stack([decode_mask(study.ledger.store.fetch(file)) for file in masks])
    lines = [line.replace(" ", "").split("|")[1:-1] for line in (exported / "README.md").read_text().splitlines()]
    column = next(line for line in lines if line[:2] == ["class", "measure"]).index("0.7")
    assert (found == 255).any()
    for index, name in enumerate(predictor.class_names):
        hits = np.sum((found == index) & (truth == index))
        shown = [float(line[column]) for line in lines if line[:2] in ([name, "precision"], [name, "recall"])]
        assert shown == pytest.approx([100 * hits / np.sum(each == index) for each in (found, truth)], abs=0.01)


def test_the_fp16_file_has_half_precision_weights_and_gives_the_same_masks(shapes, exported):
    model = onnx.load(exported / FP16_FILE)
    onnx.checker.check_model(model)
    assert onnx.TensorProto.FLOAT not in {weights.data_type for weights in model.graph.initializer}
    image = read_image(next((shapes / "test/images").iterdir()))
    [mask] = onnx_on_cpu(exported / FP16_FILE, LoadOptions())(image[None])
    assert np.mean(mask == Predictor(exported, "onnx")(image)) > 0.995


def test_every_runtime_scores_as_the_study_did(study, shapes, exported):
    trial = next(trial for trial in study.results.trials if trial.id == ModelInfo.read(exported).trial)
    for runtime in usable_runtimes("cpu"):
        predictor, matrices = Predictor(exported, runtime), []
        for sample in study.results.dataset.test:
            truth = decode_mask(study.ledger.store.fetch(sample.masks[trial.slot.labelset].file))
            matrices.append(metrics.confusion(truth, predictor(shapes / sample.name), 3))
        assert trial.test.total["miou"] > 90
        assert metrics.score(np.stack(matrices)).total["miou"] == pytest.approx(trial.test.total["miou"], abs=0.5)


def test_the_cards_instructions_give_an_environment_without_torch(shapes, exported, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "robot"], check=True)
    python, command = tmp_path / "robot/bin/python", tmp_path / "robot/bin/vinebench"
    pip = [sys.executable, "-m", "pip", "--python", python, "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--quiet", "--no-compile", "-r", exported / "requirements.txt"], check=True)
    installed = {each["name"] for each in json.loads(subprocess.check_output([*pip, "list", "--format=json"]))}
    assert installed.isdisjoint({"torch", "ray", "streamlit", "pandas", "nncf"})
    assert "predict" in subprocess.check_output([command, "--help"], text=True)
    subprocess.run([command, "predict", exported, shapes / "test/images", "-o", tmp_path / "out"], check=True)
    for image in (shapes / "test/images").iterdir():
        assert np.array_equal(read_mask(tmp_path / "out/masks" / image.name), Predictor(exported)(image))
    with zipfile.ZipFile(next(exported.glob("*.whl"))) as wheel:
        assert b"Apache License" in wheel.read(next(name for name in wheel.namelist() if "LICENSE" in name))


def test_the_latency_limit_holds_for_the_default_runtime(study, times, tmp_path, monkeypatch):
    blind(monkeypatch, "int8")
    times |= {("tests.export.nets.Deep", "int8"): 1, ("tests.nets.narrow", "openvino"): 5}
    said = []
    made = export(study.ledger, "tiny", tmp_path, max_latency_ms=10, say=said.append)
    assert (made.info.model, made.latency_ms) == ("tests.nets.narrow", 5)
    assert Predictor(tmp_path).runtime == "openvino"
    assert sum("Calibrated on" in line for line in said) >= len(quantise.SETTINGS)


def test_a_limit_that_nothing_meets_writes_nothing(study, times, tmp_path):
    trial = study.results.trials[1]
    with pytest.raises(UserError, match=r"nearest is tests\.nets\.narrow, at 100\.0 ms"):
        export(study.ledger, "tiny", tmp_path / "out", trial_id=trial.id, max_latency_ms=10)
    assert not (tmp_path / "out").exists()


def test_it_replaces_an_export_and_int8_is_the_default_where_it_is_faster(study, times, tmp_path):
    times["tests.export.nets.Deep", "int8"] = 1
    export(study.ledger, "tiny", tmp_path, trial_id=study.results.trials[1].id)
    model = export_model("tiny", tmp_path, store=study.ledger.store.url)
    assert (Predictor(model).info.model, Predictor(model).runtime) == ("tests.export.nets.Deep", "int8")
    assert (model.runtime, model.latency_ms) == ("int8", 1)


def test_an_export_that_fails_at_the_end_leaves_the_earlier_one(study, times, exported, tmp_path, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    folder = shutil.copytree(exported, tmp_path / "model")
    before = contents(tmp_path)
    monkeypatch.setattr(wheel, "build", interrupt)
    with pytest.raises(KeyboardInterrupt):
        export(study.ledger, "tiny", folder, trial_id=study.results.trials[1].id)
    assert contents(tmp_path) == before


def test_onnxruntime_gpu_on_a_machine_without_a_gpu_changes_nothing(monkeypatch):
    def version(name):
        return metadata.version("not-installed" if name == "onnxruntime" else name)

    providers = ["TensorrtExecutionProvider", "CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(wheel, "version", version)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: providers)
    assert usable_runtimes("cuda") == []
    assert f"\nonnxruntime=={onnxruntime.__version__}\n" in wheel.requirements("onnxruntime")


def test_runtimes_that_cannot_take_a_network_are_left_out(study, times, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise RuntimeError("No conversion rule")

    monkeypatch.setattr(quantise.nncf, "quantize", refuse)
    monkeypatch.setitem(RUNTIMES, "openvino", replace(RUNTIMES["openvino"], start=refuse))
    monkeypatch.setitem(formats.DERIVED_FILES, FP16_FILE, replace(formats.DERIVED_FILES[FP16_FILE], largest_value=1))
    assert {"int8", "openvino"}.isdisjoint(export(study.ledger, "tiny", tmp_path).info.runtimes)
    assert all(cause in (tmp_path / "README.md").read_text() for cause in ("NNCF cannot quantise", "overflow"))
    assert [path.name for path in tmp_path.glob("model*.*") if path.suffix != ".json"] == ["model.onnx"]


def test_an_export_that_differs_from_pytorch_is_refused(study, tmp_path, monkeypatch):
    blind(monkeypatch, "onnx")
    with pytest.raises(UserError, match="agrees with PyTorch on only"):
        export(study.ledger, "tiny", tmp_path / "out")


@pytest.mark.parametrize(
    ("losses", "fault"),
    [([0.5] * 5, None), ([2, 0, 0, 0, np.nan], None), ([0.6] * 5, "0.60 mIoU"), ([0, 2.1, -2, 0, np.nan], "IoU on b")],
)
def test_the_accuracy_guard(losses, fault):
    def scores(iou):
        return metrics.Scores({"miou": np.nanmean(iou)}, {"miou": iou})

    found = accuracy.fault(scores(50 - np.array(losses)), scores(50 + 0 * np.array(losses)), list("abcde"))
    assert fault in found if fault else found is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"trial_id": "abc"}, "no trial 'abc'"),
        ({"class_name": "grapes"}, "Unknown class"),
        ({"labelset": "other"}, "Unknown label set"),
        ({"max_latency_ms": float("nan")}, "above 0"),
        ({}, r"thesis\.tex was not written by vinebench"),
    ],
)
def test_mistakes_are_named_and_nothing_is_lost(study, tmp_path, options, message):
    (tmp_path / "thesis.tex").write_text("Chapter 1")
    with pytest.raises(UserError, match=message):
        export(study.ledger, "tiny", tmp_path, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_an_export_does_not_replace_what_another_command_wrote(study, tmp_path):
    OutputFolder(tmp_path, "predict").replace_all([("masks/frame.png", b"a mask")])
    with pytest.raises(UserError, match="was not written by vinebench export"):
        export(study.ledger, "tiny", tmp_path)
    assert (tmp_path / "masks/frame.png").read_bytes() == b"a mask"


def test_validation_alone_chooses_overall_or_for_a_class(study):
    def matrices(hits):
        return np.diag(hits)[None] + np.roll(np.diag(100 - np.array(hits)), 1, axis=1)

    def with_scores(trial, val, test):
        train = trial.train.model_copy(update={"val": matrices(val)})
        return replace(trial, train=train, score=trial.score.model_copy(update={"test": matrices(test)}))

    overall = with_scores(study.results.trials[0], [95, 95, 60], [1, 1, 1])
    specialist = with_scores(study.results.trials[1], [30, 95, 99], [100, 100, 100])
    labelsets = (overall.slot.labelset, "second")
    revision = study.results.revision.model_copy(update={"labelsets": labelsets})
    results, said = replace(study.results, trials=(specialist, overall), revision=revision), []
    assert ranked_trials(results, None, None, said.append)[0] is overall
    assert "the first of the label sets" in said[0]
    assert ranked_trials(results, labelsets[0], results.dataset.class_names[2].upper(), said.append)[0] is specialist
    one_eyed = with_scores(study.results.trials[1], [0, 100, 100], [100, 100, 100])
    for name in (None, results.dataset.class_names[2]):
        assert ranked_trials(replace(results, trials=(one_eyed, overall)), labelsets[0], name, print)[0] is overall
    with pytest.raises(UserError, match="no finished trial on second"):
        ranked_trials(results, "second", None, said.append)


def test_a_replaced_trial_is_found_by_its_id(shapes, tmp_path):
    ledger = Ledger(open_store(str(tmp_path)))
    first = run_without_ray(tiny_study(shapes, {"steps": 2}, methods="plain"), ledger).trials[0]
    run_without_ray(tiny_study(shapes, {"steps": 3}, methods="plain"), ledger)
    results, trial = trial_by_id(ResultsReader(ledger, "tiny"), first.id)
    assert trial.train.weights == first.train.weights
    assert "From earlier settings" in results.caveats[0]


def test_the_study_scores_images_of_other_sizes_as_the_export_predicts_them(times, tmp_path):
    shapes, ledger = write_shapes(tmp_path / "shapes", test=0), Ledger(open_store(str(tmp_path / "store")))
    for number, size in enumerate([(24, 32), (144, 192), (128, 96), (40, 150)]):
        save_pair(shapes / "test", 3000 + 10 * number, size=size)
    results = run_without_ray(
        tiny_study(shapes, {"magnify": 2, "tile": 64, "image_side": 128}, methods="plain"), ledger
    )
    [trial], model = results.trials, export_model("tiny", tmp_path / "model", store=ledger.store.url)
    assert model.latency_ms == 100 * trial.train.geometry.tile_count(48, 64) > 100
    predictor = Predictor(model, "onnx")
    for sample, studied in zip(results.dataset.test, trial.score.test, strict=True):
        truth = decode_mask(ledger.store.fetch(sample.masks[trial.slot.labelset].file))
        with pytest.warns(UserWarning, match="(?i)resized"):
            assert np.abs(metrics.confusion(truth, predictor(shapes / sample.name), 3) - studied).sum() <= 2


def test_a_model_that_is_not_ready_is_named_as_such(study, times, tmp_path):
    trial = study.results.trials[1]
    model = export_model("tiny", tmp_path, store=study.ledger.store.url, trial=trial.id)
    assert study.results.not_ready(trial) in model.not_ready
    assert model.not_ready in (tmp_path / "README.md").read_text().partition("## Install")[0]


def test_with_folds_subsets_and_variants_the_trial_on_all_labels_is_exported(shapes, times, tmp_path):
    ledger = Ledger(open_store(str(tmp_path / "store")))
    study = tiny_study(shapes, {"steps": 4, "lr": [0.01, 0.03]}, methods="plain", folds=2, labels=[3, "all"])
    results = run_without_ray(study, ledger)
    best = results.ranked(results.revision.labelsets[0])[0]
    info = ModelInfo.read(export_model("tiny", tmp_path / "model", store=ledger.store.url).folder)
    assert (info.trial, info.model, info.origin.network) == (best.id, best.slot.model, "tests.nets.Tiny")
    assert info.runtimes["onnx"].val_miou == pytest.approx(best.own_val.total["miou"], abs=0.5)
    assert "pooled folds" in (tmp_path / "model/README.md").read_text()
    for trial in (best.folds[0], results.label_trials[0]):
        assert trial_by_id(ResultsReader(ledger, "tiny"), trial.id)[1].slot == trial.slot
