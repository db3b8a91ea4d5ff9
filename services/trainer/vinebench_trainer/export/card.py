"""The model card: an export's README.md."""

from vinebench.inference.runtimes import INT8_FILE, ONNX_FILE, RUNTIMES
from vinebench.reporting.table import Table
from vinebench.scoring.metrics import Metric, Scores
from vinebench.text import Cell
from vinebench_trainer.export.build import MAX_CLASS_LOSS, MAX_MIOU_LOSS, Build

_TOTALS: tuple[Metric, ...] = ("msa", "miou", "pixel_accuracy")
_USE = """\
## Install and run

In this folder, with Python 3.11 or later. This installs neither PyTorch nor Ray.

```sh
python3 -m venv .venv
.venv/bin/pip install -r requirements.txt
.venv/bin/vinebench predict . IMAGE_OR_FOLDER_OR_VIDEO -o ../predictions
```

Or from Python:

```python
from vinebench.inference import Predictor

predictor = Predictor(".")
mask = predictor("frame.jpg")  # Or RGB as a NumPy array. Returns each pixel's class index.
print(predictor.cover(mask))
```
"""


def model_card(build: Build, test: Scores) -> str:
    """`test` holds the default runtime's scores."""
    geometry = build.info.geometry
    files = (
        "## Files\n\n"
        f"`{ONNX_FILE}` takes RGB as uint8, shaped (1, {geometry.height}, {geometry.width}, 3), and gives class "
        f"indices as uint8, shaped (1, {geometry.height}, {geometry.width}). Scaling, normalisation and arg-max are "
        f"inside. On validation images it agrees with PyTorch on {build.agreement:.3f}% of the pixels. `{INT8_FILE}`, "
        "where there is one, is the same for OpenVINO in INT8. `model.json` holds the classes and the measurements.\n\n"
        "`predict` cuts larger images into tiles, and does not rescale them. Give it images in which things are about "
        "as many pixels wide as in training.\n"
    )
    tables = [_origin(build), _scores(build, test), _classes(build, test), runtime_table(build)]
    return "\n".join(["# Segmentation model\n", _USE, "## Model card\n", *(each.markdown() for each in tables), files])


def runtime_table(build: Build) -> Table:
    runtimes, hardware = build.info.runtimes, build.hardware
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
    note = (
        f"Per typical training image, on {hardware.name} with {hardware.threads} threads. The default is the fastest "
        f"that loses at most {MAX_MIOU_LOSS} mIoU, and {MAX_CLASS_LOSS:g} IoU in any class, against ONNX Runtime. "
        f"A machine that cannot run it takes the next. INT8: {build.int8}"
    )
    columns = ["runtime", "--runtime", "median ms", "p95 ms", "peak MB", "validation mIoU", "choice"]
    return Table("Runtimes", columns, rows, note, marked=[(list(runtimes).index(build.default), 0)])


def _origin(build: Build) -> Table:
    trial, dataset, part = build.trial, build.results.dataset, build.partition
    assert trial.train is not None
    facts = {
        "model": trial.slot.model,
        "parameters": f"{trial.train.parameters:,}",
        "started from": trial.train.pretrained or "random weights",
        "method": trial.slot.method,
        "teachers of its model-labelled images": ", ".join(trial.steps.teachers),
        "study": build.results.study.name,
        "trial": trial.id,
        "seed": str(trial.slot.seed),
        "dataset": dataset.name,
        "dataset by": dataset.credit,
        "label set": trial.slot.labelset,
        "labelled images": f"{len(part.train)} training, {len(part.val)} validation, {len(part.test)} test",
        "trained": f"{trial.train.finished:%Y-%m-%d}",
    }
    return Table("Origin", ["", ""], [(name, fact) for name, fact in facts.items() if fact])


def _scores(build: Build, test: Scores) -> Table:
    scores = {
        "validation, in the study": build.trial.val,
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
