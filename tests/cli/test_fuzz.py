"""Seeded mutations of good input to each parser of ours. Whatever comes, only its declared error may come out."""

import json
import os
import random
from contextlib import suppress
from pathlib import Path

import pytest

from looop.loops import commands, derivation, memory, triggers, validation
from looop.loops.packages import Package
from looop.model import hosts
from looop.model.decision import parse_decision
from looop.model.errors import BadInput
from looop.model.gate import is_listed
from looop.model.loopspec import Trigger
from looop.model.quarantine import Material
from looop.model.rules import Matches
from looop.model.schedules import next_cron
from looop.model.world import Reading, World
from looop.runners.kinds import KINDS
from looop.runners.meter import Meter
from looop.runners.resets import reset_time
from looop.sensors.scripts import Scripts
from looop.snapshots import parser
from looop.snapshots.chain import Chain, Entry
from looop.status.why import explain
from looop.store import journal, seed
from looop.store.ledger import Totals
from looop.store.rules import watch_rules
from looop.store.settings import read_settings
from looop.tasks.reviewers import parse_review
from tests.snapshots.test_snapshot_format import SAMPLE
from tests.support.loop import NOON
from tests.support.specs import PLAN, reject

PIECES = [
    *"\n\r\t\0 \"'`\\{}[]()<>|&;:,#*-!%@$=.?~/²٣é日\u202e\ufeff\x1b\x85\u2028",
    *(
        "```",
        "---",
        "[[",
        "]]",
        "$(",
        "&&",
        "null",
        "true",
        "-1",
        "1e999",
        "9" * 30,
        "0",
        "[]",
        "{}",
        "\\ud800",
        "\\u0000",
    ),
    *(
        "!!python/object ",
        "!!binary ",
        "!!set ",
        "!!int ",
        "? ",
        "<<: ",
        "&a ",
        "*a",
        "%YAML 1.1\n",
        ".nan",
        "## ",
        "| ",
        "1. ",
    ),
]


def mutated(text, draw):
    for _ in range(draw.choice([1, 1, 2, 3, 8])):
        start = draw.randint(0, len(text))
        end, elsewhere = start + draw.choice([0, 0, 1, 2, 5, 40]), draw.randint(0, len(text))
        new = draw.choice(
            ["", draw.choice(PIECES), draw.choice(PIECES), text[elsewhere : elsewhere + draw.randint(1, 40)]]
        )
        text = text[:start] + new + text[end:]
    return text


def snapshot(loop, text):
    with suppress(parser.Malformed):
        chain, found = Chain(loop.profile, None), parser.parse(text)
        assert explain(chain, Entry(1, Path(), found, chain.judge(found))).paragraphs


def spec(_loop, text):
    report = validation.validate_spec(text, "spec", os.environ)
    assert (report.spec is None) == bool(report.errors)


def plan(_loop, text):
    marked = {
        "review-self.md": f"C1-VERDICT: PASS plan=sha256:{'0' * 64}",
        "review-external.md": f"C2-VERDICT: approve plan=sha256:{'0' * 64}",
    }
    with suppress(BadInput):
        derivation.derive(
            Package(Path("TASK-0001"), {"plan.md": text, **marked}, {"plan.md": f"sha256:{'0' * 64}"}),
            "a",
            "b",
            os.environ,
        )


def shell_command(_loop, text):
    list(commands.silent_passes(text))
    commands.split_checks(text)
    assert not is_listed(text, ["gen *"]) or not set(text.strip(" \n")) & set("|&;$`\n")


def decision(_loop, text):
    with suppress(BadInput):
        assert parse_decision(json.dumps(parse_decision(text).as_json())).action == parse_decision(text).action


def review(_loop, text):
    with suppress(BadInput):
        assert parse_review(text, "").verdict in ("approve", "reject")


def rules(loop, text):
    loop.write("rules.yaml", text)
    reading = Reading({"signal": {"files": ["a", 1], "n": 3}})
    with suppress(BadInput):
        for rule in Matches.of(watch_rules(loop.profile).value, World({}, {"inbox": reading})).first.values():
            assert rule.action(reading).headline
            rule.variables(reading)


def settings(loop, text):
    loop.write("looop.json", text)
    with suppress(BadInput):
        read_settings(loop.profile)


def sensor_header(loop, text):
    loop.write("sensors/a.sh", text)
    [script] = Scripts(loop.profile).refresh().values()
    assert script.argv or script.error


def small_grammars(_loop, text):
    cron, labels, host, limit, line, quotation = (*text.split("¦"), *[""] * 6)[:6]
    for parse in (
        lambda: next_cron(cron, NOON),
        lambda: triggers.labels_of(Trigger(type="pr_opened", detail=labels)),
        lambda: hosts.split_entry(host),
    ):
        with suppress(ValueError):
            parse()
    hosts.base_urls_in(host)
    reset_time(limit, NOON)
    journal.fields_of(line)
    memory.refusal(quotation, [Material("issue:1", "Sanitized", "some words", "")])


def ledger_row(_loop, text):
    (totals := Totals()).count(text.encode())
    assert 0 <= totals.today_usd(NOON) <= totals.total_usd < float("inf")


def stream_of(kind):
    def stream(_loop, text):
        reader = KINDS[kind].stream("a-model")
        for line in text.split("\n"):
            reader.feed(line.encode())
        assert 0 <= Meter(reader, 0, 100).in_the_end(None).usd < float("inf")
        assert reader.answer is None or isinstance(reader.answer, str)

    return stream, (Path(__file__).parents[1] / f"recordings/{kind}/tool_call.jsonl").read_text()


PARSERS = {
    "snapshot": (snapshot, SAMPLE.replace("Router:", "CostUsd: 0.1\nJournalOffset: 3\nRouter:")),
    "spec": (spec, seed.text_of("loops/fix-failing-test.yaml")),
    "plan": (plan, PLAN),
    "shell command": (
        shell_command,
        """gen x && test "$(gen 'a|b' | grep -c `echo \\"`)" -eq 0 || { (a; b) 2>&1 | diff - <<< c; }""",
    ),
    "decision": (
        decision,
        'So: {"action": "write_schedule", "name": "a", "in_s": 60, "note": "x", "more": true, "next_interval_s": 9}',
    ),
    "review": (review, json.dumps(reject())),
    "rules": (
        rules,
        'rules:\n- name: a\n  sensor: inbox\n  when: "signal.n > `1` && length(signal.files[0:2])"\n  env: {F: "max(signal.files[:1])"}\n  do: {action: send_notification, message: "{signal.n} {{x}}"}\n',
    ),
    "settings": (
        settings,
        json.dumps(
            {
                "interval": "5m",
                "max_daily_usd": 1.5,
                "allow_commands": ["ls *"],
                "repos": {"a": "~/a"},
                "sandbox": {"hosts": ["a.b:80"]},
                "runner": "o",
                "runners": {"o": {"kind": "openai", "model": "m", "base_url": "http://[::1]:80/v1"}},
            }
        ),
    ),
    "sensor header": (sensor_header, "#!/bin/sh -e\n# looop:interval=5m\n# looop:watch=~/a b\necho 1\n"),
    "small grammars": (
        small_grammars,
        "*/5 9-17 1,L * MON#2¦labels: a, b¦base_url=http://[::1]:80/v1¦limit reached, resets Oct 3 at 5:30pm (Europe/Paris); try again in 2 hours 5 minutes¦- 2026-06-15 12:00 a [snapshot 000001 aaaaaaaaaaaa]¦> [issue:1, lines 1-1] words",
    ),
    "ledger row": (
        ledger_row,
        '{"ts": "2026-06-15T12:00:00Z", "kind": "tick", "runner": "r", "cost_usd": 0.25, "estimated": true}',
    ),
    **{f"{kind} stream": stream_of(kind) for kind in ("claude", "codex", "pi", "gemini", "opencode")},
}


@pytest.mark.parametrize("name", PARSERS)
def test_mutations(loop, name, times, record_counts):
    (parse, good), draw, count = PARSERS[name], random.Random(name), times(40, 5_000)
    for text in [good, *(mutated(good, draw) for _ in range(count))]:
        try:
            parse(loop, text)
        except Exception as error:
            error.add_note(f"the input was {text[:3_000]!r}")
            raise
    record_counts({"fuzzed inputs": count})


def test_what_fuzzing_has_found(loop):
    rule = 'rules: [{name: a, sensor: a, do: {action: send_notification, message: "ESCAPES"}}]'
    loop.write("rules.yaml", rule.replace("ESCAPES", r"\ud83d\ude00"))
    assert watch_rules(loop.profile).value[0].do["message"] == "😀"
    loop.write("rules.yaml", rule.replace("ESCAPES", r"\ud83d"))
    with pytest.raises(BadInput, match=r"rules\.yaml:1: .*half a character"):
        watch_rules(loop.profile)
    assert hosts.base_urls_in("base_url=http://[::/v1 BASE_URL=https://u:p@Host/v1") == ["host:443"]
