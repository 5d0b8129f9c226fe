"""A look at a folder misses no change, with no file event to go by."""

import os
import time

import pytest

from looop.host import listing
from looop.host.listing import Listing

SETTLES_S = 0.02


@pytest.fixture
def listed(monkeypatch):
    """Each time that a folder's names were read."""
    calls, real = [], os.listdir
    monkeypatch.setattr(os, "listdir", lambda folder: calls.append(folder) or real(folder))
    return calls


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "COARSEST_TIMESTAMP_NS", int(SETTLES_S * 1e9))
    monkeypatch.setattr(listing, "_is_on_a_disk", lambda _: True)
    (tmp_path / "goals").mkdir()
    (tmp_path / "goals/a").write_text("one")
    time.sleep(2 * SETTLES_S)
    return tmp_path / "goals"


def looked_at(folder):
    found = Listing(folder, lambda name: (folder / name).read_text())
    assert found.refresh() == found.refresh() == {"a": "one"}
    return found


def put_another_in_its_place(folder):
    folder.rename(folder.with_name("old"))
    folder.mkdir()
    (folder / "c").write_text("three")


@pytest.mark.parametrize(
    ("change", "after"),
    [
        (lambda folder: (folder / "a").write_text("two"), {"a": "two"}),
        (lambda folder: (folder / "b").write_text("two"), {"a": "one", "b": "two"}),
        (lambda folder: (folder / "a").rename(folder / "b"), {"b": "one"}),
        (lambda folder: (folder / "a").unlink(), {}),
        (put_another_in_its_place, {"c": "three"}),
    ],
    ids=["edited", "added", "renamed", "removed", "another folder"],
)
def test_a_change_after_a_quiet_time_is_seen_even_if_the_folders_date_is_put_back(folder, change, after):
    found, before = looked_at(folder), folder.stat()
    change(folder)
    os.utime(folder, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert found.refresh() == after


def test_a_quiet_folder_on_a_disk_is_listed_once(folder, listed):
    looked_at(folder)
    assert len(listed) == 1


@pytest.mark.parametrize("doubt", [("_is_on_a_disk", lambda _: False), ("COARSEST_TIMESTAMP_NS", 10**12)])
def test_a_folder_whose_time_proves_nothing_is_listed_at_each_look(folder, listed, monkeypatch, doubt):
    monkeypatch.setattr(listing, *doubt)
    looked_at(folder)
    assert len(listed) == 2
