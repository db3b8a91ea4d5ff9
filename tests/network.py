"""Hosts on a private network that leads nowhere, and processes on them with file systems of their own."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from subprocess import PIPE

import psutil
import pytest

from tests.deploy.tools import ROOT, need, run

_FETCH = """
import http.client, json, sys
address, path, headers = json.loads(sys.argv[1])
connection = http.client.HTTPConnection(address, timeout=60)
try:
    connection.request("GET", path, headers=headers)
    response = connection.getresponse()
    print(json.dumps([response.status, response.read().decode()]))
except OSError as error:
    print(json.dumps([None, str(error)]))
"""


class Host:
    """A network namespace and a process list. `join` and `enter` are prefixes that run a command on the host."""

    def __init__(self, network, prefix, address):
        self.address = address
        own = ["--net", "--pid", "--kill-child", "--mount-proc"]
        holder = network.spawn([*prefix, *own, "sh", "-c", "echo && exec cat"], stdin=PIPE, stdout=PIPE)
        holder.stdout.readline()
        self.pid = holder.pid
        self._namespace = _network_of(holder.pid)
        assert self._namespace not in (None, _network_of(os.getpid()))
        self._holders = {holder.pid, *(child.pid for child in psutil.Process(holder.pid).children())}
        network.callback(self.kill_all)
        self.join = ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]
        self.enter = [*self.join, "--mount", f"--pid=/proc/{holder.pid}/ns/pid_for_children"]
        """Unlike `join`, it also hides other hosts' processes, and forgets the working folder."""
        self.ip("link set lo up")

    def ip(self, *commands):
        run(*self.join, "ip", "-batch", "-", input="\n".join(commands) + "\n")

    def processes(self):
        """Returns what runs on this host. The namespace is the test's own, so the test started all of it."""
        return {
            each for each in psutil.process_iter()
            if each.pid not in self._holders and _network_of(each.pid) == self._namespace
        }  # fmt: skip

    def kill(self, only=lambda process: True):
        for process in self.processes():
            with suppress(psutil.NoSuchProcess):
                if only(process):
                    process.kill()

    def kill_all(self):
        while self.processes():
            self.kill()
            time.sleep(0.05)

    def listening(self, program=""):
        """Returns the (address, port) of each TCP server, or only of those whose program's name holds `program`."""
        lines = run(*self.join, "ss", "-Hltnp" if program else "-Hltn").splitlines()
        sockets = (line.split()[3].rpartition(":") for line in lines if program in line)
        return {(address.strip("[]").removeprefix("::ffff:"), int(port)) for address, _, port in sockets}

    def get(self, address, path="/", **headers):
        """Returns the status, which is None if nothing answers, and the body."""
        return json.loads(run(*self.join, sys.executable, "-S", "-c", _FETCH, json.dumps([address, path, headers])))


class Network(ExitStack):
    """Leaving it ends every process that it started. The gateway has no route to anywhere else."""

    def __init__(self):
        super().__init__()
        need("unshare", "nsenter", "ip", "ss", "bwrap")
        if subprocess.call(["unshare", "--map-root-user", "--net", "true"]):
            pytest.skip("needs the right to make a network namespace")
        self.gateway = Host(self, ["unshare", "--map-root-user"], "192.0.2.1")
        self.gateway.ip("link add bridge0 type bridge", "address add 192.0.2.1/24 dev bridge0", "link set bridge0 up")
        self._hosts = 1

    def add_host(self, *, default_route=True):
        """Adds a host. Without a default route, name look-ups fail at once rather than time out."""
        self._hosts += 1
        host = Host(self, [*self.gateway.join, "unshare"], f"192.0.2.{self._hosts}")
        link = f"to{self._hosts}"
        self.gateway.ip(
            f"link add {link} type veth peer name eth0 netns {host.pid}", f"link set {link} master bridge0 up"
        )
        host.ip(f"address add {host.address}/24 dev eth0", "link set eth0 up")
        if default_route:
            host.ip("route add default via 192.0.2.1")
        return host

    def spawn(self, command, **options):
        process = self.enter_context(subprocess.Popen(list(map(str, command)), **options))
        self.callback(process.kill)
        return process


def _network_of(pid):
    """Returns the id of a process's network namespace, or None if it has ended or is not ours to look at."""
    with suppress(OSError):
        return Path(f"/proc/{pid}/ns/net").stat().st_ino
    return None


def sandbox(*mounts):
    """Returns the start of a bubblewrap command: an empty root with a /tmp, and this machine's programs, read-only."""
    tools = {Path(found).resolve().parents[1] for name in ("weed", "nginx") if (found := shutil.which(name))}
    folders = {"/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/sys", sys.prefix, sys.base_prefix, ROOT, *tools}
    command = ["bwrap", "--die-with-parent", "--unshare-user", "--uid", "1000", "--gid", "1000"]
    # The mounts come before the programs, which may lie in /tmp.
    command += ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", *mounts]
    for folder in sorted(map(str, folders)):
        command += ["--ro-bind-try", folder, folder]
    return command


PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
PYTHONPATH = os.pathsep.join(str(ROOT / each) for each in ("", "src", "services/trainer", "services/dashboard"))
"""This checkout, for processes that get none of the test's variables."""
