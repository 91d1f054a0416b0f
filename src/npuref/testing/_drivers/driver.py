"""The one interface behind which each way of reaching a kernel stands."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Union

from ..._ops.op import Op
from ..._ops.signature import Attrs
from .._case import Case
from .._invalid import InvalidCase
from .._report import Report

AnyCase = Union[Case, InvalidCase]

DEFAULT_TIMEOUT = 300.0


@dataclass(frozen=True)
class Settings:
    #: The op's options, and `exact`.
    judging: Attrs = field(default_factory=dict)
    #: None leaves it to the kernel's signature.
    pass_out: bool | None = None
    #: Seconds for a case.
    timeout: float = DEFAULT_TIMEOUT
    #: Set when the run is over, so that a driver in another thread stops waiting.
    stop: threading.Event = field(default_factory=threading.Event, compare=False)


class Abilities(NamedTuple):
    """What a kernel turned out to be, once it was reached."""

    description: str
    #: Whether it fills outputs of ours, and whether those may have another dtype than the result.
    takes_outputs: bool = True
    casts_outputs: bool = True
    #: Whether it gets memory, in which strides and stray writes show, and not files.
    takes_memory: bool = True
    #: Whether that is the host's own memory, so that an unreadable page can stop it.
    reads_host_memory: bool = False
    has_phase_one: bool = False
    chip: str | None = None
    #: Dtypes that it gets only if the user names them.
    unusual_dtypes: tuple[str, ...] = ()
    #: Whether one launch runs many cases.
    runs_lists: bool = False
    #: What the summary must say about how it was reached.
    notes: tuple[str, ...] = ()


OF_A_PROGRAM = Abilities("a program", casts_outputs=False, takes_memory=False)


class Driver(ABC):
    abilities: Abilities
    #: Called before each start of a program, and each call of any other kernel. It may raise to stop that.
    before_launch: Callable[[], None] = staticmethod(lambda: None)

    @abstractmethod
    def run(self, cases: Sequence[AnyCase]) -> Generator[Report, None, None]:
        """A report for each case, in order."""

    def forget(self) -> None:  # noqa: B027
        """Make the kernel lose what it has kept from earlier calls, if that is possible."""

    def close(self) -> None:
        self.forget()


class Kernel(ABC):
    """A kernel that is not yet running. Its repr is Python source that gives it again."""

    @abstractmethod
    def start(self, op: Op, settings: Settings, job: int = 0) -> Driver:
        """Each job has a driver of its own. Raises SetupError if the kernel cannot be reached."""
