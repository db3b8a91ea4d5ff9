"""Finds the rows and columns of a user's score table that only sum up the others, such as `Average` or `Rank`.

A name alone seldom decides: `SD` may be self-distillation, and `max` a kind of pooling. Then the numbers do.
"""

import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Literal

import numpy as np

from vinebench.errors import UserError

_MEAN = "grand|total|overall|average|avg|mean|median|sum"
_NO_SCORE = "ranks?|wins|deviation|dev|stdev|stddev"
_EITHER = "std|sd|min|max"
_FILLER = "standard|score|accuracy"
_FUNCTIONS: dict[str, tuple[Callable[..., Any], ...]] = {
    _MEAN: (np.nanmean, np.nanmedian, np.nansum),
    "min": (np.nanmin,),
    "max": (np.nanmax,),
    "std|sd": (np.nanstd, partial(np.nanstd, ddof=1)),
}


def is_total(name: str) -> bool:
    """Says whether a row of this name is a summary whatever it holds. No dataset is called `Average` or `Wins`."""
    return _has(name, f"{_MEAN}|{_NO_SCORE}")


def derived(series: Mapping[int, list[float]], names: Mapping[int, str], kind: Literal["row", "column"]) -> list[int]:
    """Returns the keys of the rows, or the columns, that are named like a summary and whose numbers are one."""
    named = [key for key in series if _has(names[key], f"{_MEAN}|{_NO_SCORE}|{_EITHER}")]
    others = np.array([values for key, values in series.items() if key not in named])
    if not named or len(others) < 2:
        return []
    usable = (~np.isnan(others)).sum(axis=0) > 1
    others = others[:, usable]

    def is_summary(key: int) -> bool:
        values = np.array(series[key])[usable]
        given = ~np.isnan(values)
        if _has(names[key], _NO_SCORE) or not given.any():
            return _has(names[key], _NO_SCORE)
        values, rest = values[given], others[:, given]
        functions = [each for words, group in _FUNCTIONS.items() if _has(names[key], words) for each in group]
        if any(np.all(np.abs(function(rest, axis=0) - values) <= _last_decimal(values)) for function in functions):
            return True
        if _has(names[key], "std|sd") and np.all(np.abs(values) < np.nanmin(np.abs(rest), axis=0) / 5):
            raise UserError(
                f"The {kind} '{names[key]}' could hold scores or their standard deviations. "
                "Delete it if it holds deviations, and otherwise give it a longer name."
            )
        return False

    return list(filter(is_summary, named))


def _has(name: str, words: str) -> bool:
    """Says whether the name is made of the words for summaries alone, and holds one of these."""
    parts = re.findall(r"[^\s.:_]+", name.casefold())
    known = all(re.fullmatch(f"{_MEAN}|{_NO_SCORE}|{_EITHER}|{_FILLER}", part) for part in parts)
    return known and any(re.fullmatch(words, part) for part in parts)


def _last_decimal(values: np.ndarray) -> float:
    """Returns one unit of the last decimal that these values were written with."""
    return next((10.0**-n for n in range(9) if np.array_equal(np.round(values, n), values)), 1e-8)
