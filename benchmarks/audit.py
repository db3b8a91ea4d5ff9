"""Times `vinebench check` on the vineyard data, on ten times as many images, and on data past the limits.

python benchmarks/audit.py VINEYARD_FOLDER
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from vinebench.media.images import find_images

REPEATS = 3
TIMES = 10


def enlarge(source: Path, target: Path) -> None:
    """Each further copy gets new frame numbers and shifted pixels, so that the audit takes none for a duplicate."""
    for path in find_images(source):
        for copy in range(TIMES):
            name = re.sub(r"[0-9]+", lambda match, copy=copy: str(int(match[0]) + 1000 * copy), path.name)
            new = target / path.relative_to(source).with_name(name)
            new.parent.mkdir(parents=True, exist_ok=True)
            if path.suffix == ".png":
                new.symlink_to(path.resolve())
            else:
                Image.fromarray(np.roll(Image.open(path), 60 * copy, axis=1)).save(new, quality=85)


def past_the_limits(target: Path, image: Image.Image, mask: np.ndarray) -> Path:
    for folder, picture in (("images", image), ("masks", Image.fromarray(mask))):
        (target / folder).mkdir(parents=True)
        picture.save(target / folder / "0.png", compress_level=1)
        for number in range(1, 20):
            (target / folder / f"{10 * number}.png").write_bytes(
                (target / folder / "0.png").read_bytes() + bytes(number)
            )
    return target


def measure(title: str, data: Path, store: Path, status: int) -> float:
    seconds, peaks = [], []
    for _ in range(REPEATS):
        start = time.perf_counter()
        command = [sys.executable, "-m", "vinebench_cli", "check", str(data), "--store", str(store)]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, outcome, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(outcome)
        if process.returncode != status:
            sys.exit(f"{title}: status {process.returncode}, not {status}")
        seconds.append(time.perf_counter() - start)
        peaks.append(usage.ru_maxrss / 1024)
    print(f"{title}: {statistics.median(seconds):.1f} s, at most {max(peaks):.0f} MB", flush=True)
    return statistics.median(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("vineyard", type=Path)
    vineyard = parser.parse_args().vineyard
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        store = scratch / "store"
        once = measure("The vineyard data", vineyard, store, 0)
        enlarge(vineyard, scratch / "larger")
        print(f"That is {measure(f'{TIMES} times the images', scratch / 'larger', store, 0) / once:.1f} times as long.")
        numbered = np.kron(np.arange(1200, dtype=np.uint16).reshape(30, 40), np.ones((16, 16), np.uint16))
        measure("1,200 classes", past_the_limits(scratch / "classes", Image.new("L", (640, 480)), numbered), store, 2)
        measure("100 megapixels", past_the_limits(scratch / "big", Image.new("1", (10**4, 10**4)), numbered), store, 2)


if __name__ == "__main__":
    main()
