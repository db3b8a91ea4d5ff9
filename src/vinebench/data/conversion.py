"""Checks every annotation against its image, and turns it into a mask of class indices."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from vinebench.data.dataset import Mask
from vinebench.data.findings import Findings, itemised
from vinebench.data.masks.classes import segment_classes
from vinebench.data.masks.legend import Legend, MaskEncoding
from vinebench.data.masks.raw import RawMask, Runs
from vinebench.data.masks.survey import Survey, survey
from vinebench.data.parallel import each_file
from vinebench.data.photos import Photo
from vinebench.data.readers.annotations import Annotation
from vinebench.errors import UserError
from vinebench.media.images import turn_upright
from vinebench.media.mask_files import encode_mask
from vinebench.text import counted
from vinebench.values import File, sha256

_KEPT_BYTES = 32_000_000
_READINGS: dict[MaskEncoding, str] = {"values": "stored values", "colors": "colours", "shades": "shades of grey"}


@dataclass(frozen=True, eq=False)
class AnnotatedImage:
    """One annotation of one image."""

    photo: Photo
    labelset: str
    follows_exif: bool
    survey: Survey | None = None
    """None for shapes."""
    reading: MaskEncoding = "values"
    kept: tuple[RawMask, Runs] | None = None
    """The surveyed mask without its pixels, and those as runs, so that its file need not be decoded again."""

    @property
    def annotation(self) -> Annotation:
        return self.photo.entry.annotations[self.labelset]

    @property
    def title(self) -> str:
        file = self.annotation.file
        return file if self.annotation.labels is None else f"{file} (for {self.photo.name})"

    def load(self) -> RawMask:
        """Returns the mask, upright. Raises if it is not of the image's size."""
        photo = self.photo
        stated = self.annotation.size
        if stated and not (photo.turned and stated == (photo.height, photo.width)):
            self._require_size(*stated, "It was drawn at")
        if self.follows_exif:
            stored = self.annotation.load(photo.width, photo.height)
        else:
            stored = self.annotation.load(*(photo.width, photo.height)[:: -1 if photo.turned else 1])
            stored = replace(stored, codes=turn_upright(stored.codes, photo.orientation))
        self._require_size(stored.codes.shape[1], stored.codes.shape[0], "The mask is")
        return stored

    def _require_size(self, width: int, height: int, subject: str) -> None:
        photo = self.photo
        if (width, height) == (photo.width, photo.height):
            return
        if (height, width) != (photo.width, photo.height):
            fix = "Use the images that were labelled, at their size then, or export the annotations again."
        elif photo.turned:
            wanted = "stored" if self.follows_exif else "upright"
            fix = f"The image has an EXIF rotation. If all masks are like this, set `mask_orientation: {wanted}`."
        else:
            fix = "The image may have lost its EXIF rotation. Use the very files that were labelled."
        raise UserError(f"{subject} {width}×{height}, but {photo.name} is {photo.width}×{photo.height}. {fix}")


class Converted(NamedTuple):
    mask: Mask
    snapped: int
    """The number of pixels that were given to the nearest class."""
    hidden: tuple[str, ...]
    outside: int
    """These two are those of `RawMask`."""


class Converter:
    def __init__(self, legend: Legend) -> None:
        self._legend = legend
        self._colors = [each.color for each in segment_classes(legend)]

    def png(self, source: AnnotatedImage) -> bytes:
        return encode_mask(self._legend.convert(source.load(), source.reading).indices, self._colors)

    def mask(self, source: AnnotatedImage) -> Converted:
        if source.kept:
            stored = replace(source.kept[0], codes=source.kept[1].paint(source.kept[1].codes))
        else:
            stored = source.load()
        snapped = self._legend.convert(stored, source.reading)
        if snapped.fault:
            raise UserError(
                f"{snapped.fault}. Correct the mask, or list that under `classes` or `ignore` in dataset.yaml."
            )
        indices = np.ascontiguousarray(snapped.indices)
        runs, counts = Runs(indices), np.zeros(256, np.int64)
        counts[runs.codes] = runs.counts
        mask = Mask(
            file=File.blob(encode_mask(indices, self._colors)),
            digest=sha256(b"%d %d " % indices.shape + indices.data),
            counts=tuple(counts[: len(self._colors)].tolist()),
        )
        return Converted(mask, snapped.changed, stored.hidden, stored.outside)


def largest(sources: Sequence[AnnotatedImage]) -> int:
    return max((source.photo.width * source.photo.height for source in sources), default=1)


def survey_all(sources: Sequence[AnnotatedImage], findings: Findings) -> list[AnnotatedImage]:
    def surveyed(source: AnnotatedImage) -> AnnotatedImage:
        if source.annotation.labels is not None:
            return source
        stored = source.load()
        runs = Runs(stored.codes)
        kept = (replace(stored, codes=np.zeros(0)), runs) if runs.nbytes * len(sources) <= _KEPT_BYTES else None
        return replace(source, survey=survey(stored, runs), kept=kept)

    return [source for _, source in each_file(surveyed, sources, lambda each: each.title, findings, largest(sources))]


def choose_readings(
    sources: Sequence[AnnotatedImage], legend: Legend, test: Collection[str], findings: Findings
) -> list[AnnotatedImage]:
    """Chooses one encoding for all masks of a kind in a label set. Test masks do not affect that of the others."""
    kinds: dict[tuple[str, str], list[tuple[AnnotatedImage, Survey]]] = defaultdict(list)
    for source in sources:
        if source.survey:
            kinds[source.labelset, source.survey.kind].append((source, source.survey))
    chosen = [source for source in sources if not source.survey]
    for (labelset, kind), members in kinds.items():
        rest = [(source, found) for source, found in members if source.photo.name not in test]
        held = [(source, found) for source, found in members if source.photo.name in test]
        said = set()
        for part, evidence in ((rest, rest), (held, members)):
            if part:
                with findings.about(f"{part[0][0].title} and the masks like it"):
                    reading = legend.reading([found for _, found in evidence])
                    chosen += [replace(source, reading=reading) for source, _ in part]
                    said.add(_READINGS[reading])
        if said:
            subject = f"{counted(len(members), kind.replace('rgb', 'RGB') + ' mask')} of the label set '{labelset}'"
            findings.info(f"Read by {' and '.join(sorted(said))}: {subject}.")
    return chosen


def convert_all(
    sources: Sequence[AnnotatedImage], converter: Converter, findings: Findings
) -> dict[AnnotatedImage, Mask]:
    done = each_file(converter.mask, sources, lambda source: source.title, findings, largest(sources))
    pixels: dict[str, int] = defaultdict(int)
    changed: dict[str, dict[str, int]] = defaultdict(dict)
    for source, (_, count, *_) in done:
        pixels[source.labelset] += source.photo.width * source.photo.height
        changed[source.labelset] |= {source.title: count} if count else {}
    for labelset, counts in changed.items():
        if counts:
            share, worst = sum(counts.values()) / pixels[labelset], max(counts, key=counts.__getitem__)
            (findings.warning if share > 0.01 else findings.info)(
                f"Snapped to the nearest class: {100 * share:.2g}% of the pixels of the label set '{labelset}', in "
                f"{counted(len(counts), 'mask')}. {worst} has the most, {counts[worst]:,}."
            )
    _report_shapes(done, findings)
    return {source: each.mask for source, each in done}


def _report_shapes(done: Sequence[tuple[AnnotatedImage, Converted]], findings: Findings) -> None:
    if hidden := Counter(label for _, each in done for label in each.hidden):
        findings.warning(
            f"Other shapes hide {counted(hidden.total(), 'shape')}: "
            f"{itemised(f'{count} of {label!r}' for label, count in hidden.most_common())}. Those pixels go to the "
            "class on top. If that is wrong, correct them in the labelling tool: "
            f"{itemised(source.photo.name for source, each in done if each.hidden)}."
        )
    if outside := {source.photo.name: each.outside for source, each in done if each.outside}:
        findings.warning(
            f"Points far outside the image were cut off from {counted(sum(outside.values()), 'shape')}, in "
            f"{itemised(outside)}. Check with --sheet that the annotations were drawn on these very images."
        )
