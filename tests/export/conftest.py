from types import SimpleNamespace

import pytest

from tests.shapes import write_shapes
from tests.studies import run_without_ray, tiny_study
from vinebench.store import open_store
from vinebench.store.ledger import Ledger


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    return write_shapes(tmp_path_factory.mktemp("shapes"), unlabeled=8)


@pytest.fixture(scope="session")
def study(shapes, tmp_path_factory):
    """A model that learns the shapes, and one that is too narrow to."""
    ledger = Ledger(open_store(str(tmp_path_factory.mktemp("store"))))
    spec = tiny_study(shapes, {"steps": 40}, models="tests.export.nets.Deep, tests.nets.narrow", methods="plain")
    return SimpleNamespace(ledger=ledger, spec=spec, results=run_without_ray(spec, ledger))
