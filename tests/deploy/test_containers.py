"""A study through the chart's own commands, variables, ports and paths, with a real Prometheus watching."""

import base64
import json
from urllib.parse import urlencode

import pytest
import yaml

from tests.deploy.kubelet import Kubelet
from tests.deploy.tools import EVERYTHING, TINY_STUDY, eventually, need, of_kind, render
from tests.network import Network
from tests.shapes import write_shapes

STUDY = 'Rosé "2" \\ {a="b"} $(HOME)'
MODEL = "tests.deploy.paced.Paced"
PROMETHEUS = "127.0.0.1:9090"


@pytest.fixture(scope="module")
def objects():
    study = TINY_STUDY | {"name": STUDY, "models": [MODEL], "methods": ["plain", "pseudolabel"]}
    values = {
        "study": {"start": True, "file": yaml.safe_dump(study, allow_unicode=True)},
        "dataset": {"existingClaim": "dataset", "path": "my shapes"},
        "workers": {"gpus": 0, "cpus": 1},
        "ray": {"env": [{"name": "HF_HUB_OFFLINE", "value": "1"}]},
        "monitoring": {"enabled": True, "intervalSeconds": 1},
    }
    return render(EVERYTHING | values)


@pytest.fixture(scope="module")
def network():
    need("weed", "nginx", "prometheus")
    with Network() as network:
        yield network


@pytest.fixture(scope="module")
def kubelet(network, objects, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pods")
    write_shapes(folder / "dataset/my shapes")
    kubelet = Kubelet(network, objects, folder, {"dataset": folder / "dataset"})
    for component in ("store", "dashboard", "head"):
        kubelet.start(component)
    kubelet.wait_until_ready("head")
    kubelet.start("worker")
    for component in ("store", "dashboard", "worker"):
        kubelet.wait_until_ready(component)
    return kubelet


@pytest.fixture(scope="module")
def query(network, kubelet, objects, tmp_path_factory):
    """Asks a Prometheus that scrapes what the ServiceMonitor selects, and has the chart's rules."""
    folder = tmp_path_factory.mktemp("prometheus")
    (monitor,) = (each["spec"] for each in of_kind(objects, "ServiceMonitor"))
    selector = monitor["selector"]["matchLabels"].items()
    (service,) = (each for each in of_kind(objects, "Service") if selector <= each["metadata"]["labels"].items())
    (endpoint,) = monitor["endpoints"]
    assert [port["name"] for port in service["spec"]["ports"]] == [endpoint["port"]]
    job = {
        "job_name": service["metadata"]["labels"][monitor["jobLabel"]],
        "metrics_path": endpoint["path"],
        "static_configs": [{"targets": ["{}:{}".format(*kubelet.endpoint(service))]}],
    }
    intervals = {"scrape_interval": endpoint["interval"], "evaluation_interval": "1s"}
    (folder / "rules").write_text(json.dumps(*(each["spec"] for each in of_kind(objects, "PrometheusRule"))))
    (folder / "config").write_text(json.dumps({"global": intervals, "rule_files": ["rules"], "scrape_configs": [job]}))
    with (folder / "log").open("wb") as log:
        command = ["prometheus", "--config.file=config", "--storage.tsdb.path=.", f"--web.listen-address={PROMETHEUS}"]
        network.spawn([*network.gateway.join, *command], cwd=folder, stderr=log)

    def query(expression):
        status, body = network.gateway.get(PROMETHEUS, f"/api/v1/query?{urlencode({'query': expression})}")
        assert status == 200, body
        return [(each["metric"], float(each["value"][1])) for each in json.loads(body)["data"]["result"]]

    eventually(lambda: query('up{job="vinebench"} == 1'))
    return query


@pytest.fixture(scope="module")
def job_log(kubelet, query):
    log = kubelet.execute("submitter", *kubelet.pods["submitter"]["spec"]["containers"][0]["command"])
    eventually(lambda: query('vinebench_trials{state="done"} == 2'))
    return log


def test_the_job_runs_the_study_file_on_the_mounted_dataset(job_log):
    assert "6 training, 2 validation, 2 test and 4 unlabelled" in job_log
    assert "2 trials: 2 trained, 0 reused, 0 failed." in job_log


def test_prometheus_saw_the_study_run(query, job_log):
    for running in ('vinebench_trials{state="running"}', "vinebench_images_per_second"):
        ((labels, most),) = query(f"max_over_time({running}[1h])")
        assert labels["study"] == STUDY
        assert most > 0
    ((labels, score),) = query("vinebench_best_score")
    assert (labels["model"], labels["split"]) == (MODEL, "validation")
    assert 0 < score <= 100
    assert query('ALERTS{alertstate="firing"}') == []


def test_every_grafana_panel_had_data(objects, query, job_log):
    (config,) = (each for each in of_kind(objects, "ConfigMap") if "grafana_dashboard" in each["metadata"]["labels"])
    for panel in json.loads(config["data"]["vinebench.json"])["panels"]:
        expression = panel["targets"][0]["expr"].replace("$study", ".*")
        assert query(f"last_over_time(({expression})[1h:1s])"), panel["title"]


def test_the_head_has_no_room_for_trials_and_asks_for_the_token(network, kubelet):
    address, port = kubelet.endpoint(kubelet.find("Service", "vinebench-head"))
    assert network.gateway.get(f"{address}:{port}", "/api/jobs/")[0] == 401
    token = kubelet.secret("vinebench-ray", "auth_token")
    _, body = network.gateway.get(f"{address}:{port}", "/api/v0/nodes", Authorization=f"Bearer {token}")
    nodes = json.loads(body)["data"]["result"]["result"]
    assert {node["is_head_node"]: node["resources_total"].get("CPU", 0) for node in nodes} == {True: 0, False: 1}


def test_the_dashboard_cannot_write_to_the_store(kubelet):
    store = "import os; from vinebench.store import open_store; open_store(os.environ['VINEBENCH_STORE'])"
    for change in ("put('a', b'1')", "delete('a')"):
        assert "AccessDenied" in kubelet.execute("dashboard", "python", "-c", f"{store}.{change}", status=1)


def test_the_filer_and_the_bare_dashboard_stay_inside_their_pods(network, kubelet):
    def open_ports(component):
        return {port for address, port in kubelet.hosts[component].listening() if address != "127.0.0.1"}

    assert open_ports("store") == {8333, 18333}  # The second is its gRPC port, which the network policy closes.
    assert open_ports("dashboard") == {8080, 9464}
    assert network.gateway.get(f"{kubelet.hosts['store'].address}:8333", "/vinebench")[0] == 403
    assert kubelet.hosts["dashboard"].get("127.0.0.1:8501")[0] == 200  # Where `kubectl port-forward` arrives.


def test_the_ingress_needs_the_password_and_our_own_page(network, kubelet, objects):
    ((rule,),) = (each["spec"]["rules"] for each in of_kind(objects, "Ingress"))
    service = kubelet.find("Service", rule["http"]["paths"][0]["backend"]["service"]["name"])
    address = "{}:{}".format(*kubelet.endpoint(service))

    def status(password, path="/", **headers):
        login = base64.b64encode(f"vinebench:{password}".encode()).decode()
        return network.gateway.get(address, path, Host=rule["host"], Authorization=f"Basic {login}", **headers)[0]

    password = kubelet.secret("vinebench-login", "password")
    assert (status(""), status("wrong"), status(password)) == (401, 401, 200)
    (login,) = (each for each in kubelet.pods["dashboard"]["spec"]["containers"] if each["name"] == "login")
    health = login["readinessProbe"]["httpGet"]["path"]  # GKE's load balancer asks for it without a password.
    assert network.gateway.get(address, health) == [200, "ok\n"]
    assert status("", f"{health}/../_stcore/health") == status("", f"{health}/more") == 401
    assert status("", **{"X-Forwarded-Proto": "http"}) == 308
    socket = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": base64.b64encode(bytes(16)).decode(),
    }
    assert status(password, "/_stcore/stream", Origin=f"https://{rule['host']}", **socket) == 101
    assert status(password, "/_stcore/stream", Origin="https://other.example.org", **socket) == 403


def test_the_results_outlive_the_pod_of_the_store(kubelet, job_log):
    kubelet.kill("store")
    kubelet.start("store")
    kubelet.wait_until_ready("store")
    rows = json.loads(kubelet.execute("dashboard", "vinebench", "results", STUDY, "--format", "json"))
    assert [row["status"] for row in rows] == ["done", "done"]
