"""Finds a backbone's pretrained weights: in the study's store, then in the Hugging Face cache, then on the hub."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import NamedTuple

import huggingface_hub
from cachetools import TTLCache
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled, RemoteEntryNotFoundError
from safetensors import safe_open

from vinebench.data.cache import cached_folder
from vinebench.store import Lost, Store
from vinebench.store.pretrained import find_pretrained, save_pretrained
from vinebench.values import digest

HUB_FILE = "model.safetensors"
HUB_ANSWER_SECONDS = 8

_hub_outages: TTLCache[str, str] = TTLCache(maxsize=1, ttl=30)
"""Why the hub was last unreachable, by its address. A study's other models then fail without waiting again."""


class _WeightsStore(NamedTuple):
    store: Store
    upload: bool


_weights_store: ContextVar[_WeightsStore | None] = ContextVar("weights_store", default=None)


@contextmanager
def weights_from(store: Store, *, upload: bool = False) -> Iterator[None]:
    """Makes the networks that this thread builds in the block look for their weights in `store` first.

    With `upload`, weights that the store lacks are put there once they have been found elsewhere.
    """
    token = _weights_store.set(_WeightsStore(store, upload))
    try:
        yield
    finally:
        _weights_store.reset(token)


def find_weights(name: str, repository: str) -> Path | None:
    """Returns a local file with the weights of timm's `name.tag`, or None if the hub has them only as a pickle."""
    source = _weights_store.get()
    if source and (file := _copied_from_store(source, name)):
        return file
    file = _cached_or_downloaded(repository)
    if file and source and source.upload:
        with safe_open(file, "pt"):  # It refuses a damaged file, which must stay out of the store.
            save_pretrained(source.store, name, file.read_bytes())
    return file


def _copied_from_store(source: _WeightsStore, name: str) -> Path | None:
    """Fetches the store's file into this machine's cache, once. Returns None if it is missing or damaged."""
    if (stored := find_pretrained(source.store, name)) is None:
        return None
    fetch = cache(lambda: source.store.fetch(stored))
    try:
        if source.upload:
            fetch()  # Workers will rely on the store's file, so it is checked even if this machine has a copy.
        folder = cached_folder(f"pretrained-{digest(stored.sha256)}", lambda new: (new / HUB_FILE).write_bytes(fetch()))
    except Lost:
        return None
    return folder / HUB_FILE


def _cached_or_downloaded(repository: str) -> Path | None:
    """Looks in the cache itself, because the hub's client asks the hub even about a file that it has."""
    cached = huggingface_hub.try_to_load_from_cache(repository, HUB_FILE)
    if cached is not None:
        return Path(cached) if isinstance(cached, str) else None  # The cache also notes files that do not exist.
    try:
        _require_hub(huggingface_hub.hf_hub_url(repository, HUB_FILE))
        return Path(huggingface_hub.hf_hub_download(repository, HUB_FILE))
    except RemoteEntryNotFoundError:
        return None


def _require_hub(url: str) -> None:
    """Asks the hub about a file once, and raises unless the hub answers in time. A download would retry for minutes.

    A mirror may fetch a file before it answers about it, so an answer from its front page is enough too.
    """
    hub, patience = huggingface_hub.constants.ENDPOINT, 2 * HUB_ANSWER_SECONDS
    if cause := _hub_outages.get(hub):
        raise ConnectionError(cause)
    front_page = _in_background(lambda: huggingface_hub.get_session().head(hub, timeout=patience))
    file = _in_background(lambda: huggingface_hub.get_hf_file_metadata(url, timeout=patience))
    try:
        file.result(HUB_ANSWER_SECONDS)  # The client's timeout omits the name look-up, and is per address.
    except (HfHubHTTPError, OfflineModeIsEnabled):
        raise
    except Exception as error:
        if isinstance(error, TimeoutError) and front_page.done() and not front_page.exception():
            return
        reason = str(error) or f"no answer in {HUB_ANSWER_SECONDS} s"
        _hub_outages[hub] = cause = f"{hub} cannot be reached ({reason})"
        raise ConnectionError(cause) from error


def _in_background(request: Callable[[], object]) -> Future[object]:
    """Makes a request in a thread that, unlike an executor's, does not keep the program from ending."""
    answer: Future[object] = Future()

    def ask() -> None:
        try:
            answer.set_result(request())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=ask, daemon=True).start()
    return answer
