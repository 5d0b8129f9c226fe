"""Reading `rules.yaml`."""

from pydantic import ValidationError

from looop.host.files import Watched
from looop.model.errors import BadInput
from looop.model.rules import CODE_FIELDS, Rule, Rules
from looop.model.schema import MAX_ERRORS, explain
from looop.store.profile import Profile
from looop.store.yaml import MAX_YAML_BYTES, Lines, parse_yaml


def watch_rules(profile: Profile) -> Watched[list[Rule]]:
    def parse(text: str | None) -> list[Rule]:
        source = str(profile.rules)
        if not text or (found := parse_yaml(text, source)) is None:
            return []
        if not isinstance(found, dict):
            raise BadInput(f"{source}:1: should begin with 'rules:', with the list of rules under it")
        try:
            rules = Rules.model_validate(found).rules or []
        except ValidationError as error:
            lines = Lines(text)
            messages = (f"{source}:{lines.of(e['loc'])}: {explain(Rules, e)}" for e in error.errors()[:MAX_ERRORS])
            raise BadInput("\n".join(messages)) from None
        _require_actions_as_written(rules, text, source)
        return rules

    return Watched(profile.rules, MAX_YAML_BYTES, parse)


def _require_actions_as_written(rules: list[Rule], text: str, source: str) -> None:
    lines = Lines(text)
    for place in (("rules", n, "do", key) for n, rule in enumerate(rules) for key in rule.do):
        if why := lines.altered_command(place) if place[-1] in CODE_FIELDS else lines.cut_text(place):
            raise BadInput(f"{source}:{lines.of(place)}: {place[-1]}: {why}")
