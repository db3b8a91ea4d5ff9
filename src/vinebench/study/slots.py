"""Which trials a study has on a dataset, and which images each of them gets."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from vinebench.data.dataset import Dataset
from vinebench.errors import choose
from vinebench.store.manifest import ImageChoice, Slot
from vinebench.study.folds import make_folds
from vinebench.study.label_subsets import label_order
from vinebench.study.methods import METHODS, PLAIN
from vinebench.study.partition import DataSource, Partition
from vinebench.study.study_file import Study
from vinebench.text import counted, listed
from vinebench.values import digest


class Cohort(NamedTuple):
    """The trials that share their images and their seed. A teacher teaches only within its own."""

    labelset: str
    seed: int
    fold: int | None = None
    labels: int | None = None

    @classmethod
    def of(cls, slot: Slot) -> "Cohort":
        return cls(slot.labelset, slot.seed, slot.fold, slot.labels)

    def slot(self, model: str, method: str) -> Slot:
        return Slot(model=model, method=method, **self._asdict())


class TrialImages:
    """A trial's images, and the digests by which step ids know them."""

    def __init__(self, source: DataSource, dataset: Dataset) -> None:
        self.source = source
        self.partition: Partition = source.partition(dataset)
        part = self.partition
        self.train, self.val, self.test = map(source.fingerprint, (part.train, part.val, part.test))
        self.pool = digest([sample.image.sha256 for sample in part.pool])


class SlotGrid:
    def __init__(self, study: Study, dataset: Dataset) -> None:
        self.study = study
        self.dataset = dataset
        self.dataset_id = digest(dataset)
        self.labelsets = _labelsets(study, dataset)
        self.notes: list[str] = []
        self.skipped: dict[str, str] = {}
        """Method → why it does not run."""
        self.choices: dict[str, ImageChoice] = {}
        """By label set, in a study with folds or label subsets."""
        self.images: dict[Cohort, TrialImages] = {}
        self._shared_images: dict[DataSource, TrialImages] = {}
        for labelset in self.labelsets:
            self._add_cohorts(labelset)
        lineup = study.lineup()
        self._compared = [model.title for model in lineup.models]
        self._teachers = [model.title for model in lineup.teachers]
        self.teacher_candidates = self._teachers or self._compared
        """The models among which a method picks the best teachers."""
        self.slots = list(self._slots())
        self.notes += [f"Skipping {method}. {reason}" for method, reason in self.skipped.items()]
        trained = {slot.model for slot in self.slots}
        self.models = {model.title: model for model in lineup.everyone if model.title in trained}
        if idle := [title for title in self._teachers if title not in trained]:
            self.notes.append(f"Not training {listed(idle)}, because no method that runs has a teacher to pick.")

    def with_folds(self, cohort: Cohort) -> list[Cohort]:
        """Returns the cohorts that are judged together with this one: the main one first, and then its folds."""
        folds = range(1, 1 + (self.study.folds or 0)) if cohort.labels is None else ()
        return [cohort._replace(fold=fold) for fold in (None, *folds)]

    def _add_cohorts(self, labelset: str) -> None:
        study = self.study
        main = self._images_of(Cohort(labelset, study.seeds[0])).partition
        sizes = [size for size in study.labels if size < len(main.train)]
        if too_many := [str(size) for size in study.labels if size not in sizes]:
            self.notes.append(
                f"Skipping the subsets of {listed(too_many)} labels, because the label set '{labelset}' has "
                f"{counted(len(main.train), 'training image')} in all."
            )
        if study.folds or sizes:
            labelled, distance = [*main.train, *main.val], self.dataset.neighbours or 0
            self.choices[labelset] = ImageChoice(
                folds=make_folds(labelled, labelset, study.folds, distance) if study.folds else (),
                label_orders={
                    s: tuple(label_order(main.train, labelset, s)[: sizes[-1]]) for s in study.seeds if sizes
                },
            )
        for seed in study.seeds:
            subsets = [Cohort(labelset, seed, labels=size) for size in sizes]
            self.images |= {
                each: self._images_of(each) for each in (*self.with_folds(Cohort(labelset, seed)), *subsets)
            }
        if study.folds:
            parts = [self.images[each].partition for each in self.with_folds(Cohort(labelset, study.seeds[0]))[1:]]
            self.notes.append(
                f"The {study.folds} folds of {labelset} validate on {listed([str(len(p.val)) for p in parts])} images, "
                f"and train on {listed([str(len(p.train)) for p in parts])}."
            )

    def _images_of(self, cohort: Cohort) -> TrialImages:
        source = DataSource.of(cohort.slot("", PLAIN), self.dataset_id, self.study.protocol, self.choices)
        if source not in self._shared_images:
            self._shared_images[source] = TrialImages(source, self.dataset)
        return self._shared_images[source]

    def _slots(self) -> Iterator[Slot]:
        plain_only = {choose("label set", name, self.dataset.labelsets) for name in self.study.plain_only}
        teaching_only = [title for title in self._teachers if title not in self._compared]
        for cohort in self.images:
            methods = [PLAIN] if cohort.labelset in plain_only else self._methods(cohort)
            if any(METHODS[method].ranks_teachers for method in methods):
                yield from (cohort.slot(title, PLAIN) for title in teaching_only)
            yield from (cohort.slot(title, method) for title, method in product(self._compared, methods))

    def _methods(self, cohort: Cohort) -> list[str]:
        """Returns the methods that run. `plain` is added where it teaches, or where nothing else can run."""
        wanted = set(self.study.methods)
        if reason := self._why_no_pool(cohort):
            left_out = [name for name in self.study.methods if METHODS[name].needs_unlabelled]
            self.skipped |= dict.fromkeys(left_out, reason)
            wanted = wanted - set(left_out) | {PLAIN} if left_out else wanted
        if any(METHODS[name].teachers for name in wanted):
            wanted.add(PLAIN)
        return [name for name in METHODS if name in wanted]

    def _why_no_pool(self, cohort: Cohort) -> str | None:
        for each in self.with_folds(cohort):
            if not self.images[each].partition.pool:
                reason = "The dataset has no unlabelled images."
                if each.fold:
                    reason = (
                        f"Every unlabelled image is next to a validation image of fold {each.fold} of {each.labelset}."
                    )
                has_subsets = each.labelset in self.choices and self.choices[each.labelset].label_orders
                return f"{reason} It runs only on the label subsets." if has_subsets else reason
        return None


def _labelsets(study: Study, dataset: Dataset) -> tuple[str, ...]:
    if study.labelsets is None:
        return dataset.labelsets
    if study.labelsets == ("first",) and "first" not in dataset.labelsets:
        return dataset.labelsets[:1]
    return tuple(dict.fromkeys(choose("label set", name, dataset.labelsets) for name in study.labelsets))
