"""Ending a run early, without breaking off a step that must be whole."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from types import FrameType
from typing import Any

from ..._base.signals import ENDING_SIGNALS


class Stop:
    """Asks all jobs to end. Unlike an Event it has no lock, so a signal handler may set it."""

    is_set = False


class Stopped(Exception):
    """The run ended while this thread was waiting."""


@contextmanager
def uninterrupted(stop: Stop) -> Iterator[None]:
    """What a signal handler raises, as on Ctrl-C, sets `stop` at once and is raised at the end.

    Threads, futures and subprocesses need this too. They may keep a lock if they are interrupted, and
    whoever then waits for them waits forever.
    """
    raised: list[BaseException] = []

    def hold_back(handler: Callable[..., Any], number: int, frame: FrameType | None) -> None:
        try:
            handler(number, frame)
        except BaseException as error:
            raised.append(error)
            stop.is_set = True

    try:
        with ExitStack() as stack:
            for number in ENDING_SIGNALS if threading.current_thread() is threading.main_thread() else ():
                if callable(handler := signal.getsignal(number)):
                    stack.callback(signal.signal, number, handler)
                    signal.signal(number, partial(hold_back, handler))
            yield
    finally:
        if raised:
            raise raised[0] from None
