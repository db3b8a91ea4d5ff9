"""The share of a study's wall time that goes to anything but training, labelling and scoring.

Runs 12 trials (3 models × 4 methods) on the generated sample through `vinebench run`, from start-up to the verdict.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from vinebench.store import open_store
from vinebench.store.ledger import Ledger
from vinebench.store.records import Record
from vinebench_trainer.hardware import Machine

STUDY = {
    "data": "sample",
    "models": ["fpn:resnet18", "unet:resnet18", "manet:resnet18"],
    "methods": ["plain", "pseudolabel", "distillation", "model_distillation"],
    "labelsets": "first",
    "time_inference": False,
    "resources": {"cpus": 1},
}


def busy_seconds(records: list[Record]) -> float:
    """Returns the time during which at least one step ran."""
    total, covered = 0.0, 0.0
    for start, end in sorted((each.finished.timestamp() - each.seconds, each.finished.timestamp()) for each in records):
        total += max(0.0, end - max(start, covered))
        covered = max(covered, end)
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=170, help="choose them so that a trial takes about 30 s")
    recipe = {"steps": parser.parse_args().steps, "batch_size": 4, "crop": 128}
    with tempfile.TemporaryDirectory() as folder:
        study, store = Path(folder, "overhead.yaml"), str(Path(folder, "store"))
        study.write_text(yaml.safe_dump(STUDY | {"recipe": recipe}))
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "vinebench_cli", "run", study, "--store", store, "--json"], check=True)
        wall = time.perf_counter() - start
        ledger = Ledger(open_store(store))
        records = list(ledger.records(ledger.manifest("overhead").step_ids).values())
    trained = [record.seconds for record in records if record.kind == "train"]
    cores = Machine.here().cpus
    print(f"{wall:.0f} s in all; {len(trained)} trainings of {sum(trained) / len(trained):.0f} s on average")
    print(f"No step runs during {1 - busy_seconds(records) / wall:.1%} of the wall time")
    print(f"Of the {cores} cores' time, {1 - sum(each.seconds for each in records) / wall / cores:.1%} goes to no step")


if __name__ == "__main__":
    main()
