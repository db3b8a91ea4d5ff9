"""The last step of a study: its scores, tests and verdict as one record in the store."""

from typing import Any

from vinebench.reporting.tables.trials import recommended, trials_json
from vinebench.reporting.verdict import verdict
from vinebench.scoring.analysis import Analysis
from vinebench.scoring.label_curves import LabelCurves
from vinebench.scoring.metrics import Metric
from vinebench.scoring.results import Results
from vinebench.stats.comparisons import Comparisons
from vinebench.stats.procedure import Procedure
from vinebench.store.ledger import Ledger
from vinebench.store.records import Document
from vinebench.values import Value


class LabelsetSummary(Value):
    """A test is None where there is nothing for it to compare."""

    recommended: str | None
    """The trial's id."""
    comparisons: Comparisons | None
    label_curves: LabelCurves | None
    paper_procedure: Procedure | None


class Summary(Document):
    study: str
    metric: Metric
    """The one that the tests are run on."""
    verdict: tuple[str, ...]
    caveats: tuple[str, ...]
    labelsets: dict[str, LabelsetSummary]
    trials: tuple[dict[str, Any], ...]
    """As `vinebench results --format json` gives them."""


def summarise(analysis: Analysis) -> Summary:
    """Returns what `summary.json` holds."""
    results, metric = analysis.results, analysis.study.select_by
    labelsets = {
        labelset: LabelsetSummary(
            recommended=trial.id if (trial := recommended(results, labelset)) else None,
            comparisons=analysis.comparisons(labelset, metric),
            label_curves=analysis.label_curves(labelset, metric),
            paper_procedure=analysis.procedure(labelset, metric),
        )
        for labelset in analysis.labelsets
    }
    return Summary(
        study=results.study.name,
        metric=metric,
        verdict=tuple(verdict(analysis)),
        caveats=tuple(results.caveats),
        labelsets=labelsets,
        trials=tuple(trials_json(results)),
    )


def aggregate(ledger: Ledger, results: Results) -> list[str]:
    """Stores the summary of a study, finished or not, and returns its verdict. The caveats are not repeated there."""
    summary = summarise(Analysis(results))
    ledger.save_summary(summary.study, summary)
    return list(summary.verdict)
