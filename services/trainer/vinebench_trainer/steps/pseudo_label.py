"""The step that labels the unlabelled images with the mean of its teachers' probabilities."""

import io

import numpy as np
from PIL import Image

from vinebench.media.images import decode_image
from vinebench.media.mask_files import encode_mask
from vinebench.store.records import LabelRecord, PseudoLabel, PseudoLabels, TrainRecord
from vinebench.study.steps import LabelStep
from vinebench_trainer.segmenter import load_segmenter, segment
from vinebench_trainer.steps.attempt import Attempt

CONFIDENCE_LEVEL = 17
"""Confidences are kept in steps of 17/255. The finer bits are noise that makes the files several times larger."""


def label(step: LabelStep, attempt: Attempt) -> LabelRecord:
    records = [attempt.ledger.record(teacher, TrainRecord) for teacher in step.teachers]
    # A teacher that had seen the validation images would lift its students' scores on them.
    held_out = [record.model_copy(update={"weights": record.held_out_weights or record.weights}) for record in records]
    teachers = [load_segmenter(attempt.store, record, attempt.device) for record in held_out]
    colors = [each.color for each in attempt.dataset.classes]
    images = list(dict.fromkeys(sample.image for sample in attempt.partition.pool))
    labels = {}
    for image in images:
        mask, confidence = segment(teachers, decode_image(attempt.store.fetch(image)), attempt.device)
        labels[image.sha256] = PseudoLabel(
            mask=attempt.save(f"masks/{image.sha256}.png", encode_mask(mask, colors)),
            confidence=attempt.save(f"confidence/{image.sha256}.png", _confidence_png(confidence)),
            mean_confidence=float(confidence.mean()) / 255,
        )
        attempt.progress, attempt.images = len(labels) / len(images), len(labels)
    index = attempt.save("index.json", PseudoLabels(labels=labels).model_dump_json().encode())
    return LabelRecord(**attempt.stamp(), teachers=step.teachers, images=len(labels), index=index)


def _confidence_png(confidence: np.ndarray) -> bytes:
    stream = io.BytesIO()
    levels = Image.fromarray(confidence).point(lambda value: round(value / CONFIDENCE_LEVEL) * CONFIDENCE_LEVEL)
    levels.save(stream, "PNG", compress_level=1)
    return stream.getvalue()
