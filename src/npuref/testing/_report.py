"""What a verdict on one call says."""

from __future__ import annotations

from dataclasses import dataclass, replace

#: The causes of a failure whose outputs have the right form, when no fault can be named.
WRONG_VALUES = "wrong values"
TIMED_OUT = "timed out"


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
    #: The lines of the text that say how the wrong elements lie, which a smaller case may not show.
    patterns: tuple[str, ...] = ()
    #: For each output that is wrong: its name, and the share of wrong elements in each of some equal parts.
    pictures: tuple[tuple[str, tuple[float, ...]], ...] = ()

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
        return replace(self, text="\n  ".join([self.text, *lines]))


def failure(title: str, cause: str, detail: str = "") -> Report:
    return Report(False, f"{title}: {detail or cause}", (cause,))
