"""What `vinebench predict` adds to an exported model: time, memory on long videos, and any change in the scores."""

import argparse
import itertools
import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av

from vinebench.inference import Predictor
from vinebench.inference.runtimes import RUNTIMES
from vinebench.media.frames import read_image
from vinebench.media.images import find_images
from vinebench.scoring.results import ResultsReader
from vinebench.store import open_store
from vinebench.store.ledger import Ledger

SHORT_VIDEO_FRAMES = 50
_PEAK = """
import sys
from vinebench.inference import Predictor, predict_files
from vinebench_trainer.latency.stopwatch import peak_resident_bytes
predict_files(Predictor(sys.argv[1]), sys.argv[2], sys.argv[3], overlays=True)
print(peak_resident_bytes() / 2**20)
"""


def python(*arguments: object) -> str:
    return subprocess.check_output([sys.executable, *map(str, arguments)], text=True)


def rate(options: argparse.Namespace, scratch: Path) -> None:
    """Compares the command with the model alone, which runs half of the frames before it and half after it."""
    predictor, paths = Predictor(options.export), find_images(options.images)
    frames = [read_image(path) for path in paths]

    def bare(some: list) -> float:
        predictor.segment_pixels(some[0])
        start = time.perf_counter()
        for frame in some:
            predictor.segment_pixels(frame)
        return time.perf_counter() - start

    model = bare(frames[::2])
    start = time.perf_counter()
    said = python("-m", "vinebench_cli", "predict", options.export, options.images, "-o", scratch)
    command = time.perf_counter() - start
    model += bare(frames[1::2])
    bare_rate, running_rate = len(frames) / model, float(re.findall(r"at ([0-9.]+) per second", said)[0])
    print(f"{len(frames)} frames with {RUNTIMES[predictor.runtime].title}, in frames per second:")
    print(f"Bare model, one whole frame at a time: {bare_rate:.1f}.")
    print(f"The command, once the model is loaded: {running_rate:.1f}, or {running_rate / bare_rate:.0%}.")
    print(f"The command, start-up included: {len(frames) / command:.1f}, or {model / command:.0%}.")


def memory(options: argparse.Namespace, scratch: Path) -> None:
    paths = find_images(options.images)
    for count in (SHORT_VIDEO_FRAMES, 10 * SHORT_VIDEO_FRAMES):
        video = scratch / f"{count}.mp4"
        with av.open(str(video), "w") as container:
            stream = container.add_stream("libx264", rate=5, options={"preset": "ultrafast"})
            stream.height, stream.width, _ = read_image(paths[0]).shape
            for path in itertools.islice(itertools.cycle(paths), count):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(read_image(path), format="rgb24")))
            container.mux(stream.encode())
        peak = float(python("-c", _PEAK, options.export, video, scratch / video.stem))
        print(f"{count} frames, with overlays: a peak of {peak:.0f} MB.")


def scores(options: argparse.Namespace, scratch: Path) -> None:
    predictor = Predictor(options.export)
    results = ResultsReader(Ledger(open_store(options.store)), predictor.info.study).read()
    trial = next(each for each in results.trials if each.id == predictor.info.trial)
    assert trial.test is not None
    python("-m", "vinebench_cli", "predict", options.export, options.images, "-o", scratch)
    data = ["--data", options.data or results.study.data, "--labelset", trial.slot.labelset]
    found = json.loads(python("-m", "vinebench_cli", "evaluate", scratch / "masks", *data, "--json"))
    for metric in ("msa", "miou", "pixel_accuracy"):
        print(f"{metric}: {trial.test.total[metric]:.2f} in the study, {found[metric]:.2f} from predict.")


def main() -> None:
    checks = {check.__name__: check for check in (rate, memory, scores)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    parser.add_argument("export", type=Path)
    parser.add_argument("images", type=Path, help="Frames of the model's own size. For `scores`, the test images.")
    parser.add_argument("--store", default="vinebench-store")
    parser.add_argument("--data")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        checks[options.check](options, Path(scratch))


if __name__ == "__main__":
    main()
