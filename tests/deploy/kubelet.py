"""Runs the chart's pods as local processes, in place of the kubelet and the KubeRay operator.

Each pod has an address of its own. A container sees only its image's variables and folders, its own variables and its
volumes. Services are names in /etc/hosts. Resource limits and network policies are not enforced.
"""

import base64
import re
import shlex
import shutil
import subprocess

from tests.deploy.tools import ROOT, eventually, of_kind, pod_templates, run
from tests.network import PATH, PYTHONPATH, sandbox


class Kubelet:
    def __init__(self, network, objects, folder, claims):
        """`claims` are the folders of volume claims that the chart does not make."""
        self._network = network
        self._objects = objects
        self._folder = folder
        self._running = {}
        self._claims = claims | {
            claim["metadata"]["name"]: self._new_folder("claim", claim["metadata"]["name"])
            for claim in of_kind(objects, "PersistentVolumeClaim")
        }
        self.pods = pod_templates(objects)
        self.hosts = {component: network.add_host() for component in self.pods}
        self._operate()
        names = "".join(f"{self.endpoint(s)[0]} {s['metadata']['name']}\n" for s in of_kind(objects, "Service"))
        (folder / "hosts").write_text(f"127.0.0.1 localhost\n{names}")
        (folder / "nsswitch.conf").write_text("hosts: files\n")  # No name server would answer, and Ray would wait.

    def find(self, kind, name):
        (found,) = (each for each in of_kind(self._objects, kind) if each["metadata"]["name"] == name)
        return found

    def secret(self, name, key):
        return base64.b64decode(self.find("Secret", name)["data"][key]).decode()

    def endpoint(self, service):
        """The address and the port of the one pod behind a service."""
        selector = service["spec"]["selector"].items()
        (component,) = (name for name, pod in self.pods.items() if selector <= pod["metadata"]["labels"].items())
        (port,) = service["spec"]["ports"]
        assert port["port"] == self._port(component, port["targetPort"]), "Nothing here translates ports"
        return self.hosts[component].address, port["port"]

    def start(self, component):
        """Returns when the `postStart` hooks have ended."""
        spec = self.pods[component]["spec"]
        for container in spec.get("initContainers", []):
            run(*self.command(component, container, container["command"]))
        processes = self._running[component] = []
        for container in spec["containers"]:
            with (self._folder / f"{component}-{container['name']}.log").open("ab") as log:
                command = self.command(component, container, container["command"])
                processes.append(self._network.spawn(command, stdout=log, stderr=subprocess.STDOUT))
            if hook := container.get("lifecycle", {}).get("postStart"):
                run(*self.command(component, container, hook["exec"]["command"]))

    def kill(self, component):
        """Only what lies on a volume claim is left."""
        for process in self._running.pop(component):
            process.kill()
        eventually(lambda: not self.hosts[component].listening())
        shutil.rmtree(self._folder / component)

    def wait_until_ready(self, component):
        for container in self.pods[component]["spec"]["containers"]:
            eventually(lambda container=container: self._probe(component, container))

    def execute(self, component, *command, **options):
        """As `kubectl exec` does."""
        return run(*self.command(component, self.pods[component]["spec"]["containers"][0], command), **options)

    def command(self, component, container, command):
        env, workdir, mounts = {"PATH": PATH, "PYTHONPATH": PYTHONPATH, "OMP_NUM_THREADS": "1"}, "/", []
        if image := re.fullmatch(r"vinebench-(\w+):.*", container["image"]):
            workdir, mounts = self._image(image[1], env)
        for variable in container.get("env", []):
            source = variable.get("valueFrom", {}).get("secretKeyRef")
            env[variable["name"]] = self.secret(**source) if source else variable["value"]
        volumes = {volume["name"]: volume for volume in self.pods[component]["spec"].get("volumes", [])}
        for mount in container.get("volumeMounts", []):
            source = self._volume(component, volumes[mount["name"]])
            mounts += ["--ro-bind" if mount.get("readOnly") else "--bind", source, mount["mountPath"]]
        options = [*sandbox(*mounts), "--unshare-pid"]
        if container["securityContext"]["readOnlyRootFilesystem"]:
            own_tmp = any(mount["mountPath"] == "/tmp" for mount in container.get("volumeMounts", []))
            options += ["--remount-ro", "/", *([] if own_tmp else ["--remount-ro", "/tmp"])]
        for name in ("hosts", "nsswitch.conf"):
            options += ["--ro-bind", self._folder / name, f"/etc/{name}"]
        options += ["--chdir", container.get("workingDir", workdir)]
        variables = [f"{name}={value}" for name, value in env.items()]
        return [*self.hosts[component].enter, *options, "env", "-i", *variables, *command]

    def _image(self, name, env):
        """Takes the variables, the working folder and the files below it from the Dockerfile."""
        text = (ROOT / f"services/{name}/Dockerfile").read_text().replace("\\\n", "")
        for line in re.findall(r"^ENV (.*)", text, re.MULTILINE):
            env |= dict(pair.split("=", 1) for pair in line.split() if not pair.startswith("PATH="))
        (workdir,) = re.findall(r"^WORKDIR (.*)", text, re.MULTILINE)
        options = ["--dir", workdir, "--dir", env["HOME"]]
        for source, target in re.findall(rf"^COPY .*?(\S+) ({workdir}\S*/)$", text, re.MULTILINE):
            options += ["--ro-bind", ROOT / source, target + source.rpartition("/")[2]]
        for content, file in re.findall(r"""^RUN echo '(.*)' > "\$HOME/(.*)"$""", text, re.MULTILINE):
            (made := self._new_folder("image", name) / file).write_text(content)
            options += ["--ro-bind", made, f"{env['HOME']}/{file}"]
        return workdir, options

    def _volume(self, component, volume):
        if claim := volume.get("persistentVolumeClaim"):
            return self._claims[claim["claimName"]]
        folder = self._new_folder(component, volume["name"])
        if "emptyDir" not in volume and not any(folder.iterdir()):
            if "secret" in volume:
                encoded, plain = self.find("Secret", volume["secret"]["secretName"])["data"], {}
            else:
                config = self.find("ConfigMap", volume["configMap"]["name"])
                encoded, plain = config.get("binaryData", {}), config.get("data", {})
            for name, content in (encoded | plain).items():
                (folder / name).write_bytes(base64.b64decode(content) if name in encoded else content.encode())
        return folder

    def _new_folder(self, *parts):
        (folder := self._folder.joinpath(*parts)).mkdir(parents=True, exist_ok=True)
        return folder

    def _port(self, component, port):
        named = (
            each for container in self.pods[component]["spec"]["containers"] for each in container.get("ports", [])
        )
        return port if isinstance(port, int) else next(each["containerPort"] for each in named if each["name"] == port)

    def _probe(self, component, container):
        probe = container["readinessProbe"]
        if "exec" in probe:
            return run(*self.command(component, container, probe["exec"]["command"])) is not None
        target = probe.get("httpGet") or probe["tcpSocket"]
        address = f"{self.hosts[component].address}:{self._port(component, target['port'])}"
        status, _ = self._network.gateway.get(address, target.get("path", "/"))
        return status == 200 if "httpGet" in probe else status is not None

    def _operate(self):
        """Adds what KubeRay 1.7 adds to Ray's pods, but for the autoscaler."""
        (cluster,) = of_kind(self._objects, "RayCluster")
        spec, head = cluster["spec"], self.hosts["head"].address
        token = {"secretKeyRef": {"name": spec["authOptions"]["secretName"], "key": "auth_token"}}
        auth = [
            {"name": "RAY_AUTH_MODE", "value": spec["authOptions"]["mode"]},
            {"name": "RAY_AUTH_TOKEN", "valueFrom": token},
        ]
        self.pods["head"]["metadata"]["labels"]["ray.io/cluster"] = cluster["metadata"]["name"]
        roles = (spec["headGroupSpec"], "--head --no-monitor"), (*spec["workerGroupSpecs"], f"--address={head}:6379")
        for group, role in roles:
            container = group["template"]["spec"]["containers"][0]
            limits = container["resources"]["limits"]
            params = {"num-cpus": limits["cpu"], "memory": int(limits["memory"].removesuffix("Gi")) * 2**30}
            params |= {"num-gpus": limits.get("nvidia.com/gpu", 0)} | group["rayStartParams"]
            options = [f"--{name}={value}" for name, value in params.items()]
            container["command"] = ["ray", "start", "--block", *role.split(), *options]
            container["env"] += auth
            container["readinessProbe"] = {"httpGet": {"path": "/api/healthz", "port": 52365}}
        for job in of_kind(self._objects, "RayJob"):
            assert job["spec"]["clusterSelector"] == {"ray.io/cluster": cluster["metadata"]["name"]}
            container = job["spec"]["submitterPodTemplate"]["spec"]["containers"][0]
            container["command"] = ["ray", "job", "submit", *shlex.split(job["spec"]["entrypoint"])]
            container["env"] = [*auth, {"name": "RAY_API_SERVER_ADDRESS", "value": "http://vinebench-head:8265"}]
