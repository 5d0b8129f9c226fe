"""A box that is typed loosely is still a box, so its item is not taken for a note."""

import pytest

from looop.tasks.backlog import items_in


@pytest.mark.parametrize(
    ("text", "items"),
    [
        ("- [ ] One\n- [ ]Two\n- [  ] Three\n", ["One", "Two", "Three"]),
        ("- One\n- [ x] Done\n- [x]Done too\n- [ ] Two\n", ["Two"]),
        ("- [x ] Done\n", []),
        ("- []byte is slow\n- [x](x.md) is stale\n", ["[]byte is slow", "[x](x.md) is stale"]),
    ],
)
def test_the_open_items(text, items):
    assert items_in(text, "BACKLOG.md") == items


def test_an_item_that_was_copied_from_a_terminal_is_read_without_its_colours():
    assert items_in("- [ ] One\n- \x1b[31m[ ] Two\x1b[0m\n", "BACKLOG.md") == ["One", "Two"]
