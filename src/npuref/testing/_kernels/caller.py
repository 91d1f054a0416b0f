"""The side that touches a kernel's code. It imports little, since each worker must load it."""

from __future__ import annotations

import traceback
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..._base.dtypes import Array
from ..._base.tensors import Spec
from ..._ops.attributes import Attrs
from ..._ops.signature import Signature
from .._cases.memory import Placed
from .._report import Outcome


class Abilities(NamedTuple):
    """What a kernel turned out to be, once it was reached."""

    description: str
    #: Whether it fills outputs of ours, and whether those may have another dtype than the result.
    takes_outputs: bool = True
    takes_other_dtypes: bool = True
    #: Whether it gets memory, in which strides and stray writes show, and not files.
    takes_memory: bool = True
    #: Whether that is the host's own memory, so that an unreadable page can stop it.
    reads_host_memory: bool = False
    #: Whether the user gave the function itself, and not its name.
    is_an_object: bool = False
    has_phase_one: bool = False
    chip: str | None = None
    #: Dtypes that it gets only if the user names them.
    unusual_dtypes: tuple[str, ...] = ()
    #: Whether one launch runs many cases.
    runs_lists: bool = False
    #: What the summary must say about how it was reached.
    notes: tuple[str, ...] = ()


class KernelFailed(Exception):
    """The kernel gave no result. After a fatal failure, its process gets no other call."""

    def __init__(self, outcome: Outcome, cause: str, detail: str = "", is_fatal: bool = False) -> None:
        super().__init__(outcome, cause, detail, is_fatal)
        self.outcome, self.cause, self.detail, self.is_fatal = outcome, cause, detail or cause, is_fatal

    @classmethod
    def raised(cls, error: BaseException, outcome: Outcome = Outcome.RAISED) -> KernelFailed:
        frame, message = traceback.extract_tb(error.__traceback__)[-1], str(error).strip()
        words = f"the kernel raised {type(error).__name__}"
        cause = f"{words}: {message.splitlines()[0][:160]}" if message else words
        return cls(outcome, cause, f"{words}: {message[:2000]}\n  at {frame.filename}:{frame.lineno}")


class Request(NamedTuple):
    """All that a kernel's side needs to know about an op. Unlike an op, it can be sent to a worker."""

    api: str
    signature: Signature
    pass_out: bool | None


class Caller(ABC):
    """Lives in whichever process the kernel does."""

    abilities: Abilities

    @abstractmethod
    def call(self, memory: Array, tensors: Sequence[Placed], attrs: Attrs) -> Sequence[Any]:
        """Give the kernel the inputs and any outputs. Returns the results that are not those outputs."""

    def phase_one(self, specs: Sequence[Spec | None], attrs: Attrs) -> int:
        """The status for an invalid call."""
        raise NotImplementedError

    def close(self) -> None:  # noqa: B027
        """Free what was set up."""
