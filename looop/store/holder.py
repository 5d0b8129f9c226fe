"""Who holds the profile's lock, as `.lock/` tells it."""

from typing import Literal, Self

from looop.host import files
from looop.host.trees import Identity
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.store import records
from looop.store.profile import Profile

Role = Literal["pulse", "tick", "request", "node"]


@frozen
class Holder:
    identity: Identity
    role: Role
    inode: int
    """Of the profile's folder. It tells a copy of a running profile from the profile itself."""

    @classmethod
    def recorded(cls, profile: Profile) -> Self | None:
        """The holder that `.lock/` names, dead or alive."""
        try:
            holder = records.load(cls, profile.lock / "started")
            pid = files.read_text(profile.lock / "pid", 1024) or ""
        except BadInput:
            return None
        is_ours = holder and pid.strip() == str(holder.identity.pid) and holder.inode == profile.root.stat().st_ino
        return holder if is_ours else None

    @classmethod
    def live(cls, profile: Profile) -> Self | None:
        holder = cls.recorded(profile)
        return holder if holder and holder.identity.process() else None

    def record(self, profile: Profile) -> None:
        files.write(profile.lock / "started", records.dump(self), sync=False)
        files.write(profile.lock / "pid", f"{self.identity.pid}\n", sync=False)


def running_pulse(profile: Profile) -> Identity | None:
    holder = Holder.live(profile)
    return holder.identity if holder and holder.role == "pulse" else None
