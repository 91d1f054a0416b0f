"""A child process that cannot outlive us, and of whose output only the end is kept."""

from __future__ import annotations

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

from ..._base.errors import SetupError
from .._report import Outcome
from . import cpu_fallback
from .stopping import Stop, Stopped, uninterrupted

_LINES_SHOWN = 8
_LONGEST_LINE = 400
# A signal may go to another thread, and only shows in this one once it stops waiting.
_POLL_SECONDS = 0.05
# Its input closes when we end, even by kill -9. Unlike a thread in the child, it needs nothing from a
# child that hangs.
_WATCHDOG = 'read group && { read never; kill -s KILL -- "-$group"; echo; }'


class Process:
    def __init__(
        self, command: Sequence[str], stop: Stop, record: IO[bytes] | None = None, **options: Any
    ) -> None:
        """If we are killed, `record` stays open until the child is too, and then gets an empty line."""
        self._stop = stop
        self._fallback: SetupError | None = None
        with uninterrupted(stop):  # until the watchdog knows the child
            self._child, self._watchdog = _started(command, record, options)
        self._printed = {"stdout": b"", "stderr": b""}
        self._selector = selectors.DefaultSelector()
        for name in self._printed:
            self._selector.register(getattr(self._child, name), selectors.EVENT_READ, name)

    def watch(self, channel: Any) -> None:
        """From now on, `wait` also ends when there is something to read here."""
        self._selector.register(channel, selectors.EVENT_READ)

    def hang_up(self, channel: Any) -> None:
        self._selector.unregister(channel)
        channel.close()

    def wait(self, seconds: float) -> bool:
        """False if the time runs out before the process ends or its channel speaks."""
        deadline = time.monotonic() + seconds
        while not self._read(min(_POLL_SECONDS, seconds)) and not self._has_ended(0):
            if self._stop.is_set:
                raise Stopped
            if time.monotonic() > deadline:
                return False
        return True

    def _has_ended(self, seconds: float) -> bool:
        with uninterrupted(self._stop), suppress(subprocess.TimeoutExpired):
            self._child.wait(seconds)
        return self._child.returncode is not None

    def _read(self, seconds: float) -> bool:
        """Take in what was printed, and say whether the channel has something."""
        if not self._selector.get_map():
            self._has_ended(seconds)
            return False
        events = self._selector.select(seconds)
        for key, _ in events:
            if key.data and (chunk := os.read(key.fd, 1 << 16)):
                self._take_in(key.data, self._printed[key.data] + chunk)
            elif key.data:
                self._selector.unregister(key.fileobj)
        return any(key.data is None for key, _ in events)

    def _take_in(self, name: str, printed: bytes) -> None:
        self._printed[name] = printed[-_LINES_SHOWN * _LONGEST_LINE :]
        try:
            cpu_fallback.refuse_in(printed.decode(errors="replace"))
        except SetupError as error:
            self._fallback = error

    def refuse_a_cpu_fallback(self) -> None:
        self._read(0)
        if self._fallback:
            raise self._fallback

    def last_words(self) -> list[str]:
        """The end of what it printed since this was last asked."""
        lines = [
            f"{name}: {line.rstrip()[:_LONGEST_LINE]}"
            for name, printed in self._printed.items()
            for line in printed.decode(errors="replace").splitlines()[-_LINES_SHOWN:]
        ]
        self._printed = dict.fromkeys(self._printed, b"")
        return lines

    def end(self) -> int:
        """Kill what is left of its group. Gives its status, which is negative for a signal."""
        with uninterrupted(self._stop), self._child:
            _kill_the_group(self._child)
            self._watchdog.kill()
            self._watchdog.communicate()
            for _ in range(2):  # a pipe holds one chunk, and then its end
                self._read(0)
            self._selector.close()
            return self._child.wait()


def _started(
    command: Sequence[str], record: IO[bytes] | None, options: dict[str, Any]
) -> tuple[subprocess.Popen[bytes], subprocess.Popen[bytes]]:
    """The child and its watchdog, or else neither."""
    # A session of its own makes a group that can be ended as one, and that Ctrl-C does not reach.
    apart: dict[str, Any] = {"start_new_session": True, "bufsize": 0}
    pipe, null = subprocess.PIPE, subprocess.DEVNULL
    watchdog = subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG], stdin=pipe, stdout=record or null, stderr=null, **apart
    )
    assert watchdog.stdin
    if record:  # so that it stays locked even if we are killed before the watchdog knows the child
        options = {**options, "pass_fds": [record.fileno()]}
    try:
        child = subprocess.Popen(command, stdin=null, stdout=pipe, stderr=pipe, **apart, **options)
    except OSError as error:
        watchdog.communicate()
        raise SetupError(f"{command[0]}: cannot run it: {error.strerror}") from None
    try:
        watchdog.stdin.write(b"%d\n" % child.pid)
    except BrokenPipeError:  # a signal to our group has hit it before it had left that
        with child, watchdog:
            _kill_the_group(child)
        raise SetupError(f"{command[0]}: its start was interrupted") from None
    return child, watchdog


def _kill_the_group(leader: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader.pid, signal.SIGKILL)


def require_posix(what: str) -> None:
    if not hasattr(os, "killpg"):
        raise SetupError(f"{what} needs a POSIX system, such as Linux; here, pass a function to run_suite")


def describe_exit(status: int) -> tuple[Outcome, str]:
    if status >= 0:
        return Outcome.GAVE_UP, f"exited with status {status}"
    outcome = Outcome.BAD_ADDRESS if -status in (signal.SIGSEGV, signal.SIGBUS) else Outcome.CRASHED
    return outcome, f"crashed with signal {-status} ({signal.strsignal(-status)})"
