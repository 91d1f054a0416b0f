"""Being terminated unwinds as Ctrl-C does, so that children are ended and the user's files put back."""

from __future__ import annotations

import os
import signal
import sys
import threading
from contextlib import ExitStack
from types import FrameType
from typing import Any

from .._base.signals import ENDING_SIGNALS

_SECONDS_FOR_A_FINALIZER = 0.05


def interrupt_on_signals() -> ExitStack:
    """Only the first signal counts, since another would break off the cleaning up. Closing undoes this."""
    is_stopping, earlier_hook, undo = False, sys.unraisablehook, ExitStack()

    def interrupt(number: int, frame: FrameType | None) -> None:
        nonlocal is_stopping
        if not is_stopping:
            is_stopping = True
            raise KeyboardInterrupt(number)

    def send_again(dropped: Any) -> None:
        """Python drops an exception that is raised in a finalizer."""
        nonlocal is_stopping
        if isinstance(dropped.exc_value, KeyboardInterrupt):
            threading.Timer(_SECONDS_FOR_A_FINALIZER, os.kill, (os.getpid(), *dropped.exc_value.args)).start()
            is_stopping = False
        else:
            earlier_hook(dropped)

    if threading.current_thread() is threading.main_thread():
        sys.unraisablehook = send_again
        undo.callback(setattr, sys, "unraisablehook", earlier_hook)
        for number in ENDING_SIGNALS:
            if signal.getsignal(number) in (signal.SIG_DFL, signal.default_int_handler):
                undo.callback(signal.signal, number, signal.signal(number, interrupt))
    return undo
