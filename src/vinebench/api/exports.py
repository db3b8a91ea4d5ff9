"""Exports a study's model for the robot."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class ExportedModel:
    """What `export_model` wrote. `Predictor` takes it in place of a path."""

    folder: Path
    trial: str
    """The trial's id."""
    description: str
    """The trial's model, method, label set and seed."""
    runtime: str
    """The runtime that predicts by default."""
    latency_ms: float
    """That runtime's median time for a typical training image, on this machine."""
    not_ready: str | None
    """What is wrong and what to do, if the model misses a class or was still improving."""
    caveats: tuple[str, ...]
    runtime_table: str = field(repr=False)
    """Each runtime's time and score, as text."""

    def __fspath__(self) -> str:
        return str(self.folder)


def export_model(
    name: str,
    out: str | os.PathLike[str],
    *,
    store: str | Path | None = None,
    trial: str | None = None,
    labelset: str | None = None,
    class_name: str | None = None,
    max_latency_ms: float | None = None,
    progress: Callable[[str], None] = lambda line: None,
) -> ExportedModel:
    """Writes a study's best model on validation into the folder `out`, ready for `Predictor` and `vinebench predict`.

    Args:
        name: The study's name.
        out: A new or empty folder, or an earlier export, which is replaced only when the new one is whole.
        store: A folder or `s3://bucket/prefix`. By default `$VINEBENCH_STORE`, or else `vinebench-store`.
        trial: The id of a trial to export in place of the best.
        labelset: The label set to choose from. The default is the first.
        class_name: Chooses the best trial for this class.
        max_latency_ms: Chooses among the trials that need at most this long per image on this machine.
        progress: Is called with a sentence as each stage starts, for example `print`.

    Raises:
        UserError: No trial fits, or `out` holds other files.
    """
    from vinebench.store import open_store
    from vinebench.store.ledger import Ledger
    from vinebench_trainer.export import card, folder

    output = Path(out).expanduser()
    build = folder.export(
        Ledger(open_store(store)),
        name,
        output,
        trial_id=trial,
        labelset=labelset,
        class_name=class_name,
        max_latency_ms=max_latency_ms,
        say=progress,
    )
    return ExportedModel(
        folder=output,
        trial=build.trial.id,
        description=str(build.trial.slot),
        runtime=build.default,
        latency_ms=build.latency_ms,
        not_ready=card.not_ready(build),
        caveats=tuple(build.results.caveats),
        runtime_table=card.runtime_table(build).text(),
    )
