"""A disk that fails from a chosen write on."""

from looop.host import files


class Crash(BaseException):
    """The process died here. Every later write fails too, so no clean-up handler gets anything onto the disk."""


def break_disk(monkeypatch, after, error):
    """From the write numbered `after` on, every write fails. A failing append is torn. Returns the writes so far."""
    writes = []

    def failing(real):
        def write(path, *args, **options):
            writes.append(path)
            if len(writes) <= after:
                return real(path, *args, **options)
            if real.__name__ == "append" and len(writes) == after + 1:
                real(path, args[0][: len(args[0]) // 2])
            raise error

        return write

    for name in ("write", "append", "remove"):
        monkeypatch.setattr(files, name, failing(getattr(files, name)))
    return writes
