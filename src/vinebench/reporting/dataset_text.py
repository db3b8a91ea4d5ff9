"""Describes a checked dataset for the terminal."""

from vinebench.data.audit import class_pixels
from vinebench.data.prepare import Prepared
from vinebench.data.splits.assignment import labelled_samples
from vinebench.reporting.table import Table
from vinebench.text import Cell


def dataset_text(prepared: Prepared) -> str:
    """Returns the sizes of the splits, each class's share of the pixels, and the findings with the warnings last."""
    dataset = prepared.dataset
    parts = {"all": labelled_samples(dataset), "train": dataset.train, "val": dataset.val, "test": dataset.test}
    lines = [
        f"Dataset {dataset.name}{' (synthetic)' if dataset.synthetic else ''}",
        f"{len(parts['all'])} labelled images: {len(dataset.train)} for training, {len(dataset.val)} for validation, "
        f"{len(dataset.test)} for testing, and {len(dataset.buffer)} as a buffer between those.",
        f"{len(dataset.unlabeled)} unlabelled images, and {len(dataset.withheld)} more that are withheld.\n",
    ]
    for labelset in dataset.labelsets:
        counts = [class_pixels(dataset, samples, labelset) for samples in parts.values()]
        rows: list[list[Cell]] = [
            [index, name, *(float(100 * each[index] / each.sum()) if each[index] else None for each in counts)]
            for index, name in enumerate(dataset.class_names)
        ]
        lines.append(Table(f"Share of the pixels (%), label set {labelset}", ["index", "class", *parts], rows).text())
    if prepared.earlier:
        lines.append("Note: A study in the store has used this dataset. Held-out images and class indices are kept.")
    for finding in sorted(prepared.findings, key=lambda finding: finding.level):
        lines.append(f"{'Note' if finding.level == 'info' else 'Warning'}: {finding.message}")
    return "\n".join(lines)
