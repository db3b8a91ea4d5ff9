"""Reads a study's scores from the store."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from vinebench.scoring.results import Results


def load_results(
    name: str, store: str | Path | None = None, *, per_image: bool = False, earlier: bool = False
) -> "pd.DataFrame":
    """Returns a study's scores, in percent, as a pandas DataFrame with one row for each trial.

    The columns are those of `vinebench results --format csv`: `model`, `method`, `seed`, test scores such as `miou`
    and `miou:CLASS`, `validation_miou`, `recommended` and more. Each label set's best trial on validation comes first.
    Folds and subsets of the labels are further rows, which have a `fold` or a number of `labels`.

    Args:
        name: The study's name.
        store: A folder or `s3://bucket/prefix`. By default `$VINEBENCH_STORE`, or else `vinebench-store`.
        per_image: Gives a row for each scored trial and test `image` instead, with `iou:CLASS`, `precision:CLASS` and
            `recall:CLASS`. These are NaN where the image's mask lacks the class.
        earlier: Adds the finished trials that later runs dropped or replaced. The column `earlier` marks them.

    Raises:
        UserError: The store has no study of that name.
    """
    import pandas as pd

    from vinebench.reporting.tables.images import image_frame
    from vinebench.reporting.tables.trials import flat_table, is_earlier

    revisions = read_results(name, store, earlier=earlier)
    if per_image:
        return pd.concat([image_frame(each).assign(earlier=is_earlier(each)) for each in revisions], ignore_index=True)
    return flat_table(revisions).frame().astype({"fold": "Int64", "labels": "Int64"})


def read_results(name: str, store: str | Path | None = None, *, earlier: bool = False) -> "list[Results]":
    """Returns a study's current results and, if asked for, the earlier ones, newest first."""
    from vinebench.scoring.results import ResultsReader
    from vinebench.store import open_store
    from vinebench.store.ledger import Ledger

    reader = ResultsReader(Ledger(open_store(store)), name)
    return [reader.read(), *(reader.read_earlier() if earlier else ())]
