"""Reading `rules.yaml`."""

from pydantic import ValidationError

from looop.host.files import Watched
from looop.model.errors import BadInput
from looop.model.rules import Rule, Rules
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
            return Rules.model_validate(found).rules or []
        except ValidationError as error:
            lines = Lines(text)
            messages = (f"{source}:{lines.of(e['loc'])}: {explain(Rules, e)}" for e in error.errors()[:MAX_ERRORS])
            raise BadInput("\n".join(messages)) from None

    return Watched(profile.rules, MAX_YAML_BYTES, parse)
