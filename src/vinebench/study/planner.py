"""From a study, its dataset and the records so far to the steps that are ready. Nothing here touches a store."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import product

from vinebench.data.dataset import Dataset
from vinebench.errors import choose
from vinebench.scoring import metrics
from vinebench.store.manifest import Revision, Slot, TrialSteps, step_ids
from vinebench.store.records import AnyRecord, Hardware, TrainRecord
from vinebench.study.methods import METHODS, PLAIN
from vinebench.study.recipe import Recipe
from vinebench.study.steps import DataSource, LabelStep, ScoreStep, Step, TimeStep, TrainStep
from vinebench.study.study_file import ModelChoice, Study
from vinebench.values import digest

# Settings that one objective alone reads, or that are spent once `steps` is known, must not change other ids.
_READ_ONLY_BY = {"confidence": "consistency", "pool_pseudo_labels": "pseudo_labels", "steps_per_image": None}


@dataclass(frozen=True)
class Job:
    """Steps that one worker runs in a row: a trial is scored as soon as it is trained."""

    title: str
    steps: tuple[Step, ...]

    @property
    def id(self) -> str:
        return self.steps[-1].id


@dataclass(frozen=True)
class Plan:
    trials: tuple[TrialSteps, ...]
    timings: tuple[str, ...]
    ready: tuple[Job, ...]

    @property
    def step_ids(self) -> set[str]:
        return step_ids(self.trials, self.timings)


class Planner:
    def __init__(
        self, study: Study, dataset: Dataset, hardware: Sequence[Hardware] = (), code: Mapping[str, str] = {}
    ) -> None:
        """`hardware` is what to time each model on. `code` holds the checksums of users' own networks, by model."""
        self.study = study
        self.dataset_id = digest(dataset)
        self.labelsets = _labelsets(study, dataset)
        self.sources = {
            labelset: DataSource(dataset=self.dataset_id, labelset=labelset, protocol=study.protocol)
            for labelset in self.labelsets
        }
        self.partitions = {labelset: source.partition(dataset) for labelset, source in self.sources.items()}
        pool = self.partitions[self.labelsets[0]].pool
        self.methods, self.skipped = _methods(study, has_pool=bool(pool))
        self.notes = [f"Skipping {method}. {reason}" for method, reason in self.skipped.items()]
        """What the user should read before the run starts."""
        plain_only = {choose("label set", name, dataset.labelsets) for name in study.plain_only}
        self.slots = [
            Slot(model=model.name, method=method, labelset=labelset, seed=seed)
            for labelset, seed, model in product(self.labelsets, study.seeds, study.models)
            for method in ([PLAIN] if labelset in plain_only else self.methods)
        ]
        self.hardware = hardware if study.time_inference else ()
        self._pool = digest([sample.image.sha256 for sample in pool])
        self._tests = {name: self.sources[name].fingerprint(part.test) for name, part in self.partitions.items()}
        self.plain_steps = {
            (step.model, labelset, step.seed): step
            for labelset in self.labelsets
            for step in self._plain_steps(labelset, len(dataset.classes), code)
        }
        self._merits: dict[str, float] = {}
        self._chains: dict[tuple[Slot, tuple[str, ...]], tuple[LabelStep | None, TrainStep, ScoreStep]] = {}

    def plan(self, records: Mapping[str, AnyRecord], failed: Collection[str] = ()) -> Plan:
        """`failed` holds the ids of the steps that this run has given up on."""
        rankings = {key: self._ranking(*key, records, failed) for key in product(self.labelsets, self.study.seeds)}
        trials, jobs = [], []
        for slot in self.slots:
            trial, job = self._trial(slot, *rankings[slot.labelset, slot.seed], records)
            trials.append(trial)
            jobs += [job] if job else []
        timings = list(self._timings(trials, records))
        jobs += [Job(f"time {s.model} on {s.hardware.device}", (s,)) for s in timings if s.id not in records]
        ready = {job.id: job for job in reversed(jobs) if not any(step.id in failed for step in job.steps)}
        return Plan(tuple(trials), tuple(step.id for step in timings), tuple(reversed(ready.values())))

    def revision(self, plan: Plan, updated: datetime) -> Revision:
        """Returns what the study's manifest says about this plan."""
        return Revision(
            study=self.study.stored(),
            dataset=self.dataset_id,
            labelsets=self.labelsets,
            updated=updated,
            trials=plan.trials,
            timings=plan.timings,
            skipped=self.skipped,
        )

    def _plain_steps(self, labelset: str, classes: int, code: Mapping[str, str]) -> Iterator[TrainStep]:
        source, part = self.sources[labelset], self.partitions[labelset]
        train, val = source.fingerprint(part.train), source.fingerprint(part.val)
        sizes = [(sample.height, sample.width) for sample in part.train]
        for model, seed in product(self.study.models, self.study.seeds):
            recipe = self._recipe(model, labelset, "supervised")
            yield TrainStep(
                source=source,
                model=model.name,
                code=code.get(model.name),
                pretrained=self.study.is_pretrained(model),
                classes=classes,
                geometry=recipe.geometry(sizes, classes),
                recipe=recipe,
                seed=seed,
                select_by=self.study.select_by,
                train=train,
                val=val,
                replicas=self.study.workers_per_trial,
                checkpoint_seconds=self.study.checkpoint_seconds,
            )

    def _recipe(self, model: ModelChoice, labelset: str, objective: str) -> Recipe:
        recipe = self.study.recipe_of(model).fitted(len(self.partitions[labelset].train))
        unread = [name for name, reader in _READ_ONLY_BY.items() if reader != objective]
        return recipe.model_copy(update={name: Recipe.model_fields[name].default for name in unread})

    def _ranking(
        self, labelset: str, seed: int, records: Mapping[str, AnyRecord], failed: Collection[str]
    ) -> tuple[list[str], set[str]]:
        """The finished plain models, best first on validation, and those that are still to finish."""
        merits, awaited = {}, set()
        for model in self.study.models:
            step = self.plain_steps[model.name, labelset, seed]
            if isinstance(record := records.get(step.id), TrainRecord):
                if step.id not in self._merits:
                    merit = metrics.score(record.val).total[self.study.select_by]
                    self._merits[step.id] = -math.inf if math.isnan(merit) else merit
                merits[model.name] = self._merits[step.id]
            elif step.id not in failed:
                awaited.add(model.name)
        return sorted(merits, key=lambda model: (-merits[model], model)), awaited

    def _trial(
        self, slot: Slot, ranked: list[str], awaited: set[str], records: Mapping[str, AnyRecord]
    ) -> tuple[TrialSteps, Job | None]:
        method = METHODS[slot.method]
        teachers: tuple[str, ...] = ()
        if method.teachers:
            if awaited if method.ranks_teachers else slot.model in awaited:
                return TrialSteps(slot=slot), None
            teachers = tuple(method.teachers(slot.model, ranked))
            if not teachers:
                return TrialSteps(slot=slot, blocked="It has no teacher, because plain training failed."), None
        labels, train, score = self._chain(slot, teachers)
        trial = TrialSteps(
            slot=slot, train=train.id, score=score.id, labels=labels.id if labels else None, teachers=teachers
        )
        if labels and labels.id not in records:
            names = teachers[0] if len(teachers) == 1 else f"{len(teachers)} teachers"
            return trial, Job(f"label with {names} {slot.labelset} seed {slot.seed}", (labels,))
        if train.id in records:
            return trial, None if score.id in records else Job(f"score {slot}", (score,))
        return trial, Job(f"train {slot}", (train, score))

    def _chain(self, slot: Slot, teachers: tuple[str, ...]) -> tuple[LabelStep | None, TrainStep, ScoreStep]:
        if (slot, teachers) not in self._chains:
            source, objective = self.sources[slot.labelset], METHODS[slot.method].objective
            model = next(model for model in self.study.models if model.name == slot.model)
            ids = sorted(self.plain_steps[teacher, slot.labelset, slot.seed].id for teacher in teachers)
            labels = LabelStep(source=source, teachers=tuple(ids), pool=self._pool) if teachers else None
            plain = self.plain_steps[slot.model, slot.labelset, slot.seed]
            train = TrainStep.model_validate(
                {name: getattr(plain, name) for name in TrainStep.model_fields}
                | {
                    "recipe": self._recipe(model, slot.labelset, objective),
                    "objective": objective,
                    "pool": None if objective == "supervised" else self._pool,
                    "labels": labels.id if labels else None,
                }
            )
            score = ScoreStep(source=source, train=train.id, test=self._tests[slot.labelset])
            self._chains[slot, teachers] = labels, train, score
        return self._chains[slot, teachers]

    def _timings(self, trials: list[TrialSteps], records: Mapping[str, AnyRecord]) -> Iterator[TimeStep]:
        trained = {trial.slot.model: trial.train for trial in reversed(trials) if trial.train in records}
        for model, hardware in product(self.study.models, self.hardware):
            if train := trained.get(model.name):
                plain = self.plain_steps[model.name, self.labelsets[0], self.study.seeds[0]]
                shared = {name: getattr(plain, name) for name in ("source", "model", "code", "classes", "geometry")}
                yield TimeStep(**shared, hardware=hardware, train=train)


def _labelsets(study: Study, dataset: Dataset) -> tuple[str, ...]:
    if study.labelsets is None:
        return dataset.labelsets
    if study.labelsets == ("first",) and "first" not in dataset.labelsets:
        return dataset.labelsets[:1]
    return tuple(dict.fromkeys(choose("label set", name, dataset.labelsets) for name in study.labelsets))


def _methods(study: Study, has_pool: bool) -> tuple[list[str], dict[str, str]]:
    """The methods that run, with `plain` added where teachers are needed, and the reasons for the others."""
    if not has_pool:
        return [PLAIN], {name: "The dataset has no unlabelled images." for name in study.methods if name != PLAIN}
    needs_teachers = any(METHODS[name].teachers for name in study.methods)
    return [name for name in METHODS if name in study.methods or (name == PLAIN and needs_teachers)], {}
