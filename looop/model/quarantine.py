"""Quarantine: the one way in for outside text that a model is to see."""

from typing import Literal

from looop.model.frozen import frozen
from looop.model.secrets import Secrets
from looop.model.text import material, plain_newlines, printable, sha256

MAX_MATERIAL_CHARS = 16_000
MAX_MATERIAL_LINES = 5_000
MAX_GENERATION = 5
"""How many times in a row a model's output may be fed to a model whose output is then fed on."""

Status = Literal["Verified and Structured", "Verified", "Sanitized"]


@frozen
class Material:
    source: str
    """Its kind and name, as in `sensor:disk`."""
    status: str
    """Empty if it failed."""
    text: str
    """As it may be shown; if it failed, why."""
    digest: str
    origin: str = ""

    @property
    def shown(self) -> str:
        return material(self.text, limit=None) if self.status else f"Left out: {self.text}."


def quarantine(
    source: str,
    text: str,
    secrets: Secrets,
    status: Status = "Sanitized",
    *,
    limit: int = MAX_MATERIAL_CHARS,
    origin: str = "",
) -> Material:
    """Masks secrets, spells out control and direction characters, and fails what is then past `limit`."""
    masked = secrets.mask(text)
    clean = printable(plain_newlines(masked))
    if len(clean) > limit or clean.count("\n") >= MAX_MATERIAL_LINES:
        why = f"it failed quarantine, being over {limit:,} characters or {MAX_MATERIAL_LINES:,} lines"
        return Material(source, "", why, sha256(masked), origin)
    return Material(source, status if clean == text else "Sanitized", clean, sha256(masked), origin)
