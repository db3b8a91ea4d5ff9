"""Decides which data a run uses, so that resuming a study never moves it to other data by accident."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from vinebench.errors import UserError
from vinebench.store.ledger import Ledger
from vinebench.store.manifest_files import ManifestLost
from vinebench.study.study_file import BUILT_IN_DATA, Study

DATA_VARIABLE = "VINEBENCH_DATA"

_PLACES = ("preset", "file", "environment", "option")
"""Where data can be named. Each outweighs those before it. `preset` also stands for the default."""


class DataChoice(NamedTuple):
    data: str
    """An absolute path, or the name of built-in data."""
    named_in: str
    note: str | None = None
    """What to tell the user, if the study keeps its own data."""


def choose_data(study: Study, option: str | Path | None, ledger: Ledger, *, stated: bool) -> DataChoice:
    """Returns the data for this run. `stated` tells whether the user's study file has a `data` key.

    A stored study keeps its data unless other data is named in the same place as its own was, or in a weightier one.
    """
    if option is not None:
        return DataChoice(_absolute(str(option)), "option")
    if variable := os.environ.get(DATA_VARIABLE):
        choice = DataChoice(_absolute(variable), "environment")
    else:
        choice = DataChoice(study.data, "file" if stated else "preset")
    try:
        previous = ledger.find_manifest(study.name)
    except ManifestLost as lost:
        if choice.named_in == "preset":
            raise UserError(f"{lost} The manifest said which data it ran on, so give --data to run it.") from lost
        return choice
    if previous is None or previous.scores_only or _weight(choice.named_in) >= _weight(previous.data_from):
        return choice
    own = previous.current.study.data
    if own == choice.data:
        return DataChoice(own, previous.data_from)
    if own.lower() not in BUILT_IN_DATA and not Path(own).expanduser().exists():
        raise UserError(
            f"The study '{study.name}' ran on {own}, which is no longer there. Give its new place with --data, "
            "or start another study with --name."
        )
    note = f"Going on with this study's own data, {own}. To move it to {choice.data}, give that with --data."
    return DataChoice(own, previous.data_from, note)


def _weight(place: str) -> int:
    return _PLACES.index(place) if place in _PLACES else len(_PLACES)


def _absolute(data: str) -> str:
    """Makes a path mean the same from any working folder. A folder named `sample` comes before the built-in data."""
    with suppress(OSError, RuntimeError):  # Reading the data will say what is wrong with such a path.
        path = Path(data).expanduser()
        if data and (path.is_dir() or (path.is_file() and path.suffix)):
            return str(path.absolute())
    return data
