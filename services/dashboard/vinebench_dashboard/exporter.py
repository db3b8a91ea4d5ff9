"""Prometheus metrics of a store's studies. It reads only the store, so it works wherever the studies run."""

import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple, get_args

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from vinebench.errors import UserError
from vinebench.scoring.results import Results, ResultsReader, Status
from vinebench.store.ledger import Ledger, now
from vinebench.store.records import Heartbeat
from vinebench_dashboard.feeds import StudyNames

_GAUGES = {
    "trials": "Trials by state.",
    "images_per_second": "Training speed, summed over the running steps.",
    "best_score": "The score that selects the best finished trial of a label set, in percent.",
    "seconds_since_progress": "Time since any step started, advanced or finished.",
    "seconds_since_driver_update": "Time since the driver last wrote the study's plan.",
    "seconds_left": "The driver's forecast, while it has one.",
}


class MetricSample(NamedTuple):
    gauge: str
    value: float
    labels: Mapping[str, str] = {}


def readings(results: Results, running: Mapping[str, Heartbeat]) -> Iterator[MetricSample]:
    """Yields one study's metrics. `running` may hold the steps of other studies too."""
    states = Counter(trial.status for trial in results.every_trial)
    for state in get_args(Status):
        yield MetricSample("trials", states[state], {"state": state})

    beats = [running[step] for step in results.revision.step_ids & running.keys()]
    yield MetricSample("images_per_second", sum(beat.images_per_second for beat in beats))

    metric, split = results.study.select_by, results.study.selection_split
    for labelset in results.revision.labelsets:
        for best in results.ranked(labelset)[:1]:
            assert best.val is not None
            trial = {"labelset": labelset, "model": best.slot.model, "method": best.slot.method}
            yield MetricSample("best_score", best.val.total[metric], trial | {"metric": metric, "split": split})

    records = [*(r for t in results.every_trial for r in (t.labels, t.train, t.score) if r), *results.timings]
    moments = [*(record.finished for record in records), *(beat.advanced or beat.started for beat in beats)]
    present = now()
    if moments:
        yield MetricSample("seconds_since_progress", max(0, (present - max(moments)).total_seconds()))
    yield MetricSample("seconds_since_driver_update", max(0, (present - results.revision.updated).total_seconds()))
    if (end := results.manifest.expected_end) and end > present:
        yield MetricSample("seconds_left", (end - present).total_seconds())


class Exporter(Collector):
    """A scrape gets the result of the last `refresh`, so it never waits for a store that hangs."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._names = StudyNames(ledger)
        self._readers: dict[str, ResultsReader] = {}
        self._studies: dict[str, list[MetricSample]] = {}
        self._errors = 0
        self._read_at = time.monotonic()

    def refresh(self) -> list[str]:
        """Reads the store, and returns the errors that it met. What cannot be read keeps its last values."""
        errors: list[str] = []
        left_out: list[str] = []
        try:
            (names, left_out), running = self._names(), self._ledger.running()
        except UserError as error:
            errors.append(str(error))
        else:
            self._readers = {name: reader for name, reader in self._readers.items() if name in names}
            studies = {name: self._studies.get(name, []) for name in names}
            for name in names:
                try:
                    studies[name] = list(readings(self._reader(name).read(), running))
                except UserError as error:
                    errors.append(str(error))
            self._studies = studies
        self._errors += len(errors) + len(left_out)
        if not errors:  # A study from a newer version, or with a damaged manifest, is no outage of the store.
            self._read_at = time.monotonic()
        return errors + left_out

    def collect(self) -> Iterator[Metric]:
        gauges = {name: GaugeMetricFamily(f"vinebench_{name}", meaning) for name, meaning in _GAUGES.items()}
        for study, found in self._studies.items():
            for gauge, value, labels in found:
                if not math.isnan(value):
                    gauges[gauge].add_sample(gauges[gauge].name, {"study": study, **labels}, value)
        yield from gauges.values()
        yield CounterMetricFamily("vinebench_store_errors", "The exporter's failed readings.", self._errors)
        age = time.monotonic() - self._read_at
        yield GaugeMetricFamily("vinebench_seconds_since_store_read", "Time since a reading without errors.", age)

    def _reader(self, study: str) -> ResultsReader:
        if study not in self._readers:
            self._readers[study] = ResultsReader(self._ledger, study)
        return self._readers[study]


def serve(ledger: Ledger, host: str, port: int, interval: float) -> Iterator[str]:
    """Serves the metrics for as long as the caller iterates. Yields a line at the start, and for each new error."""
    exporter = Exporter(ledger)
    registry = CollectorRegistry()
    registry.register(exporter)
    try:
        start_http_server(port, host, registry)
    except OSError as error:
        raise UserError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        ) from error
    yield f"Serving the metrics of {ledger.store.url} on {host}, port {port}."
    told: set[str] = set()
    while True:
        errors = set(exporter.refresh())
        yield from errors - told
        told = errors
        time.sleep(interval)
