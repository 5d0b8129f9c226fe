"""The settings in `looop.json`, as one frozen object."""

import ipaddress
import re
import shlex
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, WithJsonSchema, model_validator

from looop.model import fixes
from looop.model.actions import ACTIONS, Permission, check_action_name
from looop.model.errors import BadInput, Refused
from looop.model.github import Address
from looop.model.hosts import check_entry
from looop.model.schema import Body, Line, Name, Seconds, Strict, Usd, VariableName
from looop.model.text import did_you_mean
from looop.model.waiting import DAY_S, MINUTE_S
from looop.model.workers import Grants, RepoSettings

NO_RUNNER = "none"
DEFAULT_USD_PER_CALL = 0.05

AgentKind = Literal["claude", "codex", "pi", "gemini", "opencode"]
AGENT_KINDS: tuple[AgentKind, ...] = get_args(AgentKind)

Duration = Annotated[Seconds, WithJsonSchema({"type": ["number", "string"], "examples": [90, "5m", "2h", "7d"]})]

_URL = r"^[A-Za-z][A-Za-z0-9+]*://"
_KEYS_OF_EVERY_RUNNER = {"kind", "model", "env", "usd_per_call", "usd_per_million"}
_KEYS_OF_KIND = {"command": {"tick", "worker", "stream"}, "openai": {"base_url"}}


class Runner(Strict):
    kind: Literal[AgentKind, "openai", "command"]
    model: Line | None = None
    env: list[VariableName] = Field(default=[])
    usd_per_call: Usd | None = None
    usd_per_million: Annotated[list[Usd], Field(min_length=2, max_length=2)] | None = None
    program: Line | None = None
    args: list[str] = Field(default=[])
    base_url: Line | None = None
    tick: Body | None = None
    worker: Body | None = None
    stream: AgentKind | None = None

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        usable = _KEYS_OF_EVERY_RUNNER | _KEYS_OF_KIND.get(self.kind, {"program", "args"})
        if unused := {key for key in self.model_fields_set if getattr(self, key)} - usable:
            raise ValueError(f"a {self.kind} runner takes no {min(unused)!r}")
        if self.kind == "command" and not (self.tick or self.worker):
            raise ValueError("a command runner needs 'tick', the shell command that decides")
        if self.kind == "openai" and not (self.model and self.host):
            raise ValueError("an openai runner needs 'model' and a 'base_url' such as \"http://127.0.0.1:11434/v1\"")
        return self

    @property
    def host(self) -> str:
        url = urlsplit(self.base_url or "")
        return (url.hostname or "") if url.scheme in ("http", "https") else ""

    @property
    def on_loopback(self) -> bool:
        try:
            return self.host == "localhost" or ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return False

    @property
    def flat_usd(self) -> float:
        """The charge for a call that reports nothing. Zero marks a free runner."""
        if self.usd_per_call is not None:
            return self.usd_per_call
        return 0.0 if self.on_loopback else DEFAULT_USD_PER_CALL


def _splits_into_words(entry: str) -> str:
    if shlex.split(entry) == ["*"]:
        raise ValueError(
            f'"*" alone would allow every command; {fixes.to_set("permissions.run_shell", "allow")} does that'
        )
    return entry


def _absolute(path: str) -> str:
    if not path.startswith(("/", "~")):
        raise ValueError(f"{path!r} should be a full path, beginning with / or ~")
    return path


FullPath = Annotated[Line, AfterValidator(_absolute)]


def _inside_the_repo(glob: str) -> str:
    if glob.startswith(("/", "~/", "!")) or ".." in glob.split("/") or "\\" in glob:
        raise ValueError(f"{glob!r} should be a path or a glob inside the repo, as in 'config/*.env'")
    return glob.removeprefix("./").rstrip("/")


Glob = Annotated[Line, AfterValidator(_inside_the_repo)]


def _an_address(text: str) -> str:
    try:
        Address.parse(text)
    except BadInput as error:
        raise ValueError(str(error)) from None
    return text


class Repo(Strict):
    path: FullPath
    branch: Line | None = None
    setup: Body | None = None
    build: Body | None = None
    verify: Body | None = None
    inputs: list[Glob] | None = None
    copies: list[Glob] = Field(default=[], alias="copy")
    env: dict[VariableName, Annotated[str, Field(pattern=r"^[^\x00]*$")]] = Field(default_factory=dict)
    protect: list[Glob] = Field(default=[])
    human_owned: list[Glob] = Field(default=[])
    land: Literal["ask", "auto", "pr"] = "ask"
    github: Annotated[str, AfterValidator(_an_address)] | None = None
    label: Annotated[Line, Field(pattern="^[^,]+$")] | None = "looop"
    backlog: Glob | None = None

    @model_validator(mode="before")
    @classmethod
    def _or_just_its_path(cls, value: object) -> object:
        return {"path": value} if isinstance(value, str) else value


class Sandbox(Strict):
    read: list[FullPath] = Field(default=[])
    write: list[FullPath] = Field(default=[])
    hosts: list[Annotated[str, AfterValidator(check_entry)]] = Field(default=[])
    max_memory_gb: Annotated[float, Field(gt=0, le=1_000_000)] | None = Grants.max_memory_gb
    max_processes: Annotated[int, Field(ge=16, le=1_000_000)] = Grants.max_processes
    max_disk_gb: Annotated[float, Field(gt=0, le=1_000_000)] = Grants.max_disk_gb


class Notify(Strict):
    command: Body | None = None
    urls: list[Annotated[str, Field(pattern=_URL)]] = Field(default=[])
    desktop: bool | None = None
    """By default, only when there is neither a command nor a URL."""
    ping: Annotated[str, Field(pattern=r"^https?://\S+$")] | None = None

    @model_validator(mode="before")
    @classmethod
    def _or_just_the_command_or_urls(cls, value: object) -> object:
        return cls.spelled_out(value) if isinstance(value, str | list) else value

    @staticmethod
    def spelled_out(value: str | list[Any]) -> dict[str, Any]:
        if isinstance(value, str):
            return {"urls": [value]} if re.match(_URL, value) else {"command": value}
        return {"urls": value}


class Tls(Strict):
    ca: FullPath | None = None
    cert: FullPath | None = None
    key: FullPath | None = None


class Cluster(Strict):
    address: Annotated[str, Field(pattern=r"^(\[[0-9a-fA-F:]+\]|[\w.-]+):\d{1,5}$")]
    remote: Line
    namespace: Line = "default"
    task_queue: Line = "looop"
    tls: bool | Tls = False
    api_key_env: VariableName | None = None
    lost_after: Duration = 2 * MINUTE_S


class Settings(Strict):
    schema_file: str | None = Field(default=None, alias="$schema", exclude=True)
    """For an editor."""
    runner: str = NO_RUNNER
    worker_runner: str | None = None
    runners: dict[Name, Runner] = Field(default_factory=dict)
    interval: Duration = 60
    max_daily_usd: Usd | None = 10
    max_tick_usd: Usd = 1
    max_worker_usd: Usd = 3
    max_task_usd: Usd = 10
    keep_quota: Annotated[float, Field(ge=0, lt=1)] = 0.2
    max_decisions_per_hour: Annotated[int, Field(ge=0, le=100_000)] = 60
    max_workers: Annotated[int, Field(ge=0)] = 3
    tick_timeout: Duration = 5 * MINUTE_S
    sensor_timeout: Duration = 60
    shell_timeout: Duration = 5 * MINUTE_S
    worker_timeout: Duration = 60 * MINUTE_S
    worker_stuck_after: Duration = 15 * MINUTE_S
    worker_retention: Duration = 7 * DAY_S
    permissions: dict[Annotated[str, AfterValidator(check_action_name)], Permission] = Field(default_factory=dict)
    allow_commands: list[Annotated[Line, AfterValidator(_splits_into_words)]] = Field(default=[])
    repos: dict[Name, Repo] = Field(default_factory=dict)
    sandbox: Sandbox = Field(default_factory=Sandbox)
    notify: Notify = Field(default_factory=Notify)
    require_signed_policy: bool = False
    cluster: Cluster | None = None

    @model_validator(mode="after")
    def _names_known_runners(self) -> Self:
        known = [NO_RUNNER, *AGENT_KINDS, *self.runners]
        for key, name in (("runner", self.runner), ("worker_runner", self.worker_runner or NO_RUNNER)):
            if name not in known:
                hint = did_you_mean(name, known) or f"; choose from {', '.join(known)}, or define it under 'runners'"
                raise ValueError(f"{key}: there is no runner {name!r}{hint}")
        if self.decider and not self.can_answer(self.runner):
            raise ValueError(f"runner: {self.runner!r} has no 'tick' command, so it cannot decide")
        return self

    def repo_named(self, name: str) -> Repo:
        if name not in self.repos:
            hint = did_you_mean(name, self.repos) or "; `looop repo add PATH` adds one"
            raise Refused(f"there is no repo {name!r} in the settings{hint}")
        return self.repos[name]

    def repo_settings(self, name: str) -> RepoSettings:
        repo = self.repo_named(name)
        shared = repo.model_dump(exclude={"path", "copies", "land", "github", "label", "backlog"})
        return RepoSettings(name, copy=repo.copies, of_origin=repo.land == "pr", **shared)

    def lands_by_itself(self, repo_name: str | None) -> bool:
        return repo_name in self.repos and self.repos[repo_name].land == "auto"

    def opens_pull_requests(self, repo_name: str | None) -> bool:
        return repo_name in self.repos and self.repos[repo_name].land == "pr"

    def runner_named(self, name: str) -> Runner | None:
        ready = next((Runner(kind=kind) for kind in AGENT_KINDS if kind == name), None)
        return self.runners.get(name, ready)

    @property
    def decider(self) -> Runner | None:
        return self.runner_named(self.runner)

    @property
    def worker_runner_name(self) -> str:
        return self.worker_runner or self.runner

    @property
    def longest_wait_s(self) -> float:
        """For a call that a pulse is asked to make: it may first have to finish a tick."""
        return 2 * self.tick_timeout + self.shell_timeout

    def can_answer(self, runner_name: str) -> bool:
        runner = self.runner_named(runner_name)
        return runner is not None and (runner.kind != "command" or runner.tick is not None)

    def can_work(self, runner_name: str) -> bool:
        runner = self.runner_named(runner_name)
        return runner is not None and (runner.kind in AGENT_KINDS or runner.worker is not None)

    def permission(self, action: str, *, confined: bool = True) -> Permission:
        kind = ACTIONS[action]
        return self.permissions.get(action, "ask" if kind.needs_sandbox and not confined else kind.default_permission)


def settings_schema() -> dict[str, Any]:
    """With the short forms of a repo and of `notify`, which pydantic cannot see."""
    schema = Settings.model_json_schema()
    parts, text = schema["$defs"], {"type": "string"}
    parts["Repo"] = {"anyOf": [parts["Repo"], text]}
    parts["Notify"] = {"anyOf": [parts["Notify"], text, {"type": "array", "items": text}]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema, "allowTrailingCommas": True}
