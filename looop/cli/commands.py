"""The commands, under their headings in the help. Listing them imports none of their code."""

from typing import NamedTuple


class Command(NamedTuple):
    module: str
    """Of this package. It has a function or a Typer app that is named as the command is."""
    summary: str
    """A command with none is not listed."""


COMMANDS = {
    "Start here": {
        "init": Command("init", "Make a profile, and find an agent CLI to decide with."),
        "repo": Command("repo", "List, add, check or remove repos."),
        "task": Command("task", "List, add, read, revise, land or drop tasks."),
        "up": Command("running", "Start the pulse in the background."),
        "inbox": Command("task", "Show all that needs you, until you have dealt with it."),
        "status": Command("status", "Show whether all is well. Exits 1 if not."),
        "journal": Command("journal", "Show what the loop has done, one line a move."),
        "asks": Command("asks", "Show the questions and actions that wait for you."),
        "down": Command("running", "Stop the pulse, and all that it started."),
    },
    "Looking": {
        "watch": Command("watch", "Show health, budget, workers, asks and the latest moves, live. Ctrl-C leaves."),
        "ui": Command("serving", "Serve a local page: review and land tasks, answer asks, and steer."),
        "why": Command("why", "Explain a move or a task; with no id, why the loop is idle now."),
        "cost": Command("cost", "Show spend by day, kind and runner, and what is left today."),
        "doctor": Command("doctor", "Check the settings, runner, sensors and state, with a fix for each failure."),
        "wait": Command(
            "wait", "Block until an ask or a trouble needs you, or a task comes into the inbox, and print it."
        ),
    },
    "Steering": {
        "goal": Command("policy", "List, show, write or archive goals."),
        "playbook": Command("policy", "Show or replace the PLAYBOOK, the decider's standing orders."),
        "config": Command("config", "Show or change the settings."),
        "sensor": Command("sensor", "List, add, write or try sensors."),
        "schedule": Command("schedule", "List, write or drop schedules, which wake the decider."),
        "notify": Command("notify", "Answer, approve and land from your phone."),
        "worker": Command("worker", "List, start, watch or stop workers."),
        "approve": Command("replies", "Let a parked action run, once and exactly as shown."),
        "deny": Command("replies", "Turn down an action that has yet to run, or dismiss a question."),
        "answer": Command("replies", "Answer a question."),
    },
    "Running": {
        "service": Command("service", "Run the pulse under systemd or launchd."),
        "node": Command("serving", "Run workers for a pulse on another machine, through Temporal."),
        "pulse": Command("running", "Run the loop in the foreground."),
        "tick": Command("running", "Make one pass, with no pulse running."),
        "pause": Command("running", "Make no more moves until `resume`. Sensors keep running."),
        "resume": Command("running", "Go on after `pause`, or after a runner's usage limit."),
        "wake": Command("running", "Ask for a decision now, even if nothing changed."),
    },
    "Governing": {
        "loop": Command("loop", "Closed loops: a goal, a scope, checks, reviewers and a way to stop."),
        "diff": Command(
            "history", "Show what a tick, or a person, changed in the policy; with no id, the latest change."
        ),
        "rollback": Command("history", "Put the policy back as it was just before ID, as a new commit."),
        "replay": Command(
            "replay",
            "Decide recorded worlds again, and show what differs. Nothing is carried out; the calls are paid for.",
        ),
        "snapshot": Command("snapshot", "List, show or verify the signed record of each decision."),
        "sign": Command("keys", "Sign the PLAYBOOK, rules, sensors and loops as they are now."),
        "mcp": Command("serving", "Serve MCP on stdio, so that your own agent can look at the loop and write goals."),
    },
    "For workers": {
        "ask": Command("inside", "Ask the person a question. This ends the worker's turn; the answer resumes it."),
        "give-up": Command(
            "inside",
            "Say that the task cannot be done. This ends the worker's turn, and the task fails with these words.",
        ),
        "told": Command("inside", "Print the messages sent to this worker since it last looked."),
        "claim": Command("inside", "Reserve a name until this worker frees it or ends. Exits 1 if another has it."),
        "unclaim": Command("inside", "Free a name that this worker has claimed."),
        "sense": Command("sense", ""),
    },
}
