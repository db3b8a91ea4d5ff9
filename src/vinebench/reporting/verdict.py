"""The verdict in plain sentences: which model, how sure that is, and whether the unlabelled images helped."""

from collections.abc import Sequence
from itertools import count, islice

from vinebench.reporting import gain_sentences
from vinebench.reporting.gain_sentences import in_a_sentence, with_interval
from vinebench.reporting.glossary import trial_name
from vinebench.reporting.tables.trials import is_earlier
from vinebench.scoring.analysis import Analysis
from vinebench.scoring.metrics import Metric
from vinebench.scoring.results import Trial
from vinebench.stats.blocks import MIN_BLOCKS
from vinebench.stats.comparisons import Comparisons
from vinebench.stats.differences import Difference
from vinebench.stats.grid import ALPHA
from vinebench.text import counted, listed

_HEADLINE_METRICS = ("miou", "msa", "pixel_accuracy")


def verdict(analysis: Analysis) -> list[str]:
    """Returns the whole study's verdict. With several label sets, each line starts with the name of its own."""
    lines = []
    for labelset in analysis.labelsets:
        prefix = f"{labelset}: " if len(analysis.labelsets) > 1 else ""
        lines += [prefix + line for line in labelset_verdict(analysis, labelset)]
    return lines


def labelset_verdict(analysis: Analysis, labelset: str) -> list[str]:
    """Returns the verdict on one label set, in the metric that the study selects by."""
    return [*_choice(analysis, labelset), *findings(analysis, labelset, analysis.study.select_by)]


def findings(analysis: Analysis, labelset: str, metric: Metric) -> list[str]:
    """Returns what the comparisons show in any metric, what their intervals cover, and what is missing from them."""
    lines = []
    if comparisons := analysis.comparisons(labelset, metric):
        measure = f"test {in_a_sentence(metric)}"
        chosen, curves = analysis.ranked(labelset)[0].slot, analysis.label_curves(labelset, metric)
        lines += _how_sure(comparisons, chosen.model, measure)
        lines += gain_sentences.of_unlabelled_images(analysis, comparisons, chosen, measure)
        lines += gain_sentences.of_mean_gains(comparisons.mean_gains, measure)
        tested = [*comparisons.models, *comparisons.gains, *comparisons.mean_gains]
        if curves:
            lines += gain_sentences.of_label_curves(curves, measure)
            tested += [*curves.last_steps, *curves.worth]
        lines += _scope(analysis, labelset, comparisons, tested)
    return lines + _missing(analysis, labelset)


def _choice(analysis: Analysis, labelset: str) -> list[str]:
    ranked = analysis.ranked(labelset)
    if not ranked:
        return ["No trial has finished."]
    best = ranked[0]
    opening = "The best of these earlier trials is" if is_earlier(analysis.results) else "The recommended model is"
    lines = [
        f"{opening} {trial_name(best.slot, analysis.study.seeds)}, {_reason(analysis, ranked)}. "
        + _test_scores(analysis, ranked)
    ]
    if advice := analysis.results.not_ready(best):
        lines.append(f"It is not ready for use. {advice}")
    return lines


def _reason(analysis: Analysis, ranked: Sequence[Trial]) -> str:
    if len(ranked) == 1:
        return "the only finished trial"
    study = analysis.study
    scores = [trial.val.total[study.select_by] for trial in ranked if trial.val]
    split = f"{study.folds}-fold cross-validated" if ranked[0].folds else study.selection_split
    among = counted(len(ranked), "trial")
    if any(score > scores[0] for score in scores):
        among = (
            f"the trials that miss no class ({sum(not trial.missed_classes for trial in ranked):,} of {len(ranked):,})"
        )
    return f"with the best {split} {in_a_sentence(study.select_by)} ({scores[0]:.2f}) of {among}"


def _test_scores(analysis: Analysis, ranked: Sequence[Trial]) -> str:
    best, metric = ranked[0], analysis.study.select_by
    assert best.test is not None
    totals = best.test.total
    first, *others = (
        f"{in_a_sentence(name)} {totals[name]:.2f}" for name in dict.fromkeys((metric, *_HEADLINE_METRICS))
    )
    if analysis.comparisons(best.slot.labelset, metric) and (interval := analysis.score_interval(best, metric)):
        first += f" ({1 - ALPHA:.0%} interval {interval[0]:.1f} to {interval[1]:.1f})"
    sentence = f"On the test images it has {listed([first, *others])}."
    alike = [t for t in ranked if (t.slot.model, t.slot.method) == (best.slot.model, best.slot.method)]
    if len(scores := [trial.test.total[metric] for trial in alike if trial.test]) > 1:
        sentence += (
            f" Its {len(scores)} seeds range from {min(scores):.2f} to {max(scores):.2f} {in_a_sentence(metric)}."
        )
    return sentence


def _how_sure(comparisons: Comparisons, chosen: str, measure: str) -> list[str]:
    others = comparisons.models
    if not others:
        return []

    def named(*outcomes: str) -> str:
        return listed([each.model for each in others if each.outcome in outcomes], most=5)

    if named("too_few"):
        return ["There are too few test images to tell the models apart."]
    sentences = []
    if higher := named("better", "ahead"):
        sentences.append(f"The choice is in doubt: {chosen} has a lower {measure} than {higher}.")
    if unclear := named("unclear"):
        sentences.append(f"No clear winner: this study cannot tell {chosen} from {unclear} in {measure}.")
    if sentences:
        sentences += [f"But {chosen} is ahead of {lower}."] if (lower := named("worse", "behind")) else []
    else:
        sure = "The choice holds for these trained networks" if named("behind") else "The choice is clear"
        sentences.append(f"{sure}: {chosen} is ahead of every other model in {measure}.")
    closest = max(others, key=lambda each: each.difference)
    name = f"the strongest other model, {closest.model}," if len(others) > 1 else closest.model
    sentences.append(f"Compared with it, {name} scores {with_interval(closest)}.")
    return [" ".join(sentences)]


def _scope(analysis: Analysis, labelset: str, comparisons: Comparisons, tested: Sequence[Difference]) -> list[str]:
    """Returns what the intervals cover, and what would narrow them."""
    images = counted(len(analysis.results.dataset.labelled("test", labelset)), "test image")
    if comparisons.blocks < MIN_BLOCKS:
        return [
            f"An interval needs at least {MIN_BLOCKS} separate scenes, and the {images} make {comparisons.blocks}, "
            "as neighbouring frames count together. Label more test images, of other scenes."
        ]
    seeds = analysis.study.seeds
    unused = (seed for seed in count() if seed not in seeds)
    more = ",".join(map(str, [*seeds, *islice(unused, 2)]))
    command = f"repeat your command with more seeds, which keeps the finished trials: vinebench run ... --seeds {more}"
    current = not is_earlier(analysis.results)
    if len(seeds) == 1:
        line = "With one seed, this covers these trained networks only, on scenes like the test images."
        return [line + f" Training again may change the answer. To cover that too, {command}" * current]
    if not tested:
        return []
    line = (
        f"The intervals of the differences cover the {images} and the {len(seeds)} seeds. They hold together with "
        f"{1 - ALPHA:.0%} confidence, for scenes like the test images."
    )
    if any(each.seeds == 1 for each in tested):
        line += " Where only one seed has finished, they cover those trained networks only."
    elif current and (shares := [each.seed_share for each in tested if each.outcome == "unclear"]):
        from_seeds = len(seeds) == 2 or sum(shares) > len(shares) / 2
        line += " Two seeds say little about their own spread." * (len(seeds) == 2)
        line += f" To narrow them, {command if from_seeds else 'label more test images, of other scenes.'}"
    return [line]


def _missing(analysis: Analysis, labelset: str) -> list[str]:
    on_subsets = [trial for trial in analysis.results.label_trials if trial.slot.labelset == labelset]
    unfinished = [*analysis.unfinished(labelset), *(trial for trial in on_subsets if trial.status != "done")]
    lines = []
    if failed := [trial_name(trial.slot, analysis.study.seeds) for trial in unfinished if trial.status == "failed"]:
        lines.append(f"The comparisons leave out {counted(len(failed), 'failed trial')}: {listed(failed)}.")
    if waiting := len(unfinished) - len(failed):
        lines.append(f"This may change, with {counted(waiting, 'trial')} still to finish.")
    return lines
