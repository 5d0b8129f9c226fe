"""Deriving a LoopSpec from a Plan Package. The same package gives the same bytes, and an unclear one none."""

import io
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node
from ruamel.yaml import YAML

from looop.loops.commands import split_checks
from looop.loops.packages import Package
from looop.loops.validation import validate_spec
from looop.model import loopspec
from looop.model.errors import BadInput

GOAL, FILES, LABEL = "Goal", "Files / Components to Touch", "Verification Automation"

_LABEL = re.compile(rf"{LABEL}\W{{0,2}}:")
_PATH_COLUMN = re.compile("(?i)file|path|ファイル|パス")
_HANDS_OFF = re.compile(r"(?i)(not|n't|never)( to)?( be)? touch|out of scope|対象外|触らない|変更しない")


def derive(package: Package, maker: str, checker: str, environ: Mapping[str, str]) -> str:
    """Raises BadInput, with a line for each cause."""
    text, task = package.texts["plan.md"], package.folder.name
    plan = Node(MarkdownIt("commonmark").enable("table").parse(text))
    problems, parts = list(package.unreviewed()), []
    for read in (lambda: _goal(plan, text), lambda: _paths(plan), lambda: _checks(plan)):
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
    own = [n for n in heads if blocks[n].markup == "##" and blocks[n].children[0].content == title]
    if len(own) != 1:
        raise ValueError(f"should have exactly one heading '## {title}', and has {len(own)}")
    return blocks[own[0] + 1 : next((n for n in heads if n > own[0]), None)]


def _goal(plan: Node, text: str) -> str:
    if not (spans := [block.map for block in _section(plan, GOAL) if block.map]):
        raise ValueError(f"there is nothing under '## {GOAL}'")
    return "\n".join(text.split("\n")[spans[0][0] : spans[-1][1]]).strip()


def _paths(plan: Node) -> list[str]:
    """Only a table's path cell and the lead of a list item count: prose may name a path that must not be touched."""
    heading = intro = ""
    found: list[str] = []
    for block in _section(plan, FILES):
        if block.type == "heading":
            heading, intro = _words(block), ""
        elif block.type == "paragraph":
            intro = _words(block)
        elif not _HANDS_OFF.search(heading) and not (intro.endswith((":", "：")) and _HANDS_OFF.search(intro)):  # noqa: RUF001
            found += [
                path for place, row in _places(block) if not _HANDS_OFF.search(_words(row)) for path in _leading(place)
            ]
    if not found:
        raise ValueError(f"no table row or list item under '## {FILES}' begins with a path in backticks")
    return list(dict.fromkeys(f"{path}**" if path.endswith("/") else path for path in found))


def _places(block: Node) -> Iterator[tuple[Node, Node]]:
    """Each cell or lead that may hold a path, with the row that it is part of."""
    if block.type == "table":
        header, *rows = (node for node in block.walk() if node.type == "tr")
        column = next((n for n, cell in enumerate(header.children) if _PATH_COLUMN.search(_words(cell))), 0)
        yield from ((row.children[column], row) for row in rows)
    elif block.type in ("bullet_list", "ordered_list"):
        yield from ((item.children[0], item.children[0]) for item in block.children if item.children)


def _leading(place: Node) -> Iterator[str]:
    for node in place.walk():
        if node.type == "code_inline" and not re.search(r"\s", node.content):
            yield node.content.removeprefix("./")
        elif node.type in ("text", "code_inline") and not re.fullmatch(r"\s*(\[[ xX]\]|,|、|and)?\s*", node.content):
            return


def _checks(plan: Node) -> list[str]:
    labelled = [node for node in plan.walk() if node.type == "inline" for _ in _LABEL.findall(node.content)]
    if len(labelled) != 1:
        raise ValueError(f"should have exactly one label '{LABEL}:', and has {len(labelled)}")
    line = _LABEL.split(labelled[0].content)[1].lstrip("*_ \n").partition("\n")[0]
    spans = [token.content for token in MarkdownIt().parseInline(line)[0].children or [] if token.type == "code_inline"]
    if len(spans) != 1 or not line.startswith("`") or not (checks := split_checks(spans[0])):
        raise ValueError(f"'{LABEL}:' should be followed by one command in backticks")
    return checks


def _words(node: Node) -> str:
    return " ".join(each.content for each in node.walk() if each.type == "inline")
