"""Puts each image in a split. What the user's files state wins, then what an earlier version fixed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from vinebench.data.dataset import Dataset, Mask, Sample, Split
from vinebench.data.findings import Findings, listed
from vinebench.data.photos import Photo
from vinebench.data.splits.holdout import carve
from vinebench.data.splits.relations import Relations
from vinebench.text import counted

TEST_SHARE = 0.2
VAL_SHARE = 0.18
_LEAST_VAL_SHARE = 0.12
"""Below this, an earlier validation split is enlarged."""
_LEAST_KEPT_SHARE = 0.4
_TITLES = {"train": "training", "val": "validation", "test": "test"}


def earlier_version(photos: Sequence[Photo], datasets: Iterable[Dataset]) -> Dataset | None:
    """The first that shares half of its labelled images with these, or half of these with them."""
    ours = {photo.checksum for photo in photos if photo.entry.annotations}
    for dataset in datasets:
        theirs = {sample.checksum for sample in labelled_samples(dataset)}
        if ours and 2 * len(ours & theirs) >= min(len(ours), len(theirs)):
            return dataset
    return None


def labelled_samples(dataset: Dataset) -> tuple[Sample, ...]:
    return (*dataset.train, *dataset.val, *dataset.buffer, *dataset.test)


@dataclass
class Splitter:
    """Call `take_test`, which sees no mask, then `take_val`. What is left in `train` is for training."""

    photos: Mapping[str, Photo]
    relations: Relations
    earlier: Dataset | None
    findings: Findings
    test: list[str] = field(default_factory=list)
    val: list[str] = field(default_factory=list)
    buffer: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.train = [name for name, photo in self.photos.items() if photo.entry.annotations]
        self._labelsets = {name: set(self.photos[name].entry.annotations) for name in self.train}
        self._stated = {self.photos[name].entry.split for name in self.train}

    def take_test(self) -> None:
        self.val = self._take(self._stated_as("val"))
        self.test = self._take(self._stated_as("test"))
        for split in ("val", "test"):
            if given := getattr(self, split):
                self.findings.info(
                    f"The dataset gives its own {_TITLES[split]} split, of {counted(len(given), 'image')}."
                )
        if not self.test and self.train:
            held = self._found_again(self.earlier.test if self.earlier else ())
            if not self._covers(held):
                held = self._carve(TEST_SHARE if not held else 0, {}, held, reserve=1 if self.val else 2)
            self.test = self._take(held)
            self.findings.info(
                f"No test split is given, so one is made of {counted(len(self.test), 'image')}. A study keeps it, "
                f"whatever labels are added later: {listed(self.test)}."
            )
            self._keep_apart(self.test, least=3 if self.val else 4)
        if copies := self.relations.copies_of(self.test, [*self.train, *self.val, *self.buffer]):
            self.findings.warning(f"Left out, as copies of test images: {_with_partners(copies)}.")
            self.train, self.val, self.buffer = (
                [name for name in names if name not in copies] for names in (self.train, self.val, self.buffer)
            )

    def take_val(self, masks: Mapping[str, Mapping[str, Mask]], classes: int) -> None:
        if "val" not in self._stated and self.train:
            sets = sorted(set().union(*self._labelsets.values()))
            amounts = {
                name: [n for each in sets for n in (masks[name][each].counts if each in masks[name] else [0] * classes)]
                for name in self.train
            }
            held = self._found_again(self.earlier.val if self.earlier else ())
            if not (self._covers(held) and (self._unchanged(masks) or self._still_serves(held, amounts))):
                leaves_training = self._covers(set(self.train) - held)
                held = self._carve(VAL_SHARE, amounts, held if leaves_training else set(), reserve=1)
            self.val = self._take(held)
            stretches = counted(len(self.relations.runs(self.val)), "run")
            self.findings.info(f"Validation is carved from the training images, in {stretches}: {listed(self.val)}.")
            self._keep_apart(self.val, least=3)
        if copies := self.relations.copies_of(self.val, self.train):
            self.findings.warning(f"Left out of training, as copies of validation images: {_with_partners(copies)}.")
            self.buffer += self._take(copies)
        if self.buffer:
            self.findings.info(
                f"Set aside as a buffer, so that no training image is next to a held-out one "
                f"({counted(len(self.buffer), 'labelled image')}): {listed(self.buffer)}."
            )
        self._report_leaks()

    def check(self, labelsets: Sequence[str]) -> None:
        for labelset in labelsets:
            count = sum(labelset in each for each in self._labelsets.values())
            empty = [title for split, title in _TITLES.items() if not self._count(getattr(self, split), labelset)]
            subject = "The dataset" if len(labelsets) == 1 else f"The label set '{labelset}'"
            if count < 3:
                self.findings.error(
                    f"{subject} has {counted(count, 'labelled image')}. Training, validation and testing need at "
                    "least three. Label more."
                )
            elif empty:
                self.findings.error(
                    f"{subject} leaves no image for {' or '.join(empty)}, once the given splits, the groups and the "
                    "copies are respected. Label more images, or change the splits or `groups`."
                )

    def divide_unlabeled(self) -> tuple[list[str], list[str]]:
        """Those that may be trained on, and those that are withheld."""
        names = [name for name, photo in self.photos.items() if not photo.entry.annotations]
        held = {*self.val, *self.test}
        related = self.relations.near(held, names, self.relations.distance) | self.relations.copies_of(held, names)
        withheld = related.keys() | {n for n in names if self.photos[n].entry.split in self._stated & {"val", "test"}}
        if withheld:
            self.findings.info(
                f"Kept out of the unlabelled pool, as copies, neighbours or members of the validation and test splits "
                f"({counted(len(withheld), 'image')}): {listed(name for name in names if name in withheld)}."
            )
        return [name for name in names if name not in withheld], [name for name in names if name in withheld]

    def _stated_as(self, split: Split) -> set[str]:
        return {name for name in self.train if self.photos[name].entry.split == split}

    def _take(self, names: Iterable[str]) -> list[str]:
        wanted = set(names)
        taken = [name for name in self.train if name in wanted]
        self.train = [name for name in self.train if name not in wanted]
        return taken

    def _carve(self, share: float, amounts: Mapping[str, Sequence[int]], fixed: set[str], reserve: int) -> set[str]:
        labelsets = {name: self._labelsets[name] for name in self.train}
        return carve(labelsets, amounts, self.relations, share, fixed, reserve)

    def _found_again(self, samples: Sequence[Sample]) -> set[str]:
        """By content, since files get renamed, or else by name, since they get saved again."""
        by_file = {self.photos[name].checksum: name for name in reversed(self.train)}
        present = set(self.train)
        same = set()
        for sample in samples:
            if sample.name in present and self.photos[sample.name].checksum == sample.checksum:
                same.add(sample.name)
            elif sample.checksum in by_file or sample.name in present:
                same.add(by_file.get(sample.checksum, sample.name))
        return same

    def _count(self, names: Iterable[str], labelset: str) -> int:
        return sum(labelset in self._labelsets[name] for name in names)

    def _covers(self, names: set[str]) -> bool:
        return set().union(*(self._labelsets[name] for name in names)) == set().union(*self._labelsets.values())

    def _unchanged(self, masks: Mapping[str, Mapping[str, Mask]]) -> bool:
        before = (*self.earlier.train, *self.earlier.val, *self.earlier.buffer) if self.earlier else ()
        now = {(self.photos[n].file, *(m.digest for m in masks[n].values())) for n in (*self.train, *self.buffer)}
        return now == {(sample.image, *(mask.digest for mask in sample.masks.values())) for sample in before}

    def _still_serves(self, held: set[str], amounts: Mapping[str, Sequence[int]]) -> bool:
        """Whether it is large enough, leaves something to train on, and holds each class that two images hold."""
        holders = [sum(map(bool, column)) for column in zip(*amounts.values(), strict=True)]
        inside = [any(column) for column in zip(*(amounts[name] for name in held), strict=True)]
        complete = all(found or count < 2 for found, count in zip(inside, holders, strict=True))
        return complete and len(held) >= _LEAST_VAL_SHARE * len(self.train) and self._covers(set(self.train) - held)

    def _keep_apart(self, held: list[str], least: int) -> None:
        """Moves neighbours to the buffer. The gap narrows only where it would leave too little to train on."""
        bound = self.relations.near(held, self.train, 0)
        self.buffer += self._take(bound)
        counts = {each: self._count(self.train, each) for each in set().union(*self._labelsets.values())}
        for distance in range(self.relations.distance, 0, -1):
            near = self.relations.near(held, self.train, distance)
            left = {each: count - self._count(near, each) for each, count in counts.items()}
            if all(left[each] >= min(count, max(least, _LEAST_KEPT_SHARE * count)) for each, count in counts.items()):
                self.buffer += self._take(near)
                return

    def _report_leaks(self) -> None:
        for split, other in (("train", "test"), ("val", "test"), ("train", "val")):
            if near := self.relations.near(getattr(self, other), getattr(self, split), self.relations.distance):
                self.findings.warning(
                    f"These {_TITLES[split]} images neighbour {_TITLES[other]} images or share their group, which "
                    f"flatters the scores: {_with_partners(near)}. If the numbers in their names are not those of "
                    "video frames, write `neighbours: 0` in dataset.yaml."
                )


def _with_partners(partners: Mapping[str, str]) -> str:
    return listed(f"{name} ({other})" for name, other in partners.items())
