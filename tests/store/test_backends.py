"""One suite for both kinds of store."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from vinebench.errors import UserError
from vinebench.store import Damaged, Missing, StoreError, open_store
from vinebench.store.ledger import Ledger


def test_an_object_is_written_replaced_and_deleted(store):
    store.put("a/b.json", b"one")
    store.put("a/b.json", b"two")
    assert open_store(store.url).get("a/b.json") == b"two"
    store.delete("a/b.json")
    store.delete("a/b.json")
    with pytest.raises(Missing):
        store.get("a/b.json")


def test_one_of_several_racing_writers_wins(store):
    with ThreadPoolExecutor(8) as pool:
        won = list(pool.map(lambda writer: store.put_if_absent("records/x", bytes([writer])), range(8)))
    assert won.count(True) == 1
    assert store.get("records/x") == bytes([won.index(True)])


def test_a_listing_is_whole_and_keeps_to_its_folder(store):
    keys = {f"blobs/{index % 3}/{index}" for index in range(1010)}
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda key: store.put(key, b"abc"), [*keys, "blobs2/other"]))
    entries = list(store.entries("blobs"))
    assert {entry.key for entry in entries} == keys
    assert {entry.size for entry in entries} == {3}
    assert list(store.entries("nothing")) == []


def test_a_large_file_comes_back_whole_and_damage_is_noticed(store):
    data = bytes(range(256)) * 80_000
    file = store.save("attempts/weights", data)
    assert store.fetch(file) == data
    store.put(file.key, data[:-1])
    with pytest.raises(Damaged):
        store.fetch(file)


def test_a_saved_file_knows_its_size(store):
    assert store.save("attempts/weights", b"abc").size == 3


def test_a_record_of_a_later_format_asks_for_an_upgrade(store):
    store.put("records/x.json", b'{"format": 2, "kind": "train"}')
    with pytest.raises(UserError, match=r"format 2\. Upgrade"):
        Ledger(store).records(["x"])


def test_reading_creates_no_folder(tmp_path):
    with pytest.raises(UserError, match="holds no studies"):
        Ledger(open_store(str(tmp_path / "absent"))).manifest("any")
    assert not (tmp_path / "absent").exists()


def test_a_key_cannot_leave_the_folder(tmp_path):
    with pytest.raises(StoreError, match="outside"):
        open_store(str(tmp_path / "store")).put("../beside", b"")


def test_a_file_in_place_of_the_folder_is_explained(tmp_path):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(StoreError, match="--store"):
        open_store(str(tmp_path / "file")).put("a/b", b"")


def test_a_missing_bucket_is_explained(s3_bucket):
    with pytest.raises(StoreError, match="bucket exists"):
        list(open_store("s3://no-such-bucket").entries("studies"))


@pytest.mark.parametrize("url", ["gs://bucket", "s3://"])
def test_other_urls_are_refused(url):
    with pytest.raises(UserError, match="s3://bucket/prefix"):
        open_store(url)
