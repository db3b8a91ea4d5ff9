"""Reads the files in which a dataset states its splits: `test.txt`, YOLO's `data.yaml`, `split.csv` and the like."""

import csv
import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress

from vinebench.data.dataset import Split
from vinebench.data.discovery.files import DatasetFiles
from vinebench.data.discovery.names import SPLIT_WORDS, core_of, describe, folder_of, place_words, stem_of, suffix_of
from vinebench.data.discovery.pairing import Pairer
from vinebench.data.findings import Findings, itemised
from vinebench.data.settings import FILE_NAMES
from vinebench.errors import UserError
from vinebench.media.images import IMAGE_SUFFIXES
from vinebench.text import counted, fold

Lists = dict[Split, list[str]]

_LIST_SUFFIXES = (".txt", ".lst", ".list", ".csv", ".tsv")
_MAPPING_SUFFIXES = (".yaml", ".yml", ".json")
_UNREAD_SUFFIXES = (".xlsx", ".xls", ".ods", ".mat", ".pkl", ".npz", ".toml", ".ini")
_LIST_WORDS = frozenset({"list", "file", "files", "filenames", "ids", "id", "names", "split", "data", "pairs"})
_ABOUT_SPLITS = re.compile(r"split|partition|fold(?!er)|(?<![a-z])(?:train(?!val)|val(?:id|idation)?|test)(?![a-z])")
_OTHER_TASKS = ("imagesets/main", "imagesets/layout", "imagesets/action")
_MAX_MAPPING_BYTES = 20_000_000


def listed_splits(
    listing: DatasetFiles, labelled: Sequence[str], others: Sequence[str], skip: Collection[str], findings: Findings
) -> dict[str, set[Split]]:
    """Returns the splits that files give to images. `skip` are annotation files. A file that is not read is named."""
    finder, stated, unread = _Finder(labelled, others), {}, []
    for name in listing.files:
        suffix = suffix_of(name)
        if suffix not in (*_LIST_SUFFIXES, *_MAPPING_SUFFIXES, *_UNREAD_SUFFIXES) or name in skip:
            continue
        if stem_of(name) in listing.stems or folder_of(name).lower().endswith(_OTHER_TASKS):
            continue
        lists, named_so = _read(listing, name, findings), _ABOUT_SPLITS.search(fold(name.rpartition("/")[2]))
        # In any other table, a lone `valid` or `test` is more likely a flag or a treatment.
        if len(lists) > 1 or (lists and (named_so or suffix in (".yaml", ".yml") or describe(stem_of(name)).split)):
            stated[name] = lists
        elif named_so and listing.peek(name).strip():
            unread.append(name)
    # Numbers from 0, among images that have no 0, are positions in some order that we cannot know.
    counts_from_zero = not finder.numbered("0") and any("0" in each for x in stated.values() for each in x.values())
    claims: dict[str, set[Split]] = defaultdict(set)
    for name, lists in stated.items():
        found = {split: finder.find(name, entries, not counts_from_zero) for split, entries in lists.items()}
        if not any(found_for for each in found.values() for found_for in each.values()):
            unread.append(name)
            continue
        for split, images in _settled(name, found, findings).items():
            for image in images:
                claims[image].add(split)
    if unread:
        findings.warning(
            f"These files seem to state splits, but were not read, since no list of this dataset's images was found "
            f"in them: {itemised(unread)}. To keep those splits, give them under `splits` in dataset.yaml."
        )
    return claims


def _settled(file: str, found: dict[Split, dict[str, list[str]]], findings: Findings) -> dict[Split, set[str]]:
    """Returns the images of each split that one file states, and reports them."""
    images = {split: {image for each in entries.values() for image in each} for split, entries in found.items()}
    for entry, below in found.get("train", {}).items():
        if entry.endswith("/") and describe(entry).split is None:  # `train: images` does not take in `images/test`.
            images["train"] -= {image for image in below if describe(folder_of(image)).split in ("val", "test")}
    for split in sorted(images.keys() - {"train"}):
        if images[split] and images[split] == images.get("train"):
            findings.warning(f"{file} gives the training images as its {split} split too. That split is not used.")
            images[split] = set()
    for split, entries in found.items():
        if images[split]:
            findings.info(f"{file} puts {counted(len(images[split]), 'image')} in the {split} split.")
        if split != "train" and (lost := [entry for entry, each in entries.items() if not each]):
            findings.warning(f"{file} lists these for the {split} split, but no one image matches: {itemised(lost)}.")
    return images


def _read(listing: DatasetFiles, name: str, findings: Findings) -> Lists:
    """Returns the names, numbers or folders that a file lists for each split, or nothing if it is no such file."""
    stem = name.rpartition("/")[2].rpartition(".")[0]
    only_split = describe(stem).split if all(_LIST_WORDS.issuperset(part) for part in place_words(stem)) else None
    if only_split and suffix_of(name) in _LIST_SUFFIXES:
        with findings.about(name), suppress(csv.Error):
            rows = _rows(listing, name)
            return {only_split: [_image_cell(row) for row in rows]} if rows else {}
    with suppress(UserError, OSError, csv.Error):
        if suffix_of(name) in _LIST_SUFFIXES:
            return _table(_rows(listing, name))
        if suffix_of(name) in _MAPPING_SUFFIXES and len(listing.peek(name)) < _MAX_MAPPING_BYTES:
            content = listing.json(name) if suffix_of(name) == ".json" else listing.yaml(name)
            is_ours = name.rpartition("/")[2].lower() in FILE_NAMES and "names" not in content
            return (
                {}
                if is_ours
                else _mapping(listing, name, {only_split: content} if isinstance(content, list) else content)
            )
    return {}


def _rows(listing: DatasetFiles, name: str) -> list[list[str]]:
    lines = [line for line in listing.lines(name) if line and not line.startswith("#")]
    if suffix_of(name) in (".csv", ".tsv") and lines:
        rows = csv.reader(lines, delimiter=max(",;\t", key=lines[0].count))
        return [cells for row in rows if (cells := [cell.strip() for cell in row if cell.strip()])]
    # A name may hold spaces, so a line is cut only after an image's suffix, or around the name of a split.
    suffixes = "|".join(suffix[1:] for suffix in IMAGE_SUFFIXES)
    return [
        re.split(r"[\s,;]+", line)
        if SPLIT_WORDS.keys() & set(re.split(r"[\s,;]+", line.lower()))
        else [re.sub(rf"(?i)(\.(?:{suffixes}))[\s,;].*", r"\1", line.replace('"', ""))]
        for line in lines
    ]


def _image_cell(row: Sequence[str]) -> str:
    """Returns the cell that names the image: a file name, else the first word, else the last number."""
    files = [cell for cell in row if suffix_of(cell) in IMAGE_SUFFIXES]
    return (files or [cell for cell in row if not cell.isdecimal()] or [row[-1]])[0]


def _table(rows: Sequence[Sequence[str]]) -> Lists:
    """Reads rows that each hold an image and the name of its split."""
    lists: Lists = defaultdict(list)
    for row in rows:
        splits = [cell for cell in row if cell.lower() in SPLIT_WORDS]
        if len(splits) == 1 < len(row):
            lists[SPLIT_WORDS[splits[0].lower()]].append(_image_cell([cell for cell in row if cell not in splits]))
    return lists if sum(map(len, lists.values())) > len(rows) / 2 else {}


def _mapping(listing: DatasetFiles, name: str, content: object) -> Lists:
    """Reads `test: [a, b]`, `test: images/july` or `test: held_out.txt`, at the top or below one key."""
    if not isinstance(content, dict):
        return {}
    lists: Lists = defaultdict(list)
    for key, value in content.items():
        split = describe(str(key)).split
        entries = value if isinstance(value, list) else [value]
        if not split or not all(_LIST_WORDS.issuperset(part) for part in place_words(str(key))):
            continue
        for entry in (str(each) for each in entries if isinstance(each, str | int) and each not in ("", "null", "~")):
            files = [n for n in _paths(name, entry, content) if suffix_of(n) == ".txt" and n in listing.files]
            if files:
                lists[split] += map(_image_cell, _rows(listing, files[0]))
            elif isinstance(value, list) or "names" in content or re.search(r"[/\\]", entry):
                folders = [path for path in _paths(name, entry, content) if path in listing.folders]
                lists[split].append(f"{folders[0]}/" if folders else entry)
    nested = [value for key, value in content.items() if "split" in str(key).lower()]
    return lists or (_mapping(listing, name, nested[0]) if len(nested) == 1 else {})


def _paths(file: str, written: str, content: dict[str, object]) -> list[str]:
    """Returns where a path in `file` may lie below the dataset's folder, likeliest first.

    Exports hold paths of the machine that made them, and Roboflow's start with a `../` too many.
    """
    parts = [part for part in written.replace("\\", "/").split("/") if part not in ("", ".", "..")]
    split = describe("/".join(parts)).split
    tails = ["/".join(parts[start:]) for start in range(len(parts))]
    tails = tails[:1] + [tail for tail in tails[1:] if describe(tail).split == split and ("/" in tail or split)]
    base = str(content.get("path") or "").replace("\\", "/").rstrip("/").rpartition("/")[2]
    homes = [f"{folder_of(file)}/{base}", folder_of(file), folder_of(folder_of(file))]
    return ["/".join(filter(None, f"{home}/{tail}".split("/"))) for tail in tails for home in homes]


class _Finder:
    """Finds the images that the entries of a list mean. A labelled image comes before an unlabelled namesake."""

    def __init__(self, labelled: Sequence[str], others: Sequence[str]) -> None:
        self._groups = labelled, others

    def find(self, file: str, entries: Sequence[str], by_number: bool) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {entry: [] for entry in entries}
        for entry in entries:
            if entry.endswith("/"):
                found[entry] = [image for group in self._groups for image in group if image.startswith(entry)]
        for group in self._groups:
            paths = {e: "/".join([folder_of(file), *e.split("\\")]) for e in entries if not found[e] and e[-1:] != "/"}
            paired = Pairer(group).pair(list(paths.values()), exact=True)
            index = self._index(group)
            for entry, path in paths.items():
                number = entry.isdecimal()
                alike = index.get((entry.lstrip("0") or "0") if number else core_of(entry), [])
                if (by_number or not number) and (path in paired.image_of or len(alike) == 1):
                    found[entry] = [paired.image_of.get(path) or alike[0]]
        return found

    def numbered(self, number: str) -> bool:
        return any(number in self._index(group) for group in self._groups)

    @staticmethod
    def _index(images: Sequence[str]) -> dict[object, list[str]]:
        """Returns the images by their name without words such as `image`, and by the last number in it."""
        index: dict[object, list[str]] = defaultdict(list)
        for image in images:
            core = core_of(image)
            for key in (core, *[word for word in core if word.isdecimal()][-1:]):
                index[key].append(image)
        return index
