"""Fabricates a study's records, so that tables, tests and pages can be tried without training anything."""

import io
import itertools
import json
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image

from vinebench.data.dataset import Dataset, Finding, Mask, Sample, SegmentClass
from vinebench.media.mask_files import encode_mask
from vinebench.media.tiling import Geometry
from vinebench.scoring.metrics import confusion
from vinebench.scoring.results import Results, trial_of
from vinebench.store.ledger import now
from vinebench.store.manifest import ImageChoice, Manifest, Revision, Slot, TrialSteps
from vinebench.store.records import (
    CurvePoint,
    Failure,
    Hardware,
    LabelRecord,
    PseudoLabel,
    PseudoLabels,
    ScoreRecord,
    TimeRecord,
    Timing,
    TrainRecord,
)
from vinebench.store.settings import StoredModel
from vinebench.study.study_file import Study
from vinebench.values import File, digest

METHODS = ("plain", "pseudolabel", "distillation", "model_distillation")
CLASSES = ("background", "leaves", "wood", "pole", "bunch")
AWKWARD_CLASSES = ("<b>soil</b>", "=1+1", "_a_b_", "50% & more", "[x](y) *z* $1$")
AWKWARD_NAME = "<b>Study</b> =1+1 _a_ 5% & co"
COLORS = ((0, 0, 0), (0, 160, 0), (0, 0, 255), (255, 0, 0), (255, 255, 255))
SHARES = np.array([0.45, 0.45, 0.04, 0.03, 0.03])
PIXELS = 300_000
CPU = Hardware(device="cpu", name="Test CPU", threads=2)
GPU = Hardware(device="cuda", name="Test GPU", threads=2)


def matrices(recalls):
    """Confusion matrices with these (images, classes) recalls. Missed pixels go to one of the two large classes."""
    true = (SHARES * PIXELS).astype(int)
    hits = (np.clip(recalls, 0, 1) * true).astype(int)
    stack = np.zeros((len(recalls), len(true), len(true)), int)
    index = np.arange(len(true))
    stack[:, index, index] = hits
    stack[:, index, (index == 0).astype(int)] += true - hits
    return stack


def model_names(count):
    backbones = ("resnet18", "resnet50", "efficientnet_b3", "mobilenetv3_large_100")
    names = [f"{a}:{b}" for b in backbones for a in ("unet", "fpn", "deeplabv3plus", "pan")]
    return names[:count] if count <= len(names) else [f"unet:backbone_{index:03}" for index in range(count)]


class FakeStudy:
    """Later models are better by `spread` in all, and each method but `plain` adds `gain`, both in recall.

    `luck` is the standard deviation of a trial's own level, as between seeds. `teachers` are further models, the best,
    with only `plain` trials. A model's name may be a variant's, such as `unet:resnet18@lr=0.001`. `folds` is a count.
    `labels` are sizes of subsets of the `train` images, and each halving of the labels costs `label_cost`.

    The pictures are real PNGs, but every trial shares one set of predictions, which its matrices do not describe.
    """

    def __init__(
        self,
        name="trial run",
        models=3,
        methods=METHODS,
        labelsets=("BLDO",),
        seeds=(0,),
        classes=CLASSES,
        runs=(13, 11),
        spread=0.15,
        gain=0.03,
        noise=0.02,
        dataset="field",
        synthetic=True,
        luck=0.0,
        teachers=(),
        folds=None,
        labels=(),
        train=None,
        label_cost=0.04,
        **settings,
    ):
        names = model_names(models) if isinstance(models, int) else models
        names = [*names, *teachers]
        networks = list(dict.fromkeys(model.partition("@")[0] for model in names))
        self.study = Study(name=name, models=networks, methods=methods, seeds=seeds, **settings)
        self.stored = self.study.stored().model_copy(
            update={
                "models": tuple(map(_model, names)),
                "teachers": tuple(teachers),
                "folds": folds,
                "labels": tuple(labels),
            }
        )
        train = train or (2 * max(labels) if labels else max(4, folds or 0))
        self.files = {}
        self._random = np.random.default_rng(0)
        self._classes = tuple(SegmentClass(name=n, color=c) for n, c in zip(classes, COLORS, strict=True))
        self._labelsets = labelsets
        self._truth = {}
        self.dataset = Dataset(
            name=dataset,
            synthetic=synthetic,
            classes=self._classes,
            labelsets=labelsets,
            train=self._samples("train", (train,)),
            val=self._samples("val", (3,)),
            test=self._samples("test", runs),
            unlabeled=self._samples("unlabeled", (3,)),
            findings=(Finding(level="warning", message=f"The class {classes[3]} is rare."),),
        )
        self._masks, self._labels = self._predictions(), self._pseudo_labels()
        self._images = self._image_choice()
        self.records = {}
        self.failures = {}
        self.trials = []
        for model, method, labelset, seed in itertools.product(names, methods, labelsets, seeds):
            if model in teachers and method != "plain":
                continue
            main = Slot(model=model, method=method, labelset=labelset, seed=seed)
            level = 0.65 + spread * names.index(model) / max(1, len(names) - 1) + gain * (method != "plain")
            parts = [{}, *({"fold": n + 1} for n in range(folds or 0)), *({"labels": n} for n in labels)]
            for slot in (main.model_copy(update=part) for part in parts):
                own = level - label_cost * np.log2(train / (slot.labels or train))
                own += self._random.normal(0, luck) if luck else 0
                counts = len(self._images.folds[slot.fold - 1]) if slot.fold else 3, sum(runs)
                val, test = (own + self._random.normal(0, noise, (count, len(classes))) for count in counts)
                self.trials.append(self._trial(slot, matrices(val), matrices(test), teacher=names[-1]))
        self.timings = [self._timing(m, names.index(m), each) for m in names for each in (CPU, GPU)]

    def steps(self, model, method="plain", labelset="BLDO", seed=0, fold=None, labels=None):
        slot = Slot(model=model, method=method, labelset=labelset, seed=seed, fold=fold, labels=labels)
        return next(steps for steps in self.trials if steps.slot == slot)

    def rescore(self, steps, val=None, test=None):
        """Replaces a trial's matrices."""
        for step, field, counts in ((steps.train, "val", val), (steps.score, "test", test)):
            if counts is not None:
                self.records[step] = self.records[step].model_copy(update={field: counts})

    def hold_back(self, steps):
        """Makes a trial pending, and returns the records that would finish it."""
        return [self.records.pop(step) for step in (steps.train, steps.score)]

    def fail(self, steps, cause):
        self.hold_back(steps)
        self.failures[steps.train] = Failure(step=steps.train, failed=now(), cause=cause)

    def revision(self):
        return Revision(
            study=self.stored,
            dataset=digest(self.dataset),
            labelsets=self._labelsets,
            updated=now(),
            trials=self.trials,
            timings=[record.id for record in self.timings],
            timings_by_model={
                model.name: [each.id for each in self.timings if each.id in (digest(model.name, h) for h in (CPU, GPU))]
                for model in self.stored.models
            }
            if any(model.variant_of for model in self.stored.models)
            else {},
            images=dict.fromkeys(self._labelsets, self._images) if self.stored.folds or self.stored.labels else {},
        )

    def results(self):
        manifest = Manifest(current=self.revision())
        trials = tuple(trial_of(steps, self.records, self.failures, {}) for steps in self.trials)
        return Results.of(manifest, manifest.current, self.dataset, trials, self.timings)

    def save(self, ledger, earlier=(), expected_end=None):
        """`earlier` are other fake studies, already saved, that this one replaced."""
        records = [*self.records.values(), *self.timings]
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(ledger.store.put, self.files, self.files.values()))
            list(pool.map(ledger.commit, records))
        ledger.publish(self.dataset, lambda file: self.files[file.key])
        for failure in self.failures.values():
            ledger.fail(failure)
        ledger.save_snapshot(self.study.name, records)
        revisions = [each.revision() for each in earlier]
        ledger.save_manifest(Manifest(current=self.revision(), earlier=revisions, expected_end=expected_end))
        return self

    def _image_choice(self):
        train, val = ([sample.name for sample in split] for split in (self.dataset.train, self.dataset.val))
        folds = np.array_split(train + val, self.stored.folds) if self.stored.folds else ()
        orders = dict.fromkeys(self.stored.seeds, train) if self.stored.labels else {}
        return ImageChoice(folds=[fold.tolist() for fold in folds], label_orders=orders)

    def _trial(self, slot, val, test, teacher):
        train, score = (digest(kind, slot, self.study.name, self.dataset.name) for kind in ("train", "score"))
        curve = [
            CurvePoint(step=20 * n, seconds=6 * n, train_loss=1 / n, val_loss=0.2 + 1 / n, val_score=60 - 30 / n)
            for n in range(1, 6)
        ]
        self.records[train] = TrainRecord(
            **_done(train),
            model=_model(slot.model).network,
            classes=len(self._classes),
            geometry=Geometry(scale=1, height=48, width=64),
            weights=self._masks,
            pretrained="in1k",
            parameters=14_000_000,
            lr=0.002,
            best_step=100,
            curve=curve,
            val=val,
        )
        self.records[score] = ScoreRecord(**_done(score), test=test, masks=self._masks)
        if slot.method == "plain":
            return TrialSteps(slot=slot, train=train, score=score)
        labels = digest(slot.labelset, slot.method, self.study.name, self.dataset.name)
        self.records[labels] = LabelRecord(**_done(labels), teachers=(train,), images=3, index=self._labels)
        return TrialSteps(slot=slot, train=train, score=score, labels=labels, teachers=(teacher,))

    def _timing(self, model, index, hardware):
        ms = (20 + index * 37 % 90) / (10 if hardware.device == "cuda" else 1)
        runtimes = {"PyTorch": ms} | ({"OpenVINO INT8": ms / 3} if hardware.device == "cpu" and index % 4 else {})
        timings = [
            Timing(runtime=name, median_ms=ms, p95_ms=ms * 1.2, per_100_images_ms=ms * 100, peak_memory_mb=300)
            for name, ms in runtimes.items()
        ]
        done = _done(digest(model, hardware)) | {"hardware": hardware}
        return TimeRecord(
            **done, model=_model(model).network, height=48, width=64, parameters=14_000_000, timings=timings
        )

    def _samples(self, split, runs):
        samples = []
        for run, frame in ((run, frame) for run, count in enumerate(runs) for frame in range(count)):
            truth = self._random.choice(len(SHARES), (6, 8), p=SHARES).astype(np.uint8).repeat(8, 0).repeat(8, 1)
            pixels = np.array(COLORS)[truth] // 2 + self._random.integers(0, 90, (48, 64, 3))
            counts = tuple(confusion(truth, truth, len(SHARES)).diagonal().tolist())
            mask = Mask(file=self._mask(truth), digest=digest(counts), counts=counts)
            sample = Sample(
                name=f"{split}/frame_{run * 100 + frame}.png",
                image=self._file(_png(pixels)),
                width=64,
                height=48,
                masks={} if split == "unlabeled" else dict.fromkeys(self._labelsets, mask),
                run=f"{split} {run}",
            )
            self._truth[sample.name] = truth
            samples.append(sample)
        return tuple(samples)

    def _predictions(self):
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as members:
            for sample in self.dataset.test:
                predicted = np.roll(self._truth[sample.name], 2, axis=1)
                members.writestr(f"{sample.image.sha256}.png", self.files[self._mask(predicted).key])
        return self._file(archive.getvalue())

    def _pseudo_labels(self):
        confidence = self._file(_png(np.tile(np.linspace(100, 255, 64), (48, 1))))
        labels = {
            sample.image.sha256: PseudoLabel(
                mask=self._mask(self._truth[sample.name]), confidence=confidence, mean_confidence=0.9 - index / 10
            )
            for index, sample in enumerate(self.dataset.unlabeled)
        }
        return self._file(PseudoLabels(labels=labels).model_dump_json().encode())

    def _mask(self, indices):
        return self._file(encode_mask(indices, COLORS))

    def _file(self, data):
        file = File.blob(data)
        self.files[file.key] = data
        return file


def _model(name):
    network, _, setting = name.partition("@")
    if not setting:
        return StoredModel(name=name)
    key, _, value = setting.partition("=")
    return StoredModel(name=name, variant_of=network, recipe={key: json.loads(value)} if value else {})


def _done(step):
    return {
        "id": step,
        "attempt": step,
        "finished": now(),
        "seconds": 30.0,
        "hardware": CPU,
        "versions": {"torch": "2"},
    }


def _png(pixels):
    output = io.BytesIO()
    Image.fromarray(pixels.astype(np.uint8)).save(output, "PNG")
    return output.getvalue()
