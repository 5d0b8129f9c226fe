"""A program that makes one chat-completions request. It reads the request on stdin, and prints one JSON line."""

import json
import os
import sys
from typing import Any

import httpx

CONNECT_TIMEOUT_S = 20
MOST_CHARS_PER_TOKEN = 5
NEAR_TOKENS = 8
PADDING = "\n1 2 3 4 5 6 7 8"

Json = dict[str, Any]


def post(url: str, body: Json, key_variable: str | None, use_proxy: bool) -> Json:
    if key_variable and not os.environ.get(key_variable):
        return {"status": 401, "error": f"the variable {key_variable} is not set"}
    headers = {"Authorization": f"Bearer {os.environ[key_variable].strip()}"} if key_variable else {}
    timeout = httpx.Timeout(None, connect=CONNECT_TIMEOUT_S)
    try:
        with httpx.Client(timeout=timeout, trust_env=use_proxy, headers=headers) as client:
            return _exchange(client, url, body)
    except httpx.ConnectError as error:
        return {"error": f"cannot connect to {url}: {error}"}
    except httpx.HTTPError as error:
        return {"error": f"connection lost: {url}: {error}"}


def _exchange(client: httpx.Client, url: str, body: Json) -> Json:
    response = client.post(url, json=body)
    if response.status_code in (400, 422) and ("response_format" in response.text or "schema" in response.text):
        # Not every endpoint takes a schema. The prompt describes the answer too.
        body = {key: value for key, value in body.items() if key != "response_format"}
        response = client.post(url, json=body)
    if not response.is_success:
        return _failure(response)
    prompt_chars = sum(len(message["content"]) for message in body["messages"])
    read_tokens = _tokens_that_ollama_read(response)
    if not _may_be_cut(read_tokens, prompt_chars):
        return {"reply": response.text}
    # Ollama does not say that it cut a prompt. But if it did, it reads no more of a longer one.
    probe = client.post(url, json=_lengthened(body))
    if probe.status_code == 400:  # This model refuses what is too long, so it has cut nothing.
        return {"reply": response.text}
    if not probe.is_success:
        return _failure(probe)
    was_cut = _tokens_that_ollama_read(probe) == read_tokens
    return {"reply": response.text, "probe": probe.text, "was_cut": was_cut, "prompt_chars": prompt_chars}


def _failure(response: httpx.Response) -> Json:
    after = response.headers.get("retry-after", "")
    retry = f" (try again in {after} seconds)" if after.isdecimal() else ""
    return {"status": response.status_code, "error": f"HTTP {response.status_code}{retry}: {response.text[:2_000]}"}


def _tokens_that_ollama_read(response: httpx.Response) -> int:
    """Zero for any other server."""
    try:
        reply = response.json()
    except ValueError:
        return 0
    match reply:
        case {"system_fingerprint": "fp_ollama", "usage": {"prompt_tokens": int(count)}}:
            return count
    return 0


def _may_be_cut(read_tokens: int, prompt_chars: int) -> bool:
    """Ollama cuts to the size of its context, or to half of that, and people choose round sizes."""
    if not read_tokens:
        return False
    is_round = any((read_tokens + NEAR_TOKENS) % step <= 2 * NEAR_TOKENS for step in (500, 512))
    return is_round or prompt_chars > read_tokens * MOST_CHARS_PER_TOKEN


def _lengthened(body: Json) -> Json:
    *earlier, last = body["messages"]
    return body | {"messages": [*earlier, last | {"content": last["content"] + PADDING}], "max_tokens": 1}


if __name__ == "__main__":
    print(json.dumps(post(**json.load(sys.stdin))))
