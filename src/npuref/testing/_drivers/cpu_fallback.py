"""Noticing that PyTorch ran an op on the CPU, because the device has no kernel for it.

torch_npu's only sign of this is a warning, once in a process, which its C++ code prints on stderr. So this
is the one place where npuref must decide from a message's text.
"""

from __future__ import annotations

import os
import re
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from ..._base.errors import SetupError

#: Newer releases of torch_npu raise an error in place of the warning, if this is set when they start.
FORBID = {"TORCH_NPU_FALLBACK_CPU_DISABLE": "1"}

_WORDS = "will fall back to (?:run on the )?CPU"
_LONGEST_START = 300


class RanOnTheCpu(SetupError):
    """The device's kernel was not what ran, so there is no verdict on it."""


def refuse_in(printed: str) -> None:
    if match := re.search(_WORDS, printed):
        start = printed[: match.start()].rpartition("\n")[2][-_LONGEST_START:]
        raise RanOnTheCpu(
            f"PyTorch ran an op on the CPU, so the device's kernel was not tested: {start}{match[0]}"
        )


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
