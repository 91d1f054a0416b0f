"""Finding a smaller call that still fails, and saying what mattered. It keeps the data of the first."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from ._case import Case
from ._fitting import fitted
from ._groups import has_cause
from ._kinds import cases_of
from ._kinds.kind import Sizes
from ._report import Report
from ._selection import shrunk_from


class OutOfBudget(Exception):
    """No more launches may be spent on this failure."""


class Shrinker:
    def __init__(self, case: Case, report: Report, run: Callable[[Case], Report], cause: str) -> None:
        self._first, self._first_report, self._run, self._cause = case, report, run, cause
        self._kind = cases_of(case.op)
        #: The smallest call so far that fails, and its report.
        self._case, self._report = case if case.origin else shrunk_from(case), report
        self._tried = {self._case.id: report}
        self._findings: list[str] = []

    def shrink(self) -> tuple[Case, Report]:
        start = self._case.id
        try:
            self._plain_layouts()
            if all(spec.size for spec in self._first.specs) and self._first.shape and self._fewer_axes():
                self._start_at_the_wrong_element()
                for dimension in range(len(self._kind.size_names)):
                    self._smallest_size(dimension)
        except OutOfBudget:
            self._findings.append("shrinking stopped at its limit of launches or time")
        lines = (
            ["; ".join(sorted(self._findings, key=lambda text: not text.startswith("passes at")))]
            if self._findings
            else []
        )
        if self._case.id == start:
            return self._first, self._first_report.with_lines(*lines)
        lost = [line for line in self._first_report.patterns if line not in self._report.text]
        return self._case, self._report.with_lines(
            *lines, "; there, ".join([f"shrunk from {self._first.id}", *["; ".join(lost)] * bool(lost)])
        )

    def _outcome(self, draft: Case) -> tuple[Case, Report] | None:
        """None if the limits allow no such call."""
        case = fitted(draft)
        if case is None or case.nbytes > 2 * self._case.nbytes:
            return None
        if case.id not in self._tried:
            self._tried[case.id] = self._run(case)
        return case, self._tried[case.id]

    def _take_if_it_fails(self, draft: Case) -> bool:
        outcome = self._outcome(draft)
        if outcome and has_cause(outcome[1], self._cause):
            self._case, self._report = outcome
            return True
        return False

    def _plain_layouts(self) -> None:
        if self._case.out_dtype is not None and not self._take_if_it_fails(
            replace(self._case, out_dtype=None)
        ):
            self._findings.append("it needs an out that is not bool")
        if not self._case.layouts:
            return
        for name in list(self._case.layouts):
            others = {other: layout for other, layout in self._case.layouts.items() if other != name}
            self._take_if_it_fails(replace(self._case, layouts=others))
        needed = " and ".join(f"{name} {layout}" for name, layout in self._case.layouts.items())
        self._findings.append(
            f"the layout matters: it needs {needed}" if needed else "the layout does not matter"
        )

    def _fewer_axes(self) -> bool:
        """False if the failure needs this very shape."""
        case, rank = self._case, len(self._case.shape)
        for fewer in range(1, rank + 1):
            if self._take_if_it_fails(self._kind.resized(case, self._kind.sizes(case), fewer)):
                self._rank, now = fewer, len(self._case.shape)
                if fewer > 2 or (fewer > 1 and not case.layouts and case.op.kind == "elementwise"):
                    self._findings.append(f"it needs rank {now}")
                return True
        self._findings.append("no call of another shape was found that fails")
        return False

    def _resized(self, dimension: int, size: int, case: Case | None = None) -> Case:
        case = case or self._case
        sizes = list(self._kind.sizes(case))
        sizes[dimension] = size
        return self._kind.resized(case, Sizes(*sizes), self._rank)

    def _start_at_the_wrong_element(self) -> None:
        """If it is the values that matter, no size should get the blame for where they happened to lie."""
        if not self._report.first_wrong:
            return
        dimension, place = self._kind.locate(self._case, self._report.first_wrong)
        moved = replace(self._case, start=self._case.start + place)
        if not place or self._take_if_it_fails(self._resized(dimension, 1, moved)):
            return
        outcome = self._outcome(moved)
        if (
            outcome
            and outcome[1].first_wrong is not None
            and self._kind.locate(moved, outcome[1].first_wrong)[1] == 0
        ):
            self._take_if_it_fails(moved)

    def _smallest_size(self, dimension: int) -> None:
        """By halving. If only some sizes fail, this finds one whose neighbour below passes."""

        def size_of(case: Case) -> int:
            return self._kind.sizes(case)[dimension]

        passes, fails = 0, size_of(self._case)
        guesses = [1]
        if self._report.first_wrong is not None:  # the first wrong element is often just past the threshold
            along, place = self._kind.locate(self._case, self._report.first_wrong)
            guesses += [place + 1, place] if along == dimension else []
        while fails - passes > 1:
            size = guesses.pop(0) if guesses else (passes + fails) // 2
            if passes < size < fails:
                passes, fails = (
                    (passes, size)
                    if self._take_if_it_fails(self._resized(dimension, size))
                    else (size, fails)
                )
        with suppress(OutOfBudget):
            below = self._outcome(self._resized(dimension, passes)) if passes else None
            if below and below[1].ok and size_of(below[0]) < size_of(self._case):
                name = self._kind.size_names[dimension]
                self._findings.append(
                    f"passes at {size_of(below[0]):,} {name}, fails at {size_of(self._case):,}"
                )
