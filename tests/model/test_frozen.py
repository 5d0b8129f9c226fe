"""`@frozen` does what `@dataclass(frozen=True)` does."""

import copy
from dataclasses import KW_ONLY, FrozenInstanceError, asdict, dataclass, field, replace
from functools import cached_property

import pytest

from looop.model.frozen import frozen


@pytest.fixture(params=[frozen, dataclass(frozen=True)], ids=["ours", "standard"])
def kinds(request):
    @request.param
    class Point:
        x: int
        line: int = field(default=0, compare=False)
        token: str = field(default="", repr=False)

        @cached_property
        def double(self):
            return 2 * self.x

    @request.param
    class Named(Point):
        name: str = ""

    return Point, Named


def test_equality_goes_by_the_class_and_the_compared_fields(kinds):
    point, named = kinds
    looked_at = point(1, line=7)
    assert looked_at.double == 2
    assert {point(1), looked_at, copy.deepcopy(looked_at)} == {point(1)}
    assert len({point(1), point(2), point(1, token="t"), named(1), named(1, name="n"), (1, "")}) == 6
    assert point(1) != named(1)


@pytest.mark.parametrize("name", ["x", "line", "unknown"])
def test_nothing_can_be_set_or_deleted(kinds, name):
    point = kinds[0](1)
    with pytest.raises(FrozenInstanceError):
        setattr(point, name, 2)
    with pytest.raises(FrozenInstanceError):
        delattr(point, name)
    assert asdict(replace(point, line=3)) == {"x": 1, "line": 3, "token": ""}


def test_a_hidden_field_stays_out_of_the_repr(kinds):
    assert repr(kinds[1](1, token="secret", name="n")).endswith(".Named(x=1, line=0, name='n')")


@pytest.fixture(params=[frozen, dataclass(frozen=True)], ids=["ours", "standard"])
def order(request):
    @request.param
    class Order:
        what: str
        count: int = 1
        _: KW_ONLY
        notes: list[str] = field(default_factory=list)
        who: str

        def __post_init__(self):
            if self.count < 1:
                raise ValueError("too few")

    return Order


def test_what_is_not_given_has_its_default_and_the_fields_keep_their_order(order):
    first, second = order("tea", who="me"), order(who="me", count=2, what="tea")
    assert list(vars(second).items()) == [("what", "tea"), ("count", 2), ("notes", []), ("who", "me")]
    assert first.count == 1
    assert first.notes is not second.notes


@pytest.mark.parametrize(
    ("in_order", "by_name"),
    [
        ((), {"who": "me"}),
        (("tea",), {}),
        (("tea", 2, []), {"who": "me"}),
        (("tea",), {"what": "milk", "who": "me"}),
        (("tea",), {"who": "me", "when": 5}),
    ],
)
def test_a_missing_surplus_repeated_or_unknown_argument_is_refused(order, in_order, by_name):
    with pytest.raises(TypeError):
        order(*in_order, **by_name)


def test_its_own_check_runs(order):
    with pytest.raises(ValueError, match="too few"):
        order("tea", 0, who="me")
