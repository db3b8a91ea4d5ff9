"""Studies on data that is unlike the vineyard's."""

import shutil

import numpy as np
from PIL import ExifTags, Image

from tests.shapes import save_pair, scene
from tests.studies import run_without_ray, tiny_study
from vinebench.scoring.results import ResultsReader


def test_eight_megapixel_photos_with_exif_rotation(tmp_path, new_ledger):
    for kind in ("images", "masks"):
        (tmp_path / kind).mkdir()
    for number, (orientation, stored_turn) in enumerate([(6, 90), (3, 180), (8, 270), (6, 90)]):
        image, mask = (Image.fromarray(each).resize((3264, 2448), Image.NEAREST) for each in scene(number))
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        image.rotate(stored_turn, expand=True).save(tmp_path / f"images/IMG_{number}0.JPG", exif=exif)
        mask.save(tmp_path / f"masks/IMG_{number}0_mask.png")
    recipe = {"steps": 60, "image_side": 256, "crop": 96, "validations": 1}
    results = run_without_ray(tiny_study(tmp_path, recipe), new_ledger())
    (trial,) = results.trials
    assert trial.score.test.sum() == len(results.dataset.test) * 3264 * 2448
    assert trial.test.total["miou"] > 85


def test_five_labelled_images_of_mixed_sizes_and_two_classes(tmp_path, new_ledger):
    for number, size in enumerate([(21, 33), (150, 97), (64, 64), (45, 211), (70, 50)]):
        save_pair(tmp_path, 10 * number, size=size, classes=2)
    results = run_without_ray(tiny_study(tmp_path, {"steps": 60, "batch_size": 8, "crop": 320}), new_ledger())
    (trial,) = results.trials
    assert trial.score.test.sum() == sum(sample.width * sample.height for sample in results.dataset.test)
    assert trial.test.total["miou"] > 85
    assert "no unlabelled images" in results.revision.skipped["distillation"]


def test_more_labels_keep_the_test_images_and_the_earlier_results(tmp_path, new_ledger):
    ledger, data = new_ledger(), tmp_path / "data"
    for number in range(10):
        save_pair(data, 10 * number)
    before = run_without_ray(tiny_study(data), ledger)
    for number in range(10, 20):
        save_pair(data, 10 * number)
    after = run_without_ray(tiny_study(data), ledger)
    assert {each.name for each in after.dataset.test} > {each.name for each in before.dataset.test}
    assert after.dataset.classes == before.dataset.classes
    assert len(after.dataset.train) > len(before.dataset.train)

    shutil.rmtree(data)
    (earlier,) = ResultsReader(ledger, "TINY").read_earlier()
    assert "From earlier data" in earlier.caveats[0]
    assert np.array_equal(earlier.trials[0].score.test, before.trials[0].score.test)
    assert earlier.trials[0].id != after.trials[0].id
