"""Turns a dataset, as a labelling tool saved it, into an audited and split `Dataset`."""

import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from vinebench.data.audit import audit
from vinebench.data.conversion import AnnotatedImage, Converter, choose_readings, convert_all, largest, survey_all
from vinebench.data.dataset import Dataset, Finding, Mask, Sample
from vinebench.data.discovery.files import list_dataset
from vinebench.data.findings import Findings, itemised
from vinebench.data.inventory import Inventory, take_inventory
from vinebench.data.mask_orientation import drawn_upright
from vinebench.data.masks.classes import class_settings, segment_classes, settle_classes
from vinebench.data.masks.legend import Legend
from vinebench.data.parallel import threads_for
from vinebench.data.photos import Photo, in_color, scan_photos
from vinebench.data.settings import Settings
from vinebench.data.splits.assignment import Splitter, earlier_version
from vinebench.data.splits.relations import Relations
from vinebench.errors import UserError
from vinebench.values import File


@dataclass(frozen=True)
class Prepared:
    dataset: Dataset
    root: Path
    settings: Settings
    """The user's settings, with the inferred ones added."""
    legend: Legend
    earlier: Dataset | None
    """The version in the store whose splits and class indices were kept."""
    test_change: str | None
    """A warning, if the test images are not those of `earlier`. As a finding, it would change the dataset's id."""
    _readers: dict[File, tuple[str, Callable[[], bytes]]] = field(repr=False)
    _slots: threading.Semaphore = field(repr=False)

    @property
    def findings(self) -> list[Finding]:
        """All that the user should be told: the dataset's own findings, and a change of the test set."""
        changed = [Finding(level="warning", message=self.test_change)] if self.test_change else []
        return [*self.dataset.findings, *changed]

    def read(self, file: File) -> bytes:
        """Returns an image or mask of the dataset. It is read from the user's files again, to save memory."""
        name, read = self._readers[file]
        findings = Findings()
        with self._slots, findings.about(name):
            if File.blob(data := read()) != file:
                raise UserError("The file changed after it was checked. Run the command again.")
            return data
        raise findings.failure()


def prepare(source: str, earlier: Iterable[Dataset] = ()) -> Prepared:
    """Reads, checks and splits `source`, which is a folder, a dataset.yaml, `vineyard` or `sample`.

    `earlier` are the datasets in the store, newest first. Raises one `UserError` that lists all errors.
    """
    findings = Findings()
    listing = list_dataset(source, findings)
    settings, inventory = listing.settings, take_inventory(listing, findings)
    photos, bit_depth = scan_photos(inventory.entries, settings.bit_depth, findings)
    previous = earlier_version(list(photos.values()), earlier)
    relations = Relations(list(photos.values()), settings, findings)
    splitter = Splitter(photos, relations, previous, findings)
    splitter.take_test()

    used = [photos[name] for name in (*splitter.train, *splitter.val, *splitter.buffer, *splitter.test)]
    orientation = Findings()
    upright, test = drawn_upright(used, settings.mask_orientation, orientation), set(splitter.test)
    findings.items += orientation.items
    if orientation.failed:
        raise findings.failure()
    sources = survey_all(
        [AnnotatedImage(photo, each, upright) for photo in used for each in photo.entry.annotations], findings
    )
    legend = _legend(settings, inventory, sources, test, previous, findings)
    converter = Converter(legend)
    converted = convert_all(choose_readings(sources, legend, test, findings), converter, findings)
    if findings.failed:
        raise findings.failure()

    masks: dict[str, dict[str, Mask]] = {photo.name: {} for photo in photos.values()}
    for each in sorted(converted, key=lambda each: inventory.labelsets.index(each.labelset)):
        masks[each.photo.name][each.labelset] = converted[each]
    splitter.take_val(masks, len(legend.classes))
    splitter.check(inventory.labelsets)
    if findings.failed:
        raise findings.failure()

    def samples(names: Sequence[str]) -> tuple[Sample, ...]:
        return tuple(
            _sample(photos[name], masks[name], run[0], relations) for run in relations.runs(names) for name in run
        )

    unlabeled, withheld = splitter.divide_unlabeled()
    dataset = Dataset(
        name=settings.name or inventory.export.name,
        credit=settings.credit or inventory.export.credit,
        synthetic=settings.synthetic,
        classes=segment_classes(legend),
        labelsets=inventory.labelsets,
        train=samples(splitter.train),
        val=samples(splitter.val),
        test=samples(splitter.test),
        buffer=samples(splitter.buffer),
        unlabeled=samples(unlabeled),
        withheld=samples(withheld),
        neighbours=relations.distance,
        bit_depth=bit_depth,
        color=in_color([photos[name] for name in splitter.train]),
    )
    audit(dataset, relations, findings)
    if findings.failed:
        raise findings.failure()

    readers: dict[File, tuple[str, Callable[[], bytes]]] = {
        **{mask.file: (each.title, partial(converter.png, each)) for each, mask in converted.items()},
        **{photo.file: (photo.name, photo.read) for photo in photos.values()},
    }
    return Prepared(
        dataset.model_copy(update={"findings": tuple(findings.items)}),
        listing.root,
        settings.model_copy(update={"layout": inventory.layout, "classes": settings.classes or class_settings(legend)}),
        legend,
        previous,
        splitter.test_change(),
        readers,
        threading.Semaphore(threads_for(largest(sources))),
    )


def _legend(
    settings: Settings,
    inventory: Inventory,
    sources: Sequence[AnnotatedImage],
    test: Collection[str],
    previous: Dataset | None,
    findings: Findings,
) -> Legend:
    rest = [source for source in sources if source.photo.name not in test]
    if findings.failed and not rest:
        raise findings.failure()
    declared = inventory.export.classes
    if not inventory.export.ordered:
        seen = {label for source in rest for label in source.annotation.labels or ()}
        declared = [declared[0], *sorted(declared[1:], key=lambda each: each.name not in seen)]
    held = [source.survey for source in sources if source.survey and source.photo.name in test]
    surveys = [source.survey for source in rest if source.survey] or held
    try:
        return settle_classes(settings, declared, surveys, held, previous.class_names if previous else (), findings)
    except UserError as error:
        several = f" If only some of {itemised(inventory.labelsets)} hold classes, choose those under `labelsets`."
        findings.error(f"{error}{several if len(inventory.labelsets) > 1 else ''}")
        raise findings.failure() from error


def _sample(photo: Photo, masks: dict[str, Mask], run: str, relations: Relations) -> Sample:
    position = relations.positions.get(photo.name)
    return Sample(
        name=photo.name,
        image=photo.file,
        width=photo.width,
        height=photo.height,
        masks=masks,
        run=run,
        series=position.series if position else None,
        frame=position.number if position else None,
        group=relations.groups.get(photo.name),
        pictures=tuple(sorted(relations.pictures[photo.name])),
        original=photo.checksum if photo.bit_depth else None,
    )
