"""A repo's own `ho-paths.md`."""

import pytest

from looop.loops.repos import Tree
from looop.model.errors import BadInput, Refused
from looop.repos.owned_paths import listed_paths, owned_in
from looop.store.settings import read_settings
from tests.support.specs import MEND, Runs, spec

TABLE = "| Path | Class |\n|---|---|\n| `src/pay` | core, as `x/y` says |\n| `Makefile` (the top one) | build |\n"


def commit(runs, path, data):
    (file := runs.repo.path / path).parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(data)
    runs.repo.git("add", "-A")
    runs.repo.git("commit", "-m", "List")


def owned(loop):
    return owned_in(Tree.of(loop.profile, read_settings(loop.profile), "app"))


@pytest.mark.parametrize(
    "text",
    [
        TABLE,
        TABLE.replace("`src/pay`", "src/pay").replace("`Makefile` (the top one)", "Makefile"),
        TABLE + "\n| Class | Meaning |\n|---|---|\n| core | The engine |\n\n## See also\n\n- `docs/a.md`\n",
        "| Class | Patterns |\n|---|---|\n| core | `/src/pay/`, `./Makefile` |",
        "- Money: `src/pay`\n- The build\n  - `Makefile`: by hand only",
        "- src/pay\n- Makefile",
        "```\n# Money\nsrc/pay\nMakefile  # by hand\n```",
        "# Ours\n\nsrc/pay\nMakefile\n",
    ],
)
def test_a_list_is_read_however_it_is_laid_out(text):
    assert listed_paths(text, "f") == ["src/pay", "Makefile"]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (TABLE.encode("utf-16"), "not UTF-8"),
        (TABLE.encode("utf-16-le"), "not UTF-8"),
        (b"Ask before you change the billing code.", "lists no path"),
        (b"- `a`\n- `src\\pay`", "line 2"),
        (b"- `*.{yml,yaml}`", "braces"),
    ],
)
def test_no_run_starts_on_a_list_that_cannot_be_read(loop, data, cause):
    (runs := Runs(loop)).add()
    commit(runs, "ho-paths.md", data)
    with pytest.raises(Refused, match=cause):
        runs.start()
    assert runs.all == []


def test_a_link_is_followed_within_the_commit(loop):
    runs = Runs(loop)
    (runs.repo.path / "ho-paths.md").symlink_to("docs/ours.md")
    commit(runs, "other", b"")
    with pytest.raises(BadInput, match="links to no file"):
        owned(loop)
    commit(runs, "docs/ours.md", TABLE.encode())
    assert owned(loop) == ["docs/ours.md", "src/pay", "Makefile"]


@pytest.mark.usefixtures("sandboxed")
@pytest.mark.parametrize("also", ["true", "echo '- `other`' > docs/ai/ho-paths.md"])
def test_a_change_to_a_listed_path_needs_a_person_whatever_the_maker_does_to_the_list(loop, also):
    runs = Runs(loop)
    commit(runs, "docs/ai/ho-paths.md", f"\ufeff{TABLE}".replace("\n", "\r\n").encode())
    runs.makes(f"{MEND}; mkdir src/pay; echo 0 > src/pay/fee; {also}")
    run = runs.run(spec(scope={"allowed_paths": ["src", "docs"]}))
    assert (run.state, run.rule, "src/pay/fee" in run.why) == ("HUMAN_ESCALATED", "1", True)


@pytest.mark.usefixtures("sandboxed")
@pytest.mark.parametrize(
    ("listed", "changed", "said"),
    [
        (TABLE, "src/pay/a.py", ["it changes src/pay/a.py"]),
        (TABLE, "src/other.py", []),
        ("Ask first.", "a", ["cannot tell which paths are a person's"]),
    ],
)
def test_the_list_holds_for_a_plain_task_too(loop, listed, changed, said):
    loop.repo(**{"docs/ho-paths.md": listed, "src/pay/a.py": ""})
    doubts = loop.work(f"echo new > {changed}", repo="app").progress.doubts
    assert [doubt.detail.partition(":")[0] for doubt in doubts if doubt.kind == "human-owned"] == said
