"""The test scores of every trial on every image, as a DataFrame."""

from typing import TYPE_CHECKING

import numpy as np

from vinebench.reporting.tables.trials import listed_trials, trial_identity
from vinebench.scoring.metrics import METRICS, PixelCounts
from vinebench.scoring.results import Results

if TYPE_CHECKING:
    import pandas as pd

_CLASS_MEASURES = {"iou": "miou", "precision": "precision", "recall": "msa"}
"""Column prefix → the metric that, on one image, is this measure."""
_IDENTITY = {
    "id": str,
    "model": str,
    "method": str,
    "labelset": str,
    "seed": "Int64",
    "fold": "Int64",
    "labels": "Int64",
}


def image_frame(results: Results) -> "pd.DataFrame":
    """Returns one row for each scored trial and test image. A class that an image's mask lacks has no scores in it."""
    import pandas as pd

    names, classes = results.dataset.class_names, len(results.dataset.classes)
    rows, stacks = [], [np.empty((0, 1, classes, classes), int)]
    for labelset in results.revision.labelsets:
        samples = results.dataset.labelled("test", labelset)
        for trial in listed_trials(results, labelset):
            if trial.score:
                identity = trial_identity(trial)
                rows += [identity | {"image": sample.name} for sample in samples]
                stacks.append(trial.score.test[:, None])
    counts = PixelCounts.of(np.concatenate(stacks))
    scores = {name: metric.total(counts) for name, metric in METRICS.items()}
    for measure, metric in _CLASS_MEASURES.items():
        values = METRICS[metric].of_classes(counts)
        scores |= {f"{measure}:{name}": values[:, index] for index, name in enumerate(names)}
    for kind, pixels in (("true_pixels", counts.true), ("predicted_pixels", counts.predicted)):
        scores |= {f"{kind}:{name}": pixels[:, index] for index, name in enumerate(names)}
    identities = pd.DataFrame(rows, columns=[*_IDENTITY, "image"]).astype(_IDENTITY)
    return pd.concat([identities, pd.DataFrame(scores)], axis=1)
