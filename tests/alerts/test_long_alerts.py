"""What a person needs of an alert survives each limit on its way."""

import json
from urllib.parse import parse_qs

import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st

from looop.alerts.by_url import send
from looop.model.shortening import shortened
from tests.alerts.test_alerts import delivered

COMMAND = "looop answer 1a2b3c4d TEXT"
OPTIONS = "options: Tea | Coffee"
TITLE = "looop needs you"


@pytest.fixture
def posted(monkeypatch):
    """The bodies that apprise would have sent. No connection is made."""
    bodies = []

    def take(_session, request, **_):
        bodies.append(request.body.decode() if isinstance(request.body, bytes) else request.body)
        response = requests.Response()
        response.status_code, response._content = 200, b"{}"
        return response

    monkeypatch.setattr(requests.Session, "send", take)
    return bodies


@pytest.mark.parametrize(
    ("url", "text_of", "limit"),
    [
        (f"discord://{'1' * 24}/{'t' * 64}", lambda body: json.loads(body)["content"], 2_000),
        (f"pover://{'u' * 30}@{'t' * 30}", lambda body: parse_qs(body)["message"][0], 1_024),
        ("ntfy://127.0.0.1/topic", lambda body: json.loads(body)["message"].encode(), 4_096),
    ],
    ids=["discord", "pushover", "one that counts bytes"],
)
def test_a_long_alert_fits_its_service_with_its_options_and_its_command(posted, url, text_of, limit):
    assert send(url, TITLE, f"looop asks: {'茶' * 1_935}\n{OPTIONS}\n{COMMAND}") is None
    [text] = map(text_of, posted)
    assert limit * 0.9 < len(text) <= limit
    assert (text.decode() if isinstance(text, bytes) else text).splitlines()[-2:] == [OPTIONS, COMMAND]


def test_a_url_that_asks_for_splitting_gets_all_of_it(posted):
    send(f"pover://{'u' * 30}@{'t' * 30}?overflow=split", TITLE, "§" * 1_500)
    assert "".join(parse_qs(body)["message"][0] for body in posted).count("§") == 1_500


def test_the_longest_question_still_has_each_option_and_its_command(loop):
    loop.configure(notify="cat > alert")
    options = [f"way {number:02} " + "and so on " * 30 for number in range(20)]
    loop.then({"action": "ask_human", "question": "Which? " * 570, "options": options})
    ask = delivered(loop).ask
    for text in (alert := loop.read("alert").rstrip(), shortened(alert, 990)):
        assert text.startswith("looop asks: Which? Which?")
        assert [option[:6] in text for option in options] == [True] * 20
        assert text.endswith(f"\nlooop answer {ask} TEXT")
    assert len(alert) <= 2_000


@given(st.lists(st.builds(str.__mul__, st.text(max_size=9), st.integers(0, 300))), st.integers(100, 2_000))
def test_whatever_comes_before_the_command_it_fits_and_ends_with_that(lines, limit):
    for separator in ("\n", "; "):
        message = "\n".join(lines) + separator + COMMAND
        text = shortened(message, limit)
        assert (len(text) <= limit, text.endswith(COMMAND), text == message) == (True, True, len(message) <= limit)
