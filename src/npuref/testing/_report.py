"""What a verdict on one call says."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

from ._options import as_flags

#: The causes of a failure whose outputs have the right form, when no fault can be named.
WRONG_VALUES = "wrong values"
#: An option by its name, and a value for it.
Limit = tuple[str, Any]

# A terminal would obey some of these, and XML and UTF-8 have no way to hold the others.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


class Outcome(Enum):
    PASSED = auto()
    WRONG_VALUES = auto()
    #: An output is missing, or has the wrong dtype or shape.
    WRONG_FORM = auto()
    #: For an invalid call.
    WRONG_STATUS = auto()
    #: The kernel changed or read what it must leave alone.
    TRESPASSED = auto()
    OLD_OUTPUT = auto()
    RAISED = auto()
    #: The kernel did not take the arguments, so none of its own code ran.
    NOT_ENTERED = auto()
    #: It gave a status that is not success, or it exited.
    GAVE_UP = auto()
    CRASHED = auto()
    #: A crash on an address that it may not touch.
    BAD_ADDRESS = auto()
    TIMED_OUT = auto()


@dataclass(frozen=True)
class Report:
    outcome: Outcome
    #: What was seen. `text` adds the guesses and the limits.
    lines: str
    #: The faults that the evidence names, or else the kind of failure. Empty if `ok`.
    causes: tuple[str, ...] = ()
    #: Wrong elements in all outputs, and the elements that they have.
    mismatches: int = 0
    total: int = 0
    #: Faults that fit all wrong elements, although the evidence may be too little to name them.
    suspects: frozenset[str] = frozenset()
    #: The output that has the first wrong element, and its index there.
    first_wrong: tuple[str, tuple[int, ...]] | None = None
    #: Lines of the text that a smaller case may not show: how the wrong elements lie, and what that suggests.
    pattern: str = ""
    insights: tuple[str, ...] = ()
    #: For each output that is wrong: its name, and the share of wrong elements in each of some equal parts.
    pictures: tuple[tuple[str, tuple[float, ...]], ...] = ()
    #: What the whole output fits, although that is too little to name a cause.
    guesses: tuple[str, ...] = ()
    #: Each would leave such a call out.
    limits: tuple[Limit, ...] = ()

    @property
    def ok(self) -> bool:
        return self.outcome is Outcome.PASSED

    @property
    def text(self) -> str:
        return "\n  ".join([self.lines, *self.guesses, *map(advice, self.limits)])

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self.text

    @property
    def cause(self) -> str:
        return "; and ".join(self.causes)

    def require(self) -> None:
        __tracebackhide__ = True
        if not self.ok:
            raise AssertionError(self.text)

    def with_lines(self, *lines: str) -> Report:
        return replace(self, lines="\n  ".join([self.lines, *map(printable, lines)]))


def failure(outcome: Outcome, title: str, cause: str, detail: str = "") -> Report:
    return Report(outcome, printable(f"{title}: {detail or cause}"), (printable(cause),))


def advice(limit: Limit) -> str:
    name, value = limit
    (flag,) = as_flags({"dtype" if name == "dtypes" else name: value}, {}, " ")
    return f"if the kernel need not take such calls, state the limit: {name}={value!r}, or {flag}"


def printable(text: str) -> str:
    """A kernel may print anything."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
