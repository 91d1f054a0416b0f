"""Running the user's command so that nothing it starts outlives it."""

from __future__ import annotations

import os
import signal
import subprocess
import threading
from collections import deque
from contextlib import suppress

from .arguments import UsageError

_STDERR_LINES = 8
_LONGEST_LINE = 400


class Processes:
    def __init__(self, timeout: float) -> None:
        self.stopped = False
        self._timeout = timeout
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()

    def run(self, command: list[str]) -> tuple[str, list[str]]:
        """What went wrong, if anything, and the last lines of stderr."""
        with self._lock:
            if self.stopped:
                return "interrupted", []
            try:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.PIPE,
                    start_new_session=True,  # a group of its own, which can be ended as one
                )
            except OSError as error:
                raise UsageError(f"{command[0]}: cannot run it: {error.strerror}") from None
            self._running.add(process)
        # Only the end of stderr is held, however much a kernel prints.
        chunks: deque[bytes] = deque(maxlen=_STDERR_LINES)
        reader = threading.Thread(target=_drain, args=(process, chunks), daemon=True)
        reader.start()
        late = threading.Event()

        def expire() -> None:
            late.set()
            _kill(process)

        timer = threading.Timer(self._timeout, expire)
        timer.start()
        status = process.wait()
        timer.cancel()
        with self._lock:
            _kill(process)
            self._running.remove(process)
        reader.join(1)  # a daemon that left the group may hold the pipe open
        lines = [chunk.decode(errors="replace").rstrip() for chunk in chunks.copy()]
        if late.is_set():
            return f"the command timed out after {self._timeout:g} s", lines
        if status < 0:
            return f"the command crashed with signal {-status} ({signal.strsignal(-status)})", lines
        return f"the command exited with status {status}" if status else "", lines

    def stop(self) -> None:
        """End all that is running, and start nothing more."""
        with self._lock:
            self.stopped = True
            for process in self._running:
                _kill(process)


def _drain(process: subprocess.Popen[bytes], chunks: deque[bytes]) -> None:
    assert process.stderr
    with process.stderr as pipe:
        while chunk := pipe.readline(_LONGEST_LINE):
            chunks.append(chunk)


def _kill(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
