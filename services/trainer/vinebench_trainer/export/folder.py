"""`vinebench export`: chooses a trial, and fills a folder with all that the robot needs."""

import math
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from vinebench.errors import UserError
from vinebench.inference.package import INFO_FILE
from vinebench.inference.runtimes import RUNTIMES
from vinebench.media.images import find_files
from vinebench.output_folder import OutputFolder
from vinebench.scoring.results import Results, ResultsReader, Trial
from vinebench.store.ledger import Ledger
from vinebench.store.records import Hardware
from vinebench_trainer.export import wheel
from vinebench_trainer.export.build import WEIGHTS_FILE, Build, Builder, tiles_per_image
from vinebench_trainer.export.card import model_card
from vinebench_trainer.hardware import Machine
from vinebench_trainer.selection import ranked_trials, trial_by_id

TIMING_NOISE = 1.2
"""A model that the study timed at more than this many times the limit is not even tried."""


def export(
    ledger: Ledger,
    study: str,
    output: Path,
    *,
    trial_id: str | None = None,
    labelset: str | None = None,
    class_name: str | None = None,
    max_latency_ms: float | None = None,
    say: Callable[[str], None] = lambda line: None,
) -> Build:
    """Exports the best trial on validation whose default runtime, on this machine, is within the limit.

    A trial that misses a class is taken only if none that finds them all is fast enough.
    """
    if max_latency_ms is not None and not max_latency_ms > 0:
        raise UserError("--max-latency-ms must be above 0.")
    reader = ResultsReader(ledger, study)
    if trial_id is None:
        results = reader.read()
        trials = ranked_trials(results, labelset, class_name, say)
    else:
        results, trial = trial_by_id(reader, trial_id)
        if class_name or (labelset and labelset.casefold() != trial.slot.labelset.casefold()):
            raise UserError(f"--trial already chooses {trial.slot}. Omit --class and --labelset, or --trial.")
        trials = [trial]
    OutputFolder(output, "export")  # Refuses now, and not after minutes of work.
    with tempfile.TemporaryDirectory(prefix="vinebench-export-") as scratch:
        builder, build = _first_within(ledger, results, trials, max_latency_ms or math.inf, Path(scratch), say)
        # Only now, when every choice is made, are the test images read.
        card = model_card(build, builder.test_scores(build.default), builder.at_thresholds(build.default))
        OutputFolder(output, "export").replace_all(_files(ledger, build, card))
    return build


def _first_within(
    ledger: Ledger, results: Results, trials: list[Trial], limit: float, scratch: Path, say: Callable[[str], None]
) -> tuple[Builder, Build]:
    """Builds the trials in turn, and returns the first that needs at most `limit` milliseconds per image."""
    machine = Machine.here().hardware()
    at_best = {trial.slot.model: _studied_ms(results, trial, machine) for trial in trials}
    too_slow = {model: time for model, time in at_best.items() if time > limit * TIMING_NOISE}
    missed: dict[str, float] = {}
    for trial in _distinct(trials):
        model = trial.slot.model
        if model in too_slow:
            continue
        say(f"Exporting trial {trial.id}: {trial.slot}.")
        (folder := scratch / trial.id).mkdir()
        builder = Builder(ledger.store, results, trial, machine, folder)
        build = builder.build(say)
        if build.latency_ms <= limit:
            return builder, build
        say(f"Too slow: {build.latency_ms:.1f} ms with {RUNTIMES[build.default].title}.")
        shutil.rmtree(folder)
        missed[model] = min(build.latency_ms, missed.get(model, math.inf))
        # Otherwise other weights of this model may fare better with a faster runtime.
        if all(measured.median_ms > limit for measured in build.info.runtimes.values()):
            too_slow[model] = build.latency_ms
    model, time = min((too_slow | missed).items(), key=lambda item: item[1])
    raise UserError(
        f"No trial runs within {limit:g} ms on this machine. The nearest is {model}, at {time:.1f} ms. "
        "Raise --max-latency-ms, or add a smaller model to the study."
    )


def _distinct(trials: list[Trial]) -> Iterator[Trial]:
    """Yields one trial for each set of weights, which two methods can share."""
    seen = set()
    for trial in trials:
        if trial.steps.train not in seen:
            seen.add(trial.steps.train)
            yield trial


def _studied_ms(results: Results, trial: Trial, machine: list[Hardware]) -> float:
    """Returns the model's best time per image in the study, or 0 if the study did not time it on this hardware."""
    assert trial.train is not None
    geometry, exported = trial.train.geometry, {runtime.title for runtime in RUNTIMES.values()}
    times = [
        timing.median_ms
        for record in results.timings_of(trial.slot.model)
        if record.hardware in machine and (record.height, record.width) == (geometry.height, geometry.width)
        for timing in record.timings
        if timing.runtime in exported
    ]
    return min(times) * tiles_per_image(results, trial) if times else 0


def _files(ledger: Ledger, build: Build, card: str) -> Iterator[tuple[str, bytes]]:
    assert build.trial.train is not None
    yield from ((file.name, file.read_bytes()) for file in find_files(build.folder))
    yield WEIGHTS_FILE, ledger.store.fetch(build.trial.train.weights)
    yield wheel.file_name(), wheel.build()
    yield "requirements.txt", wheel.requirements("onnxruntime").encode()
    yield "requirements-gpu.txt", wheel.requirements("onnxruntime-gpu").encode()
    yield "README.md", card.encode()
    yield INFO_FILE, build.info.model_dump_json(indent=2).encode()  # Last: a folder without it is no export.
