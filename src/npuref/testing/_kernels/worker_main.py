"""The worker's own side: it makes the caller, and answers until its channel closes."""

from __future__ import annotations

import ctypes
import mmap
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from ..._base.dtypes import Array
from ..._base.errors import OpError, SetupError
from ..._base.tensors import Spec, as_array, round_up
from ..._ops.attributes import Attrs
from .._cases.memory import READABLE_BYTES, Placed
from .._report import Outcome
from .caller import Caller, KernelFailed

_NO_ACCESS = 0


def main() -> None:
    channel_number, memory_number = map(int, sys.argv[1:3])
    del sys.argv[1:]  # a user's file may read them
    os.set_inheritable(channel_number, False)
    channel = Connection(channel_number)
    make, request = channel.recv()
    try:
        caller: Caller = make(request)
    except SetupError as error:
        channel.send(error)
        return
    channel.send(caller.abilities)
    with suppress(EOFError, ConnectionError):
        while True:
            name, *args = channel.recv()
            try:
                answer = _call(caller, memory_number, *args) if name == "call" else caller.phase_one(*args)
            except (KernelFailed, SetupError) as error:
                answer = error
            except Exception as error:  # ours, and so no verdict
                answer = SetupError(f"the worker failed: {type(error).__name__}: {error}")
            channel.send(answer)
    caller.close()
    os._exit(0)  # a thread that the kernel left running must not keep us


@lru_cache(maxsize=1)
def _mapped(file: int, size: int) -> Array:
    return np.frombuffer(mmap.mmap(file, size), np.uint8)


def _call(
    caller: Caller,
    file: int,
    size: int,
    used: int,
    tensors: Sequence[Placed],
    attrs: Attrs,
    may_read_fences: bool,
) -> Any:
    """For each result that the kernel returns: its spec, and where in the memory it has been put."""
    memory, returned = _mapped(file, size), []
    with _fences(memory, tensors, mmap.PROT_READ if may_read_fences else _NO_ACCESS):
        results = caller.call(memory, tensors, attrs)
    for result in results:
        try:
            x = as_array("kernel", "the result", result)
        except OpError as error:
            raise KernelFailed(Outcome.WRONG_FORM, "an output is not a tensor", error.detail) from None
        # What does not fit has the wrong shape or dtype, so its data would never be read.
        fits = used + x.nbytes <= size and not x.dtype.hasobject and x.itemsize > 0
        if fits:
            memory[used : used + x.nbytes].view(x.dtype).reshape(x.shape)[...] = x
        returned.append((Spec(x.dtype, x.shape), used if fits else None))
        used = round_up(used + x.nbytes * fits, READABLE_BYTES)
    return returned


@contextmanager
def _fences(memory: Array, tensors: Sequence[Placed], access: int) -> Iterator[None]:
    pages = [memory.ctypes.data + tensor.end_byte for tensor in tensors if tensor.is_fenced]
    _protect(pages, access)
    try:
        yield
    finally:
        _protect(pages, mmap.PROT_READ | mmap.PROT_WRITE)


def _protect(pages: Sequence[int], access: int) -> None:
    for page in pages:
        if ctypes.CDLL(None).mprotect(ctypes.c_void_p(page), ctypes.c_size_t(mmap.PAGESIZE), access):
            raise SetupError("mprotect failed, so a read past an input would not show")
