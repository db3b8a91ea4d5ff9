"""YOLO segmentation: a text file of normalised polygons for each image, and the names in the export's `data.yaml`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from vinebench.data.discovery.companions import other_bands
from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.discovery.names import describe, folder_of, nearest_above, stem_of
from vinebench.data.findings import Findings, itemised
from vinebench.data.readers.annotations import AnnotationSet
from vinebench.data.readers.drawings import Drawing, drawn_export, malformed
from vinebench.data.readers.shapes import Shape, points_of, rectangle
from vinebench.errors import UserError
from vinebench.text import counted

_POSE = "a YOLO pose export, whose rows are a box and keypoints, not an outline. Export YOLO segmentation instead."


def read(listing: DatasetFiles, findings: Findings) -> AnnotationSet | None:
    photos = [name for name in listing.pictures if describe(folder_of(name)).role in ("image", None)]
    stems = {stem_of(name) for name in photos}
    lists = _name_lists(listing, findings)
    texts = [name for name in listing.ending(".txt") if stem_of(name) != "classes"]
    # Without a list of names, a text file beside an image is more likely a note.
    folders = {folder_of(name) for name in texts if stem_of(name) in stems}
    folders = {folder for folder in folders if lists or describe(folder).role == "mask"}
    files = [
        n for n in texts if folder_of(n) in folders and (stem_of(n) in stems or describe(folder_of(n)).role == "mask")
    ]
    if not files or findings.failed:
        return None
    drawings = []
    for source, members in _by_name_list(files, lists, findings).items():
        drawings += _drawings(listing, members, stems, source, lists.get(source, {}), findings)
    if listing.settings.unannotated == "background":
        drawings += _without_file(photos, files)
    elif listing.settings.unannotated == "unlabeled":
        drawings = [each for each in drawings if each.shapes]
    used = sorted({shape.label for each in drawings for shape in each.shapes}, key=lambda label: (len(label), label))
    labels = [*(label for names in lists.values() for label in names.values()), *used]
    return drawn_export(listing, drawings, labels, findings, layered=False, labels_listed=bool(lists))


def _name_lists(listing: DatasetFiles, findings: Findings) -> dict[str, dict[int, str]]:
    """Returns the class names by index, for each file that lists them. A YAML file outweighs a text file below it."""
    lists = {}
    for name in (*listing.ending(".yaml"), *listing.ending(".yml")):
        with findings.about(name), malformed():
            if stem_of(name) == "data.yaml" and not listing.read(name).strip():
                raise UserError("The file is empty. Export it again, or delete it.")
            if re.search(rb"(?i)names|kpt_shape", listing.read(name).replace(b"\0", b"")):
                content = {key.strip().lower(): value for key, value in listing.yaml(name).items()}
                if "kpt_shape" in content:
                    raise UserError(f"Its `kpt_shape` marks {_POSE}")
                if names := content.get("names"):
                    lists[name] = _numbered(names, content.get("nc"))
    described = list(lists)
    for name in listing.named("classes.txt", "obj.names"):
        with findings.about(name):
            if not nearest_above(name, described):
                lists[name] = dict(enumerate(filter(None, listing.lines(name))))
    return lists


def _numbered(names: dict[str, str] | list[str] | str, count: str | None) -> dict[int, str]:
    names = names.split(",") if isinstance(names, str) else names
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    numbered = dict(sorted((int(index), label.strip()) for index, label in pairs))
    if count and float(count) != len(numbered):
        raise UserError(f"`nc` is {count}, but `names` has {len(numbered)}. Correct one of them.")
    return numbered


def _by_name_list(files: Sequence[str], lists: dict[str, dict[int, str]], findings: Findings) -> dict[str, list[str]]:
    """Sorts label files by the list of names that lies nearest above them, since each export numbers its own way."""
    members, torn = defaultdict(list), defaultdict(list)
    for name in files:
        sources = nearest_above(name, lists) or list(lists)
        if any(lists[each] != lists[sources[0]] for each in sources):
            torn[tuple(sources)].append(name)
        else:
            members[sources[0] if sources else ""].append(name)
    for sources_torn, names in torn.items():
        findings.error(
            f"{itemised(sources_torn)} name the classes differently, and each could describe {names[0]}. "
            "Keep each export in a folder of its own, or `skip` the wrong file in dataset.yaml."
        )
    return members


def _drawings(
    listing: DatasetFiles, files: Sequence[str], stems: set[str], source: str, names: dict[int, str], findings: Findings
) -> list[Drawing]:
    drawings, rows, faults = [], [], Findings()
    for name in files:
        # A file that has no image and is no annotation is a note.
        with (faults if stem_of(name) in stems else Findings()).about(name):
            lines = [(number, _numbers(number, line)) for number, line in enumerate(listing.lines(name), 1) if line]
            rows += [values[1:] for _, values in lines]
            drawings.append(Drawing(name, name, [_shape(number, values, names, source) for number, values in lines]))
    if listing.settings.layout != "yolo" and _are_poses(rows):
        findings.error(
            f"{files[0]} and the files like it look like {_POSE} If they are outlines, write `layout: yolo`."
        )
    else:
        findings.items += faults.items
    if source:
        findings.info(f"{source} names the classes of {counted(len(drawings), 'label file')}.")
    return drawings


def _are_poses(rows: Sequence[np.ndarray]) -> bool:
    """Returns whether all rows are a box, followed by the same number of keypoints inside it."""
    if len({len(row) for row in rows}) != 1 or len(rows[0]) < 6:
        return False
    table = np.array(rows)
    centres, sizes, rest = table[:, None, :2], table[:, None, 2:4], table[:, 4:]
    if rest.shape[1] % 3 == 0 and np.isin(rest[:, 2::3], (0, 1, 2)).all() and rest[:, 2::3].any():
        return True  # Every third number says whether the keypoint is visible.

    def inside(points: np.ndarray) -> float:
        return float((np.abs(points - centres) <= sizes / 2).all(axis=(1, 2)).mean())

    # In an outline the second pair of numbers is a point like the others, so it would lie inside as well.
    return rest.shape[1] % 2 == 0 and inside(rest.reshape(len(rest), -1, 2)) > 0.9 and inside(sizes) < 0.5


def _without_file(photos: list[str], files: list[str]) -> Iterator[Drawing]:
    """Yields an empty drawing for each photo without a label file, unless it is an infrared or depth twin."""

    def key(name: str) -> tuple[object, ...]:
        folder = describe(folder_of(name))
        return folder.split, folder.place, stem_of(name)

    have = set(map(key, files))
    bare = [name for name in photos if key(name) not in have]
    labelled = [name for name in photos if key(name) in have]
    twins = set(other_bands(bare, labelled) if labelled else ())
    return (Drawing(name, name, []) for name in bare if name not in twins)


def _numbers(line: int, text: str) -> np.ndarray:
    try:
        return np.array(text.split(), float)
    except ValueError as error:
        raise UserError(f"Line {line} is not a class number followed by pairs of coordinates.") from error


def _shape(line: int, values: np.ndarray, names: dict[int, str], source: str) -> Shape:
    if len(values) % 2 == 0 or not float(values[0]).is_integer():
        raise UserError(f"Line {line} is not a class number followed by pairs of coordinates.")
    index, points = int(values[0]), points_of(values[1:])
    if names and index not in names:
        raise UserError(f"Line {line} has the class {index}, which {source} does not name.")
    if len(points) < 2 or not (np.abs(points - 0.5) <= 1).all():
        raise UserError(f"Line {line} is not a polygon with coordinates from 0 to 1: it reaches far outside the image.")
    is_box = len(points) == 2
    outline = rectangle(np.array([points[0] - points[1] / 2, points[0] + points[1] / 2])) if is_box else points
    return Shape(names.get(index, f"object_{index}"), [outline], relative=True, is_box=is_box)
