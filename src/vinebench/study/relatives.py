"""Which of a dataset's images are too alike for one to be trained on while the other is validated on."""

from collections.abc import Hashable, Iterable

from vinebench.data.dataset import Sample


def picture_keys(sample: Sample) -> set[Hashable]:
    """Returns keys that an image shares with its copies, and with no other image."""
    return {("file", sample.checksum), *(("picture", picture) for picture in sample.pictures)}


def bond_keys(sample: Sample) -> set[Hashable]:
    """Returns keys that an image shares with its copies and with the members of its group."""
    return picture_keys(sample) | ({("group", sample.group)} if sample.group else set())


def frame_keys(sample: Sample, distance: int) -> set[Hashable]:
    """Returns a key for each place in the image's series that is at most `distance` frames from it."""
    if sample.series is None or sample.frame is None:
        return set()
    return {("frame", sample.series, sample.frame + offset) for offset in range(-distance, distance + 1)}


def unrelated(samples: Iterable[Sample], held: Iterable[Sample], distance: int) -> list[Sample]:
    """Returns the samples that are not `held`, nor a copy, a group member or a neighbour of one that is."""
    taken = {key for sample in held for key in bond_keys(sample) | frame_keys(sample, distance)}
    return [sample for sample in samples if taken.isdisjoint(bond_keys(sample) | frame_keys(sample, 0))]
