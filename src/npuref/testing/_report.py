"""What a verdict on one call says."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

from ._clues import Clues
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
    #: What was seen. `text` adds all else that is known.
    lines: str
    #: The facts or confirmed mistakes behind the failure, or else its kind. Empty if `ok`.
    causes: tuple[str, ...] = ()
    #: Wrong elements in all outputs, and the elements that they have.
    mismatches: int = 0
    total: int = 0
    clues: Clues = field(default=Clues(), repr=False)
    #: The facts and mistakes that the text names, and the mistakes of which it only says that they fit.
    explained_by: tuple[str, ...] = ()
    fits: tuple[str, ...] = ()
    #: The output that has the first wrong element, and its index there.
    first_wrong: tuple[str, tuple[int, ...]] | None = None
    #: Lines of the text that a smaller case may not show: how the wrong elements lie, and other facts.
    pattern: str = ""
    insights: tuple[str, ...] = ()
    #: For each output that is wrong: its name, and the share of wrong elements in each of some equal parts.
    pictures: tuple[tuple[str, tuple[float, ...]], ...] = ()
    #: Lines of the text: the inputs of a small call, and what was learnt later.
    inputs: tuple[str, ...] = ()
    remarks: tuple[str, ...] = ()
    #: With each of these stated, the call would pass or be left out.
    limits: tuple[Limit, ...] = ()

    @property
    def ok(self) -> bool:
        return self.outcome is Outcome.PASSED

    @property
    def text(self) -> str:
        insights = [line for line in self.insights if line not in self.explained_by]
        said = [*self.inputs, *self._explanations(), *insights, *self.remarks, *map(advice, self.limits)]
        return "\n  ".join([self.lines, *said])

    def _explanations(self) -> Iterator[str]:
        names = [name for name in (*self.explained_by, *self.fits) if self.clues.explained_by(name)]
        for name in names:
            line = name if name in self.explained_by else f"this fits: {name.removeprefix('this is ')}"
            if self.clues.unexplained_by([name]):
                first = min(share.first for share in self.clues.shares if name in share.names)
                count = counted(self.clues.explained_by(name), "element")
                line += f" ({count}, the first at {list(first[1])})"
            yield line
        if names and (rest := self.clues.unexplained_by(names)):
            first = min(share.first for share in rest)
            yield f"no known cause fits the others, the first at {list(first[1])}"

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
        return replace(self, remarks=(*self.remarks, *map(printable, lines)))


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
