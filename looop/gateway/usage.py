"""Reading what a response used, from its bytes as they pass: Anthropic's, OpenAI's two dialects, and Gemini's."""

import json
from contextlib import suppress
from typing import Any

from looop.model.money import Tokens, amount, tokens_in

MAX_KEPT_BYTES = 32 * 1024 * 1024

Json = dict[str, Any]


class UsageReader:
    def __init__(self, *, is_a_stream: bool) -> None:
        self.model: str | None = None
        self.tokens = Tokens()
        self.long_cache_writes = 0
        """Of its cache writes, those that last an hour."""
        self.stated_usd = 0.0
        """A router's own price."""
        self.is_final = False
        """Whether it has said how long its output was, and that this is all."""
        self.size = 0
        self._is_a_stream, self._rest = is_a_stream, bytearray()

    def feed(self, chunk: bytes) -> None:
        """Only the lines that speak of usage are parsed."""
        self.size += len(chunk)
        if len(self._rest) < MAX_KEPT_BYTES:
            self._rest += chunk
        if self._is_a_stream and b"\n" in chunk:
            lines, _, self._rest = self._rest.rpartition(b"\n")
            if b'"usage' not in lines:
                return
            for line in lines.split(b"\n"):
                if b'"usage' in line:
                    self._read(line.removeprefix(b"data:"))

    def end(self) -> None:
        self._read(self._rest.removeprefix(b"data:"))

    def _read(self, text: bytearray) -> None:
        with suppress(ValueError, TypeError, AttributeError, LookupError, RecursionError):
            parsed = json.loads(text)
            for event in parsed if isinstance(parsed, list) else [parsed]:
                inner = (event[key] for key in ("response", "message") if isinstance(event.get(key), dict))
                self._take(next(inner, event), is_a_start=event.get("type") == "message_start")

    def _take(self, body: Json, *, is_a_start: bool) -> None:
        """Usage is repeated as it grows, so the largest of each count is the true one."""
        self.model = body.get("model") or body.get("modelVersion") or self.model
        if usage := body.get("usageMetadata"):
            is_last = any(each.get("finishReason") for each in body.get("candidates") or [{"finishReason": True}])
            tokens = _of_gemini(usage)
        elif usage := body.get("usage"):
            is_last = not is_a_start
            tokens = _of_openai(usage) if "total_tokens" in usage else _of_anthropic(usage)
            long_writes = int(amount((usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens")))
            self.long_cache_writes = max(self.long_cache_writes, long_writes)
            self.stated_usd = max(self.stated_usd, amount(usage.get("cost")))
        else:
            return
        self.tokens += tokens - self.tokens
        self.is_final = is_last and bool(self.tokens)


def _of_anthropic(usage: Json) -> Tokens:
    return tokens_in(usage, "input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def _of_openai(usage: Json) -> Tokens:
    """Its input includes cached tokens. Some providers count reasoning only in the total."""
    given, made = "input_tokens", "output_tokens"
    if "prompt_tokens" in usage:
        given, made = "prompt_tokens", "completion_tokens"
    details = usage.get(f"{given}_details") or {}
    whole = tokens_in(usage | details, given, made, "cached_tokens", "cache_write_tokens")
    hidden = Tokens(output=int(amount(usage["total_tokens"]))) - Tokens(output=whole.input + whole.output)
    return whole + hidden - Tokens(input=whole.cache_read + whole.cache_write)


def _of_gemini(usage: Json) -> Tokens:
    """Its input includes cached tokens, and its thinking is only in the total."""
    whole = tokens_in(usage, "promptTokenCount", "totalTokenCount", "cachedContentTokenCount")
    return whole - Tokens(input=whole.cache_read, output=whole.input)
