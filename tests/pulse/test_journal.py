"""Reading the journal backwards."""

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from looop.host import files
from looop.store import journal


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.text("aBé \n", max_size=80), st.lists(st.sampled_from(["a", "b", "É", "ab"]), max_size=2), st.integers(1, 9))
def test_each_line_that_has_the_words_is_found_once_wherever_the_blocks_end(loop, monkeypatch, text, words, block):
    monkeypatch.setattr(files, "BLOCK_BYTES", block)
    data = loop.write("journal.md", text).read_bytes()
    found = list(journal.backwards(loop.profile, len(data), words))
    wanted = [line for line in text.split("\n") if line.strip() and all(w.lower() in line.lower() for w in words)]
    assert [line for _, line in found] == wanted[::-1]
    assert all(data[offset:].split(b"\n")[0].decode() == line for offset, line in found)
