"""A LoopSpec, and the binding that ties it to this machine. Field descriptions go into the schema for editors."""

import re
import unicodedata
from collections.abc import Callable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from looop.model.names import check_path
from looop.model.rounds import MAX_ROUNDS
from looop.model.schema import Body, Line, Name, Strict, Usd
from looop.model.text import canonical, clip, sha256

MAX_CHECKS = 50
MAX_PATHS = 200

TERMINAL_STATES, ROUND_LIMIT = "decision-table.md", "execution-runbook.md §2-(7)"
MEMORY, ESCALATION_BUDGET = "execution-runbook.md §2-(4)", "arbiter-policy.md §7"

BUILT_IN = "built-in"

_KEBAB_CASE = r"^[a-z0-9]+(-[a-z0-9]+)*$"
_OWN_LIMIT = re.compile(r"(?i)(?:上限|最大|max(?:imum)?|limit|up to)\W{0,3}(\d+)|(\d+) rounds")


def _check_name(name: str) -> str:
    if not (re.fullmatch(_KEBAB_CASE, name) and len(name) <= 50):
        raise ValueError(f"{clip(name, 60)!r} should be kebab-case, as in fix-links, and at most 50 characters")
    return name


def _pointing_at(target: str) -> Callable[[str], str]:
    def check(ref: str) -> str:
        if ref != BUILT_IN and not re.match(rf"{re.escape(target)}(?![A-Za-z0-9])", ref.strip()):
            raise ValueError(f"should be {BUILT_IN!r}, or begin with {target!r}")
        limits = {int(before or after) for before, after in _OWN_LIMIT.findall(ref)}
        if target == ROUND_LIMIT and limits - {MAX_ROUNDS}:
            raise ValueError(f"the limit is {MAX_ROUNDS} rounds, and a spec may not set its own")
        return ref

    return check


LoopName = Annotated[str, AfterValidator(_check_name), Field(json_schema_extra={"pattern": _KEBAB_CASE})]
Glob = Annotated[Line, AfterValidator(check_path)]
Entries = Annotated[list[Line], Field(max_length=200)]
SomeEntries = Annotated[list[Line], Field(min_length=1, max_length=200)]


class Trigger(Strict):
    type: Literal["manual", "issue_created", "pr_opened", "scheduled"]
    detail: Annotated[str | None, Field(max_length=4_000, description="A cron expression, or 'labels: a, b'")] = None


class Goal(Strict):
    description: Body
    exit_criteria_ref: Annotated[Line, Field(description="The definition of done, or the file that holds it")]


class Context(Strict):
    include: Annotated[SomeEntries, Field(description="What the maker is given: kinds of context, or paths")]
    exclude: Annotated[Entries, Field(description="What it is never given. Write [] for nothing")]
    external_sources: Annotated[Entries, Field(description="Outside text that it may see. Write [] for none")]


class Scope(Strict):
    allowed_paths: Annotated[
        list[Glob], Field(min_length=1, max_length=MAX_PATHS, description="Globs that may be changed")
    ]


class Actors(Strict):
    maker: Line
    checker: Line

    @model_validator(mode="after")
    def _differ(self) -> Self:
        if len({unicodedata.normalize("NFKC", name).strip().casefold() for name in (self.maker, self.checker)}) == 1:
            raise ValueError("maker and checker must differ")
        return self


class Deterministic(Strict):
    cmd: Annotated[Body, Field(description="Run by bash, in the sandbox, at the top of a clean checkout")]
    expect_exit: Annotated[int, Field(ge=0, le=255)] = 0
    note: Annotated[str | None, Field(max_length=4_000)] = None


class Verification(Strict):
    deterministic: Annotated[list[Deterministic], Field(min_length=1, max_length=MAX_CHECKS)]
    review: Annotated[SomeEntries, Field(description="What the reviewers look for")]


class StoppingRule(Strict):
    terminal_state_ref: Annotated[
        Line, AfterValidator(_pointing_at(TERMINAL_STATES)), Field(examples=[BUILT_IN, TERMINAL_STATES])
    ]
    round_limit_ref: Annotated[Line, AfterValidator(_pointing_at(ROUND_LIMIT)), Field(examples=[BUILT_IN, ROUND_LIMIT])]


class Memory(Strict):
    write: Annotated[SomeEntries, Field(description="The kinds of record that are kept for later runs")]
    ref: Annotated[Line, AfterValidator(_pointing_at(MEMORY)), Field(examples=[BUILT_IN, MEMORY])]


class Escalation(Strict):
    touches_ho: Literal["unconditional"] = "unconditional"
    budget_ref: Annotated[
        Line, AfterValidator(_pointing_at(ESCALATION_BUDGET)), Field(examples=[BUILT_IN, ESCALATION_BUDGET])
    ]


class Spec(Strict):
    name: LoopName
    trigger: Trigger
    goal: Goal
    context: Context
    scope: Scope
    actors: Actors
    verification: Verification
    stopping_rule: StoppingRule
    memory: Memory
    escalation: Escalation

    @property
    def digest(self) -> str:
        return sha256(canonical(self.model_dump()))


class LoopSpec(Strict):
    loop: Spec


class Pin(Strict):
    """What a production loop was added with."""

    package_hash: str
    spec_hash: str


class Binding(Strict):
    repo: Name
    maker: Name | None = None
    checker: Name | None = None
    max_run_usd: Usd = 10
    lite_max_files: Annotated[int, Field(ge=1)] = 2
    human_owned: Annotated[list[Glob], Field(max_length=200)] = Field(default_factory=list)
    package: Line | None = None
    production: Pin | None = None


class Loop(Strict):
    spec: Spec
    binding: Binding

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def version(self) -> str:
        return sha256(canonical(self.model_dump()))
