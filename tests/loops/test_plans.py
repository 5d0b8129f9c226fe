"""Plans as people write them: no path that one forbids is allowed, and none is dropped without a word."""

import os
import re

import pytest
from ruamel.yaml import YAML

from looop.loops.derivation import derive, left_out
from looop.loops.packages import read_package
from looop.model.errors import BadInput
from tests.support.specs import package


def plan(files, heading="Files / Components to Touch", check="`make test`"):
    return f"## Goal\n\nMend it.\n\n## {heading}\n\n{files}\n\n## Testing\n\n- Verification Automation: {check}\n"


def scope(tmp_path, text):
    """What is allowed, and what is said to be left out."""
    found = read_package(package(tmp_path, text))
    derived = YAML(typ="safe").load(derive(found, "m", "c", os.environ))
    return derived["loop"]["scope"]["allowed_paths"], [line.split("`")[1] for line in left_out(found)]


@pytest.mark.parametrize(
    "forbidding",
    [
        "Do not modify:\n\n- `b.py`",
        "**Don\u2019t edit**\n\n- `b.py`",
        "The following must not be changed.\n\n- `b.py`",
        "### Files that stay the same\n\n- `b.py`",
        "- `b.py`: do\u00a0not\u00a0touch",
        "- `b.py`: do not change any of it",
        "Keep as they are:\n- `b.py`",
        "Read-only:\n\nThey are generated.\n\n- `b.py`",
        "### Must not change\n\n- `b.py`",
        "### Must not change\n\n#### Server\n\nThese:\n\n- `b.py`",
        "### 変更禁止\n\n| File |\n|---|\n| `b.py` |",
        "- Do not modify:\n  - `b.py`",
        "- Never: `b.py`",
        "- `b.py` (do not touch)",
        "- `b.py`: do **not** modify this file",
        "- `b.py`: never edit the generated file",
        "- `b.py` stays unchanged",
        "- `b.py`\n  - must not be modified",
        "- ~~`b.py`~~",
        "\n| File | Change |\n|---|---|\n| `b.py` | no changes |",
        "\n| File | Change |\n|---|---|\n| `b.py` | none |",
        "\n| File | Change |\n|---|---|\n| `b.py` | reference |",
        "\n| Files not to touch |\n|---|\n| `b.py` |",
        "- look at `b.py`",
        "- b.py",
    ],
)
def test_a_path_that_is_forbidden_or_unclear_is_left_out_and_said(tmp_path, forbidding):
    gap = "\n" if forbidding.startswith("-") else "\n\n"
    assert scope(tmp_path, plan(f"- `a.py`{gap}{forbidding}")) == (["a.py"], ["b.py"])


@pytest.mark.parametrize(
    ("files", "allowed"),
    [
        ("- Create: `src/new.py`\n- **Modify**: `a.py:10-20`", ["src/new.py", "a.py"]),
        ("- `a` / `b`", ["a", "b"]),
        ("- [ ] Rename `a.py` → `b.py`", ["a.py", "b.py"]),
        ("- Server\n  - `a.py`\n    - `parse` is new", ["a.py"]),
        ("- `src/`\n  - `a.py`", ["src/**", "src/a.py"]),
        ("| File | Note |\n|---|---|\n| `a.py` | do not touch the public API |", ["a.py"]),
        ("| File |\n|---|\n| `a.py`<br>`b.py` |", ["a.py", "b.py"]),
        ("**PR-1**: `a.py` / `b.py`", ["a.py", "b.py"]),
        ("Do not modify:\n\n- nothing\n\nChange:\n\n- `a.py`", ["a.py"]),
    ],
)
def test_a_path_that_is_listed_is_kept(tmp_path, files, allowed):
    assert scope(tmp_path, plan(files)) == (allowed, [])


@pytest.mark.parametrize(
    "files",
    [
        "- `src/`\n\nDo not modify:\n\n- `src/keys.py`",
        "- `src`, except `src/keys.py`",
        "- `src/**`\n\nNever edit `src/keys.py`.",
        "- `src/`\n  - `keys.py` must not change",
        "- `src/*.py`\n\n## Out of scope\n\n- `src/keys.py`: another team's",
        "- `src/keys.py`\n\n### Do not touch\n\n- `src/keys.py`",
    ],
)
def test_a_forbidden_path_inside_an_allowed_one_is_refused(tmp_path, files):
    with pytest.raises(BadInput, match=r"says not to change `src/keys\.py`, but"):
        scope(tmp_path, plan(files))


@pytest.mark.parametrize("heading", ["Files / Interfaces", "Files/interfaces", "3. Files to Touch"])
def test_the_other_headings_are_read(tmp_path, heading):
    assert scope(tmp_path, "---\nstatus: draft\n---\n\n" + plan("- `a.py`", heading)) == (["a.py"], [])


def test_a_check_that_goes_on_in_the_next_line_is_not_cut_short(tmp_path):
    with pytest.raises(BadInput, match="one command in backticks"):
        scope(tmp_path, plan("- `a.py`", check="`make lint`\n  && `make test`"))


def test_derive_says_what_it_left_out_beside_the_spec(loop):
    folder = package(loop.folder, plan("- `a.py`\n- `b.py` (read only)"))
    done = loop.cli("loop", "derive", str(folder), "--maker", "m", "--checker", "c")
    assert ("plan.md:8: `b.py` is left out" in done.stderr, "b.py" in done.stdout) == (True, False)


@pytest.mark.parametrize(
    "elsewhere",
    [
        "## Constraints\n\n- `tests/run.sh` は AI 編集不可",
        "## Constraints\n\n- `tests/run.sh` must not be modified.",
        "## Notes\n\n`tests/run.sh` and `b.py` stay unchanged",
        "## Do not touch\n\n`tests/run.sh`",
        "## Notes\n\n- **Limits**: unlike `a.py`, `b.py` / `tests/run.sh` は編集禁止",
        "## 変更しない領域\n\n- tests/run.sh",
    ],
)
def test_a_path_that_another_section_forbids_is_not_allowed(tmp_path, elsewhere):
    with pytest.raises(BadInput, match=r"says not to change `tests/run\.sh`"):
        scope(tmp_path, plan(f"- `tests/`\n\n{elsewhere}"))


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ("- `a.py`\n- src/b.py\uff08新規\uff09", (["a.py"], ["src/b.py"])),
        ("- `src/`\n- src/context.py", (["src/**"], [])),
        ("- `a.py`\uff08新設\uff09/ `b.py`", (["a.py", "b.py"], [])),
        ("- `a.py`\n\n## Constraints\n\n- `a.py` must not change its public API", (["a.py"], [])),
    ],
)
def test_words_around_a_path_neither_hide_nor_forbid_it(tmp_path, files, found):
    assert scope(tmp_path, plan(files)) == found


@pytest.mark.parametrize(
    ("files", "hint"),
    [
        (
            "- `b.py`: calls `lib/c.py`, which is read-only",
            "8: `b.py` is left out: its line forbids a change, perhaps only of `lib/c.py`",
        ),
        ("- `b.py`: do not touch\n- look at `b.py`", "8: `b.py` is left out: the plan seems to say"),
        ("- `b.py` (read only), unlike `lib/c.py`", "8: `b.py` is left out: the plan seems to say"),
    ],
)
def test_a_hint_names_the_path_and_the_line_that_are_the_cause(tmp_path, files, hint):
    assert hint in left_out(read_package(package(tmp_path, plan(f"- `a.py`\n{files}"))))[0]


@pytest.mark.parametrize(
    ("allowed", "forbidden", "cause"),
    [
        ("src/", "src/a.py", "`src/**` in line 7 allows it"),
        ("src/a.py", "src/", "line 7 allows `src/a.py`, which lies in it"),
        ("src/a.py", "src/a.py", "line 7 allows it; take it out of one"),
    ],
)
def test_a_clash_says_which_path_lies_in_which(tmp_path, allowed, forbidden, cause):
    with pytest.raises(BadInput, match=re.escape(cause)):
        scope(tmp_path, plan(f"- `{allowed}`\n\nDo not modify:\n\n- `{forbidden}`"))


def test_a_list_of_hints_that_is_cut_short_says_so(tmp_path):
    with pytest.raises(BadInput, match=r"`f19\.py` is left out.*\n  and 5 more"):
        scope(tmp_path, plan("\n".join(f"- look at `f{number}.py`" for number in range(25))))
