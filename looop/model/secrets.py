"""Masks secrets in whatever looop stores or shows: the values of secret-looking variables, and known key shapes."""

import re
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import Any

MASK = "[secret]"
MIN_LENGTH = 8

_SECRET_NAME = re.compile(
    r"(?i)(^|_)((API)?KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|CREDENTIALS?)(_|$)", re.IGNORECASE
)
_KEY_SHAPES = (
    r"sk-(?:ant|proj|svcacct|admin|or)-[\w-]{16,}",  # Anthropic, OpenAI, OpenRouter
    r"sk-[A-Za-z0-9]{20,}",
    r"[sr]k_(?:live|test)_\w{16,}",  # Stripe
    r"gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}",
    r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}",  # Google
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",  # AWS
    r"xox[abeprs]-[\w-]{10,}",  # Slack
    r"(?:bot)?\d{6,16}:AA[\w-]{30,}",  # Telegram
    r"(?:hf|npm|gsk)_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,}",
    r"eyJ[\w-]{8,512}\.eyJ[\w-]{8,}\.[\w-]{8,}",  # JSON Web Tokens
)
_KEY = (
    rf"(?:(?<![A-Za-z0-9])|(?<=\\[nt]))(?:{'|'.join(_KEY_SHAPES)})"
    r"|-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----(?:[\sA-Za-z0-9+/=]|\\[nr])*(?:-----END [A-Z ]{0,30}PRIVATE KEY-----)?"
    r"|(?<=://)[^\s/:@\"]{1,200}:[^\s/@\"]{3,200}(?=@)"  # a password in a URL
)


class Secrets:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._environ = environ

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        values = [
            value
            for name, value in self._environ.items()
            if _SECRET_NAME.search(name) and len(value) >= MIN_LENGTH and not value.startswith("/")
        ]
        return re.compile("|".join([*map(re.escape, sorted(values, key=len, reverse=True)), _KEY]), re.ASCII)

    def mask(self, text: str, mask: str = MASK) -> str:
        return self._pattern.sub(mask, text)

    def mask_json(self, value: Any) -> Any:
        return _with_each_text(value, cache(self.mask))  # A long list repeats its keys, and most of its values.


def _with_each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {change(key): _with_each_text(item, change) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_with_each_text(item, change) for item in value]
    return value
