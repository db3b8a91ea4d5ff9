"""Pretrained weights come from a hub once, and then from the store. The hub is a small server on loopback."""

import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import pytest
import safetensors.torch
import timm
import torch

from vinebench.errors import UserError
from vinebench.store import open_store
from vinebench.store.gc import collect
from vinebench.store.ledger import Ledger
from vinebench.store.pretrained import find_pretrained
from vinebench.study.study_file import Study
from vinebench_trainer.driver.preflight import store_weights
from vinebench_trainer.models import build, pretrained
from vinebench_trainer.models.pretrained import weights_from

MODEL, WEIGHTS = "fpn:test_resnet", "test_resnet.r160_in1k"
STUDY = Study(name="any", models=[MODEL, "unet:test_resnet", "cgnet", "tests.nets.Tiny"])


@pytest.fixture
def new_machine(monkeypatch, tmp_path_factory):
    """Returns a function that empties the caches, and names the port at which the hub is from then on."""

    def move_to(port):
        folder, hub = tmp_path_factory.mktemp("machine"), f"http://127.0.0.1:{port}"
        monkeypatch.setenv("VINEBENCH_CACHE", str(folder / "vinebench"))
        constants = huggingface_hub.constants
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(folder / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, hub)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", hub)
        assert huggingface_hub.hf_hub_url("a/b", "c").startswith(hub)

    return move_to


@pytest.fixture
def hub():
    tensors = timm.create_model("test_resnet").state_dict()
    data = safetensors.torch.save(tensors)

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            if self.path.endswith(".safetensors"):
                server.ready.wait()
            self.send_response(200 if self.path == f"/timm/{WEIGHTS}/resolve/main/model.safetensors" else 404)
            self.send_header("ETag", hashlib.sha256(data).hexdigest())
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()

        def do_GET(self):
            server.downloads += self.path.endswith(".safetensors")
            self.do_HEAD()
            self.wfile.write(data)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.downloads, server.first_layer = 0, tensors["conv1.0.weight"]
        (ready := threading.Event()).set()
        server.ready = ready
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def closed_port():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))  # It does not listen, so connections are refused.
        yield unused.getsockname()[1]


def first_layer(store, **options):
    with weights_from(store, **options):
        return next(build(MODEL, 2, pretrained=True).encoder.parameters())


def test_weights_are_downloaded_once_and_reach_machines_without_internet(store, hub, new_machine, closed_port):
    new_machine(hub.server_port)
    assert store_weights(STUDY, store) == ([WEIGHTS], ["tests.nets.Tiny"])
    assert {entry.key.rpartition(".")[2] for entry in store.entries("pretrained")} == {"json", "safetensors"}
    collect(Ledger(store))
    for upload in (True, False):  # A head, then a worker.
        new_machine(closed_port)
        assert torch.equal(first_layer(store, upload=upload), hub.first_layer)
    assert hub.downloads == 1


def test_a_run_on_one_machine_does_not_copy_weights_to_its_store(tmp_path, hub, new_machine):
    store = open_store(str(tmp_path))
    new_machine(hub.server_port)
    assert torch.equal(first_layer(store), hub.first_layer)
    assert not [*store.entries("pretrained")]


def test_the_head_repairs_damaged_weights_in_the_store(tmp_path, hub, new_machine, closed_port):
    store = open_store(str(tmp_path))
    new_machine(hub.server_port)
    store_weights(STUDY, store)
    store.put(find_pretrained(store, WEIGHTS).key, b"cut short")
    first_layer(store, upload=True)
    new_machine(closed_port)
    assert torch.equal(first_layer(store), hub.first_layer)


def test_a_mirror_may_take_long_over_a_file(tmp_path, hub, new_machine, monkeypatch):
    monkeypatch.setattr(pretrained, "HUB_ANSWER_SECONDS", 2)
    new_machine(hub.server_port)
    hub.ready.clear()
    download = huggingface_hub.hf_hub_download
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *file: hub.ready.set() or download(*file))
    try:
        assert torch.equal(first_layer(open_store(str(tmp_path))), hub.first_layer)
    finally:
        hub.ready.set()


def test_a_hub_that_refuses_connections_is_named(tmp_path, new_machine, closed_port):
    new_machine(closed_port)
    with pytest.raises(UserError, match=rf"127.0.0.1:{closed_port} cannot be reached.*pretrained: false"):
        store_weights(STUDY, open_store(str(tmp_path)))


def test_a_silent_hub_is_asked_once_however_many_models_there_are(tmp_path, new_machine, monkeypatch):
    assert pretrained.HUB_ANSWER_SECONDS <= 10
    monkeypatch.setattr(pretrained, "HUB_ANSWER_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        new_machine(silent.getsockname()[1])
        study = Study(name="any", models=[MODEL, "fpn:test_efficientnet"])
        with pytest.raises(UserError, match=r"(?s)test_resnet.*no answer in 1 s.*test_efficientnet.*no answer in 1 s"):
            store_weights(study, open_store(str(tmp_path)))
        silent.settimeout(30)
        for _ in ("the front page", "the first model's file"):
            silent.accept()[0].close()
        silent.setblocking(False)
        with pytest.raises(BlockingIOError):
            silent.accept()
