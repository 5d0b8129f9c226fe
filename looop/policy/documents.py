"""The PLAYBOOK and the goals, as they are on disk now."""

from looop.host.listing import Listing
from looop.model.errors import BadInput
from looop.model.names import check_name
from looop.model.text import digest, printable
from looop.model.world import PLAYBOOK, Document
from looop.store import policy
from looop.store.profile import Profile

# How much of each a prompt can show, and so how much is held in memory.
PLAYBOOK_CHARS = 32_000
GOAL_CHARS = 16_000


class Documents:
    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self.goals = Listing(profile.goals, self._load_goal)
        self._sources: tuple[object, object] | None = None
        self._all: dict[str, Document] = {}
        self.problems: dict[str, str] = {}

    def refresh(self) -> dict[str, Document]:
        """The documents by key. While nothing changes, this is the very same dict."""
        playbook, goals = self._load(PLAYBOOK, PLAYBOOK_CHARS), self.goals.refresh()
        if (playbook, goals) != self._sources:
            self._sources = playbook, goals
            self._all = {PLAYBOOK: playbook} if playbook else {}
            self._all |= {f"goals/{printable(name)}": goal for name, goal in goals.items()}
            self.problems = {key: document.problem for key, document in self._all.items() if document.problem}
        return self._all

    def _load_goal(self, file_name: str) -> Document | None:
        if not file_name.endswith(".md"):
            return None
        try:
            check_name(file_name.removesuffix(".md"))
        except ValueError as error:
            return _unreadable(f"{self._profile.goals}: {error}; rename the file")
        return self._load(f"goals/{file_name}", GOAL_CHARS)

    def _load(self, key: str, kept_chars: int) -> Document | None:
        try:
            text = policy.read(self._profile, key)
        except BadInput as error:
            return _unreadable(str(error))
        return None if text is None else Document(digest(text), text[:kept_chars], len(text) <= kept_chars)


def _unreadable(problem: str) -> Document:
    return Document(digest(problem), "", whole=False, problem=printable(problem))
