"""Sorts annotations into label sets, so that each image has at most one annotation in each."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from vinebench.data.dataset import Split
from vinebench.data.discovery.names import describe, folder_of, stem_of
from vinebench.data.findings import Findings, itemised, printable
from vinebench.data.patterns import matches
from vinebench.data.readers.annotations import Annotation
from vinebench.data.settings import Settings
from vinebench.media.images import natural_order
from vinebench.text import fold

ONLY_LABELSET = "default"


@dataclass(frozen=True)
class Link:
    """An annotation, and the image that it was paired with."""

    annotation: Annotation
    image: str
    split: Split | None


def origin(annotation: Annotation) -> str:
    """Returns the annotation's folder, or its file without the suffix if that describes many images."""
    bare = annotation.file.rpartition(".")[0]
    return bare if annotation.refers_to.startswith(f"{bare}/") else folder_of(annotation.file)


def assign_labelsets(links: Sequence[Link], settings: Settings, findings: Findings) -> dict[str, list[Link]]:
    if settings.labelsets:
        sets = {
            name: [link for link in links if matches(link.annotation.file, patterns)]
            for name, patterns in settings.labelsets.items()
        }
    elif _repeats(links):
        sets = by_source(links)
        where = (
            f"{name} ({itemised(dict.fromkeys(origin(x.annotation) or '.' for x in sets[name]))})" for name in sets
        )
        findings.info(f"Some images have several annotations, so each source is a label set: {'; '.join(where)}.")
    else:
        sets = {ONLY_LABELSET: list(links)}
    for name, members in sets.items():
        if not members:
            findings.error(f"No annotation of the label set '{name}' belongs to an image. Check it in dataset.yaml.")
        files = defaultdict(list)
        for link in members:
            files[link.image].append(link.annotation.file)
        for image in _repeats(members):
            findings.error(
                f"{image} is annotated more than once, by {itemised(files[image])}. Remove or `skip` all but one."
            )
    return sets


def _repeats(links: Sequence[Link]) -> list[str]:
    return [image for image, count in Counter(link.image for link in links).items() if count > 1]


def by_source(links: Sequence[Link]) -> dict[str, list[Link]]:
    """Groups links by their folder or file, under the shortest names that leave no image twice in a group."""
    places = {fold(part) for link in links for part in describe(folder_of(link.image)).place}

    def name_of(annotation: Annotation, detail: int) -> tuple[bool, str]:
        about = describe(origin(annotation))
        own = [part for part in about.place if fold(part) not in places]
        parts = [part for part in origin(annotation).split("/") if describe(part).role == "mask"]
        plain = [
            "_".join(w for w in stem_of(part).replace("-", "_").split("_") if not describe(w).split) for part in parts
        ]
        chosen = [own or plain[-1:], plain + own, [*own, annotation.variant], [*plain, *own, annotation.variant]][
            detail
        ]
        return about.role != "mask" or bool(own), printable("_".join(filter(None, chosen))) or ONLY_LABELSET

    for detail in range(4):
        named = sorted(
            ((name_of(x.annotation, detail), x) for x in links), key=lambda n: (n[0][0], natural_order(n[0][1]))
        )
        spelt: dict[str, str] = {}
        sets: dict[str, list[Link]] = defaultdict(list)
        for (_, name), link in named:
            sets[spelt.setdefault(fold(name), name)].append(link)
        if not any(map(_repeats, sets.values())):
            break
    return dict(sets)
