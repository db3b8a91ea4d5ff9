"""Where a study's manifest is kept: under `studies/`, and again under `backups/` in case that one is lost."""

import json
import re
import uuid
from collections.abc import Collection
from contextlib import suppress
from itertools import islice

from vinebench.store import Lost, Newer, Store, StoreError
from vinebench.store.documents import parse_document
from vinebench.store.manifest import Manifest
from vinebench.values import digest

STUDY_FOLDERS = ("summaries", "snapshots", "backups", "studies")
"""The folders whose objects belong to one study, in the order in which they are removed."""

_STUDY_KEY = re.compile(
    r"(?:studies|snapshots|summaries)/([0-9a-f]{24})\.json|backups/([0-9a-f]{24})/[0-9a-f]{16}\.json"
)
_JSON_STRING = re.compile(rb'"(?:[^"\\]|\\.)*"')


class ManifestLost(StoreError):
    """A study has left objects in the store, but its manifest and the backup are both damaged or missing."""


def study_hash(name: str) -> str:
    """Returns what stands for a study in keys. Its name may hold any text, in any letter case."""
    return digest(name.casefold())


def study_keys(store: Store) -> dict[str, list[str]]:
    """Returns, by its hash, the keys of each study's manifest, backups, snapshot and summary."""
    keys: dict[str, list[str]] = {}
    for folder in STUDY_FOLDERS:
        for entry in store.entries(folder):
            if found := _STUDY_KEY.fullmatch(entry.key):
                keys.setdefault(found[1] or found[2], []).append(entry.key)
    return keys


class ManifestFiles:
    """The stored copies of one study's manifest."""

    def __init__(self, store: Store, hashed_name: str) -> None:
        self._store = store
        self._hash = hashed_name
        self._key = f"studies/{hashed_name}.json"

    def read(self) -> Manifest | None:
        """Returns the manifest, or its newest backup, or None if there is no such study.

        Raises `Newer` or `ManifestLost` for a study that is there but cannot be read.
        """
        try:
            manifest = self._find()
            if manifest or self._hash not in study_keys(self._store):
                return manifest
            if manifest := self._find():  # The study's first run has written it just now.
                return manifest
        except Newer as newer:
            raise Newer(f"The study '{self._find_name()}' cannot be opened. {newer}") from newer
        raise ManifestLost(
            f"The manifest of the study '{self._find_name()}' is damaged or missing ({self._key} in "
            f"{self._store.url}). Its results are kept. Run the study again to restore it, or remove it with "
            "`vinebench gc --forget`."
        )

    def backups(self, but: str | None = None) -> dict[str, Manifest | None]:
        """Returns the backups by key, with None for a damaged one. There are several only while runs overlap."""
        found: dict[str, Manifest | None] = {}
        for key in self._backup_keys():
            if key != but:
                found[key] = None
                with suppress(Lost):
                    found[key] = self._read(key)
        return found

    def write(self, manifest: Manifest, replaces: Collection[str] | None = None) -> str:
        """Writes the manifest and a new backup, whose key it returns. Removes the backups in `replaces`, or all others.

        A backup never changes, so a run that has merged one can remove it without losing what another run wrote.
        """
        replaces = self._backup_keys() if replaces is None else replaces
        backup, data = f"backups/{self._hash}/{uuid.uuid4().hex[:16]}.json", manifest.model_dump_json().encode()
        self._store.put(backup, data)
        self._store.put(self._key, data)
        for key in replaces:
            self._store.delete(key)
        return backup

    def _find(self) -> Manifest | None:
        with suppress(Lost):
            return self._read(self._key)
        return max(filter(None, self.backups().values()), key=lambda backup: backup.current.updated, default=None)

    def _backup_keys(self) -> list[str]:
        return [entry.key for entry in self._store.entries(f"backups/{self._hash}") if _STUDY_KEY.fullmatch(entry.key)]

    def _read(self, key: str) -> Manifest:
        return parse_document(self._store.get(key), Manifest.model_validate_json, key, self._store.url)

    def _find_name(self) -> str:
        """Looks in what is left of the study for a string with its hash. `gc --forget` also takes the hash itself."""
        for key in (self._key, f"summaries/{self._hash}.json"):
            with suppress(Lost):
                for string in islice(_JSON_STRING.finditer(self._store.get(key)), 1000):
                    with suppress(ValueError):
                        if study_hash(name := json.loads(string[0])) == self._hash:
                            return name
        return self._hash
