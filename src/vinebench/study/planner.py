"""Works out which steps are ready, from a study, its dataset and the records so far. It never touches a store."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import NamedTuple

import numpy as np

from vinebench.data.dataset import Dataset
from vinebench.scoring import metrics
from vinebench.scoring.merit import as_scored, merit, missed_by_any
from vinebench.store.manifest import Revision, Slot, TrialSteps, step_ids
from vinebench.store.records import AnyRecord, Hardware, ScoreRecord, TrainRecord
from vinebench.study.methods import METHODS, PLAIN, unread_settings
from vinebench.study.partition import Partition
from vinebench.study.recipe import Recipe
from vinebench.study.setups import Setups, Surroundings
from vinebench.study.slots import Cohort, SlotGrid
from vinebench.study.steps import LabelStep, ScoreStep, Step, TimeStep, TrainStep
from vinebench.study.study_file import Study

Records = Mapping[str, AnyRecord]
"""By step id."""


@dataclass(frozen=True)
class Job:
    """Steps that one worker runs in a row, as when a trial is scored as soon as it is trained."""

    title: str
    steps: tuple[Step, ...]

    @property
    def id(self) -> str:
        return self.steps[-1].id


@dataclass(frozen=True)
class Plan:
    trials: tuple[TrialSteps, ...]
    timings_by_model: dict[str, tuple[str, ...]]
    ready: tuple[Job, ...]

    @property
    def timings(self) -> tuple[str, ...]:
        """The ids of the timing steps. Variants that predict alike share theirs."""
        return tuple(dict.fromkeys(step for steps in self.timings_by_model.values() for step in steps))

    @property
    def step_ids(self) -> set[str]:
        return step_ids(self.trials, self.timings)


class _Chain(NamedTuple):
    labels: LabelStep | None
    train: TrainStep
    score: ScoreStep

    @property
    def validating_steps(self) -> list[str]:
        """The steps that its validation scores come from. With a `tile` of its own, scoring validates it again."""
        return [self.train.id, self.score.id] if self.score.geometry else [self.train.id]

    def val_matrices(self, records: Records) -> np.ndarray:
        train, score = records[self.train.id], records.get(self.score.id)
        assert isinstance(train, TrainRecord)
        return as_scored(train, score if isinstance(score, ScoreRecord) else None).val


class Planner:
    def __init__(
        self,
        study: Study,
        dataset: Dataset,
        hardware: Sequence[Hardware] = (),
        code: Mapping[str, str] = {},
        surroundings: Surroundings | None = None,
    ) -> None:
        """`hardware` is what to time each model on. `code` holds the checksums of users' own networks, by name."""
        self.study = study
        self.dataset = dataset
        self.hardware = hardware
        """It may be set later, once a worker is known."""
        self.grid = SlotGrid(study, dataset)
        self.slots, self.skipped = self.grid.slots, self.grid.skipped
        self._code = code
        self._surroundings = surroundings or Surroundings()
        self.setups = Setups(self.grid, self._surroundings)
        self.notes = [*self.grid.notes, *self.setups.notes()]
        """What the user should read before the run starts."""
        used = {"labels": tuple(sorted({cohort.labels for cohort in self.grid.images if cohort.labels}))}
        self.stored = study.model_copy(update=used if self.named_teachers else used | {"teachers": ()}).stored()
        """The study as its manifest keeps it, without the teachers and label subsets that are skipped."""
        self._chains: dict[tuple[str, str, Cohort, tuple[str, ...]], _Chain] = {}
        self._merits: dict[tuple[str, ...], tuple[float, ...]] = {}
        self.plain_steps = {
            (slot.model, slot.labelset, slot.seed): self._chain(
                slot.model, PLAIN, Cohort(slot.labelset, slot.seed)
            ).train
            for slot in self.slots
        }
        """The `plain` training on all labels, by model, label set and seed."""

    @property
    def named_teachers(self) -> list[str]:
        """The models under the study's `teachers` that are trained."""
        return [title for title in self.grid.teacher_candidates if self.study.teachers and title in self.grid.models]

    @property
    def timed_hardware(self) -> Sequence[Hardware]:
        return self.hardware if self.study.time_inference else ()

    def partition(self, slot: Slot) -> Partition:
        return self.grid.images[Cohort.of(slot)].partition

    def plan(self, records: Records, failed: Collection[str] = ()) -> Plan:
        """Returns the steps of each trial, and the jobs that can start. `failed` holds the steps given up on."""

        @cache
        def ranked(cohort: Cohort) -> list[str] | None:
            return self._ranked(cohort, records, failed)

        trials, jobs = [], []
        for slot in self.slots:
            cohort, method = Cohort.of(slot), METHODS[slot.method]
            teachers: Sequence[str] | None = ()
            if method.teachers:
                candidates = self.grid.teacher_candidates if method.ranks_teachers else [slot.model]
                if len(candidates) == 1:  # There is nothing to rank, so it waits for no scores and no other folds.
                    training = {model: [self._chain(model, PLAIN, cohort).train.id] for model in candidates}
                    finished = _finished(training, records, failed)
                else:
                    finished = ranked(cohort._replace(fold=None))
                teachers = None if finished is None else method.teachers(slot.model, finished)
            if teachers is None:
                trials.append(TrialSteps(slot=slot))
            elif method.teachers and not teachers:
                trials.append(TrialSteps(slot=slot, blocked="It has no teacher, because plain training failed."))
            else:
                trial, job = self._trial(slot, tuple(teachers), records)
                trials.append(trial)
                jobs += [job] if job else []
        timings = self._timings(trials, records)
        for model, steps in timings.items():
            jobs += [Job(f"time {model} on {s.hardware.device}", (s,)) for s in steps if s.id not in records]
        # Trials may share a training and differ in their scoring. Then one trains, and the other scores afterwards.
        ready = {job.steps[0].id: job for job in reversed(jobs) if not any(step.id in failed for step in job.steps)}
        timing_ids = {model: tuple(step.id for step in steps) for model, steps in timings.items() if steps}
        return Plan(tuple(trials), timing_ids, tuple(reversed(ready.values())))

    def revision(self, plan: Plan, updated: datetime) -> Revision:
        """Returns what the study's manifest says about this plan."""
        return Revision(
            study=self.stored,
            dataset=self.grid.dataset_id,
            labelsets=self.grid.labelsets,
            updated=updated,
            trials=plan.trials,
            timings=plan.timings,
            skipped=self.skipped,
            timings_by_model=plan.timings_by_model,
            hardware=tuple(self.hardware),
            images=self.grid.choices,
            starts={model: start for model, start in self._surroundings.starts.items() if model in self.grid.models},
            lengths=self.setups.lengths,
            known_traits=self._surroundings.traits,
        )

    def _ranked(self, cohort: Cohort, records: Records, failed: Collection[str]) -> list[str] | None:
        """Returns the possible teachers, best first on validation, or None until all are known.

        A main cohort and its folds share one ranking, so the folds try out the very choice that the main trial makes.
        """
        cohorts = self.grid.with_folds(cohort)
        chains = {
            model: [self._chain(model, PLAIN, each) for each in cohorts] for model in self.grid.teacher_candidates
        }
        steps = {
            model: tuple(step for chain in own for step in chain.validating_steps) for model, own in chains.items()
        }
        if (finished := _finished(steps, records, failed)) is None:
            return None
        for model in finished:
            if steps[model] not in self._merits:
                self._merits[steps[model]] = self._merit([chain.val_matrices(records) for chain in chains[model]])
        return sorted(sorted(finished), key=lambda model: self._merits[steps[model]], reverse=True)

    def _merit(self, matrices: list[np.ndarray]) -> tuple[float, ...]:
        """Takes the validation matrices of a model's main trial, followed by those of its folds."""
        own, *folds = matrices
        val = metrics.score(np.concatenate(folds or [own]))
        # The paper took its teachers by their score alone.
        missed = [] if self.study.selected_on_test else missed_by_any(val, metrics.score(own))
        return merit(val, self.study.select_by, missed)

    def _trial(self, slot: Slot, teachers: tuple[str, ...], records: Records) -> tuple[TrialSteps, Job | None]:
        labels, train, score = self._chain(slot.model, slot.method, Cohort.of(slot), teachers)
        trial = TrialSteps(
            slot=slot, train=train.id, score=score.id, labels=labels.id if labels else None, teachers=teachers
        )
        if labels and labels.id not in records:
            names = teachers[0] if len(teachers) == 1 else f"{len(teachers)} teachers"
            return trial, Job(f"label with {names} {slot.data_title}", (labels,))
        if train.id in records:
            return trial, None if score.id in records else Job(f"score {slot}", (score,))
        students_wait = slot.method == PLAIN and slot.model in self.named_teachers
        return trial, Job(f"train {slot}", (train,) if students_wait else (train, score))

    def _chain(self, model: str, method: str, cohort: Cohort, teachers: tuple[str, ...] = ()) -> _Chain:
        key = model, method, cohort, teachers
        if key not in self._chains:
            labels = self._label_step(teachers, cohort) if teachers else None
            train = self._train_step(model, method, cohort, labels)
            score = ScoreStep(
                source=train.source,
                train=train.id,
                test=self.grid.images[cohort].test,
                geometry=self.setups.of(model, cohort.labelset).other_geometry,
                predicts_labelled=method == PLAIN and cohort.fold is None and cohort.labels is None,
            )
            self._chains[key] = _Chain(labels, train, score)
        return self._chains[key]

    def _label_step(self, teachers: tuple[str, ...], cohort: Cohort) -> LabelStep:
        images, chains = self.grid.images[cohort], [self._chain(teacher, PLAIN, cohort) for teacher in teachers]
        return LabelStep(
            source=images.source,
            teachers=tuple(sorted(chain.train.id for chain in chains)),
            pool=images.pool,
            geometries={chain.train.id: chain.score.geometry for chain in chains if chain.score.geometry},
        )

    def _train_step(self, model: str, method: str, cohort: Cohort, labels: LabelStep | None) -> TrainStep:
        images, setup = self.grid.images[cohort], self.setups.of(model, cohort.labelset)
        unread = {name: Recipe.model_fields[name].default for name in unread_settings(method)}
        return TrainStep(
            source=images.source,
            model=setup.network,
            code=self._code.get(setup.network),
            pretrained=setup.traits.weights is not None,
            traits=setup.traits,
            start=setup.start,
            classes=len(self.dataset.classes),
            geometry=setup.training_geometry,
            recipe=setup.recipe.model_copy(update=unread),
            seed=cohort.seed,
            select_by=self.study.select_by,
            train=images.train,
            val=images.val,
            objective=METHODS[method].objective,
            pool=images.pool if METHODS[method].needs_unlabelled else None,
            labels=labels.id if labels else None,
            replicas=self.study.workers_per_trial,
            checkpoint_seconds=self.study.checkpoint_seconds,
        )

    def _timings(self, trials: list[TrialSteps], records: Records) -> dict[str, list[TimeStep]]:
        """Returns the timing steps of each model that has been trained, at its geometry for its first label set."""
        trained = {trial.slot.model: trial.train for trial in reversed(trials) if trial.train in records}
        first = {slot.model: slot for slot in reversed(self.slots)}
        timings = {}
        for model in self.grid.models:
            if train := trained.get(model):
                labelset, seed = first[model].labelset, first[model].seed
                plain = self.plain_steps[model, labelset, seed]
                timings[model] = [
                    TimeStep(
                        source=plain.source,
                        model=plain.model,
                        code=plain.code,
                        architecture_version=plain.traits.version,
                        classes=plain.classes,
                        geometry=self.setups.of(model, labelset).geometry,
                        hardware=hardware,
                        packages=self._surroundings.packages,
                        train=train,
                    )
                    for hardware in self.timed_hardware
                ]
        return timings


def _finished(steps: Mapping[str, Sequence[str]], records: Records, failed: Collection[str]) -> list[str] | None:
    """Returns the models whose `steps` are all done, or None while any model may still finish its own."""
    finished = []
    for model, own in steps.items():
        if all(step in records for step in own):
            finished.append(model)
        elif not any(step in failed for step in own):
            return None
    return finished
