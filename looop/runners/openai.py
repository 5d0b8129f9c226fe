"""Any chat-completions endpoint. The request is made by a child process, so it is stopped like any other runner."""

import json

from looop.host import process
from looop.model.money import Tokens
from looop.runners.base import CUT_OFF, Error, Event, Invocation, Kind, Launch, Question, Stream, amount

MAX_LOCAL_TOKENS = 8_192
FEWEST_CHARS_PER_TOKEN = 3


def ask(launch: Launch, question: Question) -> Invocation:
    runner = launch.runner
    body: Event = {
        "model": runner.model,
        "messages": [{"role": "system", "content": question.system}, {"role": "user", "content": question.prompt}],
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": question.role, "strict": True, "schema": question.schema},
        },
    }
    if runner.on_loopback:
        body["max_tokens"] = MAX_LOCAL_TOKENS  # A small model may never stop. Hosted ones disagree on this key's name.
    request = {
        "url": f"{str(runner.base_url).rstrip('/')}/chat/completions",
        "key_variable": runner.env[0] if runner.env else None,
        "use_proxy": not runner.on_loopback,
        "body": body,
    }
    return Invocation(process.python("looop.runners.post"), json.dumps(request))


class OpenAIStream(Stream):
    """Reads the one line that `looop.runners.post` prints."""

    def on_event(self, event: Event) -> None:
        self.finished = True
        if "error" in event:
            self.error = Error(event["error"], event.get("status"), None if "status" in event else "transient")
            return
        self.error = Error("the endpoint's reply is not a chat completion", kind="bad_answer")
        reply = json.loads(event["reply"])
        if "probe" in event:
            self._count(json.loads(event["probe"]))
        self._count(reply)
        if event.get("was_cut"):
            self.error = _cut_prompt(reply["usage"]["prompt_tokens"], event["prompt_chars"])
            return
        choice = reply["choices"][0]
        self.answer = str(choice["message"]["content"] or "").rpartition("</think>")[2]
        self.error = CUT_OFF if choice.get("finish_reason") == "length" else None

    def _count(self, reply: Event) -> None:
        usage = reply.get("usage") or {}
        tokens = _tokens(usage)
        self.model = reply.get("model") or self.model
        self.add_response(usage.get("cost"), self.model, tokens)
        self.unmetered = int(not tokens and not self.reported_usd)


def _tokens(usage: Event) -> Tokens:
    """OpenAI counts reasoning within `completion_tokens`. xAI and Gemini do not, but have it in the total."""
    prompt, completion, total = (int(amount(usage.get(f"{part}_tokens"))) for part in ("prompt", "completion", "total"))
    cached = int(amount((usage.get("prompt_tokens_details") or {}).get("cached_tokens")))
    reasoning = int(amount((usage.get("completion_tokens_details") or {}).get("reasoning_tokens")))
    if reasoning > completion:
        completion += reasoning
    return Tokens(prompt, max(completion, total - prompt)) - Tokens(cached) + Tokens(cache_read=cached)


def _cut_prompt(read_tokens: int, prompt_chars: int) -> Error:
    needed_tokens = max(prompt_chars // FEWEST_CHARS_PER_TOKEN, 2 * read_tokens) + MAX_LOCAL_TOKENS
    context_tokens = 1 << needed_tokens.bit_length()
    return Error(
        f"Ollama cut the prompt to {read_tokens:,} tokens, as its context is too small, so the answer is not used; "
        f"start Ollama with OLLAMA_CONTEXT_LENGTH={context_tokens}, or raise num_ctx if the model sets it",
        kind="rejected",
    )


KIND = Kind(OpenAIStream, ask)
