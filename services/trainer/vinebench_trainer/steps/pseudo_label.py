"""The step that labels the unlabelled images with the mean of its teachers' probabilities."""

import io

import numpy as np
from PIL import Image

from vinebench.media.images import decode_image
from vinebench.media.mask_files import encode_mask
from vinebench.prefetch import map_ahead
from vinebench.store.records import LabelRecord, PseudoLabel, PseudoLabels, TrainRecord
from vinebench.study.steps import LabelStep
from vinebench.values import File
from vinebench_trainer.segmenter import load_segmenter, segment_images
from vinebench_trainer.steps.attempt import Attempt

CONFIDENCE_LEVEL = 17
"""Confidences are kept in steps of 17/255. The finer bits are noise that makes the files several times larger."""


def label(step: LabelStep, attempt: Attempt) -> LabelRecord:
    store, device = attempt.store, attempt.device
    records = [
        attempt.ledger.record(each, TrainRecord).with_geometry(step.geometries.get(each)) for each in step.teachers
    ]
    # A teacher that had seen the validation images would lift its students' scores on them.
    teachers = [load_segmenter(store, record.before_refit(), device) for record in records]
    colors = [each.color for each in attempt.dataset.classes]
    files = list(dict.fromkeys(sample.image for sample in attempt.partition.pool))

    def save(result: tuple[File, tuple[np.ndarray, np.ndarray]]) -> PseudoLabel:
        image, (mask, confidence) = result
        return PseudoLabel(
            mask=attempt.save(f"masks/{image.sha256}.png", encode_mask(mask, colors)),
            confidence=attempt.save(f"confidence/{image.sha256}.png", encode_confidence(confidence)),
            mean_confidence=float(confidence.mean()) / 255,
            counts=tuple(Image.fromarray(mask).histogram()[: len(colors)]),
        )

    images = map_ahead(lambda file: decode_image(store.fetch(file)), files, device.batch_tiles)
    results = zip(files, segment_images(teachers, images, device), strict=True)
    labels = {}
    for file, saved in zip(files, map_ahead(save, results, device.batch_tiles), strict=True):
        labels[file.sha256] = saved
        attempt.progress, attempt.images = len(labels) / len(files), len(labels)
    index = attempt.save("index.json", PseudoLabels(labels=labels).model_dump_json().encode())
    return LabelRecord(**attempt.stamp(), teachers=step.teachers, images=len(labels), index=index)


def encode_confidence(confidence: np.ndarray) -> bytes:
    """Returns a grey PNG of probabilities from 0 to 255."""
    stream = io.BytesIO()
    levels = Image.fromarray(confidence).point(lambda value: round(value / CONFIDENCE_LEVEL) * CONFIDENCE_LEVEL)
    levels.save(stream, "PNG", compress_level=1)
    return stream.getvalue()
