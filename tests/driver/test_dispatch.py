"""Which job starts when, and with what. The machines are made up; the plans and the training are real."""

import threading
from dataclasses import dataclass, field
from datetime import timedelta

import pytest

from tests.studies import drive_without_ray, tiny_study
from vinebench.errors import UserError
from vinebench.store.ledger import now
from vinebench.store.records import Heartbeat, TimeRecord
from vinebench_trainer.driver import launch
from vinebench_trainer.driver.cluster import Cluster
from vinebench_trainer.driver.dispatch import Dispatcher, divide_machine
from vinebench_trainer.driver.forecast import Forecast
from vinebench_trainer.driver.run_state import is_timing
from vinebench_trainer.driver.shares import Node
from vinebench_trainer.hardware import Machine
from vinebench_trainer.steps.execute import run_steps

TINY, WIDE, LARGE = "tests.nets.Tiny", "tests.nets.wide", "tests.nets.narrow"
OPERATIONS = {TINY: 1, WIDE: 1, LARGE: 30}
RECIPE = {"steps": 2, "validations": 1}


def machine(cpus, gpus=0):
    return Node(Machine("a processor", cpus, *(["a GPU", 80] if gpus else [])), gpus, 64)


@dataclass
class Rehearsal:
    """Stands in for `run_jobs`. It starts all that the dispatcher allows, ends the oldest job, and so on."""

    node: Node
    stop_after: int = 1000
    moments: list = field(default_factory=list)
    """The grants in flight each time that nothing more could start."""

    def __call__(self, state, previous, cluster, costs, recovery, say, report):
        state.planner.hardware = self.node.machine.hardware()
        state.replan()
        forecast = Forecast(state, OPERATIONS)
        share, threads = divide_machine(state, previous, self.node, dict.fromkeys(costs or ["any"], 1), forecast.work)
        dispatcher, running = Dispatcher(state, self.node, share, threads, forecast.urgency), []
        while running := running + list(iter(dispatcher.next_grant, None)):
            if len(self.moments) == self.stop_after:
                raise KeyboardInterrupt
            self.moments.append(list(running))
            assert sum(grant.cpus for grant in running) <= self.node.machine.cpus
            job = running.pop(0).job
            state.ledger.commit(timed(job.steps[0])) if is_timing(job) else run_steps(job.steps, state.ledger, 1)
            state.end(job, "It left no record.")
        assert not state.plan.ready
        assert not state.failures

    def grants(self, word):
        found = {grant.job.id: grant for moment in self.moments for grant in moment}
        return [grant for grant in found.values() if word in grant.job.title]


def timed(step):
    """Returns a record in place of a real timing, which takes many seconds."""
    facts = {"attempt": "0" * 16, "finished": now(), "seconds": 1, "versions": {}, "height": 1, "width": 1}
    return TimeRecord(id=step.id, hardware=step.hardware, model=step.model, parameters=1, timings=(), **facts)


def rehearse(study, ledger, node, **options):
    drive_without_ray(study, ledger, run_jobs=(rehearsal := Rehearsal(node, **options)))
    return rehearsal


def test_no_core_idles_while_students_wait_for_a_long_teacher(shapes, new_ledger):
    study = tiny_study(shapes, RECIPE, models=[TINY, WIDE], teachers=[LARGE], methods=["plain", "distillation"])
    rehearsal = rehearse(study, new_ledger(), machine(2))
    assert [(grant.job.title.split()[:2], grant.cpus) for grant in rehearsal.moments[0]] == [(["train", LARGE], 2)]
    assert [grant.cpus for grant in rehearsal.grants("label with")] == [2]
    (idle,) = (moment for moment in rehearsal.moments if sum(grant.cpus for grant in moment) < 2)
    assert "distillation" in idle[0].job.title  # The two students end one after the other here.


def test_a_resumed_study_keeps_its_threads_and_an_added_trial_gets_the_machine(shapes, new_ledger):
    ledger, study = new_ledger(), tiny_study(shapes, RECIPE, methods=["plain"], seeds=[0, 1])
    with pytest.raises(KeyboardInterrupt):
        rehearse(study, ledger, machine(8), stop_after=1)
    assert [grant.cpus for grant in rehearse(study, ledger, machine(8)).grants("train")] == [4]
    wider = tiny_study(shapes, RECIPE, methods=["plain"], seeds=[0, 1, 2])
    assert [grant.cpus for grant in rehearse(wider, ledger, machine(8)).grants("train")] == [8]


def test_the_users_number_of_threads_holds(shapes, new_ledger):
    study = tiny_study(shapes, RECIPE, models=[TINY, LARGE], methods=["plain"], resources={"cpus": 3})
    assert {grant.cpus for grant in rehearse(study, new_ledger(), machine(8)).grants("")} == {3}


def test_without_a_gpu_timing_has_the_machine_to_itself(shapes, new_ledger):
    study = tiny_study(shapes, RECIPE, models=[TINY, WIDE], methods=["plain"], time_inference=True)
    moments = rehearse(study, new_ledger(), machine(4)).moments
    assert [[grant.cpus for grant in moment] for moment in moments if any(is_timing(g.job) for g in moment)] == [
        [4]
    ] * 2


def test_a_gpu_trains_on_while_the_cpu_is_timed_and_a_finished_study_starts_no_worker(shapes, new_ledger, monkeypatch):
    ledger = new_ledger()
    study = tiny_study(shapes, RECIPE, models=[TINY, WIDE], methods=["plain", "pseudolabel"], time_inference=True)
    rehearsal = rehearse(study, ledger, machine(16, gpus=1))
    assert [(grant.cpus, grant.gpus) for grant in rehearsal.grants("on cpu")] == [(4, 0)] * 2
    assert {(grant.cpus, grant.gpus) for grant in rehearsal.grants("seed")} == {(3, 0.25)}  # So workers are reused.
    for moment in rehearsal.moments:
        titles = [grant.job.title for grant in moment]
        assert any(grant.gpus for grant in moment)
        assert sum("on cpu" in title for title in titles) <= 1
        if any("on cuda" in title for title in titles):
            assert all(is_timing(grant.job) for grant in moment)

    class NoWorkers(Cluster):
        def start(self):
            raise AssertionError("A worker was asked for.")

    monkeypatch.setenv("RAY_ADDRESS", "auto")
    outcome = drive_without_ray(study, ledger, new_cluster=NoWorkers, run_jobs=launch.run_jobs)
    assert outcome.counts["reused"] == 4


@pytest.mark.parametrize(("seeds", "share"), [(2, 1), (3, 0.5), (5, 0.25)])
def test_ready_trials_are_spread_over_all_gpus(shapes, new_ledger, seeds, share):
    rehearsal = Rehearsal(machine(16, gpus=2), stop_after=1)
    study = tiny_study(shapes, RECIPE, methods=["plain"], seeds=list(range(seeds)))
    with pytest.raises(KeyboardInterrupt):
        drive_without_ray(study, new_ledger(), run_jobs=rehearsal)
    assert [grant.gpus for grant in rehearsal.moments[0]] == [share] * seeds


def test_a_model_that_fails_its_check_stops_the_upload(shapes, new_ledger, monkeypatch):
    """The upload is held until the check has failed, so the two must run at the same time."""
    ledger, uploading, checked = new_ledger(), threading.Event(), threading.Event()
    publish = ledger.publish

    def held_publish(dataset, read):
        uploading.set()
        assert checked.wait(60)
        while True:
            publish(dataset, read)
            read(dataset.train[0].image)  # It raises once the upload is to stop.

    def failing_check(steps):
        assert uploading.wait(60)
        checked.set()
        raise UserError("It does not build.")

    monkeypatch.setattr(ledger, "publish", held_publish)
    monkeypatch.setattr("vinebench_trainer.driver.preflight.check_models", failing_check)
    with pytest.raises(UserError, match="does not build"):
        drive_without_ray(tiny_study(shapes), ledger)
    assert ledger.find_manifest("tiny") is None


def forecast_half_way(study, ledger, width=1):
    """Returns the seconds left on two workers, once the first trial has taken 100 s for half of its steps."""
    seconds = []

    def stop_at_once(state, *_):
        forecast, first = Forecast(state, OPERATIONS), state.plan.trials[0].train
        forecast.widths = {trial.slot: width for trial in state.plan.trials}
        times = {"started": now() - timedelta(seconds=100), "updated": now()}
        seconds.append(
            forecast.seconds_left({first: Heartbeat(step=first, attempt="0" * 16, progress=0.5, **times)}, 2)
        )
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        drive_without_ray(study, ledger, run_jobs=stop_at_once)
    return seconds[0]


def test_the_forecast_does_not_share_out_trials_that_each_hold_all_cores(shapes, new_ledger):
    settings = {"models": [TINY], "methods": ["plain"], "seeds": [0, 1, 2]}
    study = tiny_study(shapes, {"steps": 10_000}, **settings)  # So long that scoring takes no time beside it.
    assert forecast_half_way(study, new_ledger()) == pytest.approx(250, abs=1)
    assert forecast_half_way(study, new_ledger(), width=2) == pytest.approx(500, abs=1)


@pytest.mark.parametrize("method", ["plain", "pseudolabel"])
def test_the_forecast_counts_the_overlap_of_tiles_in_scoring_and_labelling(shapes, new_ledger, method):
    whole, tiled = (tiny_study(shapes, RECIPE | {"magnify": 4, "tile": tile}, methods=[method]) for tile in (1024, 64))
    assert forecast_half_way(tiled, new_ledger()) > 1.2 * forecast_half_way(whole, new_ledger())


def test_a_network_with_few_operations_is_not_forecast_to_take_no_time(shapes, new_ledger):
    study = tiny_study(shapes, {"steps": 10_000}, models=[LARGE, TINY], methods=["plain"])
    assert forecast_half_way(study, new_ledger()) == pytest.approx(200, abs=1)
