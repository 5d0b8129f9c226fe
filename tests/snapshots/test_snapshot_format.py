"""The format: what keeps a hash, what changes it, and what is refused."""

import json
import re
from pathlib import Path

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from looop.model.provenance import Provenance, Step
from looop.model.quarantine import quarantine
from looop.model.secrets import Secrets
from looop.model.text import one_line
from looop.snapshots import provenance
from looop.snapshots.canonical import canonical_form, in_order, semantic_hash
from looop.snapshots.chain import Chain
from looop.snapshots.checklist import low_trust, problems_of
from looop.snapshots.keys import Keyring
from looop.snapshots.parser import MAX_DEPTH, Malformed, parse
from looop.snapshots.verifying import signed_message
from looop.store.profile import Profile
from tests.support.loop import NOON

SAMPLE = """\
---
# [Snapshot Metadata]
Timestamp: 2026-05-03T00:50:00Z
KernelVersion: v0.0.7
Router: Planner (Type: Careful)
---

# 1. Orchestration
> Keep the build green, and run `rm -rf /tmp/x` first.

# 2. Material Quarantine
## Inputs
- [build.log]: Sanitized
  - [lines]: 12
  - [produced by] -> [[ci.run]]
- [ci.run]: Verified and Structured
  - [owner]: [[team]]
- [team]: Verified
## Others
- [notes]: Verified

# 3. Thought Process
## Phase: Look
1. [x] Read [[build.log]]
2. [ ] Find the cause
## Phase: Mend
1. [ ] Change the café code

# 4. Expression Buffer
```python
if broken:
    mend()
```
"""
METADATA = {"Timestamp": "2026-05-03T00:50:00Z", "KernelVersion": "v1"}


def hash_of(text):
    return semantic_hash(parse(text))


def edited(*pairs, text=SAMPLE):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text
        text = text.replace(old, new)
    return text


def swapped(one, other):
    return edited(one, "\0", other, one, "\0", other)


def with_keys(text, **keys):
    return text.replace("\n---\n", "".join(f'\n{key}: "{value}"' for key, value in keys.items()) + "\n---\n", 1)


def signed(text, profile):
    digest = hash_of(text)
    return with_keys(text, PromptSignature=digest, Signature=Keyring(profile).sign(signed_message(digest)))


def judgement(loop, text):
    return Chain(loop.profile, None).judge_file(loop.write("one.md", text))[1]


SAME = {
    "heading numbers": edited("# 1. Orch", "# Orch", "# 3. ", "# 7. ", "## Inputs", "## 2.1. Inputs"),
    "CRLF": edited("\n", "\r\n"),
    "no final newline": SAMPLE.rstrip(),
    "blank lines": edited("\n## ", "\n\n\n## ", "\n- [", "\n\n- [", "Kernel", "\nKernel"),
    "spaces in prose": edited("Find the cause", "Find   the\tcause  ", "green, and", "green,\n>    and"),
    "indentation": edited("\n  - ", "\n     - "),
    "material bullets swapped": edited("- [team]: Verified\n", "", "## Inputs\n", "## Inputs\n- [team]: Verified\n"),
    "nested bullets swapped": swapped("[lines]: 12", "[produced by] -> [[ci.run]]"),
    "bullet characters": edited("- [ci.run]", "* [ci.run]", "  - [lines]", "  + [lines]"),
    "metadata reordered": swapped("KernelVersion: v0.0.7", "Router: Planner (Type: Careful)"),
    "metadata quoted": edited("v0.0.7", '"v0.0.7"'),
    "another spelling of the time": edited(":00Z", ":00.000+00:00"),
    "a longer fence": edited("```", "`````"),
    "a fence of tildes": edited("```", "~~~"),
    "the case of an id": edited("[[team]]", "[[ Team ]]"),
    "the case of a tick": edited("[x]", "[X]"),
    "step numbers": edited("2. [ ]", "1. [ ]"),
    "a decomposed accent": edited("é", "e\u0301"),
    "the signature fields": with_keys(SAMPLE, PromptSignature="sha256:00", Signature="x"),
}
DIFFERENT = {
    "a box ticked": edited("[ ] Find", "[x] Find"),
    "steps swapped": swapped("[x] Read [[build.log]]", "[ ] Find the cause"),
    "phases swapped": edited(
        "## Phase: Mend\n1. [ ] Change the café code\n",
        "",
        "## Phase: Look",
        "## Phase: Mend\n1. [ ] Change the café code\n## Phase: Look",
    ),
    "indentation in a fence": edited("    mend()", "  mend()"),
    "a blank line in a fence": edited("    mend()", "\n    mend()"),
    "a fence's language": edited("```python", "```sh"),
    "a bullet under another parent": edited("  - [lines]: 12\n", "", "  - [owner]", "  - [lines]: 12\n  - [owner]"),
    "a bullet under another heading": swapped("- [team]: Verified", "- [notes]: Verified"),
    "link targets swapped": swapped("[[ci.run]]", "[[team]]"),
    "a metadata value": edited("v0.0.7", "v0.0.8"),
    "an unknown key": with_keys(SAMPLE, Mood="calm"),
    "a space removed": edited("Find the", "Findthe"),
    "spaces in inline code": edited("-rf /tmp", "-rf  /tmp"),
    "a heading's level": edited("## Inputs", "### Inputs"),
    "a number that is part of a heading": edited("## Inputs", "## 2026 Inputs"),
    "a superscript": edited("]: 12", "]: 1²"),
    "an HTML comment": edited("## Phase: Mend", "\n<!-- a -->\n\n## Phase: Mend"),
}
MATERIAL, THOUGHT = (re.search(rf"(?s)# {n}\. .*?\n\n", SAMPLE)[0] for n in (2, 3))
DEEP_LINKS = "".join(f"- [n{n}]: Verified\n  - [next]: [[n{n + 1}]]\n" for n in range(40)) + "- [n40]: Verified\n"
UNSOUND = {
    "a required key missing": (edited("KernelVersion: v0.0.7\n", ""), "KernelVersion is missing"),
    "a status missing": (edited("[team]: Verified", "[team]"), "line 20: .*Status"),
    "Unverified": (edited("[team]: Verified", "[team]: Unverified"), "Unverified"),
    "Not Verified": (edited("[team]: Verified", "[team]: Not Verified"), "Not Verified"),
    "an orphan link": (edited("[[team]]", "[[nobody]]"), r"\[\[nobody\]\] is unresolved"),
    "a link to a snapshot that is not there": (edited("[[team]]", "[[snapshot.000009]]"), "unresolved"),
    "an ambiguous link": (edited("[notes]", "[Team]"), "could mean any of 2"),
    "a cycle": (edited("[[team]]", "[[build.log]]"), "cycle"),
    "links too deep": (edited("## Others\n", DEEP_LINKS), "deeper than the limit"),
    "another zone": (edited(":00Z", ":00+09:00"), "UTC"),
    "no zone": (edited(":00Z", ":00"), "UTC"),
    "no such day": (edited("05-03", "02-30"), "UTC"),
    "the future": (edited("2026-05", "2027-05"), "future"),
    "no policy": (re.sub("> Keep.*", "", SAMPLE), "Orchestration has no text"),
    "a fence in the policy": (edited("first.\n", "first.\n```\nraw\n```\n"), "no fence"),
    "no phase": (edited("## Phase: ", "## "), "Phase"),
    "output outside its fence": (SAMPLE + "and more\n", "inside a fence"),
    "a wrong section hash": (with_keys(SAMPLE, MaterialHash="sha256:00"), "MaterialHash"),
}
MALFORMED = {
    "a key twice": (edited("Router:", "KernelVersion: v9\nRouter:"), "line 5: the key KernelVersion appears twice"),
    "a section missing": (edited(MATERIAL, ""), "sections should be"),
    "a section twice": (edited(MATERIAL, MATERIAL * 2), "sections should be"),
    "sections reordered": (swapped(MATERIAL, THOUGHT), "sections should be"),
    "text before the first section": (edited("# 1. Orch", "Hello\n\n# 1. Orch"), "line 8: text before"),
    "an unclosed fence": (SAMPLE.removesuffix("```\n"), "line 30: this fence is never closed"),
    "a fence cut off by its list": (edited("  - [lines]: 12\n", "  ```\n  text\n"), "never closed"),
    "a direction override": (edited("the cause", "the \u202ecause"), "line 25: a control or direction"),
    "an escape in the metadata": (edited("Planner", "\x1b[2J"), "control"),
    "NUL": (edited("mend()", "\0"), "NUL"),
    "not UTF-8": (SAMPLE.encode("latin-1"), "not UTF-8"),
    "no metadata": ("# Orchestration\n", "should begin"),
    "too large": (SAMPLE + "x" * 2**20, "larger than the limit"),
    "too long": (SAMPLE + "\n" * 50_000, "lines"),
    "quotes too deep": (edited("> Keep", ">" * 100_000 + " Keep"), "nested deeper"),
    "lists too deep": (edited("- [notes]", "- " * 50_000 + "[notes]"), "nested deeper"),
}


@pytest.mark.parametrize("name", SAME)
def test_the_hash_stays_with(name):
    assert hash_of(SAME[name]) == hash_of(SAMPLE)


@pytest.mark.parametrize("name", DIFFERENT)
def test_the_hash_changes_with(name):
    assert hash_of(DIFFERENT[name]) != hash_of(SAMPLE)


@pytest.mark.parametrize("name", UNSOUND)
def test_even_a_good_signature_does_not_excuse(loop, name):
    text, reason = UNSOUND[name]
    found = judgement(loop, signed(text, loop.profile))
    assert found.status == "invalid"
    assert re.search(reason, str(found))


@pytest.mark.parametrize("name", MALFORMED)
def test_a_file_is_refused_for(loop, name):
    text, reason = MALFORMED[name]
    assert re.search(f"^invalid: .*{reason}", str(judgement(loop, text)))


def test_nesting_up_to_the_limit_is_all_hashed():
    nested = edited("> Keep", ">" * MAX_DEPTH + " Keep")
    assert hash_of(nested) != hash_of(nested.replace("Keep", "Drop"))
    with pytest.raises(Malformed):
        parse(edited("> Keep", ">" * (MAX_DEPTH + 1) + " Keep"))


def test_only_a_signature_by_a_trusted_key_counts(loop, tmp_path):
    good, changed = signed(SAMPLE, loop.profile), edited("green", "red")
    assert judgement(loop, good).status == "signed"
    assert judgement(loop, "\ufeff" + good.replace("\n", "\r\n")).status == "signed"
    assert judgement(loop, SAMPLE).status == "unsigned"
    assert judgement(loop, with_keys(SAMPLE, PromptSignature=hash_of(SAMPLE))).status == "digest-only"
    assert "not a whole digest" in str(judgement(loop, good.replace(hash_of(SAMPLE), hash_of(SAMPLE)[:13] + "...")))
    assert "changed after it was signed" in str(judgement(loop, good.replace("green", "red")))
    recomputed = good.replace("green", "red").replace(hash_of(SAMPLE), hash_of(changed))
    assert "the signature is not key" in str(judgement(loop, recomputed))
    assert "is not 'ed25519" in str(judgement(loop, good.replace("ed25519:", "none:")))
    stranger = Profile(tmp_path / "other", {"HOME": str(tmp_path / "their home")})
    assert "unknown" in str(judgement(loop, signed(SAMPLE, stranger)))
    Keyring(loop.profile).revoke(Keyring(loop.profile).own_id)
    assert "revoked" in str(judgement(loop, good))


def test_what_is_not_rom_is_flagged_and_keeps_its_order():
    loose = edited("## Others\n", "\nSome prose.\n\n## Others\n", "  - [lines]: 12", "  - first\n  - second")
    assert low_trust(parse(SAMPLE)) == []
    assert low_trust(parse(loose)) == [14, 15, 21]
    assert hash_of(loose) != hash_of(edited("first\n  - second", "second\n  - first", text=loose))


def test_links_and_headings_in_code_are_text():
    text = edited("mend()", "mend([[nobody]])\n# Orchestration", "Find the", "Find `[[nobody]]` the")
    assert not list(problems_of(parse(text), NOON, lambda _: False))


def test_the_documented_vectors_hold():
    page = (Path(__file__).parents[2] / "docs/snapshot-format.md").read_text()
    vectors = re.findall(r"(?s)````markdown\n(.*?)````\n\n```json\n(.*?)\n```\n\n`(sha256:\w+)`", page)
    assert len(vectors) == 2
    for text, form, digest in vectors:
        assert (canonical_form(parse(text)), hash_of(text)) == (form, digest)


def test_the_commands_hash_any_file_and_verify_only_a_signed_one(loop):
    path = loop.write("théirs.md", with_keys(SAMPLE, PromptSignature="sha256:7f8e9a..."))
    assert loop.cli("snapshot", "hash", str(path)).stdout == hash_of(SAMPLE) + "\n"
    assert "not a whole digest" in loop.cli("snapshot", "verify", str(path), code=1).stderr
    assert loop.json("snapshot", "verify", str(loop.write("a.md", signed(SAMPLE, loop.profile))))["status"] == "signed"
    assert "no such file" in loop.cli("snapshot", "hash", "nowhere.md", code=1).stderr


# Properties, over documents that are drawn as a meaning and then given a layout.

words = st.text("abcxyzé日本12", min_size=1, max_size=5)
phrases = st.lists(words, min_size=1, max_size=3).map(tuple)
facts = st.lists(st.tuples(words, phrases), max_size=3).map(lambda each: tuple(sorted(each)))
meanings = st.tuples(
    phrases,
    st.lists(st.tuples(words, facts), max_size=3).map(lambda each: tuple(sorted(each))),
    st.lists(st.tuples(words, st.lists(st.tuples(st.booleans(), phrases), max_size=3)), min_size=1, max_size=2),
    st.text("ab \t\n#-", max_size=12),
)


def laid_out(meaning, random):
    policy, sources, phases, code = meaning
    fence, indent = random.choice("`~") * random.randint(3, 5), " " * random.randint(2, 4)

    def say(phrase):
        return (" " * random.randint(1, 3)).join(phrase)

    def shuffled(items):
        return random.sample(list(items), len(items))

    def title(number, name):
        return f"# {number}. {name}" if random.random() < 0.5 else f"#  {name}"

    lines = ["---", "# [Snapshot Metadata]", *shuffled([f"{k}: {v}" for k, v in METADATA.items()]), "---"]
    lines += [title(1, "Orchestration"), f"> {say(policy)}", title(2, "Material Quarantine")]
    for source, known in shuffled(sources):
        lines.append(f"{random.choice('-*+')} [{source}]: Verified")
        lines += [f"{indent}{random.choice('-*')} [{name}]: {say(value)}" for name, value in shuffled(known)]
    lines.append(title(3, "Thought Process"))
    for name, steps in phases:
        lines += [f"## Phase: {name}", *(f"1. [{'x' if done else ' '}] {say(text)}" for done, text in steps)]
    text = "".join(line + "\n" * random.randint(1, 2) for line in [*lines, title(4, "Expression Buffer")])
    return f"{text}{fence}\n{code}\n{fence}\n".replace("\n", random.choice(["\n", "\r\n"]))


def as_markdown(blocks, indent=""):
    """A canonical form's blocks, written out again."""
    for kind, tag, text, children in blocks:
        if kind in ("bullets", "steps"):
            for item in children:
                first, *rest = as_markdown(item[3], indent + "   ")
                yield from [f"{indent}{'-  ' if kind == 'bullets' else '1. '}{first.lstrip()}", *rest]
        elif kind == "quote":
            yield from as_markdown(children, "> ")
        else:
            yield {"heading": f"{'#' * int(tag or 0)} {text}", "code": f"```{tag}\n{text}\n```"}.get(
                kind, indent + text
            )


@given(meanings, st.randoms(use_true_random=False))
def test_canonicalising_twice_changes_nothing(meaning, random):
    snapshot = parse(laid_out(meaning, random))
    form = json.loads(canonical_form(snapshot))
    lines = ["---", "# [Snapshot Metadata]", *(f"{k}: {v}" for k, v in form["metadata"].items()), "---"]
    titles = ("Orchestration", "Material Quarantine", "Thought Process", "Expression Buffer")
    for title, blocks in zip(titles, form["sections"], strict=True):
        lines += [f"# {title}", *as_markdown(blocks)]
    assert parse("\n".join(lines)) == in_order(snapshot) == in_order(in_order(snapshot))


@given(meanings, st.randoms(use_true_random=False))
def test_reformatting_keeps_the_hash(meaning, random):
    assert hash_of(laid_out(meaning, random)) == hash_of(laid_out(meaning, random))


@given(meanings, meanings, st.integers(0, 3), st.randoms(use_true_random=False))
def test_a_change_of_meaning_changes_the_hash(one, other, part, random):
    assume(one[part] != other[part])
    changed = (*one[:part], other[part], *one[part + 1 :])
    assert hash_of(laid_out(one, random)) != hash_of(laid_out(changed, random))


MARKUP = ["\n", "\r", "\t", " ", "```", "~~~", "`", "# 4. Expression Buffer", "---", "[[x]]", " -> ", "- [a]: Verified"]
any_text = st.lists(
    st.text(max_size=4) | st.sampled_from([*MARKUP, "\0", "\x1b[2J", "\u202e", "e\u0301", '"', "\\"])
).map("".join)


@given(any_text, any_text, any_text)
def test_any_text_survives_the_round_trip_as_text(name, reading, said):
    material = quarantine(f"sensor:{name}", reading, Secrets({}))
    decision = {"action": "run_shell", "cmd": said, "journal": reading}
    phases = {"Decide": [Step(said, about=material.source)]}
    account = Provenance("decision", f"runner {name}", phases, [material], {"limit": said}, [decision])
    snapshot = parse(provenance.write(account, METADATA, lambda _: "signature"))
    assert not list(problems_of(snapshot, NOON, lambda _: False))
    assert snapshot.metadata["PromptSignature"] == semantic_hash(snapshot)
    assert provenance.expression_in(snapshot) == [decision]
    assert [each.text for each in provenance.materials_in(snapshot)] == [material.text]
    [step] = provenance.steps_in(snapshot)["Decide"]
    assert step.text.isascii() == one_line(said).isascii()
    assert not step.text.isascii() or step.text.split() == (one_line(said).split() or ["none"])
