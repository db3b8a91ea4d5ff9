"""Puts each image in a split. The user's files decide first, then an earlier version of the dataset in the store."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from vinebench.data.dataset import Dataset, Mask, Sample, Split
from vinebench.data.findings import Findings, itemised
from vinebench.data.photos import Photo
from vinebench.data.splits.holdout import choose_holdout
from vinebench.data.splits.relations import Relations
from vinebench.text import counted

TEST_SHARE = 0.2
VAL_SHARE = 0.18
_LEAST_TEST_SHARE = 0.15
_LEAST_VAL_SHARE = 0.12
"""When more labels bring an earlier test or validation split below this share, it is enlarged."""
_LEAST_KEPT_SHARE = 0.4
"""The buffer narrows where it would leave less than this share of the images to train on."""
_TITLES = {"train": "training", "val": "validation", "test": "test"}


def earlier_version(photos: Sequence[Photo], datasets: Iterable[Dataset]) -> Dataset | None:
    """Returns the first dataset in which half of the labelled images of the smaller of the two are in both."""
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
    """Moves images from `train` to the other splits. Call `take_test`, which sees no mask, then `take_val`."""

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
        self._used_before = self._found_again(labelled_samples(self.earlier)) if self.earlier else set()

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
            # With no new labels, only a far too small split is worth taking images that models have trained on.
            least = _LEAST_TEST_SHARE if set(self.train) - self._used_before else _LEAST_TEST_SHARE / 2
            too_small = len(held) < int(least * len(self.train))
            if too_small or not self._covers(held):
                held = self._hold_out(TEST_SHARE if too_small or not held else 0, {}, held, 1 if self.val else 2, least)
            self.test = self._take(held)
            self.findings.info(
                f"No test split is given, so one is made of {counted(len(self.test), 'image')}: {itemised(self.test)}. "
                "Once a study has used them they stay test images, and more are added as the labels grow."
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
                held = self._hold_out(VAL_SHARE, amounts, held if leaves_training else set(), 1, _LEAST_VAL_SHARE)
            self.val = self._take(held)
            self.findings.info(
                f"No validation split is given, so {len(self.val)} of the training images "
                f"{'is' if len(self.val) == 1 else 'are'} used for it: {itemised(self.val)}."
            )
            self._keep_apart(self.val, least=3)
        if copies := self.relations.copies_of(self.val, self.train):
            self.findings.warning(f"Left out of training, as copies of validation images: {_with_partners(copies)}.")
            self.buffer += self._take(copies)
        if self.buffer:
            self.findings.info(
                f"Set aside as a buffer, so that no training image is next to a held-out one "
                f"({counted(len(self.buffer), 'labelled image')}): {itemised(self.buffer)}."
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
        """Returns the unlabelled images that may be trained on, and those that are withheld."""
        names = [name for name, photo in self.photos.items() if not photo.entry.annotations]
        held = {*self.val, *self.test}
        related = self.relations.near(held, names, self.relations.distance) | self.relations.copies_of(held, names)
        withheld = related.keys() | {n for n in names if self.photos[n].entry.split in self._stated & {"val", "test"}}
        if withheld:
            self.findings.info(
                f"Kept out of the unlabelled pool, as copies, neighbours or members of the validation and test splits "
                f"({counted(len(withheld), 'image')}): {itemised(name for name in names if name in withheld)}."
            )
        labelled = self.relations.copies_of([*self.train, *self.buffer], [n for n in names if n not in withheld])
        if labelled:
            self.findings.info(
                f"Left out of the unlabelled pool, since the dataset has a labelled copy of each "
                f"({counted(len(labelled), 'image')}): {itemised(labelled)}."
            )
        pool = [name for name in names if name not in withheld and name not in labelled]
        return pool, [name for name in names if name in withheld]

    def _stated_as(self, split: Split) -> set[str]:
        return {name for name in self.train if self.photos[name].entry.split == split}

    def _take(self, names: Iterable[str]) -> list[str]:
        wanted = set(names)
        taken = [name for name in self.train if name in wanted]
        self.train = [name for name in self.train if name not in wanted]
        return taken

    def test_change(self) -> str | None:
        """Returns a warning if the test images are not those of the earlier version."""
        if not self.earlier:
            return None
        kept = self._found_again(self.earlier.test, among=self.test)
        added, gone = [name for name in self.test if name not in kept], len(self.earlier.test) - len(kept)
        if not added and not gone:
            return None
        changes = [f"has gained {itemised(added)}"] if added else []
        changes += [f"has lost {counted(gone, 'image')}"] if gone else []
        return (
            f"The test set has changed since the last study on this data, from {len(self.earlier.test)} to "
            f"{counted(len(self.test), 'image')}, so its scores do not compare with the earlier ones. "
            f"It {', and '.join(changes)}."
        )

    def _hold_out(
        self, share: float, amounts: Mapping[str, Sequence[int]], fixed: set[str], reserve: int, least: float
    ) -> set[str]:
        """Returns `fixed` and more images, about `share` of all.

        If they reach the share `least`, it adds images that no model has seen, or else those seen only without labels.
        """
        choose = partial(choose_holdout, {n: self._labelsets[n] for n in self.train}, amounts, self.relations, share)
        if not fixed:
            return choose(fixed, reserve)
        # An earlier validation image must not end up in the test split, or beside it and so in the buffer.
        val = set() if self.test or not self.earlier else self._found_again(self.earlier.val)
        val |= set(self.relations.near(val, self.train, self.relations.distance))
        pooled = self._found_again(self.earlier.unlabeled if self.earlier else ())
        for barred in dict.fromkeys(map(frozenset, (self._used_before | val | pooled, self._used_before | val, val))):
            held = choose(fixed, reserve, barred)
            if len(held) >= int(least * len(self.train)) and self._covers(held) and held != fixed:
                return held
        return choose(fixed, reserve)

    def _found_again(self, samples: Sequence[Sample], among: Sequence[str] | None = None) -> set[str]:
        """Finds an earlier version's samples in `among`, by default `train`: by content, or failing that by name."""
        names = self.train if among is None else among
        by_file = {self.photos[name].checksum: name for name in reversed(names)}
        present = set(names)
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
        """Returns whether a validation split is large enough, and holds each class that two images hold."""
        holders = [sum(map(bool, column)) for column in zip(*amounts.values(), strict=True)]
        inside = [any(column) for column in zip(*(amounts[name] for name in held), strict=True)]
        complete = all(found or count < 2 for found, count in zip(inside, holders, strict=True))
        return complete and len(held) >= _LEAST_VAL_SHARE * len(self.train) and self._covers(set(self.train) - held)

    def _keep_apart(self, held: list[str], least: int) -> None:
        """Moves the neighbours of `held` to the buffer, or only the nearest if too little would be left to train on."""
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
                    f"flatters the scores: {_with_partners(near)}. Put them in the same split, or label more images."
                )


def _with_partners(partners: Mapping[str, str]) -> str:
    return itemised(f"{name} ({other})" for name, other in partners.items())
