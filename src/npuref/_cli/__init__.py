"""The npuref command. Exit status: 0 all right, 1 the kernel is wrong, 2 the call or its files are."""

from __future__ import annotations

import json
import signal
import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from types import FrameType

from .._base.errors import OpError
from .._files.tensor_files import FileError
from .arguments import UsageError, parse


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    # Being terminated unwinds as Ctrl-C does, so that children are ended and half-written files removed.
    stops = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    on_main = threading.current_thread() is threading.main_thread()
    stops = [stop for stop in stops if on_main and signal.getsignal(stop) == signal.SIG_DFL]
    for stop in stops:
        signal.signal(stop, _interrupt)
    try:
        args = parse(words)
        # Each command is imported when it is needed, so that `golden` does not wait for the testing kit.
        return int(import_module(f".{args.command}", __name__).run(args))
    except KeyboardInterrupt as stopped:
        print("npuref: interrupted", file=sys.stderr)
        return 128 + int(stopped.args[0] if stopped.args else signal.SIGINT)
    except (UsageError, FileError, OpError, MemoryError, OSError) as error:
        text = str(error) or "out of memory"
        if isinstance(error, OSError) and error.filename:
            text = f"{error.filename}: {error.strerror}"
        line = " ".join(text.splitlines())
        print(f"npuref: {line}", file=sys.stderr)
        if "--json" in words[: words.index("--") if "--" in words else None]:
            print(json.dumps({"ok": False, "error": line}))
        return 2
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_DFL)


def _interrupt(number: int, frame: FrameType | None) -> None:
    raise KeyboardInterrupt(number)
