"""An audited and split dataset. It names files by content, so it means the same on every machine."""

from typing import Literal

from vinebench.values import File, StoredValue, added_field

IGNORE = 255
"""The index of pixels that are neither trained on nor scored."""

Split = Literal["train", "val", "test"]


class SegmentClass(StoredValue):
    name: str
    color: tuple[int, int, int]


class Mask(StoredValue):
    file: File
    """A palette PNG of class indices, of the size of the upright image."""
    digest: str
    """A checksum of the indices alone. PNG bytes vary with the encoder, and step ids must not."""
    counts: tuple[int, ...]
    """Pixels of each class."""


class Sample(StoredValue):
    name: str
    """Unique in the dataset: the image's path below the dataset's folder."""
    image: File
    width: int
    height: int
    """The size with the EXIF orientation applied."""
    masks: dict[str, Mask] = {}
    """By label set. A label set need not cover every image."""
    run: str
    """Shared by a chain of neighbouring frames, or a group, within a split. A lone image has its own."""
    series: str | None = added_field(None)
    frame: int | None = added_field(None)
    """The video that it is a frame of, and its number there. A numbered photo has a series of its own."""
    group: str | None = added_field(None)
    """What the setting `groups` put it in."""
    pictures: tuple[str, ...] = added_field(())
    """Names of labelled images that it is a copy of, or its own. Two samples are copies if they share one."""
    original: str | None = added_field(None)
    """The checksum of the user's file, if `image` is an 8-bit conversion of it."""

    @property
    def checksum(self) -> str:
        """Identifies the photo by the file that the user gave."""
        return self.original or self.image.sha256


class Finding(StoredValue):
    level: Literal["info", "warning", "error"]
    message: str


class Dataset(StoredValue):
    format: Literal[1] = 1
    name: str
    credit: str = ""
    synthetic: bool = False
    classes: tuple[SegmentClass, ...]
    labelsets: tuple[str, ...]
    train: tuple[Sample, ...]
    val: tuple[Sample, ...]
    test: tuple[Sample, ...]
    """Within a split, the frames of a run stand together and in order."""
    buffer: tuple[Sample, ...] = ()
    """Labelled frames that keep training apart from validation and test. Only the paper's protocol reads them."""
    unlabeled: tuple[Sample, ...] = ()
    withheld: tuple[Sample, ...] = ()
    """Unlabelled copies and neighbours of validation and test frames. Only the paper's protocol reads them."""
    findings: tuple[Finding, ...] = ()
    neighbours: int | None = added_field(None)
    """Frames of a series whose numbers differ by at most this are neighbours. None if the samples record no series."""
    bit_depth: int | None = added_field(None)
    """How many bits the 16-bit photos use, or None if there are none. The samples hold them converted to 8 bits."""
    color: bool | None = added_field(None)
    """Whether the labelled photos are in colour. None in datasets that were stored before this was recorded."""

    @property
    def class_names(self) -> list[str]:
        return [each.name for each in self.classes]

    def labelled(self, split: Split, labelset: str) -> list[Sample]:
        return [sample for sample in getattr(self, split) if labelset in sample.masks]
