"""Printing, where a closed or full stream must not turn into a verdict."""

from __future__ import annotations

import errno
import os
import sys
from contextlib import suppress
from typing import TextIO


def say(text: str) -> None:
    _write(sys.stdout, "standard output", text)


def warn(text: str) -> None:
    with suppress(OSError):
        _write(sys.stderr, "standard error", text)


def _write(stream: TextIO | None, name: str, text: str) -> None:
    if stream is None:
        raise OSError(errno.EBADF, "it is closed", name)
    encoding = stream.encoding or "utf-8"  # which may lack a path's or a kernel's characters
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or Python would try again as it exits
        raise OSError(error.errno, error.strerror, name) from None
