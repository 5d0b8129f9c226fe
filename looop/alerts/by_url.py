"""A program that sends the alert in its environment to one apprise URL. The URL is a secret, so it is never printed."""

import os
import sys


def send(url: str, title: str, message: str) -> str | None:
    """Returns why it failed."""
    try:
        import apprise
    except ImportError:
        return "notify URLs need looop's notify extra: pip install '.[notify]'"
    service = apprise.Apprise()
    if not service.add(url):
        return "apprise does not understand this URL"
    return None if service.notify(message, title, body_format="text") else "the service did not take it"


if __name__ == "__main__":
    sys.exit(send(os.environ["LOOOP_URL"], os.environ["LOOOP_TITLE"], os.environ["LOOOP_MESSAGE"]))
