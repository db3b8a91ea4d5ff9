"""Runs a study."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    from vinebench.scoring.results import Results, Trial
    from vinebench_trainer.driver.monitor import Progress


@dataclass(frozen=True, repr=False)
class StudyRun:
    """What a run did. Printed, or shown in a notebook, it gives the verdict and anything that went wrong."""

    name: str
    store: str
    counts: dict[str, int]
    """The numbers of trials: `total`, `trained`, `reused` and `failed`."""
    trials: "list[Trial]"
    reused: set[str]
    """The ids of the trials whose training was found in the store."""
    skipped: dict[str, str]
    """Why a method did not run, by its name."""
    failed_steps: int
    """This also counts failed timings. Running the study again tries them all again."""
    verdict: list[str]
    results: "Results | None"
    """None after a dry run."""

    @property
    def not_ready(self) -> "list[tuple[Trial, str]]":
        """The finished trials that are not ready for use, each with the reason and what to do."""
        if self.results is None:
            return []
        return [(trial, advice) for trial in self.results.trials if (advice := self.results.not_ready(trial))]

    def table(self, *, per_image: bool = False) -> "pd.DataFrame":
        """Returns the study's scores as a pandas DataFrame, as `load_results` does."""
        from vinebench.api.results import load_results

        return load_results(self.name, self.store, per_image=per_image)

    def __repr__(self) -> str:
        if self.results is None:
            return "{total} trials, of which {reused} are known to be in the store.".format(**self.counts)
        lines = [
            *self.results.caveats,
            *self.verdict,
            *(f"{trial.slot}: {advice}" for trial, advice in self.not_ready),
            *(f"{trial.slot} failed: {trial.cause}" for trial in self.trials if trial.cause),
            "{total} trials: {trained} trained, {reused} reused, {failed} failed.".format(**self.counts),
        ]
        return "\n".join(lines)


def run_study(
    study: str | Path,
    data: str | Path | None = None,
    store: str | Path | None = None,
    *,
    dry_run: bool = False,
    verify: bool = False,
    say: Callable[[str], None] = lambda line: None,
    report: "Callable[[Progress], None]" = lambda progress: None,
    **settings: Any,
) -> StudyRun:
    """Runs a study, or resumes it, and returns what it did. Trials that are already in the store are reused.

        run = run_study("quick", data="my-export", name="field", seeds=[0, 1], say=print)
        run.table()

    A trial that fails raises nothing: the others go on, and `run.counts["failed"]` counts it.

    Args:
        study: A preset's name, such as `quick`, or the path of a study file.
        data: A dataset's folder or `dataset.yaml`. By default `$VINEBENCH_DATA`, or else the study file's. A study
            that is resumed keeps its own.
        store: A folder or `s3://bucket/prefix`. By default `$VINEBENCH_STORE`, or else `vinebench-store`.
        dry_run: Only plans the study, and stores nothing.
        verify: First compares every stored file of the study with its checksum, and rebuilds the damaged ones.
        say: Gets each remark as a line of text. Pass `print` to see them.
        report: Gets the progress every few seconds.
        settings: Keys of the study file, such as `name`, `models` or `recipe`, in place of its own. `steps` sets the
            length of every model's training.

    Raises:
        UserError: The study, the data or the store has a fault. The message says what to do.
    """
    from vinebench.scoring.results import ResultsReader
    from vinebench.store import open_store
    from vinebench.store.ledger import Ledger
    from vinebench.study.data_choice import choose_data
    from vinebench.study.study_file import PRESETS, find_study, load_study
    from vinebench_trainer.driver.study import drive

    path = find_study(str(study))
    written = load_study(path)
    wanted = written.overridden(**settings)
    ledger = Ledger(open_store(store))
    stated = "data" in written.model_fields_set and path not in PRESETS.values()
    choice = choose_data(wanted, data, ledger, stated=stated)
    if choice.note:
        say(choice.note)
    outcome = drive(
        wanted.model_copy(update={"data": choice.data}),
        ledger,
        data_from=choice.named_in,
        dry_run=dry_run,
        verify=verify,
        code_folders=[path.parent, Path.cwd()],
        say=say,
        report=report,
    )
    results, verdict = None, []
    if not dry_run:
        from vinebench.reporting.summary import aggregate

        results = ResultsReader(ledger, wanted.name).read()
        verdict = aggregate(ledger, results)
    return StudyRun(
        name=wanted.name,
        store=ledger.store.url,
        counts=outcome.counts,
        trials=outcome.trials,
        reused=outcome.reused,
        skipped=outcome.skipped,
        failed_steps=outcome.failed_steps,
        verdict=verdict,
        results=results,
    )
