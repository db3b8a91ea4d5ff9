"""The exporter's metrics, as Prometheus parses them, and the alerts on them."""

import re
import socket
from datetime import timedelta

import pytest
import yaml
from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from tests.commandline import vinebench
from tests.deploy.tools import CHART, ROOT, need, run
from tests.reporting.studies import FakeStudy
from vinebench.store import open_store
from vinebench.store.ledger import Ledger, now
from vinebench.store.records import Heartbeat
from vinebench.values import digest
from vinebench_dashboard.exporter import Exporter

NAME = 'a "b" \\ {c="d"} 1\nvinebench_trials 9 é'


@pytest.fixture
def ledger(tmp_path):
    return Ledger(open_store(str(tmp_path / "store")))


def exposition(exporter):
    registry = CollectorRegistry()
    registry.register(exporter)
    return generate_latest(registry).decode()


def scrape(exporter, name, **labels):
    samples = (sample for family in text_string_to_metric_families(exposition(exporter)) for sample in family.samples)
    return [s.value for s in samples if s.name == f"vinebench_{name}" and labels.items() <= s.labels.items()]


def beat(ledger, steps, speed, stuck_for):
    ledger.beat(
        Heartbeat(
            step=steps.train,
            attempt=steps.id,
            started=now() - timedelta(days=1),
            updated=now(),
            progress=0.5,
            advanced=now() - timedelta(seconds=stuck_for),
            images_per_second=speed,
        )
    )


def refreshed(ledger):
    exporter = Exporter(ledger)
    assert exporter.refresh() == []
    return exporter


def test_each_study_has_its_own_states_speed_and_best_score(ledger):
    study = FakeStudy(name=NAME, models=2)
    for steps in study.trials[:3]:
        study.hold_back(steps)
    study.fail(study.trials[3], "a loose wire")
    study.save(ledger, expected_end=now() + timedelta(hours=1))
    FakeStudy(name="finished", models=1, protocol="paper").save(ledger)
    beat(ledger, study.trials[0], 30, stuck_for=0)
    beat(ledger, study.trials[1], 12, stuck_for=0)

    exporter = refreshed(ledger)
    states = ("done", "running", "pending", "failed")
    assert [scrape(exporter, "trials", study=NAME, state=state) for state in states] == [[4], [2], [1], [1]]
    assert scrape(exporter, "images_per_second", study=NAME) == [42]
    assert scrape(exporter, "images_per_second", study="finished") == [0]
    best = max(trial.val.total["miou"] for trial in study.results().trials if trial.val)
    assert scrape(exporter, "best_score", study=NAME, split="validation", metric="miou") == [best]
    assert scrape(exporter, "best_score", study="finished", split="test")
    assert scrape(exporter, "seconds_left") == [pytest.approx(3600, abs=300)]

    need("promtool")
    run("promtool", "check", "metrics", input=exposition(exporter))
    used = "".join(file.read_text() for file in (CHART / "files/alerts.yaml", CHART / "files/grafana.json"))
    served = set(re.findall(r"^# TYPE (\w+)", exposition(exporter), re.MULTILINE))
    assert set(re.findall(r"vinebench_\w+", used)) <= served
    assert set(re.findall(r"`(vinebench_\w+)`", (ROOT / "docs/monitoring.md").read_text())) == served


def test_a_step_that_beats_but_hangs_is_no_progress(ledger):
    study = FakeStudy(models=1, methods=["plain"])
    study.hold_back(study.trials[0])
    study.timings = []
    study.save(ledger)
    assert scrape(refreshed(ledger), "seconds_since_progress") == []
    beat(ledger, study.trials[0], 5, stuck_for=5000)
    assert scrape(refreshed(ledger), "seconds_since_progress") == [pytest.approx(5000, abs=300)]


def test_errors_are_counted_and_spare_the_other_studies_and_the_last_values(ledger):
    FakeStudy(name="sound", models=1).save(ledger)
    broken = FakeStudy(name="broken", models=1, dataset="other").save(ledger)
    ledger.store.put(f"datasets/{digest(broken.dataset)}.json", b"{")
    exporter = Exporter(ledger)
    assert ["damaged" in error for error in exporter.refresh()] == [True]
    assert scrape(exporter, "trials", state="done") == [4]
    ledger.store.put("heartbeats/torn.json", b"{")
    exporter.refresh()
    assert scrape(exporter, "trials", state="done") == [4]
    assert scrape(exporter, "store_errors_total") == [2]


def test_a_study_from_a_newer_version_is_named_and_spares_the_others(ledger):
    FakeStudy(name="newer", models=1).save(ledger)
    for entry in [*ledger.store.entries("studies"), *ledger.store.entries("snapshots")]:
        ledger.store.put(entry.key, b'{"format": 99}')
    FakeStudy(name="sound", models=1).save(ledger)
    exporter = Exporter(ledger)
    assert ["pgrade" in error for error in exporter.refresh()] == [True]
    assert scrape(exporter, "trials", state="done") == [4]


def test_a_port_in_use_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Choose another --port" in vinebench("metrics", "--port", taken.getsockname()[1], status=2).stderr


def test_promtool_passes_the_cases_of_every_alert():
    need("promtool")
    cases = ROOT / "tests/deploy/alert_cases.yaml"
    run("promtool", "test", "rules", cases)
    (group,) = yaml.safe_load((CHART / "files/alerts.yaml").read_text())["groups"]
    assert set(re.findall(r'alertname="(\w+)"', cases.read_text())) == {rule["alert"] for rule in group["rules"]}
