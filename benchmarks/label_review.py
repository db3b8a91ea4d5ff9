"""How many planted mistakes "Labels worth checking" finds: `python -m benchmarks.label_review DATA FOLDER`.

One object is mislabelled in every second training and validation mask. Three networks are then trained on those masks,
so they can learn the mistakes, as they would a user's. FOLDER keeps the data and the store, for a look at the page.
"""

import sys
from pathlib import Path

import numpy as np
import yaml
from PIL import Image
from scipy import ndimage

from tests.studies import run_without_ray
from vinebench.data.dataset import IGNORE
from vinebench.data.prepare import prepare
from vinebench.media.mask_files import decode_mask
from vinebench.scoring.label_review import review, reviewers
from vinebench.store import open_store
from vinebench.store.ledger import Ledger
from vinebench.study.study_file import Study

MODELS = ["fpn:mobilenetv3_large_100", "linknet:resnet18", "contextnet"]
RECIPE = {"steps": 200, "crop": 128, "lr": 0.004, "validations": 4}
OBJECT_SHARES = (0.005, 0.1)
TEST_IMAGES = 4
"""They play no part here, so a few are enough."""


def plant(mask, classes, random):
    """Gives one object the class around it, as if it were forgotten, or any other class. Returns its pixels."""
    objects = []
    for index in range(classes):
        groups, _ = ndimage.label(mask == index)
        shares = np.bincount(groups.ravel()) / mask.size
        objects += [groups == n for n in range(1, len(shares)) if OBJECT_SHARES[0] <= shares[n] <= OBJECT_SHARES[1]]
    if not objects:
        return None
    chosen = objects[random.integers(len(objects))]
    around = mask[ndimage.binary_dilation(chosen) & ~chosen & (mask != IGNORE)]
    others = [index for index in range(classes) if index != mask[chosen][0]]
    mask[chosen] = np.bincount(around).argmax() if around.size and random.random() < 0.5 else random.choice(others)
    return chosen


def write_mislabelled(source, folder):
    """Copies a dataset's last label set with planted mistakes. Returns their pixels, by the image's checksum."""
    data, random, planted = prepare(source), np.random.default_rng(0), {}
    dataset, labelset = data.dataset, data.dataset.labelsets[-1]
    for split, most in (("train", None), ("val", None), ("test", TEST_IMAGES)):
        for number, sample in enumerate(dataset.labelled(split, labelset)[:most]):
            mask, name = decode_mask(data.read(sample.masks[labelset].file)), Path(sample.name)
            if split != "test" and number % 2 and (pixels := plant(mask, len(dataset.classes), random)) is not None:
                planted[sample.image.sha256] = pixels
            for kind in ("images", "masks"):
                (folder / split / kind).mkdir(parents=True, exist_ok=True)
            (folder / split / "images" / name.name).write_bytes(data.read(sample.image))
            Image.fromarray(mask).save(folder / split / "masks" / f"{name.stem}.png")
    classes = [{"name": c.name, "value": value, "color": list(c.color)} for value, c in enumerate(dataset.classes)]
    settings = {"classes": classes, "ignore": IGNORE, "neighbours": 0, "synthetic": dataset.synthetic}
    (folder / "dataset.yaml").write_text(yaml.safe_dump(settings))
    return planted


def is_planted(region, pixels):
    """Tells whether at least half of a region lies on the planted mistake."""
    painted = np.full(pixels.shape, IGNORE, np.uint8)
    region.paint(painted)
    return pixels[painted != IGNORE].mean() >= 0.5


def main(source, folder):
    planted = write_mislabelled(source, folder / "data")
    ledger = Ledger(open_store(str(folder / "store")))
    options = {"models": MODELS, "methods": ["plain"], "recipe": RECIPE, "time_inference": False}
    results = run_without_ray(Study(name="planted", data=str(folder / "data"), **options), ledger)
    trials = reviewers(results, results.revision.labelsets[0])
    print(*(f"{trial.slot.model}: validation mIoU {trial.val.total['miou']:.1f}" for trial in trials), sep="\n")
    images = list(review(ledger.store, results.dataset, trials))
    regions = [
        (region.pixels, image, key in planted and is_planted(region, planted[key]))
        for image in images
        for key in [image.sample.image.sha256]
        for region in image.regions
    ]
    for split in ("training", "validation"):
        found = {image.sample.name for _, image, hit in regions if hit and image.split == split}
        total = sum(image.sample.image.sha256 in planted for image in images if image.split == split)
        print(f"{split}: {len(found)} of {total} planted mistakes found")
    hits = [hit for *_, hit in sorted(regions, key=lambda each: -each[0])]
    print(f"{sum(hits)} of {len(hits)} regions are planted, and {sum(hits[:10])} of the largest {len(hits[:10])}")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
