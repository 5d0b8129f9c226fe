"""The rule by which a red batch is split."""

from hypothesis import given
from hypothesis import strategies as st

from looop.model.landing import next_try


def land_all(count, is_red):
    """What lands, what is blamed, and how many runs it takes. `is_red` judges a set of changes."""
    main, waiting, blamed, known, runs = frozenset(), list(range(count)), [], {}, 0
    while waiting:
        stacks = [main | set(waiting[:size]) for size in range(len(waiting) + 1)]
        step = next_try([known.get(each, False) for each in stacks[1:]], known.get(main))
        if step == "blame-the-first":
            assert is_red(main | {waiting[0]})
            blamed.append(waiting.pop(0))
            continue
        known[stacks[step]], runs = is_red(stacks[step]), runs + 1
        if not known[stacks[step]]:
            main, waiting = stacks[step], waiting[step:]
    return main, blamed, runs


def test_good_changes_take_one_run_and_one_bad_one_among_sixteen_at_most_seven():
    assert land_all(10, lambda _: False) == (set(range(10)), [], 1)
    for bad in range(16):
        main, blamed, runs = land_all(16, lambda changes: bad in changes)  # noqa: B023
        assert (main, blamed, runs <= 7) == (set(range(16)) - {bad}, [bad], True)


@given(st.integers(1, 30), st.lists(st.frozensets(st.integers(0, 29), min_size=1, max_size=3), max_size=5))
def test_main_stays_green_and_only_a_change_that_fails_on_it_is_blamed(count, clashes):
    def is_red(changes):
        return any(clash <= changes for clash in clashes)

    main, blamed, runs = land_all(count, is_red)
    assert (is_red(main), sorted([*main, *blamed])) == (False, list(range(count)))
    assert runs <= 2 + len(blamed) * (1 + count.bit_length())


def test_on_a_red_tip_nothing_is_blamed():
    assert next_try([True, True], True) == "seek-a-mender"
