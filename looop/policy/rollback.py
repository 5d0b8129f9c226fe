"""Putting the policy back as it was. That is a new commit, and each text that it replaces is kept."""

from looop.host import files
from looop.model.errors import Refused
from looop.model.text import clip
from looop.policy.edits import keep_replaced
from looop.snapshots.history import History
from looop.snapshots.versions import LEFT_OUT, PERSON, Blob, Version, Versions
from looop.store.profile import Profile


def roll_back(profile: Profile, history: History, name: str, *, only: bool) -> str:
    """Restores the policy of just before `name`; with `only`, just the files that it changed. Says what was done."""
    versions = history.versions
    version = versions.find(name)
    if not history.record():
        raise Refused(f"the present policy could not be recorded, so it was left alone: {history.error}")
    wanted = _differences(versions, version, only=only)
    contents = {path: blob and versions.content(blob) for path, blob in wanted.items()}
    unusable = [
        path
        for path, content in contents.items()
        if LEFT_OUT.encode() in (content or b"") or (profile.root / path).resolve() != profile.root / path
    ]
    with history.recording(f"Roll back to before {version.id}", PERSON):
        for path in sorted(contents.keys() - unusable, key=lambda path: contents[path] is not None):
            _restore(profile, path, contents[path], wanted[path])
    done = [f"{'restored' if wanted[path] else 'removed'} {path}" for path in contents if path not in unusable]
    left = [f"left {path} alone, as it is a symlink or held a secret; replaced/ may have the text" for path in unusable]
    return f"rolled back to before {version.id}: {clip('; '.join(done + left), 1_500) or 'the policy was already so'}"


def _differences(versions: Versions, version: Version, *, only: bool) -> dict[str, Blob | None]:
    if not versions.git.succeeds("rev-parse", "-q", "--verify", f"{version.commit}^"):
        raise Refused(f"{version.id} is where the history begins, so nothing came before it")
    before, now = versions.blobs(f"{version.commit}^"), versions.blobs("HEAD")
    paths = {path for path, _ in before.items() ^ now.items()}
    if only:
        paths &= {path for path, _ in before.items() ^ versions.blobs(version.commit).items()}
    return {path: before.get(path) for path in sorted(paths)}


def _restore(profile: Profile, name: str, content: bytes | None, blob: Blob | None) -> None:
    path = profile.root / name
    if path.exists():
        keep_replaced(profile, path, name)
    if blob and content is not None:
        files.write(path, content, mode=0o700 if blob.mode == "100755" else 0o600)
    else:
        files.remove(path)
