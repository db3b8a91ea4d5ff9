"""Helm 4 and kubectl against a real kube-apiserver with KubeRay's schemas. No controller runs, and so no pod."""

import json
import re
import secrets
import subprocess

import pytest

from tests.deploy.tools import CHART, EVERYTHING, ROOT, documents, eventually, need, of_kind, pod_templates, render, run
from tests.network import Network

VALUES = [*sorted(path.name for path in CHART.glob("values*.yaml")), "everything"]
STORAGE_CLASS = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {"name": "gp2"},
    "provisioner": "example.org/disks",
}


class Kubernetes:
    def __init__(self, network, folder):
        self._join = network.gateway.join
        self._folder = folder
        token = secrets.token_hex(16)
        (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
        run("openssl", "genrsa", "-out", folder / "sa.key", "2048")
        server = "https://127.0.0.1:6443"
        config = {
            "clusters": [{"name": "test", "cluster": {"server": server, "certificate-authority": "apiserver.crt"}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "vinebench"}}],
            "current-context": "test",
        }
        (folder / "config").write_text(json.dumps(config))
        apiserver = (
            "kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=127.0.0.1 "
            "--advertise-address=127.0.0.1 --endpoint-reconciler-type=none --cert-dir=. --token-auth-file=tokens.csv "
            "--authorization-mode=RBAC --service-account-key-file=sa.key --service-account-signing-key-file=sa.key "
            f"--service-account-issuer={server} --service-cluster-ip-range=10.0.0.0/24 "
            # Only a controller would make a namespace's default account, and let go of a deleted volume claim.
            "--disable-admission-plugins=ServiceAccount,StorageObjectInUseProtection"
        )
        with (folder / "log").open("wb") as log:
            for command in ("etcd --data-dir=etcd", apiserver):
                network.spawn([*self._join, *command.split()], cwd=folder, stdout=log, stderr=subprocess.STDOUT)
        eventually(lambda: self("kubectl get --raw /readyz") == "ok")

    def __call__(self, line, *more, **options):
        variables = [f"KUBECONFIG={self._folder}/config", f"HOME={self._folder}"]
        return run(*self._join, "env", *variables, *line.split(), *more, **options)

    def get(self, kinds):
        return json.loads(self(f"kubectl get {kinds} --output json"))["items"]

    def submit(self, line, objects, **options):
        return self(f"kubectl {line} -f -", input="\n".join(map(json.dumps, objects)), **options)


def open_schema(kind):
    """A stand-in for a schema of the Prometheus operator. It accepts any content."""
    plural, schema = f"{kind.lower()}s", {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.monitoring.coreos.com"},
        "spec": {
            "group": "monitoring.coreos.com",
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}],
        },
    }


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    need("etcd", "kube-apiserver", "kubectl", "helm", "openssl")
    with Network() as network:
        kubernetes = Kubernetes(network, tmp_path_factory.mktemp("kubernetes"))
        kubernetes("kubectl apply -f", ROOT / "k8s/namespace.yaml")
        yield kubernetes


@pytest.fixture(scope="module")
def refusal(bare):
    return bare("helm install vinebench", CHART, status=1)


@pytest.fixture(scope="module")
def without_storage(bare, refusal, reference_dir):
    """Adds the operators' schemas and a StorageClass that is not the default. Returns what Helm then says."""
    bare("kubectl apply --server-side -f", reference_dir / "kuberay-crds")
    bare.submit("apply", map(open_schema, ("ServiceMonitor", "PrometheusRule")))
    served = {"rayclusters", "rayjobs", "servicemonitors", "prometheusrules"}
    eventually(lambda: served <= set(bare("kubectl api-resources").split()))
    bare.submit("apply", [STORAGE_CLASS])
    bare("helm install vinebench --dry-run=server --set seaweedfs.storageClass=gp2", CHART)
    return bare("helm install vinebench", CHART, status=1)


@pytest.fixture(scope="module")
def kubernetes(bare, without_storage):
    bare("kubectl annotate storageclass gp2 storageclass.kubernetes.io/is-default-class=true")
    return bare


def test_the_chart_asks_for_the_operator(refusal):
    assert "The KubeRay operator is not installed" in refusal


def test_the_chart_asks_for_a_storage_class_where_there_is_no_default(without_storage):
    assert "Name one in seaweedfs.storageClass (the cluster has: gp2)" in without_storage


def as_pods(objects):
    pods = pod_templates(objects)
    options = of_kind(objects, "RayCluster")[0]["spec"]["autoscalerOptions"]
    sidecar = {"name": "autoscaler", "image": "any", "securityContext": options["securityContext"]}
    sidecar["resources"] = {"requests": {"cpu": "500m", "memory": "512Mi"}}
    pods["head"]["spec"]["containers"].append(sidecar)  # As the operator does.
    for name, pod in pods.items():
        yield {"apiVersion": "v1", "kind": "Pod", "metadata": pod["metadata"] | {"name": name}, "spec": pod["spec"]}


@pytest.mark.parametrize("values", VALUES)
def test_install_scale_upgrade_and_uninstall(kubernetes, values, tmp_path):
    file = CHART / values
    if values == "everything":
        (file := tmp_path / "values.json").write_text(json.dumps(EVERYTHING))

    def helm(verb, *options):
        return kubernetes(f"helm {verb} vinebench", CHART, "--values", file, *options)

    def state():
        found = kubernetes.get("rayclusters,secrets")
        (cluster,) = of_kind(found, "RayCluster")
        kept = {s["metadata"]["name"]: s["data"] for s in of_kind(found, "Secret") if s["type"] == "Opaque"}
        return cluster["metadata"]["name"], cluster["spec"]["workerGroupSpecs"][0], kept

    notes = helm("install")
    name, _, generated = state()
    assert "vinebench-ray" in generated
    kubernetes("kubectl get", *re.findall(r"\b(?:raycluster|service|deployment)/\S+", notes))
    pods = list(as_pods(documents(kubernetes("helm get manifest vinebench"))))
    assert kubernetes.submit("create --dry-run=server", pods).count(" created") == len(pods) >= 3

    scale = [
        {"op": "replace", "path": "/spec/workerGroupSpecs/0/replicas", "value": 3},
        {"op": "add", "path": "/spec/workerGroupSpecs/0/scaleStrategy", "value": {"workersToDelete": ["one"]}},
    ]
    patch = f"kubectl patch raycluster {name} --field-manager autoscaler --type json --patch"
    kubernetes(patch, json.dumps(scale))
    helm("upgrade", "--set", "dashboard.resources.limits.memory=3Gi")
    same_name, workers, kept = state()
    assert (same_name, workers["replicas"], kept) == (name, 3, generated)

    if values == "everything":
        assert "conflict" in kubernetes("helm rollback vinebench 1", status=1)
        kubernetes("helm rollback vinebench 1 --force-conflicts")
        kubernetes(patch, json.dumps(scale))

    helm("upgrade", "--set", "workers.max=9,images.trainer=newer:1")
    _, workers, kept = state()
    assert (workers["maxReplicas"], workers["template"]["spec"]["containers"][0]["image"]) == (9, "newer:1")
    assert kept == generated

    kubernetes("helm uninstall vinebench")
    left = kubernetes.get("all,secrets,configmaps,pvc,networkpolicies,ingresses,serviceaccounts")
    assert [each["kind"] for each in left] == (["PersistentVolumeClaim"] if "vinebench-store" in generated else [])
    if values == "everything":
        helm("install")
        assert [claim["metadata"]["uid"] for claim in kubernetes.get("pvc")] == [left[0]["metadata"]["uid"]]
        kubernetes("helm uninstall vinebench")
    kubernetes("kubectl delete pvc --all")


def test_the_namespace_refuses_a_pod_that_is_not_restricted(kubernetes):
    assert 'violates PodSecurity "restricted' in kubernetes("kubectl run plain --image any --dry-run=server", status=1)


def test_the_quota_admits_the_largest_values_with_a_dataset_and_no_more_workers(kubernetes):
    kubernetes("kubectl apply -f", ROOT / "k8s/quota.yaml")
    hard = kubernetes.get("resourcequotas")[0]["spec"]["hard"]
    status = {"status": {"hard": hard, "used": dict.fromkeys(hard, "0")}}  # A controller would write it.
    kubernetes("kubectl patch resourcequota vinebench --subresource status --type merge --patch", json.dumps(status))
    try:
        objects = render(EVERYTHING, "--values", CHART / "values-gpu.yaml", "--namespace", "vinebench")
        pods = {pod["metadata"]["name"]: pod for pod in as_pods(objects)}
        most = of_kind(objects, "RayCluster")[0]["spec"]["workerGroupSpecs"][0]["maxReplicas"]
        worker = pods.pop("worker")
        workers = [worker | {"metadata": {"name": f"worker-{index}"}} for index in range(most + 1)]
        kubernetes("kubectl create -f", ROOT / "k8s/dataset.yaml")
        kubernetes.submit("create", [*of_kind(objects, "PersistentVolumeClaim"), *pods.values(), *workers[:-1]])
        assert "exceeded quota" in kubernetes.submit("create", workers[-1:], status=1)
    finally:
        kubernetes("kubectl delete resourcequotas,pods,pvc --all --wait=false")


def test_the_plain_manifests_apply(kubernetes):
    kubernetes("kubectl create namespace gpu-operator")
    applied = kubernetes("kubectl apply --dry-run=server --validate=strict -f", ROOT / "k8s")
    assert len(applied.splitlines()) == sum(len(documents(file.read_text())) for file in (ROOT / "k8s").iterdir())
