"""One used checkout is kept for each repo, as cleaning it is far quicker than making another and removing that.

Nothing in it is believed: `Checkout.reset` keeps only the files whose stamps show that nobody has touched them.
"""

from contextlib import suppress
from pathlib import Path

from looop.host import files
from looop.repos.checkout import move_checkout, notes_of, remove_checkout, remove_untracked
from looop.repos.folder import RepoFolder


def take_spare(folder: RepoFolder, root: Path) -> None:
    """If there is one, on the same disk."""
    with files.locked(folder.spare_lock), suppress(OSError):
        if folder.spare.exists() and not root.exists():
            move_checkout(folder.spare, root)


def give_back(folder: RepoFolder, root: Path) -> None:
    """The checkout is gone afterwards, in one way or the other."""
    with suppress(OSError):
        if notes_of(root).stamps.exists() and not folder.spare.exists() and _is_on_one_disk(root, folder.root):
            remove_untracked(root)
            files.remove_tree(notes_of(root).home)
            with files.locked(folder.spare_lock):
                move_checkout(root, folder.spare)
    with suppress(OSError):
        remove_checkout(root)


def _is_on_one_disk(one: Path, other: Path) -> bool:
    return one.stat().st_dev == other.stat().st_dev
