"""Finding a smaller call that still fails, and saying what mattered. It keeps the data of the first."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace

from ._case import Case
from ._fitting import fitted
from ._groups import has_cause, without_option
from ._kinds import cases_of
from ._kinds.kind import Sizes
from ._layouts import is_stated
from ._report import STATE_THE_LIMIT, Report, counted
from ._selection import shrunk_from

# How many other sets of data a size must stand up to, before it is called the start of a fault.
_OTHER_DATA = 3


class OutOfBudget(Exception):
    """No more launches may be spent on this failure."""


class Shrinker:
    def __init__(self, case: Case, report: Report, run: Callable[[Case], Report], cause: str) -> None:
        self._first, self._first_report, self._run, self._cause = case, report, run, cause
        self._kind = cases_of(case.op)
        #: The smallest call so far that fails, its report, and the rank that smaller ones are asked to have.
        self._case, self._report, self._rank = case if case.origin else shrunk_from(case), report, 0
        self._tried = {self._case.id: report}
        #: The numbers of the sizes below which the call was shown to pass.
        self._thresholds: list[int] = []
        self._findings: list[str] = []
        self._needs_rank = self._needs_layout = False

    def shrink(self) -> tuple[Case, Report]:
        start = self._case.id
        try:
            self._plain_layouts()
            has_sizes = self._first.shape and all(spec.size for spec in self._first.specs)
            is_fixed = any(map(is_stated, self._case.layouts.values()))  # such strides fit one shape only
            if has_sizes and not is_fixed and self._fewer_axes(len(self._first.shape)):
                self._start_at_the_wrong_element()
                # First the size along which the wrong elements lie, while the others give much evidence.
                along, _ = self._wrong_place(self._case, self._report) or (0, 0)
                for dimension in sorted(range(len(self._kind.size_names)), key=lambda each: each != along):
                    self._smallest_size(dimension)
                self._settle_the_rank()
        except OutOfBudget:
            self._findings.append("shrinking stopped at its limit of launches or time")
        findings = ["; ".join(self._findings)] if self._findings else []
        if self._needs_layout:
            needs_an_output = self._case.layouts.keys() - self._case.op.signature.inputs
            findings.append(
                STATE_THE_LIMIT + without_option("strided-output" if needs_an_output else "strided")
            )
        if self._case.id == start:
            return self._first, self._first_report.with_lines(*findings)
        return self._case, self._without_guesses().with_lines(*findings, *self._about_the_first())

    def rules_out(self, other: object) -> bool:
        """Whether a case lacks something that this failure was found to need."""
        if not isinstance(other, Case):
            return False
        sizes, needed = self._kind.sizes(other), self._kind.sizes(self._case)
        # A size that was found on one axis may really be a count of all elements.
        most = max(*sizes, *(spec.size for spec in other.specs + other.output_specs))
        return (
            (self._needs_layout and not other.layouts)
            or (self._needs_rank and len(other.shape) < len(self._case.shape))
            or any(most < needed[dimension] for dimension in self._thresholds)
        )

    def _without_guesses(self) -> Report:
        """A small case fits faults that the first has ruled out."""
        lines = [line for line in self._report.text.split("\n") if not line.startswith("  the output fits")]
        return replace(self._report, text="\n".join(lines))

    def _about_the_first(self) -> Iterator[str]:
        pattern = self._first_report.pattern
        yield f"it was shrunk from {self._first.id}" + f" (wrong there: {pattern})" * bool(pattern)
        yield from (line for line in self._first_report.insights if line not in self._report.text)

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
        is_cast = self._case.out_dtype is not None
        if is_cast and not self._take_if_it_fails(replace(self._case, out_dtype=None)):
            self._findings.append("it needs an out that is not bool")
        if not self._case.layouts:
            return
        for name in list(self._case.layouts):
            others = {other: layout for other, layout in self._case.layouts.items() if other != name}
            self._take_if_it_fails(replace(self._case, layouts=others))
        needed = " and ".join(f"{name} {layout}" for name, layout in self._case.layouts.items())
        self._needs_layout = bool(needed)
        self._findings.append(
            f"the layout matters: it needs {needed}" if needed else "the layout does not matter"
        )

    def _fewer_axes(self, most: int) -> bool:
        """False if no call with these sizes and up to `most` axes fails."""
        case = self._case
        for rank in range(1, most + 1):
            if self._take_if_it_fails(self._kind.resized(case, self._kind.sizes(case), rank)):
                self._rank = rank
                return True
        return False

    def _settle_the_rank(self) -> None:
        """The axes may only have been needed for sizes that have since shrunk."""
        if self._rank > 1:
            self._fewer_axes(self._rank - 1)
        # A layout needs two axes to differ from a dense one, so that says nothing more.
        self._needs_rank = self._rank > 1 + self._needs_layout
        if self._needs_rank:
            self._findings.append(f"it needs rank {len(self._case.shape)}")

    def _resized(self, dimension: int, size: int, case: Case | None = None) -> Case:
        case = case or self._case
        sizes = list(self._kind.sizes(case))
        sizes[dimension] = size
        return self._kind.resized(case, Sizes(*sizes), self._rank)

    def _wrong_place(self, case: Case, report: Report) -> tuple[int, int] | None:
        return None if report.first_wrong is None else self._kind.locate(case, report.first_wrong)

    def _start_at_the_wrong_element(self) -> None:
        """If it is the values that matter, no size should get the blame for where they happened to lie."""
        dimension, place = self._wrong_place(self._case, self._report) or (0, 0)
        moved = replace(self._case, start=self._case.start + place)
        if place and not self._take_if_it_fails(self._resized(dimension, 1, moved)):
            outcome = self._outcome(moved)
            if outcome and self._wrong_place(*outcome) == (dimension, 0):
                self._take_if_it_fails(moved)

    def _smallest_size(self, dimension: int) -> None:
        """By halving. If only some sizes fail, this finds one whose neighbour below passes."""
        passes, fails = 0, self._kind.sizes(self._case)[dimension]
        along, place = self._wrong_place(self._case, self._report) or (None, 0)
        guesses = [1, place + 1, place] if along == dimension else [1]  # often just past the threshold
        while fails - passes > 1:
            size = guesses.pop(0) if guesses else (passes + fails) // 2
            if not passes < size < fails:
                continue
            others = self._other_sizes(dimension)
            if not self._take_if_it_fails(self._resized(dimension, size)):
                passes = size
            elif self._other_sizes(dimension) < others:  # `max_axis` had spread one size over two axes
                return self._smallest_size(dimension)
            else:
                fails = size
        if passes:
            self._confirm_the_threshold(dimension, passes)

    def _other_sizes(self, dimension: int) -> int:
        return math.prod(size for each, size in enumerate(self._kind.sizes(self._case)) if each != dimension)

    def _confirm_the_threshold(self, dimension: int, passes: int) -> None:
        """A smaller call may pass only because it has lost the values that go wrong."""
        below = fitted(self._resized(dimension, passes))
        sizes = [self._kind.sizes(case)[dimension] for case in (below or self._case, self._case)]
        if below and sizes[0] < sizes[1] and self._is_the_start(below):
            noun, where = self._kind.size_names[dimension]
            where = where or " in a row" * (dimension == 0 and noun == "element" and len(below.shape) > 1)
            self._findings.insert(0, f"passes at {counted(sizes[0], noun)}{where}, fails at {sizes[1]:,}")
            self._thresholds.append(dimension)

    def _is_the_start(self, below: Case) -> bool:
        def with_other_data(case: Case, turn: int) -> Report:
            assert case.origin
            return self._run(
                replace(
                    case, origin=replace(case.origin, seed=case.origin.seed + turn), start=case.start + turn
                )
            )

        turns = range(1, _OTHER_DATA + 1)
        outcome = self._outcome(below)
        if not (outcome and outcome[1].ok and all(with_other_data(below, turn).ok for turn in turns)):
            return False
        # With few elements wrong, one set of data may be right by chance.
        return sum(not with_other_data(self._case, turn).ok for turn in turns) > _OTHER_DATA // 2
