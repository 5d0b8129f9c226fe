"""`claims/`: a name that one worker at a time may hold. A claim whose holder has died holds nothing."""

from contextlib import AbstractContextManager

from looop.host import files
from looop.model.text import digest, one_line
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder

MAX_CLAIMS = 1_000


def decide(profile: Profile, worker_id: str, name: str, wanted: bool) -> str:
    """Claims or frees `name` for a worker. Returns why not, or nothing."""
    name = one_line(name, 200)
    plain = name.replace("-", "").replace("_", "").isalnum() and name.isascii()
    path = profile.claims / (name if plain else digest(name)[:16])
    with _exclusively(profile):
        holder = files.read_from(path, 0).decode().partition("\n")[0]
        if holder and holder != worker_id and _is_alive(profile, holder):
            return f"{name} is claimed by worker {holder}"
        if not wanted:
            files.remove(path)
        elif len(files.names_in(profile.claims)) >= MAX_CLAIMS:
            return f"there are already {MAX_CLAIMS} claims"
        else:
            files.write(path, f"{worker_id}\n{name}\n")
    return ""


def free_all(profile: Profile, worker_id: str) -> None:
    if files.names_in(profile.claims):
        with _exclusively(profile):
            for path in (profile.claims / name for name in files.names_in(profile.claims)):
                if files.read_from(path, 0).startswith(f"{worker_id}\n".encode()):
                    files.remove(path)


def _is_alive(profile: Profile, worker_id: str) -> bool:
    """One that waits for an answer has no process, but keeps its claims."""
    folder = WorkerFolder.of(profile, worker_id)
    if folder.is_supervised():
        return True
    progress = folder.read_progress()
    return progress is not None and progress.ending == "waiting"


def _exclusively(profile: Profile) -> AbstractContextManager[None]:
    return files.locked(profile.kernel_lock.with_name("claims-lock"))
