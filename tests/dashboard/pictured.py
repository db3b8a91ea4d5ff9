"""A made-up study whose masks, predictions and confusion matrices agree, for tests that look at pictures."""

import io
import zipfile

import numpy as np
from PIL import Image

from tests.reporting.studies import COLORS, FakeStudy
from vinebench.data.dataset import Mask, Sample
from vinebench.media.mask_files import encode_mask
from vinebench.scoring.metrics import confusion
from vinebench.values import File, digest


class PicturedStudy(FakeStudy):
    """`test` maps each image's name to its truth. `predict(model, name, truth)` gives a trial's prediction."""

    def __init__(self, name, test, predict, **settings):
        super().__init__(name, **settings)
        samples = tuple(self.sample(name, truth) for name, truth in test.items())
        self.dataset = self.dataset.model_copy(update={"test": samples})
        for steps in self.trials:
            matrices, members = [], {}
            for sample, truth in zip(samples, test.values(), strict=True):
                predicted = predict(steps.slot.model, sample.name, truth)
                matrices.append(confusion(truth, predicted, len(COLORS)))
                members[f"{sample.image.sha256}.png"] = encode_mask(predicted, COLORS)
            self.amend(steps.score, test=np.stack(matrices), masks=self.archive(members))

    def amend(self, step, **fields):
        self.records[step] = self.records[step].model_copy(update=fields)

    def sample(self, name, truth):
        photo = io.BytesIO()
        Image.fromarray(truth * 40).save(photo, "JPEG", comment=name)
        counts = tuple(confusion(truth, truth, len(COLORS)).diagonal().tolist())
        mask = Mask(file=self.file(encode_mask(truth, COLORS)), digest=digest(name), counts=counts)
        size = {"height": truth.shape[0], "width": truth.shape[1]}
        masks = dict.fromkeys(self.dataset.labelsets, mask)
        return Sample(name=name, image=self.file(photo.getvalue()), masks=masks, run=name, **size)

    def archive(self, members):
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w") as archive:
            for name, data in members.items():
                archive.writestr(name, data)
        return self.file(output.getvalue())

    def file(self, data):
        file = File.blob(data)
        self.files[file.key] = data
        return file
