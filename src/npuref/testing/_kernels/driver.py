"""The one interface behind which each way of reaching a kernel stands."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Union

from ..._base.errors import OpError, Rule
from ..._base.validation import is_integer
from ..._ops.attributes import Attrs
from ..._ops.op import Op
from .._cases.case import Case
from .._cases.invalid import InvalidCase
from .._files.failed_outputs import FailedOutputs
from .._options import flag, option, refuse_the_rest, taken_from
from .._report import Report
from .caller import Abilities
from .stopping import Stop

AnyCase = Union[Case, InvalidCase]

DEFAULT_TIMEOUT = 300.0


def _seconds(op: str, name: str, given: Any) -> float:
    if not ((is_integer(given) or isinstance(given, float)) and 0 < given < 1e9):
        raise OpError(op, Rule.ARGUMENT, f"{name}={given!r} must be finite and above 0")
    return float(given)


@dataclass(frozen=True)
class Settings:
    """How one case is run and judged."""

    timeout: float = option(DEFAULT_TIMEOUT, _seconds, "for each case (default: 300)", float, "SECONDS")
    exact: bool = option(False, flag, "demand the golden's own position among ties", None)
    #: None leaves it to the kernel's signature.
    pass_out: bool | None = option(None, flag)
    #: The op's own options.
    of_the_op: Attrs = field(default_factory=dict)
    #: Takes the outputs of failing cases, if the run is to be kept.
    failed_outputs: FailedOutputs | None = None
    #: Set when the run is over, so that a driver in another thread stops waiting.
    stop: Stop = field(default_factory=Stop, compare=False)

    @classmethod
    def of(cls, op: Op, given: dict[str, Any]) -> Settings:
        """From the last options that are left in `given`."""
        of_the_op = {name: given.pop(name) for name in op.signature.options if name in given}
        settings = replace(taken_from(given, cls, op.name), of_the_op=of_the_op)
        refuse_the_rest(given, op.name)
        return settings

    @property
    def judging(self) -> dict[str, Any]:
        """What changes the verdict."""
        return {**self.of_the_op, **({"exact": True} if self.exact else {})}


OF_A_PROGRAM = Abilities("a program", takes_other_dtypes=False, takes_memory=False)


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
    """A kernel that is not yet running."""

    def __repr__(self) -> str:
        return self.source(0)

    @abstractmethod
    def source(self, job: int) -> str:
        """Python that gives this kernel again, on the device of that job."""

    @abstractmethod
    def device(self, job: int) -> str | None:
        """None if the kernel is not told of any."""

    @abstractmethod
    def start(self, op: Op, settings: Settings, job: int = 0) -> Driver:
        """Each job has a driver of its own. Raises SetupError if the kernel cannot be reached."""
