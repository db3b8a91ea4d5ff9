"""Draws nested subsets of the training labels, for a curve of score against the number of labels."""

from collections import Counter
from collections.abc import Sequence

from vinebench.data.dataset import Sample
from vinebench.values import digest

_SEARCH_WIDTH = 256
"""How many partial choices the search keeps. With up to ten classes that is all of them, so it finds the fewest."""


def label_order(samples: Sequence[Sample], labelset: str, seed: int) -> list[str]:
    """Returns the images' names in the order in which subsets take them, so that each holds all smaller ones.

    The fewest images that hold every class between them come first. The seed shuffles the rest.
    """
    shuffled = sorted(samples, key=lambda sample: digest(seed, sample.checksum))
    classes = {s.name: frozenset(i for i, pixels in enumerate(s.masks[labelset].counts) if pixels) for s in shuffled}
    cover, covered, first = _smallest_cover(classes), frozenset[int](), []
    while cover:  # A subset that is too small for all of them still gets the most classes.
        first.append(max(cover, key=lambda name: len(classes[name] - covered)))
        cover.remove(first[-1])
        covered |= classes[first[-1]]
    return [*first, *(name for name in classes if name not in first)]


def _smallest_cover(classes: dict[str, frozenset[int]]) -> list[str]:
    """Searches breadth first, and each time adds an image that holds the rarest of the classes still missing."""
    holders = Counter(index for held in classes.values() for index in held)
    kinds: dict[frozenset[int], str] = {}
    for name, held in classes.items():
        kinds.setdefault(held, name)
    choices: dict[frozenset[int], list[str]] = {frozenset(holders): []}
    while frozenset() not in choices:
        longer: dict[frozenset[int], list[str]] = {}
        for missing, names in choices.items():
            rarest = min(missing, key=lambda index: (holders[index], index))
            for held, name in kinds.items():
                if rarest in held:
                    longer.setdefault(missing - held, [*names, name])
        choices = {missing: longer[missing] for missing in sorted(longer, key=len)[:_SEARCH_WIDTH]}
    return choices[frozenset()]
