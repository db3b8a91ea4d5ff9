"""How tables and pages name trials and label sets. Metrics and methods carry their own names and meanings."""

from collections.abc import Sequence

from vinebench.store.manifest import Slot
from vinebench.text import counted


def trial_name(slot: Slot, seeds: Sequence[int]) -> str:
    """Returns a trial's name within its label set. The seed is left out where the study has only one."""
    details = [slot.method, *([f"seed {slot.seed}"] if len(seeds) > 1 else [])]
    details += [f"fold {slot.fold}"] if slot.fold else [counted(slot.labels, "label")] if slot.labels else []
    return f"{slot.model} ({', '.join(details)})"


def of_labelset(title: str, labelset: str, labelsets: Sequence[str]) -> str:
    """Returns a title with the name of its label set, unless the dataset has only one."""
    return f"{title}: {labelset} labels" if len(labelsets) > 1 else title
