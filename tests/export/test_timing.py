import time

import numpy as np
import onnx
import psutil
import pytest

from tests.inference.handmade import write_export
from tests.studies import run_without_ray, tiny_study
from vinebench.errors import UserError
from vinebench.inference.runtimes import RUNTIMES, usable_runtimes
from vinebench.store import open_store
from vinebench.store.ledger import Ledger
from vinebench_trainer.export import folder
from vinebench_trainer.hardware import Machine
from vinebench_trainer.latency import stopwatch


def timed_study(shapes, tmp_path, model):
    ledger = Ledger(open_store(str(tmp_path / "store")))
    spec = tiny_study(shapes, {"steps": 2}, models=model, methods="plain", seeds="0,1", time_inference=True)
    return ledger, run_without_ray(spec, ledger)


def test_a_model_is_timed_once_in_every_runtime_whatever_the_worker_holds(shapes, tmp_path):
    ballast = np.ones(2**29, np.uint8)
    ledger, results = timed_study(shapes, tmp_path, "tests.export.nets.Deep")
    [record] = [each for each in results.timings if each.hardware.device == "cpu"]
    assert (record.height, record.width, record.note) == (48, 64, None)
    assert record.parameters == results.trials[0].train.parameters
    assert record.hardware == Machine.here().hardware()[0]
    pytorch, *exported = record.timings
    assert pytorch.runtime == "PyTorch"
    assert [each.runtime for each in exported] == [RUNTIMES[name].title for name in usable_runtimes("cpu")]
    assert all(0 < each.median_ms <= each.p95_ms and each.median_ms < each.per_100_images_ms for each in record.timings)
    assert all(10 < each.peak_memory_mb < ballast.nbytes / 2**20 for each in exported)
    assert pytorch.peak_memory_mb < psutil.Process().memory_info().rss / 2**20

    said = []
    with pytest.raises(UserError, match="No trial runs within"):
        folder.export(ledger, "tiny", tmp_path / "out", max_latency_ms=1e-6, say=said.append)
    assert said == [], "The study's times show that no trial is worth exporting."


def test_a_network_that_onnx_cannot_hold_is_timed_in_pytorch_alone(shapes, tmp_path):
    ledger, results = timed_study(shapes, tmp_path, "tests.export.nets.Branching")
    assert [each.runtime for each in results.timings[0].timings] == ["PyTorch"]
    assert "cannot be written as ONNX" in results.timings[0].note
    with pytest.raises(UserError, match="cannot be written as ONNX"):
        folder.export(ledger, "tiny", tmp_path / "out")


@pytest.mark.parametrize(("seconds", "runs"), [(2**-12, 100), (2**-5, 16), (4, 5)])
def test_runs_are_bounded_by_time_and_leave_out_the_warm_up(monkeypatch, seconds, runs):
    durations = []
    monkeypatch.setattr(time, "perf_counter", lambda: sum(durations))
    times = stopwatch.clock(lambda _: durations.append(seconds if durations else 64), None, 0.5)
    assert times == [1000 * seconds] * runs


@pytest.mark.parametrize("crashes", [1, 2])
def test_a_crash_is_tried_again_and_is_never_taken_for_a_limit_of_the_network(tmp_path, monkeypatch, crashes):
    def start_and_kill(watch):
        started.append(start(watch))
        if len(started) <= crashes:
            started[-1].kill()
        return started[-1]

    started, start = [], stopwatch.Stopwatch._start
    monkeypatch.setattr(stopwatch.Stopwatch, "_start", start_and_kill)
    np.save(tmp_path / "tile.npy", np.zeros((1, 32, 48, 3), np.uint8))
    request = stopwatch.TimingRequest(
        hardware=Machine.here().hardware()[0], folder=write_export(tmp_path), image=tmp_path / "tile.npy"
    )
    with stopwatch.Stopwatch("onnx") as watch:
        if crashes == 2:
            with pytest.raises(stopwatch.TimingCrashed, match="status -9"):
                watch.time(request)
            return
        assert watch.time(request).runtime == "ONNX Runtime"
    model = onnx.load(tmp_path / "model.onnx")
    model.graph.node[0].op_type = "Unheard"
    onnx.save(model, tmp_path / "model.onnx")
    with stopwatch.Stopwatch("onnx") as watch, pytest.raises(stopwatch.UnsupportedNetwork, match="Unheard"):
        watch.time(request)
