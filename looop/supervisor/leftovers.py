"""Removing from a worker's folder what can be made again."""

from contextlib import suppress

from looop.host import files
from looop.repos.checkout import is_whole, remove_checkout
from looop.store.worker_folder import WorkerFolder


def remove_unneeded_checkouts(folder: WorkerFolder) -> None:
    """That of its checks, and its own if that is only half made."""
    with suppress(OSError):
        remove_checkout(folder.check)
        if not is_whole(folder.work):
            remove_checkout(folder.work)


def remove_caches(folder: WorkerFolder) -> None:
    with suppress(OSError):
        files.remove_tree(folder.environments)
        files.remove_tree(folder.cache)
