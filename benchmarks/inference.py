"""Exported models against the same weights in eager PyTorch on the CPU. The sides run in turn, frame by frame."""

import argparse
import statistics
import time
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch

from vinebench.inference import Predictor
from vinebench.inference.runtimes import INT8_FILE, ONNX_FILE, RUNTIMES, Infer, usable_runtimes
from vinebench.media.tiling import Geometry
from vinebench.scoring.results import ResultsReader
from vinebench.store import open_store
from vinebench.store.ledger import Ledger
from vinebench_trainer import models
from vinebench_trainer.device import Device
from vinebench_trainer.export.graph import write_onnx
from vinebench_trainer.hardware import Machine
from vinebench_trainer.latency.sample_tiles import sample_tiles
from vinebench_trainer.models.architectures.registry import ARCHITECTURES
from vinebench_trainer.segmenter import Segmenter
from vinebench_trainer.selection import rebuild, trial_by_id

FRAME = Geometry(scale=1, height=480, width=640)
MODELS = [f"{name}:{each.example}" if each.example else name for name, each in ARCHITECTURES.items()]
EAGER = "eager"
PAUSE_SECONDS = 0.03
"""Lets one side's threads stop spinning before the next side runs."""


def eager(network: models.Network, layout: torch.memory_format, bfloat16: bool = False) -> Infer:
    """Returns the network as smp builds and runs it, between normalisation and arg-max."""
    network = deepcopy(network).eval().to(memory_format=layout)  # type: ignore[call-overload]

    @torch.inference_mode()
    @torch.autocast("cpu", torch.bfloat16, enabled=bfloat16)
    def infer(images: np.ndarray) -> list[np.ndarray]:
        pixels = torch.from_numpy(images).permute(0, 3, 1, 2).contiguous(memory_format=layout) / 255
        return [network(pixels).max(1).indices.byte().numpy()]

    return infer


def race(sides: dict[str, Infer], frames: list[np.ndarray]) -> dict[str, float]:
    """Returns each side's median in milliseconds. The first frame is the warm-up."""
    times: dict[str, list[float]] = {name: [] for name in sides}
    for frame in frames:
        for name, infer in sides.items():
            time.sleep(PAUSE_SECONDS)
            start = time.perf_counter()
            infer(frame)
            times[name].append(1000 * (time.perf_counter() - start))
    return {name: statistics.median(each[1:]) for name, each in times.items()}


def trained(options: argparse.Namespace) -> None:
    predictor, ledger = Predictor(options.export), Ledger(open_store(options.store))
    results, trial = trial_by_id(ResultsReader(ledger, predictor.info.study), predictor.info.trial)
    network = rebuild(ledger.store, results, trial, Device(torch.device("cpu"), None)).network
    assert predictor.info.geometry.scale == 1, "The eager side does not shrink images."
    sides = {
        EAGER: eager(network, torch.contiguous_format),
        "eager, channels last": eager(network, torch.channels_last),
        "eager, channels last, BF16": eager(network, torch.channels_last, bfloat16=True),
    } | {RUNTIMES[name].title: RUNTIMES[name].load(options.export) for name in predictor.info.runtimes}
    frames = sample_tiles(ledger.store, results.dataset.train, predictor.info.geometry, options.runs + 1)
    times = race(sides, frames)
    print(f"{trial.slot.model}. The export's default is {RUNTIMES[predictor.runtime].title}.")
    for name, milliseconds in times.items():
        print(f"| {name} | {milliseconds:.0f} ms | {times[EAGER] / milliseconds:.1f}× |")


def random_models(options: argparse.Namespace) -> Iterator[tuple[str, Path, models.Network]]:
    for model in options.models or MODELS:
        torch.manual_seed(0)
        yield model, options.folder / model.replace(":", "-"), models.build(model, 5, pretrained=False).eval()


def noise(count: int) -> list[np.ndarray]:
    return list(np.random.default_rng(0).integers(256, size=(count, 1, FRAME.height, FRAME.width, 3), dtype=np.uint8))


def prepare(options: argparse.Namespace) -> None:
    from vinebench_trainer.export.quantise import write_int8

    for model, folder, network in random_models(options):
        print(model, flush=True)
        folder.mkdir(parents=True, exist_ok=True)
        write_onnx(Segmenter(network, FRAME), folder / ONNX_FILE)
        write_int8(folder, noise(1))


def architectures(options: argparse.Namespace) -> None:
    """Random weights cannot show which runtime is accurate enough, so the ratio is given with and without INT8."""
    runtimes = usable_runtimes("cpu")
    print(f"| model | {EAGER} | {' | '.join(runtimes)} | best float | int8 |")
    best = []
    for model, folder, network in random_models(options):
        assert (folder / INT8_FILE).exists(), "Run `prepare` first."
        exported = {name: RUNTIMES[name].load(folder) for name in runtimes}
        times = race({EAGER: eager(network, torch.contiguous_format)} | exported, noise(options.runs + 1))
        best_float = min(times[name] for name in runtimes if name != "int8")
        ratios = [f"{times[EAGER] / each:.1f}×" for each in (best_float, times["int8"])]
        print(f"| {' | '.join([model, *(f'{each:.1f}' for each in times.values()), *ratios])} |", flush=True)
        best.append(times[EAGER] / min(times[name] for name in runtimes))
    print(
        f"With each model's fastest runtime: at least {min(best):.1f}×, and a median of {statistics.median(best):.1f}×."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    one = commands.add_parser("trained", help="Time an export against its trial's weights.")
    one.add_argument("export", type=Path)
    one.add_argument("--store", default="vinebench-store")
    one.add_argument("--runs", type=int, default=15)
    one.set_defaults(run=trained)
    for run, about in ((prepare, "Export every architecture, with random weights."), (architectures, "Time those.")):
        many = commands.add_parser(run.__name__, help=about)
        many.add_argument("folder", type=Path)
        many.add_argument("models", nargs="*")
        many.add_argument("--runs", type=int, default=5)
        many.set_defaults(run=run)
    options = parser.parse_args()
    machine = Machine.here()
    print(f"{machine.cpu}, {torch.get_num_threads()} threads")
    options.run(options)


if __name__ == "__main__":
    main()
