"""Which requests to a model's host get a login. Batches and the like report no usage, and so get none."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal

from looop.gateway.purse import Order
from looop.model.money import amount

if TYPE_CHECKING:
    from looop.gateway.http import Request

Endpoint = Literal["inference", "free", "account", "token", "other"]

_FOLDERS = r"(/\w[\w.@-]*)*"
_OF_A_POST: dict[Endpoint, re.Pattern[str]] = {
    "free": re.compile(rf"{_FOLDERS}(/count_tokens|/input_tokens|:countTokens|/count-tokens:rawPredict)"),
    "inference": re.compile(
        rf"{_FOLDERS}(/messages|/responses(/compact)?|/completions|/embeddings"
        r"|:(streamG|g)enerateContent|:(streamR|r)awPredict)"
    ),
    "account": re.compile(
        r"/v1internal:(loadCodeAssist|retrieveUserQuota|fetchAdminControls|listExperiments)|/tokeninfo"
    ),
    "token": re.compile(rf"{_FOLDERS}/token"),
}
_MODEL_LIST = re.compile(rf"{_FOLDERS}/models(/\w[\w.@-]*)?")
_OUTPUT_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")


def endpoint_of(request: "Request") -> Endpoint:
    if request.method in ("GET", "HEAD"):
        return "free" if _MODEL_LIST.fullmatch(request.path) else "account"
    found = (name for name, pattern in _OF_A_POST.items() if pattern.fullmatch(request.path))
    return next(found, "other") if request.method == "POST" else "other"


def as_an_order(request: "Request") -> tuple["Request", Order | None]:
    """The request, made to ask for its usage. No order if it cannot be read, or would run in the background."""
    try:
        body: dict[str, Any] = dict(json.loads(request.body))
    except (ValueError, TypeError, RecursionError):
        return request, None
    if body.get("background"):
        return request, None
    if request.path.endswith("/completions") and body.get("stream") and not _asks_for_usage(body, request.host):
        request = replace(request, body=json.dumps(body | {"stream_options": {"include_usage": True}}).encode())
    in_the_path = re.search(r"/models/([^/:]+):", request.path)
    model = str(in_the_path[1] if in_the_path else body.get("model") or "") or None
    return request, Order(model, len(request.body), int(max(amount(body.get(name)) for name in _OUTPUT_LIMITS)))


def without_tools(request: "Request") -> "Request":
    """codex takes these from its list of models, and has no switch for them."""
    with suppress(ValueError, TypeError, LookupError, AttributeError):
        body = json.loads(request.body)
        kept = [item for item in body["input"] if item.get("type") != "additional_tools"]
        if kept != body["input"]:
            return replace(request, body=json.dumps(body | {"input": kept}).encode())
    return request


def _asks_for_usage(body: dict[str, Any], host: str) -> bool:
    """Mistral always gives it, and refuses the option."""
    options = body.get("stream_options")
    return host.endswith(".mistral.ai") or (isinstance(options, dict) and options.get("include_usage") is True)
