"""The model card: an export's README.md."""

from vinebench.inference.runtimes import RUNTIMES
from vinebench.reporting.table import Table
from vinebench.scoring.metrics import Metric, Scores
from vinebench.text import Cell, counted, listed
from vinebench_trainer.export.accuracy import MAX_CLASS_LOSS, MAX_MIOU_LOSS, AtThreshold
from vinebench_trainer.export.build import WEIGHTS_FILE, Build, tiles_per_image

_TOTALS: tuple[Metric, ...] = ("msa", "miou", "pixel_accuracy")
_USE = """\
## Install and run

In this folder, with Python 3.11 or later. This installs neither PyTorch nor Ray.

```sh
python3 -m venv .venv
.venv/bin/pip install -r requirements.txt
.venv/bin/vinebench predict . IMAGE_OR_FOLDER_OR_VIDEO -o ../predictions
```

On an NVIDIA GPU, install `requirements-gpu.txt` instead, and add `--runtime fp16` or `--runtime tensorrt`.

Or from Python:

```python
from vinebench.inference import Predictor

predictor = Predictor(".")
mask = predictor("frame.jpg")  # Or RGB as a NumPy array. Returns each pixel's class index.
print(predictor.cover(mask))
mask, confidence = predictor.with_confidence("frame.jpg")
```
"""


def model_card(build: Build, test: Scores, thresholds: list[AtThreshold]) -> str:
    """Returns the README's Markdown. `test` and `thresholds` were measured with the default runtime."""
    tables = [
        _origin(build),
        _scores(build, test),
        _classes(build, test),
        _thresholds(build, thresholds),
        runtime_table(build),
    ]
    sections = [
        _USE,
        "## Model card\n",
        *(each.markdown() for each in tables),
        _inputs(build),
        _files(build).markdown(),
    ]
    warning = [Table("Warning", ["before you deploy it"], [[text]]).markdown() for text in [not_ready(build)] if text]
    return "\n".join(["# Segmentation model\n", *warning, *sections])


def not_ready(build: Build) -> str | None:
    """Returns the warning for a model that misses a class or was still improving."""
    advice = build.results.not_ready(build.trial)
    return f"This model is not ready. {advice}" if advice else None


def runtime_table(build: Build) -> Table:
    runtimes = build.info.runtimes
    rows: list[list[Cell]] = [
        [
            RUNTIMES[name].title,
            name,
            each.median_ms,
            each.p95_ms,
            round(each.peak_memory_mb),
            each.val_miou,
            "default" if name == build.default else each.fault or "slower",
        ]
        for name, each in runtimes.items()
    ]
    cpu, *gpus = build.hardware
    machine = listed([f"{cpu.name} with {counted(cpu.threads, 'thread')}", *(gpu.name for gpu in gpus)])
    note = (
        f"Per typical training image ({counted(tiles_per_image(build.results, build.trial), 'tile')}), on {machine}. "
        f"The default is the fastest that loses at most {MAX_MIOU_LOSS} mIoU, and {MAX_CLASS_LOSS:g} IoU in any class, "
        "against ONNX Runtime. A machine that cannot run it takes the next."
    )
    if others := [name for name in RUNTIMES if name not in runtimes]:
        note += f" Not run on this machine, so neither scored nor timed: {listed(others)}."
    columns = ["runtime", "--runtime", "median ms", "p95 ms", "peak MB", "validation mIoU", "choice"]
    return Table("Runtimes", columns, rows, note, marked=[(list(runtimes).index(build.default), 0)])


def _origin(build: Build) -> Table:
    trial, dataset, part = build.trial, build.results.dataset, build.results.partition(build.trial)
    assert trial.train is not None
    facts = {
        "model": trial.slot.model,
        "parameters": f"{trial.train.parameters:,}",
        "started from": trial.train.started_from or trial.train.pretrained or "random weights",
        "method": trial.slot.method,
        "teachers of its model-labelled images": ", ".join(trial.steps.teachers),
        "study": build.results.study.name,
        "trial": trial.id,
        "seed": str(trial.slot.seed),
        "fold": str(trial.slot.fold or ""),
        "dataset": dataset.name,
        "dataset by": dataset.credit,
        "label set": trial.slot.labelset,
        "labelled images": f"{len(part.train)} training, {len(part.val)} validation, {len(part.test)} test",
        "trained": f"{trial.train.finished:%Y-%m-%d}",
    }
    return Table("Origin", ["", ""], [(name, fact) for name, fact in facts.items() if fact])


def _scores(build: Build, test: Scores) -> Table:
    scores = {
        "pooled folds, in the study": build.trial.val if build.trial.folds else None,
        "validation, in the study": build.trial.own_val,
        "test, in the study": build.trial.test,
        f"test, as exported ({RUNTIMES[build.default].title})": test,
    }
    rows: list[list[Cell]] = [
        [name, *(each.total[metric] for metric in _TOTALS)] for name, each in scores.items() if each
    ]
    return Table("Scores", ["images", *_TOTALS], rows, "In percent.", build.results.caveats)


def _classes(build: Build, test: Scores) -> Table:
    validation = build.info.runtimes[build.default].val_iou
    rows: list[list[Cell]] = [
        [index, each.name, f"{each.color}", validation[index], float(test.per_class["miou"][index])]
        for index, each in enumerate(build.info.classes)
    ]
    return Table("Classes", ["index", "name", "colour", "validation IoU", "test IoU"], rows, "As exported.")


def _thresholds(build: Build, thresholds: list[AtThreshold]) -> Table:
    assert build.trial.train is not None
    rows: list[list[Cell]] = [
        [each.name, measure, *(float(getattr(at, measure)[index]) for at in thresholds)]
        for index, each in enumerate(build.info.classes)
        for measure in ("precision", "recall")
    ]
    note = (
        f"In percent, on the {build.results.study.selection_split} images, as exported. Each column is a value of "
        "--min-confidence. Pixels below it become 255, and count as missed."
    )
    if build.trial.train.held_out_weights:
        note += " The exported weights also trained on these images, so the figures are optimistic."
    columns = ["class", "measure", *(f"{at.threshold:g}" for at in thresholds)]
    return Table("Precision and recall by confidence", columns, rows, note)


def _inputs(build: Build) -> str:
    info, (height, width) = build.info, (build.info.geometry.height, build.info.geometry.width)
    if frame := info.geometry.frame:
        sizes = (
            f"It learnt from images of {frame[1]}×{frame[0]}. `predict` resizes images of that shape to that size, and "
            "scales their masks back. Images of other shapes keep their size."
        )
    else:
        sizes = "`predict` resizes no image unasked, because an earlier version trained it and noted no size."
    depth = f" Files with 16 bits per channel are taken to use {info.bit_depth} of them." if info.bit_depth else ""
    return (
        f"## Inputs\n\n{sizes} `--scale` sets the factor yourself: 1 for a mosaic or a crop at the training images' "
        f"resolution.{depth}\n\nEach model file takes one tile of RGB as uint8, shaped (1, {height}, {width}, 3). Its "
        f"first output, `mask`, holds class indices as uint8, shaped (1, {height}, {width}). Its second, `logits`, is "
        f"float32, shaped (1, {len(info.classes)}, {height}, {width}). Normalisation is inside.\n"
    )


def _files(build: Build) -> Table:
    rows: list[list[Cell]] = [
        [file, listed([name for name, runtime in RUNTIMES.items() if runtime.file == file]), check]
        for file, check in build.checks.items()
    ]
    note = (
        f"Checked on tiles of validation images. model.json holds the classes, checksums and measurements. "
        f"Only a study that starts from this model needs {WEIGHTS_FILE}."
    )
    return Table("Model files", ["file", "--runtime", "check"], rows, note)
