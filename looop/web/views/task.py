"""One task, to review and to steer. Its diff, log and reports are parts of their own."""

from pathlib import Path

from starlette.requests import Request
from starlette.responses import FileResponse, HTMLResponse, JSONResponse, Response

from looop.host import files
from looop.model.errors import Refused
from looop.model.text import printable
from looop.status.changes import change_of
from looop.status.tasks import TaskViews
from looop.store import fleet, landings, tasks
from looop.store.profile import Profile
from looop.store.worker_folder import WorkerFolder
from looop.web.comments import comments_in
from looop.web.highlighting import highlighted
from looop.web.site import Screen, Site, Visit
from looop.web.views.asks import cards_of

SHOWN_REPORT_BYTES = 1024 * 1024


def view(visit: Visit) -> Screen:
    profile, views = visit.profile, TaskViews(visit.profile)
    status = views.named(visit.params["task"])
    task = status.task
    change = None if task.state == "working" else change_of(profile, task)
    values = {
        "status": status,
        "task": task,
        "worker": fleet.status_of(profile, task),
        "commit": change.commit if change else "",
        "budget_usd": task.budget_usd or views.settings.max_task_usd,
        "opens_a_pull_request": views.settings.opens_pull_requests(task.repo),
        "cards": cards_of(visit.health, [ask for ask in visit.health.asks if ask.id == task.ask]),
        "reports": list(_reports(profile, task.id)),
        "log_bytes": sum(map(files.size, _logs(profile, task.id))),
        "snapshot": landings.snapshot_of(profile, task) if task.state == "landed" else None,
    }
    return Screen("task.html", task.title, values)


def diff(site: Site, request: Request) -> Response:
    task, commit = tasks.require(site.profile, request.path_params["task"]), request.path_params["commit"]
    comments = comments_in(site.drafts.of(f"review-{task.id}"))
    markup = site.render(
        "diff.html",
        task=task,
        commit=commit,
        files=site.diffs.of(task.id, commit),
        takes_comments=not (task.loop or task.state == "landed"),
        comments={(each.path, each.line): each for each in comments if each.commit == commit},
        earlier_comments=[each for each in comments if each.commit != commit],
    )
    return HTMLResponse(markup)


def highlighted_block(site: Site, request: Request) -> Response:
    named = request.path_params
    try:
        file = site.diffs.of(named["task"], named["commit"])[named["file"]]
        block = file.blocks[named["block"]]
    except IndexError:
        raise Refused("the diff has no such block") from None
    return JSONResponse(highlighted(file.path, block))


def log(site: Site, request: Request) -> Response:
    """The whole lines that follow the place `after`, which is a file's inode and an offset: the log may be rotated."""
    task = tasks.require(site.profile, request.path_params["task"])
    inode, _, offset = request.query_params.get("after", "").partition("-")
    text, place = "", ""
    for path in _logs(site.profile, task.id):
        own_inode, start = str(path.stat().st_ino), 0
        if own_inode == inode and offset.isdecimal():
            text, start = "", int(offset)
        lines, newline, _ = files.read_from(path, start).rpartition(b"\n")
        text += (lines + newline).decode(errors="replace")
        place = f"{own_inode}-{start + len(lines + newline)}"
    return JSONResponse({"text": printable(site.profile.secrets.mask(text)), "place": place})


def report(site: Site, request: Request) -> Response:
    task_id, name = tasks.require(site.profile, request.path_params["task"]).id, request.path_params["name"]
    if not (path := _reports(site.profile, task_id).get(name)):
        raise Refused(f"task {task_id} has no report {name!r}")
    if request.query_params.get("download"):
        return FileResponse(path, media_type="application/octet-stream", filename=path.name)
    data = files.read_from(path, 0, SHOWN_REPORT_BYTES)
    markup = site.render(
        "report.html",
        text=None if b"\0" in data else data.decode(errors="replace"),
        is_cut=files.size(path) > len(data),
        download=site.link("tasks", task_id, "reports", name, download=1),
    )
    return HTMLResponse(markup)


def _logs(profile: Profile, task_id: str) -> list[Path]:
    latest = WorkerFolder.of(profile, task_id).log
    return [path for path in (files.older(latest), latest) if path.exists()]


def _reports(profile: Profile, task_id: str) -> dict[str, Path]:
    folder = profile.reports / task_id
    entries = files.walk(folder) if folder.is_dir() else ()
    return dict(sorted((name, Path(entry)) for name, entry in entries if entry.is_file(follow_symlinks=False)))
