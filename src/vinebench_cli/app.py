"""Builds and runs a Typer command line in the way that all our entry points share."""

import errno
import io
import os
import signal
import sys
import tempfile
from types import FrameType

import typer

from vinebench.errors import UserError

_SIGNALLED = 128
"""A shell reports a program that a signal ended as this number plus the signal's."""
_FULL_DISK = (os.strerror(errno.ENOSPC), os.strerror(errno.EDQUOT), "No usable temporary directory")


def new_app() -> typer.Typer:
    return typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


def launch(app: typer.Typer) -> None:
    """Runs a command line. A mistake of the user's, or a full disk, ends it with one message and status 2.

    SIGTERM, which Slurm and Kubernetes send, stops it as Ctrl-C does, with the same clean-up.
    """
    terminated = False

    def terminate(number: int, frame: FrameType | None) -> None:
        nonlocal terminated
        if (
            not terminated
        ):  # A scheduler may signal both the process and its group. That must not cut the clean-up short.
            terminated = True
            raise KeyboardInterrupt

    signal.signal(signal.SIGTERM, terminate)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # Names may hold any character, whatever the locale.
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app()
    except (SystemExit, KeyboardInterrupt):
        if terminated:
            sys.exit(_SIGNALLED + signal.SIGTERM)
        raise
    except Exception as error:
        if (message := str(error) if isinstance(error, UserError) else _full_disk_message(error)) is None:
            raise
        print(f"Error: {message}", file=sys.stderr)
        sys.exit(2)


def _full_disk_message(error: BaseException | None) -> str | None:
    """Looks through an error and its causes for a full disk. Compiled libraries report one only in their text."""
    while error:
        if cause := next((words for words in _FULL_DISK if words in str(error)), None):
            where = f" for {error.filename}" if isinstance(error, OSError) and error.filename else ""
            scratch = tempfile.tempdir or os.environ.get("TMPDIR", "/tmp")
            return (
                f"A disk is full{where}: {cause}. Temporary files go to {scratch}. Free some space, or set TMPDIR to "
                "a folder that has more, and run the command again."
            )
        error = error.__cause__ or error.__context__
    return None
