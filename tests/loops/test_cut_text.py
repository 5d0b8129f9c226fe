"""Slips that real specs have."""

import os

import pytest

from looop.loops.commands import silent_passes
from looop.loops.validation import validate_spec
from looop.model.errors import BadInput
from looop.store import seed


def test_a_goal_that_yaml_would_cut_is_refused():
    before, _, rest = seed.text_of("loops/fix-doc-links.yaml").partition("    description:")
    text = f"{before}    description: Fix issue #12 and keep the API\n{rest[rest.index('    exit_criteria_ref') :]}"
    assert validate_spec(text.replace(" #12", " 12"), "s.yaml", os.environ).require()
    with pytest.raises(BadInput, match="cuts the text at '#12'"):
        validate_spec(text, "s.yaml", os.environ).require()


@pytest.mark.parametrize(("test", "is_blind"), [("-ge 2", False), ("-eq 2", False), ("-le 2", True), ("-eq 0", True)])
def test_a_count_is_blind_only_if_zero_would_pass(test, is_blind):
    assert any(silent_passes(f'test "$(grep -l x a b | wc -l)" {test}')) is is_blind
