"""Keeping our arithmetic right when a kernel has changed how this thread's CPU rounds.

A library built with fast-math turns on the flushing of subnormals, and a kernel may leave another rounding
mode behind. A golden or a case must not inherit either.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])

_TINY = sys.float_info.min
_FE_DFL_ENV = ctypes.c_void_p(-1)  # in glibc and musl, on every CPU


def _is_default() -> bool:
    return _TINY / 2 > 0 and 1 + _TINY == 1 == 1 - _TINY


def in_default_float_mode(function: Function) -> Function:
    """Run `function` with IEEE 754's defaults, and put the caller's mode back. New threads inherit them."""

    @wraps(function)
    def wrapper(*args: Any, **keywords: Any) -> Any:
        if _is_default():
            return function(*args, **keywords)
        if not sys.platform.startswith("linux"):
            raise OSError("the CPU flushes subnormals or does not round to nearest, so no result is safe")
        libm, callers_mode = ctypes.CDLL(None), ctypes.create_string_buffer(128)
        libm.fegetenv(callers_mode)
        libm.fesetenv(_FE_DFL_ENV)
        try:
            return function(*args, **keywords)
        finally:
            libm.fesetenv(callers_mode)

    return cast(Function, wrapper)
