"""One sync. It writes only its own folder, `origin`'s refs and GitHub; the writer acts on the news."""

import json
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from looop.github import issues
from looop.github.client import GitHub
from looop.host import files
from looop.host.api import HttpError, Json
from looop.host.git import GitError
from looop.model.errors import LooopError, Refused, RepoTrouble, cause_of
from looop.model.syncing import Agenda, News, TaskNews
from looop.repos.origin import Origin
from looop.repos.shell import Stopped
from looop.repos.source import Source
from looop.store import records
from looop.supervisor.launched import launched
from looop.supervisor.syncer.following import Follower, Scene
from looop.supervisor.turn import Turn

_OF_ONE_TASK = (403, 404, 410, 422)


def sync(turn: Turn, agenda: Agenda, github: GitHub, news: News) -> None:
    """Issues are listed before pull requests are read, so that one which a merge closed is not taken as withdrawn."""
    scene = _scene(turn, github)
    listed = issues.with_the_label(github, agenda.label) if agenda.label else {}
    for followed in agenda.followed:
        turn.shell.stop_if_wanted()
        found = TaskNews(followed.task, followed.mark, followed.stamp)
        news.tasks.append(found)
        try:
            Follower(scene, followed, found).follow(listed)
        except (HttpError, GitError, Refused, RepoTrouble) as error:
            if isinstance(error, HttpError) and error.status not in _OF_ONE_TASK:
                raise
            found.problem = f"{error}; {error.fix}" if isinstance(error, RepoTrouble) else str(error)
        found.is_whole = True
    for labelled in issues.newly_labelled(github, agenda.label or "", listed, agenda.known_labels):
        news.labelled.append(labelled)
        turn.shell.stop_if_wanted()


def _scene(turn: Turn, github: GitHub) -> Scene:
    """The branch is fetched only if GitHub says that it has moved."""
    source = Source.find(turn.profile, Path(str(turn.job.repo)))
    origin = Origin(source, turn.repo_folder)
    branch = source.branch(turn.job.repo_settings.branch, of_origin=True)
    tip = github.one(f"git/ref/heads/{quote(branch.name)}", lambda ref: ref["object"]["sha"])
    return Scene(turn, github, origin, branch.name, tip if tip == branch.tip else origin.fetch(branch.name))


def _remembered(path: Path) -> Json:
    with suppress(ValueError):
        return dict(json.loads(files.read_from(path, 0)))
    return {}


def main() -> None:
    with launched(needs_allowance=False) as turn:
        turn.stop_on_signals()
        agenda = records.load(Agenda, turn.folder.order)
        assert agenda is not None
        news = News(agenda.id)
        memory_file = turn.folder.root / "memory.json"
        github = GitHub(turn.profile.environ, agenda.address, _remembered(memory_file))
        try:
            with suppress(Stopped), github.visit():
                sync(turn, agenda, github, news)
        except (LooopError, OSError) as error:
            news.problem = cause_of(error)
        files.write(memory_file, json.dumps(turn.profile.secrets.mask_json(github.memory)), sync=False)
        files.write(turn.folder.answer, records.dump(news), sync=False)


if __name__ == "__main__":
    main()
