"""Starts Streamlit so that it contacts nothing but the store."""

import importlib
import ipaddress
import socket
import threading
from pathlib import Path

from streamlit import net_util
from streamlit.web import cli

from vinebench.errors import UserError
from vinebench.store import open_store

_OPTIONS = {
    "server.headless": "true",
    "server.fileWatcherType": "none",
    "browser.gatherUsageStats": "false",
    "client.toolbarMode": "minimal",
    "client.showErrorLinks": "false",
    "runner.magicEnabled": "false",
    "runner.postScriptGC": "false",  # A full collection after each click is slow with thousands of records in memory.
    "theme.light.primaryColor": "#0072B2",
    "theme.dark.primaryColor": "#2B8FCC",
}


def serve(store: str, host: str, port: int) -> None:
    """Serves the dashboard of a store until the process is interrupted."""
    url = open_store(store).url
    options = [f"--{name}={value}" for name, value in _OPTIONS.items()]
    if ipaddress.ip_address(_free_address(host, port)).is_loopback:
        # Without this, any web page could point a host name of its own at this address, and read the studies.
        options += [f"--server.allowedHosts={name}" for name in dict.fromkeys(("localhost", "127.0.0.1", "::1", host))]
    # Streamlit asks outside hosts for its own address: to print it, and whenever a foreign page opens a socket to it.
    net_util.get_external_ip = net_util.get_internal_ip = lambda: None  # type: ignore[assignment]
    _import_ahead()
    script = str(Path(__file__).with_name("app.py"))
    cli.main(["run", script, f"--server.address={host}", f"--server.port={port}", *options, "--", url])


def _import_ahead() -> None:
    """Spares visitors the wait for imports. What only later pages need is loaded while the server starts."""
    for name in ("vinebench_dashboard.layout", "pandas"):
        importlib.import_module(name)
    later = ("altair", "scikit_posthocs")
    threading.Thread(target=lambda: list(map(importlib.import_module, later)), daemon=True).start()


def _free_address(host: str, port: int) -> str:
    """Returns the IP address that `host` stands for, after checking that the port is free."""
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as server:
            return server.getsockname()[0]
    except OSError as error:
        raise UserError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        ) from error
