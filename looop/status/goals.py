"""The goals, and who wrote each."""

from looop.model.text import one_line
from looop.model.world import PLAYBOOK
from looop.policy.documents import Documents
from looop.store.profile import Profile
from looop.store.writer import read_state


def goals_as_json(profile: Profile) -> list[dict[str, str]]:
    authored = read_state(profile).authored
    return [
        {
            "id": key.removeprefix("goals/").removesuffix(".md"),
            "author": "loop" if authored.get(key) == document.digest else "person",
            "title": document.problem or one_line(document.text.strip().partition("\n")[0].lstrip("# "), 80),
        }
        for key, document in Documents(profile).refresh().items()
        if key != PLAYBOOK
    ]
