"""What one command may reach."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from looop.model import fixes
from looop.model.frozen import frozen

if TYPE_CHECKING:
    from looop.gateway.models import Models


def how_to_grant(entry: str) -> str:
    return f"{fixes.to_add('sandbox.hosts', entry)} grants it"


def _nothing(_: str) -> None:
    pass


@frozen
class Network:
    """The callbacks are called from other threads."""

    hosts: Sequence[str] = ()
    """These get a tunnel, through which anything can be sent."""
    read_only_hosts: Sequence[str] = ()
    models: "Models | None" = None
    is_open: bool = False
    """Every other host too, but for this machine and its link."""
    always_proxied: bool = False
    """So that a refused host is noticed even if none is granted. A check goes without, as a proxy can change a test."""
    proxy: str | None = None
    """The person's own, if it is not in their environment."""
    certificates: Sequence[Path] = ()
    """Of authorities that the person trusts, beside those that their environment names."""
    on_refused: Callable[[str], None] = _nothing
    on_reached: Callable[[str], None] = _nothing

    @property
    def is_metered(self) -> bool:
        """If so, it gets the gateway even where there is no sandbox."""
        return self.models is not None

    @property
    def needs_a_gateway(self) -> bool:
        """If not, a confined command has no way out at all."""
        return bool(self.hosts) or self.is_open or self.always_proxied or self.is_metered

    @property
    def is_unconfined(self) -> bool:
        """The command could reach anything without the gateway, so that refuses it no host."""
        return self.models is not None and not self.models.is_confined
