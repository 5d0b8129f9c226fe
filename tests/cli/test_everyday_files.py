"""Files as people really save them give the same result as clean ones."""

import json
import subprocess

import pytest

from looop.store import seed
from tests.support.loop import Loop

FILES = {
    "PLAYBOOK.md": "Sois prudent.\n\n慎重に。\n",
    "goals/résumé 日本.md": "# Café\n\n計画を立てる\n",
    "sensors/météo du jour.sh": '#!/bin/sh\n# looop:timeout=20\nif true; then\n  echo \'{"signal": "晴れ été"}\'\nfi\n',
    "rules.yaml": (
        "rules:\n  - name: règle\n    sensor: météo du jour\n    env: {T: signal}\n    do:\n      action: run_shell\n"
        '      cmd: |\n        printf %s "$T é" > "sortie 出力"\n        true\n'
    ),
    "schedules/réveil.json": '{\n  "cron": "0 9 * * *",\n  "note": "おはよう"\n}\n',
    "loops/fix-doc-links.yaml": seed.text_of("loops/fix-doc-links.yaml").replace("Mend the", "Répare 直す the"),
    "loops/fix-doc-links.json": '{\n  "repo": "dépôt"\n}\n',
}
SAVINGS = {
    "clean": lambda text: text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "BOM": lambda text: "\ufeff" + text,
    "no final newline": lambda text: text.rstrip("\n"),
    "Notepad": lambda text: "\ufeff" + text.rstrip("\n").replace("\n", "\r\n"),
}


def result(folder, save, **env):
    (folder := folder / "dossier à moi 私").mkdir(parents=True)
    loop = Loop(folder)
    settings = json.dumps(loop.settings | {"repos": {"dépôt": "~/mon dépôt"}}, indent=2, ensure_ascii=False) + "\n"
    for name, text in (FILES | {"looop.json": settings}).items():
        loop.write(name, save(text))
    outcomes = [json.loads(loop.cli("tick", "--json", **env).stdout)["outcome"] for _ in range(3)]
    for path in loop.root.glob("snapshots/*/*.md"):
        path.write_bytes(save(path.read_text()).encode())
    loop.cli("snapshot", "verify", **env)
    loop.cli("goal", "write", "née", "誕生", **env)
    tracked = subprocess.check_output(["git", "ls-tree", "-rz", "--name-only", "HEAD", "goals"], cwd=loop.root).decode()
    prompt = [line for line in loop.prompt.partition("# Schedules")[0].split("\n") if line.strip()]
    shown = (loop.cli("journal", **env).stdout.count("règle"), "Répare 直す" in loop.prompt, "réveil" in loop.prompt)
    return (
        outcomes,
        loop.journal,
        loop.read("sortie 出力"),
        loop.read("goals/née.md"),
        tracked,
        prompt,
        shown,
        loop.troubles,
    )


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    found = result(tmp_path_factory.mktemp("clean"), SAVINGS["clean"])
    assert (found[0], found[2], found[3]) == (["acted", "acted", "unchanged"], "晴れ été é", "誕生\n")
    assert found[-2:] == ((1, True, True), "")
    return found


@pytest.mark.parametrize("saving", list(SAVINGS)[1:])
def test_however_they_were_saved(tmp_path, clean, saving):
    assert result(tmp_path, SAVINGS[saving]) == clean


@pytest.mark.slow
def test_in_a_locale_that_is_not_utf_8(tmp_path, clean):
    assert result(tmp_path, SAVINGS["clean"], LC_ALL="C", PYTHONCOERCECLOCALE="0", PYTHONUTF8="0") == clean


@pytest.mark.parametrize("encoding", ["utf-16", "shift_jis"])
@pytest.mark.parametrize("name", ["looop.json", *FILES])
def test_another_encoding_is_named_rather_than_guessed(loop, name, encoding):
    for each, text in FILES.items():
        loop.write(each, text)
    loop.write(name, (loop.read(name) + "# 日本語\n").encode(encoding, "ignore"))
    said = loop.cli("tick", code=None).stderr
    assert any(name in line and "not UTF-8" in line for line in said.splitlines()), said
