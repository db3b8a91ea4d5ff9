"""The step that trains a model: it connects the training loop to the store."""

from collections.abc import Sequence
from functools import partial

import safetensors.torch
import torch

from vinebench.data.dataset import Sample
from vinebench.store.records import LabelRecord, TrainRecord
from vinebench.store.settings import StoredRecipe
from vinebench.study.methods import METHODS, unread_settings
from vinebench.study.steps import TrainStep
from vinebench.values import File, sha256
from vinebench_trainer import images, models
from vinebench_trainer.models.convolutions import mute_far_taps
from vinebench_trainer.models.transfer import transfer_weights
from vinebench_trainer.segmenter import Segmenter, dump_tensors, place
from vinebench_trainer.steps.attempt import Attempt
from vinebench_trainer.steps.checkpoints import Checkpoints
from vinebench_trainer.steps.validation import validate
from vinebench_trainer.training import freezing
from vinebench_trainer.training.crops import Example
from vinebench_trainer.training.loop import Trainer
from vinebench_trainer.training.objective import TrainingTask, find_objective


def train(step: TrainStep, attempt: Attempt) -> TrainRecord | None:
    """Returns the record on the first replica, and None on the others."""
    if step.recipe.precision == "float32":
        attempt.device = attempt.device.in_float32()
    torch.manual_seed(step.seed)
    network = _starting_network(step, attempt)
    labelled, unlabelled = _labelled(attempt.partition.train, step, attempt), _unlabelled(step, attempt)
    task = TrainingTask(step.recipe, step.classes, step.crop, step.seed, labelled, unlabelled)
    checkpoints = Checkpoints(step, attempt)
    trainer = Trainer(
        network,
        find_objective(step.objective)(network, task, attempt.device),
        partial(validate, Segmenter(network, step.geometry), attempt, step.select_by),
        validation_examples=_labelled(attempt.partition.val, step, attempt),
        replicas=attempt.replicas,
        resume=attempt.replicas.ask_first(checkpoints.load),
    )
    state = trainer.state
    resumed_at, attempt.earlier_seconds = state.done, state.seconds

    def after_step() -> None:
        state.seconds = attempt.seconds
        attempt.progress = state.done / trainer.total_steps
        attempt.images += step.recipe.batch_size * step.replicas
        checkpoints.save_if_due(trainer.checkpoint)

    trainer.run(after_step)
    if step.replicas > 1 and not attempt.replicas.agree(sha256(dump_tensors(dict(network.named_parameters())))):
        raise RuntimeError("The workers that share this trial ended with different weights.")
    if not attempt.replicas.is_first:
        return None
    weights = attempt.save("weights.safetensors", dump_tensors(network.state_dict()))
    held_out = attempt.save("held-out.safetensors", dump_tensors(trainer.best_weights)) if step.recipe.refit else None
    return TrainRecord(
        **attempt.stamp(),
        model=step.model,
        classes=step.classes,
        geometry=step.geometry,
        weights=weights,
        held_out_weights=held_out,
        pretrained=network.weights,
        architecture_version=step.traits.version,
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        lr=state.lr,
        best_step=state.best_step,
        resumed_at=resumed_at,
        curve=tuple(state.curve),
        losses=tuple(state.losses),
        val=state.best_val,
        recipe=_settings_read(step),
        started_from=step.start.title if step.start else None,
        execution=trainer.execution,
    )


def _starting_network(step: TrainStep, attempt: Attempt) -> models.Network:
    build = partial(models.build, step.model, pretrained=step.pretrained, version=step.traits.version)
    network = build(step.classes)
    if step.start:
        weights = safetensors.torch.load(attempt.store.fetch(step.start.weights))
        transfer_weights(network, build(step.classes + 1), weights, step.start.class_sources)
        network.weights = step.start.title
    elif step.recipe.crop and not models.is_import_path(step.model):
        mute_far_taps(network, network.encoder)
    if network.encoder is not None and step.recipe.freeze:
        freezing.freeze(network.encoder, step.recipe.freeze)
        if step.recipe.freeze == 1 and step.recipe.views and not attempt.device.is_gpu:
            freezing.cache_features(network.encoder)
    return place(network, attempt.device)


def _labelled(samples: Sequence[Sample], step: TrainStep, attempt: Attempt) -> list[Example]:
    masks = [sample.masks[attempt.labelset] for sample in samples]
    return [_example(step, attempt, each, mask.file, mask.counts) for each, mask in zip(samples, masks, strict=True)]


def _unlabelled(step: TrainStep, attempt: Attempt) -> list[Example]:
    pool = attempt.partition.pool if step.pool else []
    if not step.labels:
        return [_example(step, attempt, sample) for sample in pool]
    by_image = attempt.ledger.pseudo_labels(attempt.ledger.record(step.labels, LabelRecord))
    labels = [by_image[sample.image.sha256] for sample in pool]
    return [_example(step, attempt, each, label.mask, label.counts) for each, label in zip(pool, labels, strict=True)]


def _example(
    step: TrainStep, attempt: Attempt, sample: Sample, mask: File | None = None, counts: Sequence[int] = ()
) -> Example:
    return Example(
        images.scaled_size(step.geometry, sample.height, sample.width),
        partial(images.scaled_image, attempt.store, sample.image, step.geometry),
        partial(images.scaled_mask, attempt.store, mask, step.geometry) if mask else None,
        counts,
    )


def _settings_read(step: TrainStep) -> StoredRecipe:
    """Returns the recipe without other methods' settings, and without those that only served to derive `steps`."""
    unread = [unread_settings(name) for name, method in METHODS.items() if method.objective == step.objective]
    left_out = set.intersection(*unread) | {"length", "steps_per_image"}
    return StoredRecipe.model_validate(step.recipe.model_dump(mode="json", exclude=left_out))
