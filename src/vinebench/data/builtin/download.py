"""Fetches the S3CAV vineyard dataset from its authors' repository, once."""

import hashlib
import http.client
import shutil
import tempfile
import urllib.request
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from vinebench.data.cache import cached_folder
from vinebench.errors import UserError
from vinebench.media.images import IMAGE_SUFFIXES, find_images
from vinebench.values import sha256

REPOSITORY = "https://github.com/ispstiima/S3CavVineyardDataset"
COMMIT = "fc4cb5f8de9c644595e3444bdd37ecb1ae90c153"
URL = f"{REPOSITORY}/archive/{COMMIT}.zip"
DIGEST = "b9be8819c7155f70fdb247f890cbe127ea036988fc00610480585ddde05f8903"
"""The checksum of the pictures, since GitHub does not promise that an archive's own bytes stay the same."""

_FOLDERS = ("Labeled Images", "Unlabeled Images")
_MAX_BYTES = 200_000_000
_TIMEOUT_SECONDS = 30


def vineyard() -> Path:
    folder = cached_folder(f"vineyard-{COMMIT[:12]}", _fetch)
    if content_digest(folder) != DIGEST:
        raise UserError(f"The vineyard data in {folder} has changed. Delete that folder to download it again.")
    return folder


def content_digest(folder: Path) -> str:
    total = hashlib.sha256()
    for path in find_images(folder):
        total.update(f"{sha256(path.read_bytes())} {path.relative_to(folder).as_posix()}\n".encode())
    return total.hexdigest()


def _fetch(folder: Path) -> None:
    try:
        with urllib.request.urlopen(URL, timeout=_TIMEOUT_SECONDS) as response, tempfile.TemporaryFile() as saved:
            while saved.tell() < _MAX_BYTES and (chunk := response.read(2**20)):
                saved.write(chunk)
            with zipfile.ZipFile(saved) as archive:
                _unpack(archive, folder)
        if content_digest(folder) != DIGEST:
            raise ValueError("its contents are not the published ones")
    except (OSError, ValueError, EOFError, http.client.HTTPException, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(
            f"Cannot download the vineyard data from {URL}: {error}. "
            f"Get a copy from {REPOSITORY} and pass its folder with --data."
        ) from error


def _unpack(archive: zipfile.ZipFile, folder: Path) -> None:
    if sum(member.file_size for member in archive.infolist()) > _MAX_BYTES:
        raise ValueError("it is far larger than the published one")
    for member in archive.infolist():
        path = PurePosixPath(member.filename.replace("\\", "/").partition("/")[2])
        if path.suffix in IMAGE_SUFFIXES and path.parts[0] in _FOLDERS and ".." not in path.parts:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as packed, (folder / path).open("wb") as unpacked:
                shutil.copyfileobj(packed, unpacked)
