"""The text for a paper's methods section, from what the study really did. It holds enough to repeat the study."""

from itertools import groupby

from vinebench.data.dataset import Sample
from vinebench.reporting.gain_sentences import in_a_sentence
from vinebench.reporting.training_text import all_listed, training_paragraphs
from vinebench.scoring.analysis import Analysis
from vinebench.scoring.metrics import METRICS
from vinebench.stats.blocks import LEAST_CORRELATION, MIN_BLOCKS
from vinebench.stats.grid import ALPHA
from vinebench.study.methods import METHODS, PLAIN
from vinebench.text import counted

_MOST_NAMED_RUNS = 12


def methods_paragraph(analysis: Analysis) -> str:
    """Returns the text, with an empty line between its paragraphs: data, design, training, scores and tests."""
    results = analysis.results
    paragraphs = [
        _data(analysis),
        _design(analysis),
        *training_paragraphs(results),
        _scores(analysis) + _tests(analysis),
    ]
    done = sum(trial.status == "done" for trial in results.trials)
    if done < len(results.trials):
        failed = sum(trial.status == "failed" for trial in results.trials)
        paragraphs.append([f"Of {counted(len(results.trials), 'trial')}, {done:,} finished and {failed:,} failed."])
    return "\n\n".join(" ".join(sentences) for sentences in [*paragraphs, results.caveats] if sentences)


def _data(analysis: Analysis) -> list[str]:
    results, data = analysis.results, analysis.results.dataset
    sentences = [
        f"We used the {data.name} dataset, which has {len(data.classes)} classes ({all_listed(data.class_names)}).",
        data.credit,
    ]
    for labelset, trial in {trial.slot.labelset: trial for trial in results.trials}.items():
        images = results.partition(trial)
        held_out = (
            {"test": images.test}
            if analysis.study.selected_on_test
            else {"validation": images.val, "test": images.test}
        )
        counts = [f"{len(samples)} {split}" for split, samples in {"training": images.train, **held_out}.items()]
        where = f"With the {labelset} labels there" if len(data.labelsets) > 1 else "There"
        sentences.append(f"{where} were {', '.join(counts)} and {len(images.pool)} unlabelled images.")
        sentences += (_named_images(split, samples) for split, samples in held_out.items())
    if data.withheld and not analysis.study.selected_on_test:
        sentences.append(
            f"We left out {counted(len(data.withheld), 'further unlabelled image')}, as copies or neighbours of "
            "validation or test images."
        )
    return list(dict.fromkeys(filter(None, sentences)))


def _named_images(split: str, samples: list[Sample]) -> str:
    """Returns a sentence that names the images of a split, or nothing if that would be a long list."""
    runs = [[sample.name for sample in run] for _, run in groupby(samples, key=lambda sample: sample.run)]
    spans = [run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs]
    return f"The {split} images were {all_listed(spans)}." if 0 < len(spans) <= _MOST_NAMED_RUNS else ""


def _design(analysis: Analysis) -> list[str]:
    study = analysis.study
    methods = (f"{name} {METHODS[name].meaning}" if name in METHODS else name for name in analysis.methods)
    sentences = [
        f"We compared {counted(len(analysis.models), 'model')} ({all_listed(analysis.models)}), with "
        f"{counted(len(study.seeds), 'seed')} ({all_listed([str(seed) for seed in study.seeds])}) and "
        f"{counted(len(analysis.methods), 'method')}: {'; '.join(methods)}."
    ]
    if study.teachers:
        sentences.append(f"As teachers, {all_listed(study.teachers)} trained with {PLAIN} only.")
    if any(trial.labels for trial in analysis.results.trials):
        sentences.append("A student's teachers had the same labels and seed, and gave it one class for each pixel.")
    sentences += (
        f"On the {labelset} labels, only {PLAIN} was run."
        for labelset in analysis.labelsets
        if analysis.grid(labelset, study.select_by).methods == (PLAIN,) != analysis.methods
    )
    choice = f"{in_a_sentence(study.select_by)} on the {study.selection_split} images"
    if study.folds:
        sentences.append(
            f"The training and validation images were also cut into {study.folds} folds, by groups and stretches of "
            "neighbouring frames. Each trial was repeated for each fold, with teachers trained on that fold, and "
            "without the neighbours of its held-out images. "
            f"Checkpoints were chosen by {choice}, and teachers and the recommended model by the folds' pooled scores. "
            "Test scores are those of the trials on the original split."
        )
    else:
        sentences.append(f"Checkpoints, teachers and the recommended model were chosen by {choice}.")
    if study.labels:
        sentences.append(
            f"The trials were repeated on nested subsets of {all_listed([str(count) for count in study.labels])} "
            "training labels, drawn for each seed, with the other training images added to the unlabelled ones. Label "
            "curves were interpolated linearly in the logarithm of the number of labels, and never extrapolated."
        )
    return sentences


def _scores(analysis: Analysis) -> list[str]:
    metrics = [METRICS[name] for name in dict.fromkeys((analysis.study.select_by, "miou", "msa"))]
    return ["Scores were taken at the masks' full resolution.", *(f"{m.title}: {m.meaning}" for m in metrics)]


def _tests(analysis: Analysis) -> list[str]:
    metric = analysis.study.select_by
    found = [each for labelset in analysis.labelsets if (each := analysis.comparisons(labelset, metric))]
    found = [each for each in found if each.blocks >= MIN_BLOCKS]
    if not found or not analysis.questions:
        return []
    asked = {
        "each other model, with its best method, against the recommended one": any(each.models for each in found),
        f"each method against {PLAIN} for each model": any(each.gains for each in found),
        "each method's mean gain across the models": any(each.mean_gains for each in found),
        "the points of the label curves": bool(analysis.study.labels),
    }
    blocks = " or ".join(map(str, sorted({each.blocks for each in found})))
    sentences = [
        f"Differences in test {in_a_sentence(metric)} were tested with two-sided t-intervals: "
        f"{'; '.join(question for question, was_asked in asked.items() if was_asked)}.",
        f"The variance over test images came from a paired jackknife over {blocks} blocks of images, widened for a "
        f"correlation of at least {LEAST_CORRELATION} between neighbouring frames.",
    ]
    if len(analysis.study.seeds) > 1:
        sentences.append(
            "To it we added the variance of both means over seeds, each at least the pooled one where more than two "
            "were compared. The degrees of freedom were Satterthwaite's, taken at the upper 90% limit of that "
            "variance if they were fewer there."
        )
    else:
        sentences.append("With one seed, the intervals describe these trained networks only.")
    level = f"{analysis.questions} families of comparisons shared a significance level of {ALPHA} equally"
    level = f"The {level}" if analysis.questions > 1 else f"The significance level was {ALPHA}"
    sentences.append(f"{level}, with Bonferroni's correction within a family.")
    all_pairs = analysis.study.selected_on_test or len(analysis.study.seeds) > 1
    if all_pairs and any(len(each.models) > 1 for each in found):
        sentences.append("The comparisons between models were corrected for all their pairs.")
    if any(len({gain.model for gain in each.gains}) > 1 for each in found):
        sentences.append(
            "Of the level for the models' gains, half went to the model that ranked first with a method other than "
            f"{PLAIN}."
        )
    return sentences
