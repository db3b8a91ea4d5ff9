"""The step that scores a trained model on the test images, at each mask's full resolution."""

import io
import zipfile
from collections.abc import Iterator, Sequence

import numpy as np

from vinebench.data.dataset import Sample
from vinebench.media.mask_files import encode_mask
from vinebench.prefetch import map_ahead
from vinebench.scoring import metrics
from vinebench.store.records import ScoreRecord, TrainRecord
from vinebench.study.steps import ScoreStep
from vinebench.values import File
from vinebench_trainer.device import Device
from vinebench_trainer.images import full_image, full_mask
from vinebench_trainer.segmenter import Segmenter, load_segmenter, segment_images
from vinebench_trainer.steps.attempt import Attempt
from vinebench_trainer.steps.pseudo_label import encode_confidence
from vinebench_trainer.steps.validation import validate

MAX_LABELLED_PREDICTIONS = 200
"""The most training and validation images whose predictions are kept for the review of labels."""

_Prediction = tuple[Sample, tuple[np.ndarray, np.ndarray]]
"""An image, with its predicted mask and confidence."""


def score(step: ScoreStep, attempt: Attempt) -> ScoreRecord:
    trained = attempt.ledger.record(step.train, TrainRecord).with_geometry(step.geometry)
    segmenter = load_segmenter(attempt.store, trained, attempt.device)
    test, masks = _score_test_images(segmenter, attempt)
    if trained.held_out_weights and (step.predicts_labelled or step.geometry):
        segmenter = load_segmenter(attempt.store, trained.before_refit(), attempt.device)
    labelled = _predict_labelled_images(segmenter, attempt) if step.predicts_labelled else None
    val = validate(segmenter, attempt, "miou").matrices if step.geometry else None
    return ScoreRecord(
        **attempt.stamp(), test=test, masks=masks, labelled_masks=labelled, geometry=step.geometry, val=val
    )


def _score_test_images(segmenter: Segmenter, attempt: Attempt) -> tuple[np.ndarray, File]:
    """Returns each image's confusion matrix, and the stored archive of the predicted masks."""
    colors = [each.color for each in attempt.dataset.classes]
    samples, device = attempt.partition.test, attempt.device.in_float32()  # As the exported model computes.

    def count_and_encode(prediction: _Prediction) -> tuple[np.ndarray, bytes]:
        sample, (mask, _) = prediction
        truth = full_mask(attempt.store, sample.masks[attempt.labelset].file)
        return metrics.confusion(truth, mask, len(colors)), encode_mask(mask, colors)

    results = map_ahead(count_and_encode, _predict(segmenter, samples, attempt, device), device.batch_tiles)
    matrices, files = [], {}
    for sample, (matrix, png) in zip(samples, results, strict=True):
        matrices.append(matrix)
        files[f"{sample.image.sha256}.png"] = png
        attempt.progress, attempt.images = len(matrices) / len(samples), len(matrices)
    return np.stack(matrices), attempt.save("masks.zip", _archive(files))


def _predict_labelled_images(segmenter: Segmenter, attempt: Attempt) -> File:
    """Stores the masks and confidences of the validation and training images, and returns that archive."""
    colors = [each.color for each in attempt.dataset.classes]
    samples = [*attempt.partition.val, *attempt.partition.train][:MAX_LABELLED_PREDICTIONS]

    def encode(prediction: _Prediction) -> dict[str, bytes]:
        sample, (mask, confidence) = prediction
        name = sample.image.sha256
        return {f"{name}.png": encode_mask(mask, colors), f"{name}.confidence.png": encode_confidence(confidence)}

    predictions = _predict(segmenter, samples, attempt, attempt.device)
    pairs = map_ahead(encode, predictions, attempt.device.batch_tiles)
    return attempt.save("labelled-masks.zip", _archive({name: png for pair in pairs for name, png in pair.items()}))


def _predict(
    segmenter: Segmenter, samples: Sequence[Sample], attempt: Attempt, device: Device
) -> Iterator[_Prediction]:
    images = map_ahead(lambda sample: full_image(attempt.store, sample.image), samples, device.batch_tiles)
    return zip(samples, segment_images([segmenter], images, device), strict=True)


def _archive(files: dict[str, bytes]) -> bytes:
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return stream.getvalue()
