"""The files in `schedules/`, as they are on disk now."""

from pathlib import Path

from looop.host.listing import Listing
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.names import check_name
from looop.model.schedules import Schedule
from looop.model.schema import validate
from looop.model.text import digest, printable
from looop.model.world import schedule_key
from looop.store import policy
from looop.store.profile import Profile
from looop.store.settings import document_in


@frozen
class ScheduleFile:
    digest: str
    schedule: Schedule | None
    problem: str = ""


class Schedules:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.listing = Listing(profile.schedules, self._load)

    def refresh(self) -> dict[str, ScheduleFile]:
        return {f"schedules/{printable(name)}": file for name, file in self.listing.refresh().items()}

    def _load(self, file_name: str) -> ScheduleFile | None:
        if not file_name.endswith(".json"):
            return None
        source, text = printable(str(self._profile.schedules / file_name)), ""
        try:
            text = policy.read(self._profile, schedule_key(check_name(file_name.removesuffix(".json")))) or ""
            return ScheduleFile(digest(text), validate(Schedule, document_in(text, Path(source)), source))
        except BadInput as error:
            return ScheduleFile(digest(text), None, str(error))
        except ValueError as error:
            return ScheduleFile(digest(text), None, f"{source}: {error}")
