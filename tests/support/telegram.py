"""The Bot API on loopback, with its limits, and a person's phone in front of it."""

import email
import json
import re
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = "AA" + "fake-" * 6 + "key"
TOKEN = f"1234567890:{SECRET}"
OWNER = {"id": 42, "is_bot": False, "first_name": "Ann"}
STRANGER = {"id": 77, "is_bot": False, "first_name": "Ann"}
GROUP = {"id": -100, "type": "group"}

SECOND_POLLER = "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running"
WEBHOOK = "Conflict: can't use getUpdates method while webhook is active; use deleteWebhook to delete the webhook first"


class Failure(Exception):
    def __init__(self, status, description, **parameters):
        self.status = status
        self.body = {"ok": False, "error_code": status, "description": description, "parameters": parameters}


@dataclass
class Sent:
    """A message of the bot's."""

    id: int
    chat: int
    text: str = ""
    entities: list = field(default_factory=list)
    buttons: dict = field(default_factory=dict)
    """The data of each, by its label."""
    fields: dict = field(default_factory=dict)
    file: tuple | None = None

    def _spans(self):
        return [(2 * e["offset"], 2 * (e["offset"] + e["length"])) for e in self.entities if e["type"] != "bold"]

    @property
    def quoted(self):
        return [self.text.encode("utf-16-le")[start:end].decode("utf-16-le") for start, end in self._spans()]

    @property
    def own_words(self):
        """What is not set as code. Only here does Telegram make links and commands."""
        data = self.text.encode("utf-16-le")
        for start, end in reversed(self._spans()):
            data = data[:start] + data[end:]
        return data.decode("utf-16-le")


def _units(text):
    return len(text.encode("utf-16-le")) // 2


def _checked(fields):
    text, entities = fields["text"], fields.get("entities", [])
    if not text.strip():
        raise Failure(400, "Bad Request: message text is empty")
    if _units(text) > 4096:
        raise Failure(400, "Bad Request: message is too long")
    if any(each["offset"] + each["length"] > _units(text) for each in entities):
        raise Failure(400, "Bad Request: entity ends after the end of the text")
    rows = fields.get("reply_markup", {}).get("inline_keyboard", [])
    buttons = {button["text"]: button["callback_data"] for row in rows for button in row}
    if not all(1 <= len(data.encode()) <= 64 for data in buttons.values()):
        raise Failure(400, "Bad Request: BUTTON_DATA_INVALID")
    return re.sub("[\0-\x09\x0b-\x1f]", " ", text), entities[:100], buttons


class BotApi:
    def __init__(self):
        self.sent, self.calls, self.toasts, self.updates = [], [], [], []
        self.token, self.webhook, self.is_down, self.taps_are_old = TOKEN, False, False, False
        self.failures = {}
        """By method, what its next calls fail with."""
        self.next_update_id = 5_000
        self.polls = 0
        self._last_message_id = 0
        self._changed = threading.Condition()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.api = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        with self._changed:
            self.polls += 1
            self._changed.notify_all()
        self._server.shutdown()
        self._server.server_close()

    # The phone

    def write(self, text, *, reply_to=None, user=OWNER, chat=None):
        message = self._message(self._new_message_id(), user, chat) | {"from": user}
        if text is not None:
            message["text"] = text
        if reply_to:
            message["reply_to_message"] = self._message(reply_to.id, user, chat)
        self.push(message=message)

    def tap(self, sent, label=None, *, data=None, user=OWNER, chat=None):
        message = self._message(sent.id, OWNER, chat)
        query = {"id": str(self.next_update_id), "from": user, "message": message, "data": data or sent.buttons[label]}
        self.push(callback_query=query)

    def push(self, **content):
        with self._changed:
            self.updates.append({"update_id": self.next_update_id, **content})
            self.next_update_id += 1
            self._changed.notify_all()

    @property
    def cards(self):
        """The messages that have buttons."""
        return [each for each in self.sent if each.buttons]

    def saying(self, words):
        return [each for each in self.sent if words in each.text]

    def _message(self, message_id, user, chat):
        return {"message_id": message_id, "date": 1, "chat": chat or {"id": user["id"], "type": "private"}}

    def _new_message_id(self):
        with self._changed:
            self._last_message_id += 1
            return self._last_message_id

    # The API

    def answer(self, path, fields):
        token, _, method = path.removeprefix("/bot").partition("/")
        self.calls.append(method)
        if token != self.token:
            raise Failure(401, "Unauthorized")
        if self.failures.get(method):
            raise self.failures[method].pop(0)
        with self._changed:
            return getattr(self, "_" + re.sub("[A-Z]", lambda found: "_" + found[0].lower(), method))(fields)

    def _get_me(self, fields):
        return {"id": 1234567890, "is_bot": True, "first_name": "looop", "username": "my_looop_bot"}

    def _get_updates(self, fields):
        if self.webhook:
            raise Failure(409, WEBHOOK)
        self.polls = own_number = self.polls + 1
        self._changed.notify_all()
        offset = fields.get("offset", 0)
        if offset < 0:
            self.updates = self.updates[offset:]
        else:
            self.updates = [each for each in self.updates if each["update_id"] >= offset]
        deadline = time.monotonic() + min(fields.get("timeout", 0), 50)
        while not self.updates and time.monotonic() < deadline and self.polls == own_number:
            self._changed.wait(deadline - time.monotonic())
        if self.polls != own_number:
            raise Failure(409, SECOND_POLLER)
        return self.updates[:100]

    def _send_message(self, fields):
        text, entities, buttons = _checked(fields)
        return self._keep(Sent(self._new_message_id(), fields["chat_id"], text, entities, buttons, fields))

    def _send_document(self, fields):
        return self._keep(Sent(self._new_message_id(), int(fields["chat_id"][1]), file=fields["document"]))

    def _keep(self, sent):
        self.sent.append(sent)
        return self._message(sent.id, {"id": sent.chat}, None)

    def _edit_message_text(self, fields):
        edited = _checked(fields)
        for sent in self.sent:
            if (sent.chat, sent.id) == (fields["chat_id"], fields["message_id"]):
                if (sent.text, sent.entities, sent.buttons) == edited:
                    raise Failure(400, "Bad Request: message is not modified")
                sent.text, sent.entities, sent.buttons = edited
                return self._message(sent.id, {"id": sent.chat}, None)
        raise Failure(400, "Bad Request: message to edit not found")

    def _answer_callback_query(self, fields):
        if self.taps_are_old:
            raise Failure(400, "Bad Request: query is too old and response timeout expired or query ID is invalid")
        if len(fields["text"]) > 200:
            raise Failure(400, "Bad Request: MESSAGE_TOO_LONG")
        self.toasts.append(fields["text"])
        return True


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        api, body = self.server.api, self.rfile.read(int(self.headers["Content-Length"]))
        if api.is_down:
            return self._send(502, f"<html>Bad Gateway for {self.path}</html>")
        try:
            return self._send(200, json.dumps({"ok": True, "result": api.answer(self.path, self._fields(body))}))
        except Failure as failure:
            return self._send(failure.status, json.dumps(failure.body))

    def _fields(self, body):
        """Of a form, each is its file name and its text."""
        kind = self.headers["Content-Type"]
        if kind == "application/json":
            return json.loads(body)
        form = email.message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + body)
        return {
            part.get_param("name", header="Content-Disposition"): (
                part.get_filename(),
                part.get_payload(decode=True).decode(),
            )
            for part in form.get_payload()
        }

    def _send(self, status, text):
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *args):
        pass
