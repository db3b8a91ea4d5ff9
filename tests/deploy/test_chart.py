"""What the chart renders, and what it refuses."""

import base64
import json
import re

import pytest
import yaml

from tests.deploy.tools import CHART, EVERYTHING, ROOT, need, of_kind, pod_templates, render, run, template
from vinebench.study.study_file import PRESETS, WIDEST_PRESET

EXTERNAL = {"url": "s3://mine/studies"}


def variables(pod):
    return [variable for container in pod["spec"]["containers"] for variable in container.get("env", [])]


def secrets_of(pod):
    return {each["valueFrom"]["secretKeyRef"]["name"] for each in variables(pod) if "valueFrom" in each}


def test_helm_lint_passes():
    need("helm")
    run("helm", "lint", "--strict", CHART)


def test_versions_and_presets_agree_with_the_project():
    values, chart = (yaml.safe_load((CHART / name).read_text()) for name in ("values.yaml", "Chart.yaml"))
    assert f"\nray=={values['ray']['version']}\n" in (ROOT / "requirements/constraints.txt").read_text()
    assert f'\nversion = "{chart["appVersion"]}"\n' in (ROOT / "pyproject.toml").read_text()
    files = [*CHART.glob("values*.yaml"), *ROOT.glob("services/*/Dockerfile"), ROOT / "cluster/minikube.sh"]
    tags = {tag for file in files for tag in re.findall(r"vinebench-\w+:([\d.]+)", file.read_text())}
    assert tags == {chart["appVersion"]}
    schema = json.loads((CHART / "values.schema.json").read_text())
    assert set(PRESETS) <= set(schema["properties"]["study"]["properties"]["preset"]["enum"])
    assert values["study"]["preset"] == WIDEST_PRESET


def test_by_default_workers_have_a_gpu_and_nothing_is_published_or_started():
    objects = render({})
    assert {"Ingress", "RayJob", "ServiceMonitor"}.isdisjoint(each["kind"] for each in objects)
    assert not any("type" in service["spec"] for service in of_kind(objects, "Service"))
    assert pod_templates(objects)["worker"]["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == "1"
    assert {"name": "VINEBENCH_WORKER_GPUS", "value": "1"} in variables(pod_templates(objects)["head"])


@pytest.mark.parametrize(("file", "cores", "gibibytes"), [("values.yaml", 3, 12), ("values-gpu.yaml", 7, 26)])
def test_workers_fit_a_common_gpu_machine_that_an_autoscaler_has_yet_to_start(file, cores, gibibytes):
    """Nodes with 4 cores and 16 GiB, or 8 and 32, leave about this much to pods."""
    worker = pod_templates(render({}, "--values", CHART / file))["worker"]["spec"]
    requests = worker["containers"][0]["resources"]["requests"]
    assert int(requests["cpu"]) <= cores
    assert int(requests["memory"].removesuffix("Gi")) <= gibibytes
    assert "nodeSelector" not in worker


def test_node_autoscalers_may_not_evict_a_running_study():
    pods = pod_templates(render(EVERYTHING))
    for component in ("head", "worker", "submitter"):
        assert pods[component]["metadata"]["annotations"] == {
            "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
            "karpenter.sh/do-not-disrupt": "true",
        }


def test_the_trainer_image_finds_the_driver_where_gke_mounts_it():
    dockerfile = (ROOT / "services/trainer/Dockerfile").read_text()
    paths = {name: value.split(":") for name, value in re.findall(r"(\w*PATH)=(\S+)", dockerfile)}
    assert "/usr/local/nvidia/bin" in paths["PATH"]
    assert "/usr/local/nvidia/lib64" in paths["LD_LIBRARY_PATH"]


@pytest.mark.parametrize(("value", "expected"), [("", None), ("gp3", "gp3"), ("-", "")])
def test_the_store_takes_the_default_storage_class_or_a_named_one_or_none(value, expected):
    (claim,) = of_kind(render({"seaweedfs": {"storageClass": value}}), "PersistentVolumeClaim")
    assert claim["spec"].get("storageClassName") == expected


def test_an_external_store_replaces_seaweedfs_and_keeps_its_two_secrets_apart():
    objects = render({"store": EXTERNAL | {"existingSecret": "writes", "existingReadOnlySecret": "reads"}})
    assert not of_kind(objects, "PersistentVolumeClaim")
    found = {name: secrets_of(pod) for name, pod in pod_templates(objects).items()}
    assert found == {"head": {"writes"}, "worker": {"writes"}, "dashboard": {"reads"}}


def test_a_workload_identity_is_not_hidden_by_keys_or_an_endpoint():
    roles = {name: {"serviceAccountAnnotations": {"role": name}} for name in ("ray", "dashboard")}
    objects = render({"store": EXTERNAL} | roles)
    accounts = {
        each["metadata"]["name"]: each["metadata"]["annotations"] for each in of_kind(objects, "ServiceAccount")
    }
    for name, pod in pod_templates(objects).items():
        assert accounts[pod["spec"]["serviceAccountName"]] == {"role": "dashboard" if name == "dashboard" else "ray"}
        assert {each["name"] for each in variables(pod) if each["name"].startswith("AWS")} == {"AWS_DEFAULT_REGION"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_study_file_arrives_byte_for_byte(encoding, tmp_path):
    (file := tmp_path / "mine.yaml").write_bytes("name: Rosé {{ .Values }}\r\nextends: demo\r\n".encode(encoding))
    (config,) = of_kind(render({}, "--set-file", f"study.file={file}"), "ConfigMap")
    assert base64.b64decode(config["binaryData"]["study.yaml"]) == file.read_bytes()


def selects(selector, labels):
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        labels.get(each["key"]) in each["values"] for each in selector.get("matchExpressions", [])
    )


def test_the_network_policies_let_in_what_is_needed_and_no_more():
    objects = render(EVERYTHING)
    own = {name: pod["metadata"]["labels"] for name, pod in pod_templates(objects).items()}
    callers = {name: ("default", labels) for name, labels in own.items()} | {
        "operator": ("kuberay", {"app.kubernetes.io/name": "kuberay-operator"}),
        "prometheus": ("monitoring", {}),
        "another release": ("default", own["head"] | {"app.kubernetes.io/instance": "other"}),
        "another namespace": ("other", own["head"]),
    }

    def admits(peer, namespace, labels):
        spaces = peer.get("namespaceSelector", {"matchLabels": {"kubernetes.io/metadata.name": "default"}})
        return selects(spaces, {"kubernetes.io/metadata.name": namespace}) and selects(
            peer.get("podSelector", {}), labels
        )

    def allowed(target, port):
        (policy,) = (
            p["spec"] for p in of_kind(objects, "NetworkPolicy") if selects(p["spec"]["podSelector"], own[target])
        )
        rules = [rule for rule in policy["ingress"] if "ports" not in rule or {"port": port} in rule["ports"]]
        peers = [peer for rule in rules for peer in rule.get("from", [{"namespaceSelector": {}}])]
        return {name for name, caller in callers.items() if any(admits(peer, *caller) for peer in peers)}

    assert allowed("head", 6379) == allowed("worker", 10002) == {"head", "worker"}
    assert allowed("head", 8265) == {"head", "worker", "submitter", "operator"}
    assert allowed("store", 8333) == {"head", "worker", "dashboard"}
    assert allowed("store", 18333) == allowed("dashboard", 8501) == set()
    assert allowed("dashboard", 9464) == {"prometheus"}
    assert allowed("dashboard", 8080) == set(callers)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"worker": {"max": 2}}, "'worker' not allowed"),
        ({"workers": {"memory": "16GB"}}, "/workers/memory"),
        ({"workers": {"min": 5}}, "workers.min is above workers.max"),
        ({"store": {"url": "/results"}}, "/store/url"),
        ({"store": {"endpoint": "https://s3.example.org"}}, "also needs store.url"),
        ({"store": EXTERNAL | {"existingSecret": "writes"}}, "Set store.existingReadOnlySecret"),
        ({"dataset": {"path": "/home/me/vines"}}, "dataset.existingClaim"),
        ({"study": {"file": "mine.yaml"}}, "--set-file"),
        ({"ingress": {"host": "studies.example.org"}}, "ingress.tlsSecret"),
    ],
)
def test_mistakes_are_refused_with_their_cause(values, message):
    assert message in template(values, status=1)


def test_names_fit_kuberay():
    assert "KubeRay needs short names" in template({}, release="a" * 31, status=1)
    names = re.findall(r"^  name: (.*)", template(EVERYTHING, release="a" * 30), re.MULTILINE)
    assert max(len(name) for name in names if re.search("-[0-9a-f]{6}$", name)) == 47  # The most for a RayJob.
