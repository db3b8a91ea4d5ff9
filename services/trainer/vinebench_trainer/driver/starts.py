"""Finds the trained weights that `start_from` names, and refuses those that have seen the images they are scored on."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from vinebench.data.dataset import Dataset
from vinebench.errors import UserError
from vinebench.inference.package import ModelInfo
from vinebench.scoring.lineage import already_seen, seen_by_start, seen_images
from vinebench.scoring.results import ResultsReader
from vinebench.store import Lost
from vinebench.store.ledger import Ledger
from vinebench.store.manifest import Revision, Start
from vinebench.study.slots import SlotGrid
from vinebench.study.study_file import Study, is_trial_id, typed_path
from vinebench.text import counted, fold, listed
from vinebench.values import File, digest, sha256


@dataclass(frozen=True)
class _Trained:
    """A trained model, wherever it was found."""

    title: str
    network: str
    version: int
    class_names: Sequence[str]
    seen: frozenset[str]
    weights_sha256: str
    read_weights: Callable[[], bytes]

    def seen_json(self) -> bytes:
        return json.dumps(sorted(self.seen)).encode()


class StartFinder:
    def __init__(self, study: Study, dataset: Dataset, ledger: Ledger, previous: Revision | None) -> None:
        """`previous` is the study as it last ran. Its starts stand in for a trial or an export that is gone."""
        self._study = study
        self._dataset = dataset
        self._ledger = ledger
        self._earlier = {start.reference: start for start in previous.starts.values()} if previous else {}
        self._previous_dataset = previous.dataset if previous else None
        self._found: dict[str, _Trained] = {}
        self._references: dict[str, str] = {}
        for model in study.lineup().everyone:
            if reference := model.start_from or study.start_from:
                trained = self._find(reference)
                if trained.network == model.name:
                    self._references[model.title] = reference
                elif model.start_from:
                    raise UserError(
                        f"{model.name} cannot start from {trained.title}, whose network is {trained.network}. "
                        f"Write `name: {trained.network}`, or start from a trial of {model.name}."
                    )
        if study.start_from and (trained := self._find(study.start_from)).network not in study.model_names:
            raise UserError(
                f"`start_from` names {trained.title}, whose network is {trained.network}. List that under `models`."
            )
        self.starts = {model: self._start(reference) for model, reference in self._references.items()}
        """By model."""

    def refuse_leaks(self, grid: SlotGrid) -> None:
        parts = {images.source: images.partition for images in grid.images.values()}.values()
        for trained in map(self._find, dict.fromkeys(self._references.values())):
            for split, title in (("test", "test"), ("val", "validation")):
                held = {sample.name: sample for part in parts for sample in getattr(part, split)}
                if leaked := already_seen(held.values(), trained.seen, self._dataset):
                    fix = (
                        "Start from a model that has not, such as a `plain` trial without `refit`, or change the split"
                    )
                    if split == "val" and self._study.folds:
                        fix = "With `folds`, every training image is validated on, so leave `folds` or `start_from` out"
                    raise UserError(
                        f"Cannot start from {trained.title}. Itself or through its teachers or its own start, it has "
                        f"trained on {counted(len(leaked), f'{title} image')} of this study, which would flatter the "
                        f"scores: {listed([sample.name for sample in leaked], 4)}. {fix}."
                    )

    def store_files(self) -> None:
        """Gives the study its own copy of each start, so that it outlives the trial or export that it came from."""
        store = self._ledger.store
        for reference in dict.fromkeys(self._references.values()):
            trained, start = self._find(reference), self._start(reference)
            for file, read in ((start.weights, trained.read_weights), (start.seen_images, trained.seen_json)):
                try:
                    store.fetch(file)
                except Lost:
                    store.put(file.key, read())

    def _start(self, reference: str) -> Start:
        trained = self._find(reference)
        old_index = {fold(name): index for index, name in enumerate(trained.class_names)}
        return Start(
            reference=_short(reference),
            title=trained.title,
            network=trained.network,
            version=trained.version,
            weights=File(key=f"blobs/{trained.weights_sha256}", sha256=trained.weights_sha256),
            class_names=tuple(trained.class_names),
            class_sources=tuple(old_index.get(fold(name)) for name in self._dataset.class_names),
            seen_images=File.blob(trained.seen_json()),
        )

    def _find(self, reference: str) -> _Trained:
        if reference not in self._found:
            folder = typed_path(reference)
            found: _Trained | None
            if folder.exists():
                found = self._in_export(folder)
            else:
                found = (self._in_store(reference.lower()) if is_trial_id(reference) else None) or self._kept(reference)
            if found is None:
                raise UserError(
                    f"`start_from` names '{reference}', which is neither an export's folder nor a finished trial in "
                    f"{self._ledger.store.url}. `vinebench results NAME --format csv` lists a study's trial ids."
                )
            self._found[reference] = found
        return self._found[reference]

    def _in_export(self, folder: Path) -> _Trained:
        info = ModelInfo.read(folder)
        # A study that was exported over its own start goes on from that export only once its data has changed.
        is_resumed = fold(info.study) == fold(self._study.name) and self._previous_dataset == digest(self._dataset)
        if is_resumed and (kept := self._kept(str(folder))):
            return kept
        if (origin := info.origin) is None:
            if found := self._in_store(info.trial):
                return found
            if (kept := self._kept(str(folder))) and kept.title == _title(info.trial, info.study):
                return kept
            raise UserError(
                f"The export {folder} is from version 0.1, and holds no weights that can be trained. They are in the "
                f"store of the study '{info.study}'. Use that store, or `vinebench copy` the study to this one."
            )

        def read_weights() -> bytes:
            file = folder / Path(origin.weights).name
            if not file.is_file() or sha256(weights := file.read_bytes()) != origin.weights_sha256:
                raise UserError(f"{file} is missing or damaged. Copy the export again, or export the model anew.")
            return weights

        return _Trained(
            _title(info.trial, info.study),
            origin.network,
            origin.architecture_version,
            [each.name for each in info.classes],
            frozenset(origin.seen_images),
            origin.weights_sha256,
            read_weights,
        )

    def _in_store(self, trial_id: str) -> _Trained | None:
        """Returns the trained trial with this id, from any study that has its files. Replaced trials count too."""
        store = self._ledger.store
        for manifest in sorted(self._ledger.manifests(), key=lambda each: each.current.study.name):
            if manifest.scores_only or not any(t.id == trial_id for each in manifest.revisions for t in each.trials):
                continue
            reader = ResultsReader(self._ledger, manifest.current.study.name)
            for results in (reader.read(), *reader.read_earlier()):
                for trial in results.every_trial:
                    if trial.id == trial_id and (train := trial.train):
                        return _Trained(
                            _title(trial_id, results.study.name),
                            train.model,
                            train.architecture_version,
                            results.dataset.class_names,
                            frozenset(seen_images(store, results, trial)),
                            train.weights.sha256,
                            partial(store.fetch, train.weights),
                        )
        return None

    def _kept(self, reference: str) -> _Trained | None:
        """Returns the study's own copy of what the reference named in the previous run."""
        if (start := self._earlier.get(_short(reference))) is None:
            return None
        store = self._ledger.store
        seen, read_weights = frozenset(seen_by_start(store, start)), partial(store.fetch, start.weights)
        return _Trained(
            start.title, start.network, start.version, start.class_names, seen, start.weights.sha256, read_weights
        )


def _short(reference: str) -> str:
    """Returns a trial's id, or a folder's name without the path above it, which a published manifest must not hold."""
    return reference.lower() if is_trial_id(reference) else typed_path(reference).resolve().name


def _title(trial_id: str, study: str) -> str:
    return f"trial {trial_id} of the study '{study}'"
