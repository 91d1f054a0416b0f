"""Noticing that PyTorch ran an op on the CPU, because the device has no kernel for it.

PyTorch's own fallback can be seen each time that it copies the tensors. For torch_npu's other routes to the
CPU, and in a program, the only sign is a warning on stderr, once in a process. So this is the one place where
npuref must decide from a message's text.
"""

from __future__ import annotations

import os
import re
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from ..._base.errors import SetupError

#: Newer releases of torch_npu raise an error in place of the warning, if this is set when they start.
FORBID = {"TORCH_NPU_FALLBACK_CPU_DISABLE": "1"}

_WORDS = "will fall back to (?:run on the )?CPU"
_LONGEST_START = 300
_NOT_TESTED = "PyTorch ran an op on the CPU, so the device's kernel was not tested"


class RanOnTheCpu(SetupError):
    """The device's kernel was not what ran, so there is no verdict on it."""


class _Copies:
    """Counts the calls of aten::_to_cpu, which only the fallback makes, and does what that op does."""

    def __init__(self, torch: Any, device_type: str) -> None:
        self.count = 0
        with suppress(AttributeError, RuntimeError):  # if a release does not allow it, the warning is left
            if device_type not in ("cpu", "cuda"):  # which never fall back
                self._library = torch.library.Library("aten", "IMPL")  # in force for as long as it is kept
                self._library.impl("_to_cpu", self._to_cpu, torch._C._dispatch_key_for_device(device_type))

    def _to_cpu(self, tensors: Sequence[Any]) -> list[Any]:
        self.count += 1
        return [x.cpu() for x in tensors]


_copies_from = cache(_Copies)


@contextmanager
def refused_in_pytorch(torch: Any, device_type: str) -> Iterator[None]:
    copies = _copies_from(torch, device_type)
    before = copies.count
    yield
    if copies.count > before:
        raise RanOnTheCpu(f"{_NOT_TESTED}: the device has no kernel for an op that the function calls")


def refuse_in(printed: str) -> None:
    if match := re.search(_WORDS, printed):
        start = printed[: match.start()].rpartition("\n")[2][-_LONGEST_START:]
        raise RanOnTheCpu(f"{_NOT_TESTED}: {start}{match[0]}")


@contextmanager
def refused_in_warnings() -> Iterator[None]:
    """Whatever filter the kernel's module has set. Other warnings are shown as before."""
    caught: list[warnings.WarningMessage] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", f"(?s).*{_WORDS}")
            yield
    finally:
        for each in caught:
            refuse_in(str(each.message))
            warnings.showwarning(each.message, each.category, each.filename, each.lineno)


@contextmanager
def refused_on_stderr() -> Iterator[None]:
    """For a kernel in this process. What a child prints is read by `Process`."""
    with tempfile.TemporaryFile() as copy, open(os.dup(2), "wb") as stderr:
        os.dup2(copy.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)
            copy.seek(0)
            stderr.write(printed := copy.read())
            refuse_in(printed.decode(errors="replace"))
