"""`vinebench metrics`."""

import sys
from typing import Annotated

import typer

from vinebench_cli.options import DEFAULT_STORE, StoreOption


def metrics(
    store: StoreOption = DEFAULT_STORE,
    host: Annotated[str, typer.Option(help="The address to listen on. The metrics need no login.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to listen on.")] = 9464,
    interval: Annotated[int, typer.Option(min=1, max=60, help="Seconds between readings of the store.")] = 15,
) -> None:
    """Serve Prometheus metrics of a store's studies."""
    from vinebench.store import open_store
    from vinebench.store.ledger import Ledger
    from vinebench_dashboard.exporter import serve

    for line in serve(Ledger(open_store(store)), host, port, interval):
        print(line, file=sys.stderr)
