"""Rules: reflexes that a person wrote. They cost nothing, and decide before any model does."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from looop.model.actions import AnyAction, SensorName, parse_action
from looop.model.conditions import Evaluation, check_expression, search
from looop.model.errors import BadInput
from looop.model.frozen import frozen
from looop.model.moves import ByRule
from looop.model.schema import Line, Name, Strict, VariableName
from looop.model.state import State
from looop.model.text import canonical, digest, material
from looop.model.world import Reading, World, signal_key

_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([A-Za-z_@][^{}\n]*)\}")
_VALUE_IN_CODE = re.compile(r"(?<!\$)\{(signal|detail)\b[^{}]*\}")
_ABOUT_FAILURE = re.compile(r"\b(error|sensor_failed)\b")
CODE_FIELDS = {"cmd", "script", "verify"}
_PROMPT_FIELDS = {"body", "prompt"}


Expression = Annotated[Line, AfterValidator(check_expression)]


class Rule(Strict):
    name: Name
    sensor: SensorName
    when: Expression | None = None
    env: dict[VariableName, Expression] = Field(default_factory=dict)
    do: dict[str, Any]

    @model_validator(mode="after")
    def _does_something_valid(self) -> Self:
        for key, value in self.do.items():
            if key in CODE_FIELDS and (found := _VALUE_IN_CODE.search(str(value))):
                raise ValueError(f"do: {key}: {found[0]} is never put into code; pass the value through 'env'")
        try:
            self._action(lambda expression, _key: check_expression(expression) and "x")
        except BadInput as error:
            raise ValueError(error) from None
        return self

    @cached_property
    def version(self) -> str:
        return digest(canonical(self.model_dump()))

    def judge(self, reading: Reading) -> tuple[bool, str]:
        """Whether it matches, and why. Raises BadInput if `when` cannot be evaluated."""
        if reading.error and not _ABOUT_FAILURE.search(self.when or ""):
            return False, "the sensor failed, and the rule does not ask about signal.error"
        if self.when is None:
            return True, "it has no `when`"
        evaluation = Evaluation(self.when, reading)
        return evaluation.holds, evaluation.why

    def action(self, reading: Reading) -> AnyAction:
        def fill(expression: str, key: str) -> str:
            text = _value(expression, reading)
            return f"\n{material(text)}\n" if key in _PROMPT_FIELDS else text

        return self._action(fill)

    def variables(self, reading: Reading) -> dict[str, str]:
        return {name: _value(expression, reading) for name, expression in self.env.items()}

    def _action(self, fill: Callable[[str, str], str]) -> AnyAction:
        def filled(key: str, value: object) -> object:
            if key in CODE_FIELDS or key == "action" or not isinstance(value, str):
                return value
            return _PLACEHOLDER.sub(lambda found: fill(found[1], key) if found[1] else found[0][0], value)

        return parse_action({key: filled(key, value) for key, value in self.do.items()}, "do")


def _value(expression: str, reading: Reading) -> str:
    """A missing value is an error: as an empty string it would turn "inbox/$FILE" into the whole folder."""
    found = search(expression, reading)
    if found is None or (isinstance(found, str) and "\0" in found):
        raise BadInput(f"{expression!r} has no usable value in the reading")
    return found if isinstance(found, str) else canonical(found)


class Rules(Strict):
    rules: list[Rule] | None = None

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names: set[str] = set()
        for rule in self.rules or []:
            if rule.name in names:
                raise ValueError(f"two rules are named {rule.name!r}")
            names.add(rule.name)
        return self


@frozen
class Matches:
    """Which rule each sensor's reading matches first. A rule that cannot be evaluated holds back those after it."""

    rules: Sequence[Rule]
    world: World
    first: dict[str, Rule]
    errors: dict[str, str]

    @classmethod
    def of(cls, rules: Sequence[Rule], world: World) -> Self:
        first: dict[str, Rule] = {}
        errors, held = {}, set()
        for rule in rules:
            try:
                if rule.sensor not in world.readings or rule.sensor in first or rule.sensor in held:
                    continue
                if rule.judge(world.readings[rule.sensor])[0]:
                    first[rule.sensor] = rule
            except BadInput as error:
                errors[rule.name] = str(error)
                held.add(rule.sensor)
        return cls(rules, world, first, errors)

    @property
    def signals(self) -> set[str]:
        return {signal_key(sensor) for sensor in self.first}

    def due(self, state: State) -> list[Rule]:
        """The matching rules that have not yet acted on their sensor's signal."""
        readings = self.world.readings
        return [rule for rule in self.first.values() if state.tried.get(rule.version) != readings[rule.sensor].digest]

    def origin(self, rule: Rule) -> ByRule:
        signal = self.world.readings[rule.sensor].digest
        siblings = {each.version: signal for each in self.rules if each.sensor == rule.sensor}
        return ByRule(rule.name, rule.sensor, signal, siblings)

    def forget_the_past(self, state: State) -> State:
        """Drops what is remembered of signals that have passed, so that their return counts as a change."""
        readings, due = self.world.readings, {rule.name for rule in self.due(state)}
        current = {rule.version: readings[rule.sensor].digest for rule in self.rules if rule.sensor in readings}
        tried = dict(state.tried.items() & current.items())
        failures = {name: failure for name, failure in state.rule_failures.items() if name in due}
        if (tried, failures) == (state.tried, state.rule_failures):
            return state
        return replace(state, tried=tried, rule_failures=failures)
