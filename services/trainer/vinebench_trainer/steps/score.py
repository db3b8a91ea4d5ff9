"""The step that scores a trained model on the test images, at each mask's full resolution."""

import io
import zipfile

import numpy as np

from vinebench.media.mask_files import encode_mask
from vinebench.scoring import metrics
from vinebench.store.records import ScoreRecord, TrainRecord
from vinebench.study.steps import ScoreStep
from vinebench_trainer.images import full_image, full_mask
from vinebench_trainer.segmenter import load_segmenter, segment
from vinebench_trainer.steps.attempt import Attempt


def score(step: ScoreStep, attempt: Attempt) -> ScoreRecord:
    trained = attempt.ledger.record(step.train, TrainRecord)
    device = attempt.device.in_float32()  # As the exported model computes.
    segmenter = load_segmenter(attempt.store, trained, device)
    colors = [each.color for each in attempt.dataset.classes]
    samples = attempt.partition.test
    matrices, archive = [], io.BytesIO()
    with zipfile.ZipFile(archive, "w") as masks:
        for sample in samples:
            predicted, _ = segment([segmenter], full_image(attempt.store, sample.image), device)
            truth = full_mask(attempt.store, sample.masks[step.source.labelset].file)
            matrices.append(metrics.confusion(truth, predicted, trained.classes))
            if (name := f"{sample.image.sha256}.png") not in masks.NameToInfo:
                masks.writestr(name, encode_mask(predicted, colors))
            attempt.progress, attempt.images = len(matrices) / len(samples), len(matrices)
    saved = attempt.save("masks.zip", archive.getvalue())
    return ScoreRecord(**attempt.stamp(), test=np.stack(matrices), masks=saved)
