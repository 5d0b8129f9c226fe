"""The Bot API. The token is part of each address, so no error of httpx's gets past this module."""

import ipaddress
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx
from pydantic import BaseModel, ValidationError

from looop.model.errors import BadInput, LooopError
from looop.model.secrets import MASK
from looop.model.text import one_line
from looop.telegram.text import Text
from looop.telegram.updates import Message, Update, User

TIMEOUT_S = 20

Json = dict[str, Any]
M = TypeVar("M", bound=BaseModel)

_NO_PREVIEW = {"link_preview_options": {"is_disabled": True}}


class ApiError(LooopError):
    def __init__(self, description: str, status: int = 0, retry_after_s: float = 0) -> None:
        """`status` is 0 if the Bot API gave no answer."""
        super().__init__(description)
        self.status, self.retry_after_s = status, retry_after_s

    @property
    def is_about_the_message(self) -> bool:
        """Sending the same again cannot help, and sending something else may."""
        return self.status in (400, 413) and "chat not found" not in str(self)


class _Parameters(BaseModel):
    retry_after: int = 0


class _Answer(BaseModel):
    ok: bool
    result: Any = None
    description: str = ""
    parameters: _Parameters = _Parameters()


def checked_token(token: str) -> str:
    if not re.fullmatch(r"\d{1,20}:[\w-]{20,200}", token, re.ASCII):
        raise BadInput("that is no bot's token, which is digits, a colon and about 35 characters; @BotFather gives one")
    return token


def checked_address(url: str) -> str:
    if not re.fullmatch(r"https?://(\[[0-9a-fA-F:]+\]|[\w.-]+)(:\d{1,5})?(/[\w./-]*)?", url, re.ASCII):
        raise BadInput("--api should be the address of a Bot API server, such as http://localhost:8081")
    if url.startswith("http:") and not _is_loopback(url):
        raise BadInput("--api should begin with https://, unless it is on this machine: each request holds the token")
    return url.rstrip("/")


def _is_loopback(url: str) -> bool:
    with suppress(ValueError):
        host = urlsplit(url).hostname or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    return False


class Bot:
    def __init__(self, address: str, token: str) -> None:
        self._address, self._token = address, token
        self._secret = token.partition(":")[2]
        try:
            self._client = httpx.Client(trust_env=not _is_loopback(address))
        except (ImportError, ValueError, OSError, httpx.InvalidURL) as error:
            raise BadInput(f"the proxy or certificate variables cannot be used: {error}") from None

    def close(self) -> None:
        self._client.close()

    def me(self) -> User:
        return _parsed(User, self._call("getMe", json={}))

    def updates(self, offset: int, wait_s: int) -> list[Update]:
        """Telegram then forgets all before `offset`. One that looop cannot read keeps only its id."""
        asked = {"offset": offset, "timeout": wait_s, "allowed_updates": ["message", "callback_query"]}
        result = self._call("getUpdates", wait_s, json=asked)
        if not (isinstance(result, list) and all(isinstance(each, dict) for each in result)):
            raise ApiError("its answer is not the Bot API's")
        found = []
        for each in result:
            try:
                found.append(Update.model_validate(each))
            except ValidationError:
                found.append(_parsed(Update, {"update_id": each.get("update_id")}))
        return found

    def send(
        self, chat: int, text: Text, *, markup: Json | None = None, reply_to: int | None = None, silent: bool = False
    ) -> int:
        """Returns the message's id."""
        fields = {"chat_id": chat, "disable_notification": silent, **_fields_of(text)}
        if markup:
            fields["reply_markup"] = markup
        if reply_to:
            fields["reply_parameters"] = {"message_id": reply_to, "allow_sending_without_reply": True}
        return _parsed(Message, self._call("sendMessage", json=fields)).message_id

    def send_file(self, chat: int, name: str, content: str) -> None:
        fields = {"chat_id": chat, "disable_notification": "true", "disable_content_type_detection": "true"}
        self._call("sendDocument", data=fields, files={"document": (name, content.encode(), "text/plain")})

    def rewrite(self, chat: int, message_id: int, text: Text) -> None:
        """The message also loses its buttons."""
        self._call("editMessageText", json={"chat_id": chat, "message_id": message_id, **_fields_of(text)})

    def acknowledge(self, tap_id: str, own_words: str) -> None:
        self._call("answerCallbackQuery", json={"callback_query_id": tap_id, "text": own_words})

    def _call(self, method: str, wait_s: int = 0, **body: Any) -> Any:
        url = f"{self._address}/bot{self._token}/{method}"
        try:
            response = self._client.post(url, timeout=TIMEOUT_S + wait_s, **body)
        except (httpx.HTTPError, httpx.InvalidURL, OverflowError) as error:
            cause = self._masked(str(error) or type(error).__name__)
            raise ApiError(f"{self._address} cannot be reached: {cause}") from None
        try:
            answer = _Answer.model_validate_json(response.content)
        except ValidationError:
            status = 413 if response.status_code == 413 else 0
            raise ApiError(
                f"{self._address} gave HTTP {response.status_code}, not the Bot API's answer", status
            ) from None
        if not answer.ok:
            raise ApiError(self._masked(answer.description), response.status_code, answer.parameters.retry_after)
        return answer.result

    def _masked(self, text: str) -> str:
        return one_line(text.replace(self._secret, MASK), 300)


def keyboard(rows: Sequence[Sequence[tuple[str, str]]]) -> Json:
    """Each button is its label and its data."""
    return {"inline_keyboard": [[{"text": label, "callback_data": data} for label, data in row] for row in rows]}


def _fields_of(text: Text) -> Json:
    return {"text": text.content, "entities": [asdict(entity) for entity in text.entities], **_NO_PREVIEW}


def _parsed(kind: type[M], result: Any) -> M:
    try:
        return kind.model_validate(result)
    except ValidationError:
        raise ApiError("its answer is not the Bot API's") from None
