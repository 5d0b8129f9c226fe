"""The pi coding agent."""

from looop.runners.base import (
    CUT_OFF,
    Error,
    Event,
    Home,
    Invocation,
    Kind,
    Launch,
    Question,
    Stream,
    Workplace,
    tokens_in,
)

_USAGE = ("input", "output", "cacheRead", "cacheWrite")
_PLAIN = ("--no-extensions", "--no-mcp", "--no-skills", "--no-prompt-templates", "--no-context-files", "--no-approve")


def ask(launch: Launch, question: Question) -> Invocation:
    argv = launch.command(
        *("-p", "--mode", "json", *_PLAIN, "--no-tools", "--no-session"),
        *(*launch.model("--model"), "--thinking", "low", "--system-prompt", question.system),
    )
    return Invocation(argv, question.prompt)


def work(launch: Launch, _place: Workplace) -> Invocation:
    argv = launch.command("-p", "--mode", "json", *_PLAIN, *launch.model("--model"))
    return Invocation(argv, env={"PI_OFFLINE": "1", "PI_TELEMETRY": "0"})


class PiStream(Stream):
    """pi exits 0 after an API error, and repeats each usage in several events; only `message_end` counts."""

    def on_event(self, event: Event) -> None:
        match event:
            case {"type": "session", "id": str(session)}:
                self.session = session
            case {"type": "message_update", "usage": usage}:
                self.unpriced["in flight"] = (self.model, tokens_in(usage, *_USAGE))
            case {"type": "message_start", "message": {"role": "assistant"} as message}:
                self.model = message.get("model", self.model)
            case {"type": "message_end", "message": {"role": "assistant"} as message}:
                self._on_message(message)
            case {"type": "tool_execution_start"}:
                self.say_tool(event["toolName"], event["args"])
            case {"type": "tool_execution_end"}:
                self.say_result(event["result"]["content"])
            case {"type": "agent_settled"}:
                self.finished = True

    def _on_message(self, message: Event) -> None:
        usage = message.get("usage", {})
        self.unpriced.pop("in flight", None)
        self.model = message.get("model", self.model)
        self.add_response(usage.get("cost", {}).get("total"), self.model, tokens_in(usage, *_USAGE))
        self.answer = "".join(block["text"] for block in message.get("content", []) if block["type"] == "text")
        self.say(self.answer)
        match message.get("stopReason"):
            case "error" | "aborted":
                self.error = Error(str(message.get("errorMessage", "aborted")))
            case "length":
                self.error = CUT_OFF
            case _:
                self.error = None


KIND = Kind(
    PiStream,
    ask,
    work,
    resume=lambda session: ["--session", session],
    home=Home(
        ".pi/agent",
        "auth.json",
        "PI_CODING_AGENT_DIR",
        {"models.json": None, "settings.json": ("defaultProvider", "defaultModel", "defaultThinkingLevel")},
    ),
    providers=("anthropic", "openai", "google", "openrouter"),
    variables=("PI_CODING_AGENT_DIR",),
)
