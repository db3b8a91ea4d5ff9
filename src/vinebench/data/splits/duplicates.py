"""Finds the images that show the very same picture: equal files, Roboflow's variants, and re-saved or flipped ones."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

import numpy as np

from vinebench.data.discovery.companions import band_of, subject_of
from vinebench.data.discovery.names import BAND_WORDS, describe, folder_of, place_words, stem_of
from vinebench.data.findings import Findings, itemised
from vinebench.data.photos import Photo
from vinebench.data.splits.likeness import fine_detail
from vinebench.text import counted

_ALIKE = 0.96
_MAX_DIFFERENCE = 0.3
"""How far two copies may differ at any spot, in standard deviations. One moved object makes another picture."""
_SAVED_AGAIN = 2
"""How many grey levels the thumbnails of one photo may differ by after it was saved again."""
_MATCHES = 8
_BATCH = 256


def clusters(names: Iterable[str], pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Returns for each name the first of the names that the pairs connect it to."""
    parents = {name: name for name in names}

    def root(name: str) -> str:
        while parents[name] != name:
            parents[name] = parents[parents[name]]
            name = parents[name]
        return name

    for first, second in pairs:
        if first in parents and second in parents:
            parents[root(second)] = root(first)
    firsts: dict[str, str] = {}
    return {name: firsts.setdefault(root(name), name) for name in parents}


def find_copies(photos: Sequence[Photo], findings: Findings) -> dict[str, frozenset[str]]:
    """Returns for each image the labelled images that it is a copy of, itself included.

    Labelled copies of each other all go by the name of the first, so two images are copies if their sets meet.
    """
    labelled = [photo for photo in photos if photo.entry.annotations]
    names = [photo.name for photo in labelled]
    alike = list(_look_alikes(photos, labelled))
    scene = clusters(names, alike)
    sizes = Counter(scene.values())
    fixed = {name for name in names if sizes[scene[name]] > max(2, min(16, len(names) / 3))}
    if fixed:
        findings.warning(
            f"{counted(len(fixed), 'labelled image')} look almost the same, as from a fixed camera: "
            f"{itemised(name for name in names if name in fixed)}. Scores on them say little about other scenes."
        )
    pairs = [(name, other) for name, other in alike if other not in fixed]
    for key in (lambda photo: photo.file, _source):
        firsts: dict[Hashable, str] = {}
        for photo in labelled:
            firsts.setdefault(key(photo), photo.name)
        pairs += [(photo.name, firsts[key(photo)]) for photo in photos if key(photo) in firsts]
    pairs += _saved_again([photo for photo in photos if not photo.entry.annotations], labelled)
    pairs += _in_other_bands(labelled)
    picture = clusters(names, pairs)
    shown = defaultdict(set)
    for name, other in pairs:
        shown[name].add(picture[other])
    return {photo.name: frozenset(shown[photo.name]) for photo in photos}


def source_stem(name: str) -> str:
    """Returns the stem of the original photo. Roboflow saves each variant of `x.jpg` as `x_jpg.rf.<hash>.jpg`."""
    return re.sub(r"(?:[_-](?:jpe?g|png|bmp|tiff?|webp))*\.rf\.\w+$", "", stem_of(name))


def _source(photo: Photo) -> Hashable:
    return (source_stem(photo.name),) if ".rf." in photo.name else photo.name


def _in_other_bands(labelled: Sequence[Photo]) -> Iterator[tuple[str, str]]:
    """Yields labelled twins, such as `rgb/1.png` and `nir/1.png`, which show one scene and must share a split."""
    firsts: dict[Hashable, str] = {}
    for name in (photo.name for photo in labelled):
        places = tuple(word for part in place_words(folder_of(name)) for word in part if word not in BAND_WORDS)
        first = firsts.setdefault((places, describe(folder_of(name)).split, subject_of(name)), name)
        if band_of(first) != band_of(name):
            yield name, first


def _saved_again(unlabeled: Sequence[Photo], labelled: Sequence[Photo]) -> Iterator[tuple[str, str]]:
    """Yields the unlabelled images that a labelling tool gave back under the same name, even plain ones."""
    namesakes = defaultdict(list)
    for photo in labelled:
        namesakes[source_stem(photo.name)].append(photo)
    for photo in unlabeled:
        for other in namesakes.get(source_stem(photo.name), ()):
            if np.abs(photo.thumbnail - other.thumbnail).max() <= _SAVED_AGAIN:
                yield photo.name, other.name


def _look_alikes(photos: Sequence[Photo], labelled: Sequence[Photo]) -> Iterator[tuple[str, str]]:
    """Yields each photo with the labelled ones whose fine detail it shares, in any of the eight flips and turns."""
    if not labelled:
        return
    known = np.stack([photo.thumbnail for photo in labelled])
    views = np.concatenate([np.rot90(side, turns, (1, 2)) for side in (known, known[:, ::-1]) for turns in range(4)])
    details = _detail(views)
    for start in range(0, len(photos), _BATCH):
        batch = photos[start : start + _BATCH]
        scores = _detail(np.stack([photo.thumbnail for photo in batch])) @ details.T
        for photo, row in zip(batch, scores, strict=True):
            close = np.flatnonzero(row > _ALIKE)
            for view in close[np.argsort(-row[close].round(4), kind="stable")[:_MATCHES]]:
                other = labelled[view % len(labelled)]
                if (
                    other is not photo
                    and np.abs(_standard(photo.thumbnail) - _standard(views[view])).max() < _MAX_DIFFERENCE
                ):
                    yield photo.name, other.name


def _detail(thumbnails: np.ndarray) -> np.ndarray:
    """Returns a unit vector for each thumbnail, or zero if it has little texture, since all such look alike."""
    detail = fine_detail(thumbnails).reshape(len(thumbnails), -1)
    signs = detail / (np.abs(detail) + 1)
    textured = (np.abs(detail) > 0.3).mean(axis=1, keepdims=True) > 0.5
    return signs * textured / np.maximum(np.linalg.norm(signs, axis=1, keepdims=True), 1e-6)


def _standard(thumbnail: np.ndarray) -> np.ndarray:
    return (thumbnail - thumbnail.mean()) / thumbnail.std()
