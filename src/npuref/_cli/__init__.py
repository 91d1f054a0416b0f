"""The npuref command. Exit status: 0 all right, 1 the kernel is wrong, 2 there is no verdict."""

from __future__ import annotations

import json
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

from .._base.errors import FileError, OpError, SetupError
from .._base.printing import say, warn
from .arguments import parse
from .flag_files import expanded
from .interrupts import interrupt_on_signals
from .reports import ReportFiles
from .usage import UsageError


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    wants_json = "--json" in words[: words.index("--") if "--" in words else None]
    interrupts = interrupt_on_signals()
    all_words: list[str] = []  # as far as the flag files could be read
    try:
        for word in expanded(words):
            all_words.append(word)
        args = parse(all_words)
        args.report_files = ReportFiles(all_words, words)
        wants_json = getattr(args, "json", False)
        # Each command is imported when it is needed, so that `golden` does not wait for the testing kit.
        return int(import_module(f".{args.command}", __name__).run(args))
    except KeyboardInterrupt as stopped:
        ReportFiles(all_words, words).remove_the_old()
        warn("npuref: interrupted")
        return 128 + int(stopped.args[0] if stopped.args else signal.SIGINT)
    except Exception as error:  # Python's own status for a traceback is 1, which would blame the kernel
        ReportFiles(all_words, words).remove_the_old()
        line = " ".join(_describe(error).splitlines())
        warn(f"npuref: {line}")
        if wants_json:
            with suppress(OSError):
                say(json.dumps({"ok": False, "error": line}))
        if os.environ.get("NPUREF_TRACEBACK"):
            raise
        return 2
    finally:
        if argv is not None:  # the process goes on
            interrupts.close()


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, (UsageError, FileError, OpError, SetupError, OSError, MemoryError)):
        return str(error) or "out of memory"
    return f"{type(error).__name__}: {error} (a fault of npuref or of this machine, not of the kernel)"
