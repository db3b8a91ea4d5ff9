"""Hosts on a private network that leads nowhere, and processes on them with file systems of their own."""

import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE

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
    """A network and a process list of its own. All that runs there ends with its `holder`."""

    def __init__(self, network, prefix, address):
        self.address = address
        own = ["--net", "--pid", "--kill-child", "--mount-proc"]
        holder = network.spawn([*prefix, *own, "sh", "-c", "echo && exec cat"], stdin=PIPE, stdout=PIPE)
        holder.stdout.readline()
        self.pid = holder.pid
        self.join = ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]
        self.enter = [*self.join, "--mount", f"--pid=/proc/{holder.pid}/ns/pid_for_children"]
        """Unlike `join`, it also hides other hosts' processes, and forgets the working folder."""
        self.ip("link set lo up")

    def ip(self, *commands):
        run(*self.join, "ip", "-batch", "-", input="\n".join(commands) + "\n")

    def listening(self):
        """The (address, port) of each TCP server."""
        sockets = (line.split()[3].rpartition(":") for line in run(*self.join, "ss", "-Hltn").splitlines())
        return {(address.strip("[]").removeprefix("::ffff:"), int(port)) for address, _, port in sockets}

    def get(self, address, path="/", **headers):
        """The status, which is None if nothing answers, and the body."""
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

    def add_host(self):
        self._hosts += 1
        host = Host(self, [*self.gateway.join, "unshare"], f"192.0.2.{self._hosts}")
        link = f"to{self._hosts}"
        self.gateway.ip(
            f"link add {link} type veth peer name eth0 netns {host.pid}", f"link set {link} master bridge0 up"
        )
        host.ip(f"address add {host.address}/24 dev eth0", "link set eth0 up", "route add default via 192.0.2.1")
        return host

    def spawn(self, command, **options):
        process = self.enter_context(subprocess.Popen(list(map(str, command)), **options))
        self.callback(process.kill)
        return process


def sandbox(*mounts):
    """The start of a bubblewrap command: an empty root with a /tmp, and this machine's programs, read-only."""
    tools = {Path(found).resolve().parents[1] for name in ("weed", "nginx") if (found := shutil.which(name))}
    folders = {"/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc", "/sys", sys.prefix, sys.base_prefix, ROOT, *tools}
    command = ["bwrap", "--die-with-parent", "--unshare-user", "--uid", "1000", "--gid", "1000"]
    command += [
        "--proc",
        "/proc",
        "--dev",
        "/dev",
        "--tmpfs",
        "/tmp",
        *mounts,
    ]  # First, as the programs may lie in /tmp.
    for folder in sorted(map(str, folders)):
        command += ["--ro-bind-try", folder, folder]
    return command


PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
