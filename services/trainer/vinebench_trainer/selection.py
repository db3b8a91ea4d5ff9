"""Finds the trials that a command works on. Only validation scores choose among them."""

import math
from collections.abc import Callable
from pathlib import Path

from vinebench.errors import UserError, choose
from vinebench.scoring.results import Results, ResultsReader, Trial
from vinebench.store import Store, StoreError
from vinebench_trainer import own_networks
from vinebench_trainer.device import Device
from vinebench_trainer.models.own import is_import_path
from vinebench_trainer.segmenter import Segmenter, load_segmenter


def ranked_trials(
    results: Results, labelset: str | None, class_name: str | None, say: Callable[[str], None]
) -> list[Trial]:
    """Returns one label set's finished trials, best first. Those that miss a class come after all others."""
    results.manifest.require_files()
    labelsets = results.revision.labelsets
    chosen = choose("label set", labelset, labelsets) if labelset else labelsets[0]
    if labelset is None and len(labelsets) > 1:
        say(f"Taking {chosen}, the first of the label sets {', '.join(labelsets)}. --labelset names another.")
    names = results.dataset.class_names
    index = None if class_name is None else names.index(choose("class", class_name, names))
    trials = results.ranked(chosen, index)
    if not trials:
        raise UserError(f"The study '{results.study.name}' has no finished trial on {chosen}. Run it to the end first.")
    if index is not None and trials[0].val and math.isnan(trials[0].val.per_class["miou"][index]):
        raise UserError(f"No validation image holds '{names[index]}', so nothing ranks trials by it. Omit --class.")
    return trials


def trial_by_id(reader: ResultsReader, trial_id: str) -> tuple[Results, Trial]:
    """Returns a finished trial with its results. It may be a fold, on fewer labels, or replaced by a later run."""
    revisions = [reader.read(), *reader.read_earlier()]
    revisions[0].manifest.require_files()
    found = {trial.id: (results, trial) for results in reversed(revisions) for trial in results.every_trial}
    if (match := found.get(trial_id.strip().lower())) is None:
        raise UserError(f"The study has no trial '{trial_id}'. `vinebench results NAME --earlier` lists their ids.")
    if (status := match[1].status) != "done":
        raise UserError(f"The trial {trial_id} is not finished: its status is {status}. Run the study again first.")
    return match


def rebuild(store: Store, results: Results, trial: Trial, device: Device) -> Segmenter:
    """Returns a trial's trained network. A user's own network is also sought in the working folder."""
    assert trial.train is not None
    own_networks.make_importable([trial.train.model], [Path.cwd()])
    try:
        return load_segmenter(store, trial.train, device)
    except (UserError, RuntimeError) as error:
        if isinstance(error, StoreError) or not is_import_path(trial.train.model):
            raise
        raise UserError(
            f"Cannot rebuild the network '{trial.train.model}'. Run this command in the folder that holds its code, "
            f"as it was in training. ({' '.join(str(error).split())[:300]})"
        ) from error
