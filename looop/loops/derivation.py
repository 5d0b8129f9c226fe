"""Deriving a LoopSpec from a Plan Package. The same package gives the same bytes, and an unclear one none."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node
from ruamel.yaml import YAML

from looop.loops.commands import split_checks
from looop.loops.packages import Package
from looop.loops.plan_scope import scope_of
from looop.loops.validation import validate_spec
from looop.model import loopspec
from looop.model.errors import BadInput
from looop.repos.markdown import tree_of, words

GOAL, FILES, LABEL = "Goal", "Files / Components to Touch", "Verification Automation"
MAX_REMARKS = 20

_LABEL = re.compile(rf"(?<!`)(?<!` ){LABEL}\W{{0,2}}:")
_EXAMPLE = f"write it as in: {LABEL}: `make lint && make test`"
_ALSO_CALLED = {FILES: ("Files / Interfaces", "Files to Touch")}


def derive(package: Package, maker: str, checker: str, environ: Mapping[str, str]) -> str:
    """Raises BadInput, with a line for each cause."""
    text, task = package.texts["plan.md"], package.folder.name
    plan = tree_of(text)
    problems, parts = list(package.unreviewed()), []
    for read in (lambda: _goal(plan, text), lambda: _scope(plan)[0], lambda: _checks(plan)):
        try:
            parts.append(read())
        except ValueError as error:
            problems.append(f"{package.folder / 'plan.md'}: {error}")
    if problems:
        raise BadInput("\n".join(problems))
    goal, paths, checks = parts
    spec = {
        "name": f"plan-first-{task.lower()}",
        "trigger": {"type": "manual"},
        "goal": {"description": goal, "exit_criteria_ref": f"docs/working/{task}/test-cases.md"},
        "context": {
            "include": ["plan_package", "diff", "test_results"],
            "exclude": ["stale_tool_outputs"],
            "external_sources": [],
        },
        "scope": {"allowed_paths": paths},
        "actors": {"maker": maker, "checker": checker},
        "verification": {
            "deterministic": [{"cmd": cmd, "expect_exit": 0} for cmd in checks],
            "review": ["requirements_fit", "architecture_consistency"],
        },
        "stopping_rule": {"terminal_state_ref": loopspec.TERMINAL_STATES, "round_limit_ref": loopspec.ROUND_LIMIT},
        "memory": {"write": ["decision_record"], "ref": loopspec.MEMORY},
        "escalation": {"touches_ho": "unconditional", "budget_ref": loopspec.ESCALATION_BUDGET},
    }
    derived = _as_yaml({"loop": spec})
    validate_spec(derived, f"the spec derived from {task}", environ).require()
    return derived


def left_out(package: Package) -> list[str]:
    """For a package that can be derived from: a line for each path that its plan names and the spec does not allow."""
    return [f"{package.folder / 'plan.md'}:{remark}" for remark in _scope(tree_of(package.texts["plan.md"]))[1]]


def _as_yaml(value: Any) -> str:
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style, writer.width = False, 1_000_000
    writer.representer.sort_base_mapping_type_on_output = False
    writer.indent(mapping=2, sequence=4, offset=2)
    writer.dump(value, text)
    return text.getvalue()


def _section(plan: Node, title: str) -> Sequence[Node]:
    """The blocks under the one heading `## title`."""
    blocks = plan.children
    heads = [n for n, block in enumerate(blocks) if block.type == "heading" and block.markup in ("#", "##")]
    titles = {_letters(each) for each in (title, *_ALSO_CALLED.get(title, ()))}
    own = [n for n in heads if blocks[n].markup == "##" and _letters(words(blocks[n])) in titles]
    if len(own) != 1:
        raise ValueError(f"should have exactly one heading '## {title}', and has {len(own)}")
    return blocks[own[0] + 1 : next((n for n in heads if n > own[0]), None)]


def _letters(title: str) -> str:
    return "".join(filter(str.isalpha, title.casefold()))


def _goal(plan: Node, text: str) -> str:
    if not (spans := [block.map for block in _section(plan, GOAL) if block.map]):
        raise ValueError(f"there is nothing under '## {GOAL}'")
    return "\n".join(text.split("\n")[spans[0][0] : spans[-1][1]]).strip()


def _scope(plan: Node) -> tuple[list[str], list[str]]:
    paths, remarks = scope_of(plan, _section(plan, FILES))
    if not paths:
        none = f"no table row or list item under '## {FILES}' begins with a path in backticks that may change"
        lines = [none, *(f"line {remark}" for remark in remarks[:MAX_REMARKS])]
        if len(remarks) > MAX_REMARKS:
            lines.append(f"and {len(remarks) - MAX_REMARKS:,} more")
        raise ValueError("\n  ".join(lines))
    return paths, remarks


def _checks(plan: Node) -> list[str]:
    labelled = [node for node in plan.walk() if node.type == "inline" for _ in _LABEL.findall(node.content)]
    if len(labelled) != 1:
        raise ValueError(f"should have exactly one label '{LABEL}:', and has {len(labelled)}; {_EXAMPLE}")
    rest = _LABEL.split(labelled[0].content)[1].lstrip("*_ \n")
    line = re.split(r"\n(?!\s*(?:`|&&|and\b))", rest)[0]
    spans = [token.content for token in MarkdownIt().parseInline(line)[0].children or [] if token.type == "code_inline"]
    if len(spans) != 1 or not line.startswith("`") or not (checks := split_checks(spans[0])):
        raise ValueError(f"'{LABEL}:' should be followed by one command in backticks; {_EXAMPLE}")
    return checks
