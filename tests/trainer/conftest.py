import pytest

from tests.shapes import write_shapes
from vinebench.store import open_store
from vinebench.store.ledger import Ledger


@pytest.fixture
def shapes(tmp_path):
    return write_shapes(tmp_path / "shapes")


@pytest.fixture
def new_ledger(tmp_path_factory):
    return lambda: Ledger(open_store(str(tmp_path_factory.mktemp("store"))))
