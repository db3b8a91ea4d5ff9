"""What the tests allow us to say, in plain sentences."""

from vinebench.reporting.glossary import METRIC_NAMES, trial_name
from vinebench.reporting.table import Gain, Precise, shown
from vinebench.reporting.tables.trials import is_earlier
from vinebench.scoring.analysis import Analysis
from vinebench.scoring.metrics import Metric
from vinebench.scoring.model_comparison import MIN_BLOCKS, ModelComparison
from vinebench.stats.gains import Gains
from vinebench.study.methods import PLAIN
from vinebench.text import counted, listed


def verdict(analysis: Analysis) -> list[str]:
    """The whole study's, on the metric that it selects by."""
    lines = []
    for labelset in analysis.labelsets:
        prefix = f"{labelset}: " if len(analysis.labelsets) > 1 else ""
        sentences = [choice(analysis, labelset), *findings(analysis, labelset, analysis.study.select_by)]
        lines += [prefix + sentence for sentence in sentences]
    return lines


def choice(analysis: Analysis, labelset: str) -> str:
    ranked, study = analysis.ranked(labelset), analysis.study
    if not ranked:
        return "No trial has finished."
    best = ranked[0]
    assert best.val is not None and best.test is not None
    opening = "The best of these earlier trials is" if is_earlier(analysis.results) else "The recommended model is"
    split = "test" if study.selected_on_test else "validation"
    reason = "the only finished trial"
    if len(ranked) > 1:
        score = best.val.total[study.select_by]
        reason = f"with the best {split} {METRIC_NAMES[study.select_by]} ({score:.2f}) of {len(ranked):,} trials"
    total = best.test.total
    return (
        f"{opening} {trial_name(best.slot, study.seeds)}, {reason}. On the test images it has MSA {total['msa']:.2f}, "
        f"mIoU {total['miou']:.2f} and pixel accuracy {total['pixel_accuracy']:.2f}."
    )


def findings(analysis: Analysis, labelset: str, metric: Metric) -> list[str]:
    lines = []
    if rivals := analysis.rivals(labelset, metric):
        lines += _of_rivals(rivals, METRIC_NAMES[metric])
    if gains := analysis.gains(labelset, metric):
        lines += of_gains(gains, "model", f" in test {METRIC_NAMES[metric]}")
    elif PLAIN not in analysis.methods and analysis.ranked(labelset):
        lines.append(f"Methods are judged against {PLAIN}, which is not among these trials.")
    unfinished = analysis.unfinished(labelset)
    if failed := [trial_name(trial.slot, analysis.study.seeds) for trial in unfinished if trial.status == "failed"]:
        lines.append(f"The comparisons leave out {counted(len(failed), 'failed trial')}: {listed(failed)}.")
    if waiting := len(unfinished) - len(failed):
        lines.append(f"This may change, with {counted(waiting, 'trial')} still to finish.")
    return lines


def of_gains(gains: Gains, block: str, measure: str = "") -> list[str]:
    """`block` is the word for one of the things that the test is paired over."""
    lines = [
        f"The method {each.method} is {each.outcome} than {gains.baseline}{measure}: it wins on {each.wins} of "
        f"{counted(each.blocks, block)}, with a median gain of {shown(Gain(each.median))} "
        f"(adjusted p = {shown(Precise(each.adjusted_p))})."
        for each in gains.methods
        if each.outcome in ("better", "worse")
    ]

    def medians(outcome: str) -> str:
        return listed([f"{m.method} ({shown(Gain(m.median))})" for m in gains.methods if m.outcome == outcome])

    if unclear := medians("unclear"):
        lines.append(f"No clear difference from {gains.baseline}{measure}, with the median gain of each: {unclear}.")
    if too_few := medians("too_few"):
        most = max(each.blocks for each in gains.methods if each.outcome == "too_few")
        lines.append(
            f"Too few {block}s for a test against {gains.baseline} to succeed: it takes {gains.blocks_needed}, "
            f"not {most}. Median gains{measure}: {too_few}."
        )
    return lines


def _of_rivals(rivals: ModelComparison, metric: str) -> list[str]:
    chosen = rivals.chosen.model

    def named(outcome: str) -> str:
        return listed([rival.slot.model for rival in rivals.rivals if rival.outcome == outcome])

    if named("too_few"):
        return [
            f"Too few test frames to tell the models apart: it takes {MIN_BLOCKS} blocks of neighbouring frames with "
            f"labelled pixels, and they make {rivals.blocks}."
        ]
    where = f"Within these recordings ({rivals.blocks} blocks of test frames)"
    lines = []
    if better := named("better"):
        lines.append(f"{where}, {chosen} has a lower test {metric} than {better}.")
    if unclear := named("unclear"):
        rest = f" The recommended model is ahead of {worse}." if (worse := named("worse")) else ""
        lines.append(f"No clear winner. {where}, {unclear} cannot be told from {chosen} in test {metric}.{rest}")
    elif not better:
        lines.append(f"{where}, {chosen} is ahead of every other model in test {metric}.")
    return lines
