"""A program that makes one chat-completions request. It reads the request on stdin, and prints one JSON line."""

import json
import os
import sys
from typing import Any

import httpx

CONNECT_TIMEOUT_S = 20


def post(url: str, body: dict[str, Any], key_variable: str | None, use_proxy: bool) -> dict[str, Any]:
    if key_variable and not os.environ.get(key_variable):
        return {"status": 401, "error": f"the variable {key_variable} is not set"}
    headers = {"Authorization": f"Bearer {os.environ[key_variable].strip()}"} if key_variable else {}
    try:
        with httpx.Client(timeout=httpx.Timeout(None, connect=CONNECT_TIMEOUT_S), trust_env=use_proxy) as client:
            response = client.post(url, json=body, headers=headers)
            if response.status_code in (400, 422) and ("response_format" in response.text or "schema" in response.text):
                # Not every endpoint takes a schema. The prompt describes the answer too.
                plain = {key: value for key, value in body.items() if key != "response_format"}
                response = client.post(url, json=plain, headers=headers)
    except httpx.ConnectError as error:
        return {"error": f"cannot connect to {url}: {error}"}
    except httpx.HTTPError as error:
        return {"error": f"connection lost: {url}: {error}"}
    if response.is_success:
        return {"reply": response.text}
    retry = f" (try again in {after} seconds)" if (after := response.headers.get("retry-after", "")).isdecimal() else ""
    return {"status": response.status_code, "error": f"HTTP {response.status_code}{retry}: {response.text[:2_000]}"}


if __name__ == "__main__":
    print(json.dumps(post(**json.load(sys.stdin))))
