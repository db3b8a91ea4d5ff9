"""Times every command from start-up to exit, on a small input and a large one.

python -m benchmarks.commands VINEYARD STORE [--only COMMAND,...]

The store holds the finished studies `demo` and `quick`. The largest study is fabricated: 2,000 trials.
"""

import argparse
import csv
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.request import urlopen

import numpy as np

from benchmarks.audit import enlarge
from tests.commandline import command, vinebench
from tests.reporting.studies import FakeStudy
from vinebench.media.images import find_images
from vinebench.store import open_store
from vinebench.store.ledger import Ledger

Case = tuple[str, list[object]]
"""What the input is, and the command's arguments."""

SERVED = {"dashboard": "/_stcore/health", "metrics": "/metrics"}


def cases(vineyard: Path, store: str, scratch: Path) -> Iterator[Case]:
    """In an order in which each finds what it needs."""
    larger, wide, out = scratch / "larger", str(scratch / "wide"), scratch / "out"
    enlarge(vineyard, larger)
    FakeStudy("wide", models=50, labelsets=("BLDO", "OSO"), seeds=range(5)).save(Ledger(open_store(wide)))
    studies = [("15 trials", "demo", store), ("2,000 trials", "wide", wide)]
    yield "", ["--help"]
    yield "one model", ["models", "fpn:resnet18"]
    yield "all", ["models"]
    for title, data in (("405 images", vineyard), ("4,050 images", larger)):
        truth = next(data.glob("Labeled Images/Test/Ground Truth/BLDO*"))
        yield title, ["check", data, "--store", out / "empty"]
        yield title, ["evaluate", truth, "--data", data, "--labelset", "BLDO", "--store", out / "empty"]
    yield "demo, dry", ["run", "demo", "--dry-run", "--store", store]
    yield (
        "5,400 trials, dry",
        [
            "run",
            "full",
            "--dry-run",
            "--seeds",
            ",".join(map(str, range(20))),
            "--data",
            vineyard,
            "--store",
            out / "empty",
        ],
    )
    yield "demo, finished", ["run", "demo", "--store", store]
    for title, name, place in studies:
        yield title, ["results", name, "--store", place]
        yield title, ["report", name, "-o", out / f"report-{name}", "--store", place]
        yield title, ["copy", name, out / f"scores-{name}", "--scores-only", "--store", place]
        yield title, ["gc", "--dry-run", "--store", place]
        yield from ((title, [server, "--store", place]) for server in SERVED)
    for blocks, methods in ((10, 4), (1000, 100)):
        yield f"{blocks:,} × {methods}", ["stats", score_table(scratch / f"{blocks}.csv", blocks, methods)]
    frames = vineyard / "Unlabeled Images"
    for name in ("demo", "quick"):
        yield name, ["copy", name, out / f"copy-{name}", "--store", store]
        yield name, ["suggest", name, "-o", out / f"next-{name}", "--store", store]
        yield name, ["export", name, "-o", out / name, "--store", store]
    yield "one frame", ["predict", out / "quick", find_images(frames)[0], "-o", out / "one"]
    yield "320 frames", ["predict", out / "quick", frames, "-o", out / "all"]


def score_table(file: Path, blocks: int, methods: int) -> Path:
    scores = np.random.default_rng(0).normal(70, 3, (blocks, methods)).round(2)
    with file.open("w", newline="") as table:
        rows = ([f"block{index}", *row] for index, row in enumerate(scores))
        csv.writer(table).writerows([["block", *(f"method{index}" for index in range(methods))], *rows])
    return file


def until_exit(arguments: list[object]) -> float:
    start = time.perf_counter()
    vinebench(*arguments)
    return time.perf_counter() - start


def until_served(arguments: list[object]) -> float:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    start = time.perf_counter()
    with subprocess.Popen(
        command(*arguments, "--port", port), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as server:
        try:
            while server.poll() is None:
                try:
                    urlopen(f"http://127.0.0.1:{port}{SERVED[str(arguments[0])]}").close()
                    return time.perf_counter() - start
                except OSError:
                    time.sleep(0.02)
            sys.exit(f"{arguments[0]} ended")
        finally:
            server.kill()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vineyard", type=Path)
    parser.add_argument("store")
    parser.add_argument("--only", type=lambda names: names.split(","))
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for title, arguments in cases(options.vineyard, options.store, Path(scratch)):
            if options.only and arguments[0] not in options.only:
                continue
            seconds = until_served(arguments) if arguments[0] in SERVED else until_exit(arguments)
            print(f"{seconds:7.2f} s  {arguments[0]:10}{title}", flush=True)


if __name__ == "__main__":
    main()
