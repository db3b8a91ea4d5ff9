"""A paragraph for a paper's methods section, from what the study really did."""

from importlib.metadata import version

from vinebench.reporting.glossary import METHOD_MEANINGS, METRIC_NAMES
from vinebench.reporting.tables.speed import hardware_name
from vinebench.reporting.tables.trials import selection_split
from vinebench.scoring.analysis import Analysis
from vinebench.stats.grid import ALPHA
from vinebench.study.methods import PLAIN
from vinebench.text import counted, listed


def methods_paragraph(analysis: Analysis) -> str:
    results, study, data = analysis.results, analysis.study, analysis.results.dataset
    metric = METRIC_NAMES[study.select_by]
    paper = study.selected_on_test
    images = (
        f"{len(data.train) + paper * len(data.val + data.buffer)} training, "
        f"{'' if paper else f'{len(data.val)} validation, '}"
        f"{len(data.test)} test and {len(data.unlabeled) + paper * len(data.withheld)} unlabelled images"
    )
    done = [trial for trial in results.trials if trial.status == "done"]
    sentences = [
        f"With vinebench {version('vinebench')} we compared {counted(len(analysis.models), 'model')} "
        f"({_all(analysis.models)}) on the {data.name} dataset, which has {len(data.classes)} classes and {images}.",
        f"Each was trained on the {_all(analysis.labelsets)} labels with {counted(len(study.seeds), 'seed')} and "
        f"{counted(len(analysis.methods), 'method')}: "
        f"{'; '.join(f'{method} {METHOD_MEANINGS.get(method, str())}'.strip() for method in analysis.methods)}.",
        *(
            f"On the {labelset} labels, only {PLAIN} was run."
            for labelset in analysis.labelsets
            if analysis.grid(labelset, study.select_by).methods == (PLAIN,) != analysis.methods
        ),
        *_training(analysis),
        f"Teachers and the recommended model were chosen by {metric} on {selection_split(results)}.",
        "Scores were taken at the masks' full resolution. Mean segmentation accuracy (MSA) is a class's recall, "
        "averaged over the images that hold the class and then over classes; the other metrics pool all pixels.",
    ]
    if any(analysis.gains(labelset, study.select_by) for labelset in analysis.labelsets):
        sentences.append(
            f"Each method was compared with {PLAIN} in test {metric} by a two-sided Wilcoxon signed-rank test over "
            "models, with seeds averaged and Holm's correction."
        )
    if any(analysis.rivals(labelset, study.select_by) for labelset in analysis.labelsets):
        sentences.append(
            "Each other model's best trial was compared with the recommended one by a paired jackknife t-interval over "
            "blocks of neighbouring test frames, widened for correlation between adjacent blocks, with Bonferroni's "
            "correction."
        )
    if analysis.questions > 1:
        sentences.append(
            f"These {analysis.questions} families of tests shared a significance level of {ALPHA} equally."
        )
    elif analysis.questions:
        sentences.append(f"The significance level was {ALPHA}.")
    if len(done) < len(results.trials):
        failed = sum(trial.status == "failed" for trial in results.trials)
        sentences.append(f"Of {counted(len(results.trials), 'trial')}, {len(done):,} finished and {failed:,} failed.")
    return " ".join([*sentences, *results.caveats])


def _training(analysis: Analysis) -> list[str]:
    study = analysis.study
    records = [trial.train for trial in analysis.results.trials if trial.train and trial.train.curve]
    if not records:
        return []
    recipes = [study.recipe_of(model) for model in study.models]
    views = sorted({f"{recipe.crop}-pixel crops" if recipe.crop else "whole frames" for recipe in recipes})
    losses = sorted({"cross-entropy plus Dice loss" if recipe.dice_weight else "cross-entropy" for recipe in recipes})
    pretrained = sum(record.pretrained is not None for record in {record.model: record for record in records}.values())
    return [
        f"Training ran for {_span([record.curve[-1].step for record in records])} AdamW steps on batches of "
        f"{_span([recipe.batch_size for recipe in recipes])} ({' or '.join(views)}), with a peak learning rate of "
        f"{_span([record.lr for record in records])} and {' or '.join(losses)}, on "
        f"{_all(sorted({hardware_name(record.hardware) for record in records}))}, and kept the checkpoint that was "
        f"best on {selection_split(analysis.results)}.",
        *(
            f"A further {share:.0%} of all steps refitted it on the training and validation images together."
            for share in sorted({recipe.refit for recipe in recipes} - {0})
        ),
        f"The encoders of {counted(pretrained, 'model')} started from pretrained weights.",
    ]


def _all(names: tuple[str, ...] | list[str]) -> str:
    return listed(names, most=len(names))


def _span(values: list[int] | list[float]) -> str:
    low, high = (f"{value:,}" if isinstance(value, int) else f"{value:.2g}" for value in (min(values), max(values)))
    return low if low == high else f"{low} to {high}"
