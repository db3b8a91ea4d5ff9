"""Shorthands for looking at what `prepare` made of a folder."""

import pytest

from vinebench.data.audit import summary
from vinebench.data.prepare import prepare
from vinebench.data.splits.assignment import labelled_samples
from vinebench.errors import UserError
from vinebench.media.mask_files import decode_mask


def dataset_of(folder, *earlier):
    return prepare(str(folder), earlier).dataset


def refusal(folder):
    with pytest.raises(UserError) as raised:
        prepare(str(folder))
    return str(raised.value)


def pixels(dataset, labelset=None):
    return summary(dataset)["pixels"][labelset or dataset.labelsets[0]]


def masks_of(folder, labelset="default"):
    """The canonical masks, by their image's file name."""
    prepared = prepare(str(folder))
    return {
        sample.name.rpartition("/")[2]: decode_mask(prepared.read(sample.masks[labelset].file))
        for sample in labelled_samples(prepared.dataset)
    }


def said(dataset, level=None):
    return "\n".join(finding.message for finding in dataset.findings if level in (None, finding.level))


def names(samples):
    return [sample.name.rpartition("/")[2] for sample in samples]
