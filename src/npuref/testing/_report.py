"""What a verdict on one call says."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

#: The causes of a failure whose outputs have the right form, when no fault can be named.
WRONG_VALUES = "wrong values"
TIMED_OUT = "timed out"
STATE_THE_LIMIT = "if the kernel need not take such calls, state the limit: "

# A terminal would obey some of these, and XML and UTF-8 have no way to hold the others.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Report:
    ok: bool
    text: str
    #: The faults that the evidence names, or else the kind of failure. Empty if `ok`.
    causes: tuple[str, ...] = ()
    #: Wrong elements in all outputs, and the elements that they have.
    mismatches: int = 0
    total: int = 0
    #: Faults that fit all wrong elements, although the evidence may be too little to name them.
    suspects: frozenset[str] = frozenset()
    #: The flat position of the first wrong element.
    first_wrong: int | None = None
    #: Lines of the text that a smaller case may not show: how the wrong elements lie, and what that suggests.
    pattern: str = ""
    insights: tuple[str, ...] = ()
    #: For each output that is wrong: its name, and the share of wrong elements in each of some equal parts.
    pictures: tuple[tuple[str, tuple[float, ...]], ...] = ()
    #: False if the kernel did not take the arguments, so that none of its own code ran.
    was_entered: bool = True

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        return self.text

    @property
    def cause(self) -> str:
        return "; and ".join(self.causes)

    @property
    def timed_out(self) -> bool:
        return TIMED_OUT in self.cause and not self.mismatches and "raised" not in self.cause

    def require(self) -> None:
        __tracebackhide__ = True
        if not self.ok:
            raise AssertionError(self.text)

    def with_lines(self, *lines: str) -> Report:
        return replace(self, text="\n  ".join([self.text, *map(printable, lines)]))


def failure(title: str, cause: str, detail: str = "") -> Report:
    return Report(False, printable(f"{title}: {detail or cause}"), (printable(cause),))


def printable(text: str) -> str:
    """A kernel may print anything."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
