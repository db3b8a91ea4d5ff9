"""`vinebench suggest`: picks the unlabelled frames on which the teachers disagree most, spread over the videos."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vinebench.data.cvat_archive import cvat_archive, file_names
from vinebench.data.dataset import Sample
from vinebench.errors import UserError
from vinebench.media.images import decode_image, natural_order
from vinebench.media.mask_files import decode_mask
from vinebench.output_folder import OutputFolder
from vinebench.reporting.table import Table
from vinebench.scoring.results import Results, ResultsReader, Trial
from vinebench.store.ledger import Ledger
from vinebench.store.records import PseudoLabel
from vinebench.study.methods import ENSEMBLE_SIZE, PLAIN
from vinebench.text import Cell
from vinebench_trainer.device import Device
from vinebench_trainer.latency.sample_tiles import evenly
from vinebench_trainer.segmenter import segment
from vinebench_trainer.selection import ranked_trials, rebuild

ARCHIVE = "cvat.zip"
MAX_PICKS = 1000
MAX_CANDIDATES = 5000
"""Of a larger pool, only this many evenly spaced frames are ranked."""
MIN_GAP = 2


@dataclass(frozen=True)
class Suggestion:
    sample: Sample
    video: str
    disagreement: float
    """The percentage of pixels on which two teachers differ, averaged over all pairs."""


def suggest(
    ledger: Ledger,
    study: str,
    output: Path,
    count: int,
    *,
    labelset: str | None = None,
    say: Callable[[str], None] = lambda line: None,
) -> Table:
    """Picks `count` images to label, writes them and their archive for CVAT to `output`, and returns their table."""
    if not 1 <= count <= MAX_PICKS:
        raise UserError(f"Ask for 1 to {MAX_PICKS} frames.")
    results = ResultsReader(ledger, study).read()
    pool = list({sample.image: sample for sample in reversed(results.dataset.unlabeled)}.values())
    if not pool:
        raise UserError("The study's dataset has no unlabelled images. Add some, and run the study again.")
    pool = evenly(sorted(pool, key=lambda sample: natural_order(sample.name)), MAX_CANDIDATES)
    trials = teachers(ranked_trials(results, labelset, None, say))
    OutputFolder(output, "suggest")  # Refuses now, and not after minutes of work.
    device = Device.best()
    ensemble = [rebuild(ledger.store, results, trial, device) for trial in trials]
    names = ", ".join(str(trial.slot) for trial in trials)
    compared = f"the teachers {names}" if len(trials) > 1 else f"{names} on each frame and on its mirror image"
    say(f"Ranking {len(pool)} unlabelled frames by comparing {compared}.")
    stored = [_stored_labels(ledger, results, trial) for trial in trials]
    candidates = []
    for sample, video in zip(pool, videos(pool, results.dataset.neighbours), strict=True):
        image, key = decode_image(ledger.store.fetch(sample.image)), sample.image.sha256
        masks = [
            decode_mask(ledger.store.fetch(labels[key].mask)) if key in labels else segment([teacher], image, device)[0]
            for teacher, labels in zip(ensemble, stored, strict=True)
        ]
        if len(masks) == 1:  # A lone teacher should see the same things in the mirror image.
            masks.append(segment(ensemble, image[:, ::-1].copy(), device)[0][:, ::-1])
        candidates.append(Suggestion(sample, video, disagreement(masks)))
        if len(candidates) % 50 == 0:
            say(f"{len(candidates)} of {len(pool)} frames.")
    picks = spread(candidates, count)
    files = dict(zip(file_names([pick.sample for pick in picks]), picks, strict=True))
    rows: list[list[Cell]] = [[name, pick.sample.name, pick.video, pick.disagreement] for name, pick in files.items()]
    note = f"Disagreement is the percentage of pixels that differ when comparing {compared}."
    table = Table("Frames to label next", ["image", "source", "video", "disagreement"], rows, note)

    def labelled() -> Iterator[tuple[str, bytes, np.ndarray]]:
        for name, pick in files.items():
            data = ledger.store.fetch(pick.sample.image)
            yield name, data, segment(ensemble, decode_image(data), device)[0]

    about = f"These masks are model-labelled, by {names}. Nobody has checked them: correct them before you train.\n"
    written = [
        (ARCHIVE, cvat_archive(results.dataset.classes, labelled(), about)),
        ("ranking.csv", table.csv().encode()),
    ]
    images = ((f"images/{name}", ledger.store.fetch(pick.sample.image)) for name, pick in files.items())
    OutputFolder(output, "suggest").replace_all(itertools.chain(images, written))
    return table


def teachers(ranked: list[Trial]) -> list[Trial]:
    """Returns the best plain trial of each of the best models, and further seeds only if models are too few."""
    plain = [trial for trial in ranked if trial.slot.method == PLAIN] or ranked
    best = {trial.slot.model: trial.id for trial in reversed(plain)}
    return sorted(plain, key=lambda trial: trial.id != best[trial.slot.model])[:ENSEMBLE_SIZE]


def _stored_labels(ledger: Ledger, results: Results, teacher: Trial) -> dict[str, PseudoLabel]:
    """Returns the pseudo-labels that the study made with this teacher alone, unless it was refitted afterwards."""
    assert teacher.train is not None
    alone = (teacher.train.id,)
    record = next((trial.labels for trial in results.trials if trial.labels and trial.labels.teachers == alone), None)
    return ledger.pseudo_labels(record) if record and not teacher.train.held_out_weights else {}


def disagreement(masks: Sequence[np.ndarray]) -> float:
    """Returns the percentage of pixels on which two of the masks differ, averaged over all pairs."""
    return 100 * float(np.mean([np.mean(one != other) for one, other in itertools.combinations(masks, 2)]))


def videos(samples: Sequence[Sample], neighbours: int | None) -> list[str]:
    """Returns the video of each sample: its series, which the members of a group share. A single photo is its own.

    `neighbours` is the dataset's. Where that is None no series were recorded, and the paths stand in for them.
    """

    def series(sample: Sample) -> str:
        if neighbours is None:
            return re.sub(r"[0-9]+(?=[^0-9/]*$)", "*", sample.name)
        return sample.series or sample.name

    by_run: dict[str, str] = {}
    return [by_run.setdefault(each.run, series(each)) for each in samples]


def spread(candidates: Sequence[Suggestion], count: int) -> list[Suggestion]:
    """Picks one frame at a time, from candidates that stand in their videos' order.

    A frame's disagreement is divided by one more than the picks from its video. Frames close to a pick come last.
    """
    scores = np.array([each.disagreement for each in candidates]) + 1e-9
    _, video = np.unique([each.video for each in candidates], return_inverse=True)
    taken = np.zeros(len(candidates))
    crowding = np.zeros(len(candidates))
    picks = []
    for _ in range(min(count, len(candidates))):
        best = np.lexsort((-scores / (1 + taken), crowding))[0]
        frames = np.flatnonzero(video == video[best])
        gap = max(MIN_GAP, len(frames) // (2 * count))
        distance = np.abs(np.arange(len(frames)) - frames.searchsorted(best))
        crowding[frames] = np.maximum(crowding[frames], gap + 1 - distance)
        crowding[best] = np.inf
        taken[frames] += 1
        picks.append(candidates[best])
    return picks
