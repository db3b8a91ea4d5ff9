"""Checks every annotation against its image, and turns it into a canonical mask."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from vinebench.data.dataset import Mask
from vinebench.data.findings import Findings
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

    @property
    def annotation(self) -> Annotation:
        return self.photo.entry.annotations[self.labelset]

    @property
    def title(self) -> str:
        file = self.annotation.file
        return file if self.annotation.labels is None else f"{file} (for {self.photo.name})"

    def load(self) -> RawMask:
        photo = self.photo
        if self.follows_exif:
            stored = self.annotation.load(photo.width, photo.height)
        else:
            stored = self.annotation.load(*(photo.width, photo.height)[:: -1 if photo.turned else 1])
            stored = replace(stored, codes=turn_upright(stored.codes, photo.orientation))
        height, width = stored.codes.shape
        if (width, height) != (photo.width, photo.height):
            fix = "Export it at the image's size."
            if photo.turned and (height, width) == (photo.width, photo.height):
                wanted = "stored" if self.follows_exif else "upright"
                fix = f"The image has an EXIF rotation. If all masks are like this, set `mask_orientation: {wanted}`."
            raise UserError(f"The mask is {width}×{height}, but {photo.name} is {photo.width}×{photo.height}. {fix}")
        return stored


class Converter:
    def __init__(self, legend: Legend) -> None:
        self._legend = legend
        self._colors = [each.color for each in segment_classes(legend)]

    def png(self, source: AnnotatedImage) -> bytes:
        return encode_mask(self._legend.convert(source.load(), source.reading).indices, self._colors)

    def mask(self, source: AnnotatedImage) -> tuple[Mask, int]:
        """With the number of pixels that were snapped."""
        snapped = self._legend.convert(source.load(), source.reading)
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
        return mask, snapped.changed


def largest(sources: Sequence[AnnotatedImage]) -> int:
    return max((source.photo.width * source.photo.height for source in sources), default=1)


def survey_all(sources: Sequence[AnnotatedImage], findings: Findings) -> list[AnnotatedImage]:
    def surveyed(source: AnnotatedImage) -> AnnotatedImage:
        return replace(source, survey=survey(source.load())) if source.annotation.labels is None else source

    return [source for _, source in each_file(surveyed, sources, lambda each: each.title, findings, largest(sources))]


def choose_readings(
    sources: Sequence[AnnotatedImage], legend: Legend, test: Collection[str], findings: Findings
) -> list[AnnotatedImage]:
    """One reading for all masks of a kind in a label set. Test masks have no say in how the others are read."""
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
    for source, (_, count) in done:
        pixels[source.labelset] += source.photo.width * source.photo.height
        changed[source.labelset] |= {source.title: count} if count else {}
    for labelset, counts in changed.items():
        if counts:
            share, worst = sum(counts.values()) / pixels[labelset], max(counts, key=counts.__getitem__)
            (findings.warning if share > 0.01 else findings.info)(
                f"Snapped to the nearest class: {100 * share:.2g}% of the pixels of the label set '{labelset}', in "
                f"{counted(len(counts), 'mask')}. {worst} has the most, {counts[worst]:,}."
            )
    return {source: mask for source, (mask, _) in done}
