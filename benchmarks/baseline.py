"""The authors' recipe in their own libraries, fastai and segmentation-models-pytorch, on their best network.

As in their notebooks, it trains on all labelled training frames and picks its checkpoint by the loss on the test
frames. Their mixed precision needs a GPU. The second phase, which they stop after three epochs without a gain, gets
the four epochs that it takes at the least. Needs `pip install '.[benchmarks]'`.
"""

import argparse
import json
import os
import tempfile
import time

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # Or the import asks PyPI for a newer version.

import albumentations as A
import numpy as np
import segmentation_models_pytorch as smp
import torch
from fastai.vision import all as fastai
from PIL import Image

from vinebench.data.dataset import IGNORE, Sample
from vinebench.data.prepare import prepare
from vinebench.media.images import decode_image
from vinebench.media.mask_files import decode_mask
from vinebench.scoring import metrics
from vinebench.study.partition import DataSource

Pair = tuple[np.ndarray, np.ndarray]

FLIPS = [A.HorizontalFlip(p=1), A.VerticalFlip(p=1)]


class Augment(fastai.ItemTransform):
    split_idx, order = 0, 0
    views = A.Compose(
        [
            A.OneOf([*FLIPS, A.Sequential(FLIPS, p=1)], p=0.5),
            A.Transpose(p=0.5),
            A.Rotate(10, border_mode=4, p=0.4),  # OpenCV's reflection, as for the distortion.
            A.GridDistortion(border_mode=4, p=0.5),
        ],
        seed=2020,
    )

    def encodes(self, pair: tuple[Image.Image, Image.Image]) -> tuple[Image.Image, Image.Image]:
        view = self.views(image=np.array(pair[0]), mask=np.array(pair[1]))
        return fastai.PILImage.create(view["image"]), fastai.PILMask.create(view["mask"])


def trained(train: list[Pair], test: list[Pair], classes: int, folder: str) -> fastai.Learner:
    pairs = train + test
    loaders = fastai.DataBlock(
        blocks=(fastai.ImageBlock, fastai.MaskBlock),
        get_x=lambda index: pairs[index][0],
        get_y=lambda index: pairs[index][1],
        splitter=fastai.IndexSplitter(range(len(train), len(pairs))),
        item_tfms=[Augment(), fastai.Resize(train[0][1].shape)],
        batch_tfms=fastai.Normalize.from_stats(*fastai.imagenet_stats),
    ).dataloaders(range(len(pairs)), bs=4, num_workers=0)
    network = smp.DeepLabV3Plus("tu-resnext50_32x4d", classes=classes)
    loss = fastai.CrossEntropyLossFlat(axis=1, ignore_index=IGNORE)
    learner = fastai.Learner(loaders, network, loss_func=loss, path=folder)
    if torch.cuda.is_available():
        learner.to_fp16()
    with learner.no_bar():
        for epochs, rate in ((20, 1e-3), (4, 1e-7)):
            learner.fit_one_cycle(
                epochs, rate, cbs=[fastai.SaveModelCallback(), fastai.EarlyStoppingCallback(patience=3)]
            )
    return learner


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="vineyard")
    parser.add_argument("--labelset", default="BLDO")
    arguments = parser.parse_args()
    prepared = prepare(arguments.data)
    partition = DataSource(dataset="", labelset=arguments.labelset, protocol="paper").partition(prepared.dataset)
    classes = len(prepared.dataset.classes)

    def read(sample: Sample) -> Pair:
        mask = prepared.read(sample.masks[arguments.labelset].file)
        return decode_image(prepared.read(sample.image)), decode_mask(mask)

    train, test = list(map(read, partition.train)), list(map(read, partition.test))
    fastai.set_seed(2020)
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        learner = trained(train, test, classes, folder)
        seconds = time.perf_counter() - start
    with learner.no_bar():
        predicted = learner.get_preds()[0].argmax(1).byte().numpy()
    matrices = [metrics.confusion(truth, mask, classes) for (_, truth), mask in zip(test, predicted, strict=True)]
    print(
        json.dumps({"seconds": seconds, "threads": torch.get_num_threads(), **metrics.score(np.stack(matrices)).total})
    )


if __name__ == "__main__":
    main()
