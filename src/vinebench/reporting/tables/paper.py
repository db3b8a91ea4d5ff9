"""The figures that the vineyard paper prints, beside a study's own on the same measure."""

from typing import NamedTuple

from vinebench.reporting.table import Mean, Table
from vinebench.scoring.analysis import Analysis
from vinebench.scoring.metrics import METRICS, Metric
from vinebench.scoring.results import Trial
from vinebench.text import Cell

CITATION = "Casado-García, Heras, Milella and Marani (2022), Precision Agriculture 23, 2001-2026"


class _Figure(NamedTuple):
    labelset: str
    model: str
    method: str
    score: float
    metric: Metric = "pixel_accuracy"
    class_name: str | None = None


_FIGURES = (
    _Figure("BLDO", "deeplabv3plus:resnext50_32x4d", "plain", 84.78),
    _Figure("BLDO", "deeplabv3plus:resnext50_32x4d", "model_distillation", 85.86),
    _Figure("BLDO", "contextnet", "distillation", 83.44),
    _Figure("BLDO", "manet:efficientnet_b3", "plain", 85.69, "complement_accuracy", "bunch"),
    _Figure("OSO", "hrnet:hrnet_w30", "plain", 85.91),
)


def beside_paper(analysis: Analysis, labelset: str) -> Table:
    """Returns the published figures for a label set beside the study's. It has rows only on the real vineyard data."""
    dataset, ranked = analysis.results.dataset, analysis.ranked(labelset)
    # After a dot, a backbone's name has the tag of its pretrained weights.
    networks = {model.name: model.network.partition(".")[0] for model in analysis.study.models}

    def ours(figure: _Figure, trials: list[Trial]) -> float | None:
        scores = [trial.test for trial in trials if trial.test]
        if not scores or figure.class_name not in (None, *dataset.class_names):
            return None
        if figure.class_name is None:
            return Mean.of(each.total[figure.metric] for each in scores)
        return Mean.of(each.per_class[figure.metric][dataset.class_names.index(figure.class_name)] for each in scores)

    rows: list[list[Cell]] = []
    for figure in _FIGURES if dataset.name == "vineyard" and not dataset.synthetic else ():
        if figure.labelset == labelset:
            same = [t for t in ranked if (networks[t.slot.model], t.slot.method) == (figure.model, figure.method)]
            same = [trial for trial in same if trial.slot.model == same[0].slot.model]  # The best variant's seeds.
            measure = METRICS[figure.metric].title + (f" of {figure.class_name}" if figure.class_name else "")
            rows.append(
                [figure.model, figure.method, measure, figure.score, ours(figure, same), ours(figure, ranked[:1])]
            )
    return Table(
        f"Beside the paper: {labelset} labels",
        ["The paper's model", "Method", "Measure", "Published", "Ours, same model", "Ours, recommended model"],
        rows,
        f"From {CITATION}. The paper calls these figures MSA; its notebooks compute the measures named here, and "
        "select on the test set. A dash: that model has no finished trial in this study."
        + (
            " The same model's score is a mean over seeds, ± their standard deviation."
            if len(analysis.study.seeds) > 1
            else ""
        ),
    )
