"""Taking turns at a path, among jobs and among runs."""

from __future__ import annotations

import fcntl
import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from ..stopping import Stop, Stopped

# Not the user's TMPDIR, since all runs must agree on it.
_LOCKS = Path("/tmp")
_POLL_SECONDS = 0.005


@contextmanager
def turn_at(paths: Iterable[Path], stop: Stop) -> Iterator[None]:
    with ExitStack() as stack:
        for path in sorted(set(paths)):  # in one order, so that no two wait for each other
            stack.enter_context(_turn(path, stop))
        yield


def try_lock(stream: IO[bytes]) -> bool:
    """The system takes such a lock away when its owner ends, however that happens."""
    try:
        fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return os.fstat(stream.fileno()).st_nlink > 0  # its last owner may have removed it meanwhile


def pause(stop: Stop) -> None:
    time.sleep(_POLL_SECONDS)
    if stop.is_set:
        raise Stopped


@contextmanager
def _turn(path: Path, stop: Stop) -> Iterator[None]:
    lock = _LOCKS / f".npuref-{hashlib.sha256(bytes(path)).hexdigest()[:32]}.lock"
    while True:
        with open(os.open(lock, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644), "rb") as stream:
            if try_lock(stream):
                try:
                    yield
                finally:
                    with suppress(OSError):
                        lock.unlink()
                return
        pause(stop)
