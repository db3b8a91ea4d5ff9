"""What must be said wherever a study's scores are shown."""

from collections import defaultdict
from collections.abc import Iterator

from vinebench.data.dataset import Dataset
from vinebench.scoring.metrics import METRICS
from vinebench.store.manifest import Manifest, Revision


def about_study(manifest: Manifest, revision: Revision, dataset: Dataset) -> Iterator[str]:
    """Yields a sentence for each thing in the data or the settings that changes how the scores must be read."""
    study = revision.study
    if revision.dataset != manifest.current.dataset:
        yield f"From earlier data, last run on {revision.updated:%Y-%m-%d}."
    elif revision is not manifest.current:
        yield f"From earlier settings, last run on {revision.updated:%Y-%m-%d}."
    if study.selected_on_test:
        yield "Selected on the test set, as in the paper: these scores are optimistic."
    if study.select_by not in METRICS:
        yield f"Ranked by mIoU, because this version lacks the study's metric '{study.select_by}'. Upgrade vinebench."
    if dataset.synthetic:
        yield "Synthetic data: these scores say nothing about real images."
    fresh = [model for model in study.models if model.name not in revision.starts]
    if random := [model.name for model in fresh if not study.is_pretrained(model)]:
        yield f"{_named(random, revision)} started from random weights."
    by_start = defaultdict(list)
    for name, start in revision.starts.items():
        by_start[start.title].append(name)
    for title, names in by_start.items():
        yield f"{_named(names, revision)} started from {title}."
    if refitted := [model.name for model in study.models if study.recipe_of(model).refit]:
        yield f"{_named(refitted, revision)} also trained on the validation images, after being scored on them."
        if study.labels:
            yield "The numbers of labels leave out those validation images."


def about_backbones(revision: Revision) -> Iterator[str]:
    """Yields sentences that name the networks for which no pretrained weights exist, if the study asked for some."""
    study = revision.study
    fresh = [model for model in study.models if model.name not in revision.starts and study.is_pretrained(model)]
    bare = [model for model in fresh if not model.has_backbone]
    if built_in := [model.name for model in bare if "." not in model.network]:
        yield f"{_named(built_in, revision)} started from random weights, having no pretrained backbone."
    if own := [model.name for model in bare if "." in model.network]:
        yield f"{_named(own, revision)} started from random weights, unless the network's own code loads others."


def _named(models: list[str], revision: Revision) -> str:
    return "All models" if len(models) == len(revision.study.models) > 1 else ", ".join(models)
