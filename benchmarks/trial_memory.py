"""The peak memory of a trial that trains on a large pool of unlabelled 640×480 frames."""

import argparse
import io
import resource
import tempfile
from pathlib import Path

from PIL import Image

from vinebench.data.builtin.sample import write_sample
from vinebench.data.prepare import prepare
from vinebench.store import open_store
from vinebench.store.ledger import Ledger
from vinebench.study.planner import Planner
from vinebench.study.study_file import Study
from vinebench.values import File
from vinebench_trainer.steps.execute import run_step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=20_000)
    parser.add_argument("--steps", type=int, default=500, help="each reads 4 new frames; 1 GB of cache holds 1,165")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        data = prepare(str(write_sample(Path(folder, "data"), train=8, test=4, unlabeled=4, size=(480, 640))))
        ledger = Ledger(open_store(f"{folder}/store"))
        ledger.publish(data.dataset, data.read)
        first, jpeg = data.dataset.unlabeled[0], io.BytesIO()
        Image.open(io.BytesIO(data.read(first.image))).save(jpeg, "JPEG", quality=10)
        pool = []
        for number in range(options.frames):
            frame = jpeg.getvalue() + b"%d" % number  # Decoders ignore the tail, but it makes each a file of its own.
            image = ledger.store.save(File.blob(frame).key, frame)
            pool.append(first.model_copy(update={"name": f"{number}.jpg", "image": image}))
        dataset = data.dataset.model_copy(update={"unlabeled": tuple(pool)})
        ledger.publish(dataset, data.read)
        recipe = {"steps": options.steps, "crop": 64, "validations": 1}
        study = Study(name="memory", models="contextnet", methods="consistency", labelsets="first", recipe=recipe)
        run_step(Planner(study, dataset).plan({}).ready[0].steps[0], ledger)
    print(f"{options.frames} frames: peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    main()
