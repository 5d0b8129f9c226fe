"""What the manual names exists, and what exists is in the manual's reference."""

import re

import pytest
import typer

from looop.cli.app import app
from looop.model import settings
from looop.model.actions import ACTIONS
from tests.docs.pages import PAGES, README, ROOT, guides, prose_of, steps_in

DOCS = ROOT / "docs"
EVERYWHERE = {"--help", "--data-dir"}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)


def commands_under(command, path=()):
    yield path, command
    for name in command.list_commands(None) if hasattr(command, "list_commands") else []:
        yield from commands_under(command.get_command(None, name), (*path, name))


@pytest.fixture(scope="module")
def commands():
    return dict(commands_under(typer.main.get_command(app)))


def options_of(command):
    """Each option, as the set of its spellings."""
    return [set(each.opts) for each in command.params if each.opts[0].startswith("-")]


def inline_code(text):
    return [" ".join(code.split()) for _, code in re.findall(r"(?s)(`+)(.+?)\1", text)]


def parsed(line, commands):
    """The command that a line such as `task add TEXT [--id ID]` names, and the options that it gives."""
    line = re.sub(r"""'[^']*'|"[^"]*"|--data-dir \S+| (--|#|\|) .*""", "", line)
    path = ()
    for word in line.split():
        if not hasattr(commands[path], "list_commands") or not re.fullmatch("[a-z][a-z-]*", word):
            break
        path = (*path, word)
        assert path in commands, f"`{line}`: there is no command {' '.join(path)}"
    return path, set(re.findall(r"(?<![\w-])--?[a-z][a-z-]*", line))


def listed_commands():
    """The first column of the tables in the reference."""
    cells = re.findall(r"(?m)^\| (`.*?`) \|", prose_of(DOCS / "commands.md").split("| Tools |")[0])
    return [line for cell in cells for line in inline_code(cell)]


def assert_exist(lines, commands):
    for line in lines:
        path, given = parsed(line, commands)
        assert given <= EVERYWHERE.union(*options_of(commands[path])), f"`{line}` has an unknown option"


@each_page
def test_each_command_and_option_that_is_named_exists(page, commands):
    code = inline_code(prose_of(page)) + [step.command.split("\n")[0] for step in steps_in(page)]
    groups = "|".join({path[0] for path in commands if len(path) > 1})
    with_looop = [line.removeprefix("looop ") for line in code if line.startswith("looop ")]
    without = [line for line in code if re.match(rf"({groups}) [a-z]", line)]
    assert_exist(with_looop + without, commands)


def test_the_reference_lists_only_what_exists(commands):
    assert_exist(listed_commands(), commands)


def test_the_reference_lists_each_command_with_its_options(commands):
    listed = {}
    for line in listed_commands():
        path, given = parsed(line, commands)
        listed.setdefault(path, {"--json"}).update(given)
    for path, command in commands.items():
        is_hidden = any(commands[path[: end + 1]].hidden for end in range(len(path)))
        if is_hidden or hasattr(command, "list_commands"):
            continue
        assert path in listed
        for spellings in options_of(command):
            assert spellings & listed[path], f"{' '.join(path)} {spellings}"


@pytest.mark.parametrize(
    ("model", "page"),
    [
        (settings.Settings, "configuration.md"),
        (settings.Repo, "repos.md"),
        (settings.Runner, "runners.md"),
        (settings.Sandbox, "security.md"),
        (settings.Notify, "unattended.md"),
        (settings.Cluster, "cluster.md"),
    ],
)
def test_each_setting_is_described(model, page):
    text = (DOCS / page).read_text()
    keys = [field.alias or name for name, field in model.model_fields.items()]
    assert [key for key in keys if f"`{key}`" not in text and f'"{key}"' not in text] == []


def test_each_action_is_described():
    assert set(ACTIONS) <= set(inline_code(prose_of(DOCS / "goals.md")))


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page_with_the_tutorial_first():
    listed = re.findall(r"(?m)^\| \[.*?\]\((.*?)\)", README.read_text())
    assert sorted(ROOT / path for path in listed) == sorted(DOCS.glob("*.md"))
    assert guides()[0] == DOCS / "tutorial.md"


def test_the_architecture_names_files_that_exist():
    paths = [code for code in inline_code(prose_of(DOCS / "architecture.md")) if re.fullmatch(r"[\w/]+\.py", code)]
    assert paths
    assert [path for path in paths if not (ROOT / "looop" / path).exists() and not (ROOT / path).exists()] == []
