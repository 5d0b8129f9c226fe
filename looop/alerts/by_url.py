"""A program that sends the alert in its environment to one apprise URL. The URL is a secret, so it is never printed."""

import os
import sys
from typing import Any

from looop.model.shortening import shortened

TITLE_MARKUP_CHARS = 12


def send(url: str, title: str, message: str) -> str | None:
    """Returns why it failed."""
    try:
        import apprise
    except ImportError:
        return "notify URLs need looop's notify extra: pip install '.[notify]'"
    services = apprise.Apprise()
    if not services.add(url):
        return "apprise does not understand this URL"
    body = _fitted(message, title, services[0])
    return None if services.notify(body, title, body_format="text") else "the service did not take it"


def _fitted(message: str, title: str, service: Any) -> str:
    """Left to itself, apprise sends a long message whole, and the service refuses it on every retry."""
    if service.overflow_mode == "split" or service.body_maxlen <= 0:
        return message
    room = service.body_maxlen - len(title) - TITLE_MARKUP_CHARS  # Many services count the title as part of the body.
    if getattr(service, "maxlen_in_bytes", False):
        return shortened(message, room, lambda text: len(text.encode()))
    return shortened(message, room)


if __name__ == "__main__":
    sys.exit(send(os.environ["LOOOP_URL"], os.environ["LOOOP_TITLE"], os.environ["LOOOP_MESSAGE"]))
