"""The entry point. It sets the process up before it loads anything else."""

import atexit
import gc
import io
import os
import sys

SPARED_OBJECTS = 100_000
"""A quick command makes up to 80,000, on a large profile. More would let a long one gather megabytes of garbage."""


def _put_off_collecting_garbage() -> None:
    """What imports make lives to the end. A quick command is over before the first collection; later ones are usual."""
    usual = gc.get_threshold()

    def back_to_usual(*_: object) -> None:
        gc.set_threshold(*usual)
        gc.callbacks.remove(back_to_usual)

    gc.set_threshold(SPARED_OBJECTS)
    gc.callbacks.append(back_to_usual)
    atexit.register(gc.freeze)  # Or Python would go through them all as it exits.


def main() -> None:
    if sys.getfilesystemencoding() != "utf-8":  # Names of goals and sensors are UTF-8, whatever the locale.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    _put_off_collecting_garbage()
    _run()


def _run() -> None:
    from looop.cli.app import app
    from looop.cli.console import complain
    from looop.model.errors import LooopError, cause_of

    try:
        app(prog_name="looop")
    except (LooopError, OSError) as error:
        complain(cause_of(error))
        sys.exit(error.exit_code if isinstance(error, LooopError) else 1)
