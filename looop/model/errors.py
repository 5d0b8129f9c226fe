"""Errors that a user can cause. Each carries its exit code, and its message is all that the user sees."""


class LooopError(Exception):
    exit_code = 1


class BadInput(LooopError):
    """A file or argument that cannot be used. The message names it, and the cause."""

    exit_code = 2


class Refused(LooopError):
    """A well-formed action or request that looop will not carry out."""


class Unanswered(LooopError):
    """A request that is still waiting for the writer."""


class RepoTrouble(LooopError):
    """No work on a repo can go on until a person mends it."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.fix = fix


class Halt(LooopError):
    """Nothing may be decided or done until a person mends what the message names."""


def cause_of(error: BaseException) -> str:
    """One line about an error, for a person."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error) if isinstance(error, LooopError) else f"{type(error).__name__}: {error}"
