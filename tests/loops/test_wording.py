"""A ruling says what is wrong and what to do."""

import pytest

from looop.loops.wording import breaker_in_words
from tests.support.specs import Runs, spec


@pytest.mark.usefixtures("sandboxed")
def test_a_check_that_never_failed_is_explained_wherever_the_ruling_shows(loop):
    Runs(loop).run(spec(["test -e src/app.txt"], scope={"allowed_paths": ["src"]}))
    [ask] = loop.json("asks")
    [line] = (line for line in loop.journal if "(rule 1.7)" in line)
    assert "mend-1 needs your decision: its checks pass, but no check has been seen to fail" in line
    assert "`looop loop accept mend-1`" in line
    for text in (ask["preview"], loop.cli("loop", "show", "mend").stdout):
        assert ("`looop loop check mend --bad REF`" in text, "gate" in text) == (True, False)
    assert loop.json("loop", "show", "mend")["runs"][0]["state"] == "HUMAN_ESCALATED"


@pytest.mark.parametrize(
    ("breaker", "fix"),
    [
        ("policy_suspended", "`looop loop reset mend`"),
        ("circuit_open", "`looop loop reset`"),
        ("policy_expired", "change its spec"),
    ],
)
def test_a_breaker_names_what_closes_it(breaker, fix):
    assert fix in breaker_in_words(breaker, "mend")
