"""Testing one fact or mistake on new cases, which take after a *witness*: a failure that shows it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import islice

from ..._ops.attributes import Attrs
from .._cases.case import Case
from .._cases.variations import EVEN, ordinary, with_other_data
from .._clues import Clues, Share, Variant
from .._judge.changes import SAYS_MORE
from .._judge.clues import exact_names
from .._judge.facts import EXACT, OF_ELEMENTS
from .._judge.mistakes import STRIDES
from .._judge.verdict import mistakes_that_show
from .._report import Report

#: A mistake must come true on so many new cases, and on so many of their elements.
CASES, ELEMENTS = 5, 16
_MOST_TURNS = 48
# Some mistakes differ only on odd lengths.
_ODD = 5


class Prediction:
    def __init__(
        self,
        name: str,
        witness: Case,
        clues: Mapping[Case, Clues],
        run: Callable[[Case], Report],
        options: Attrs,
    ) -> None:
        """`clues` are those of all failures, and `options` say how they were judged."""
        self._name, self._witness, self._clues, self._run, self._options = name, witness, clues, run, options
        self._is_a_fact = name in clues[witness].facts
        #: The mistakes that no case has contradicted, and the wrong elements of all new cases.
        self._possible, self._shares = set(clues[witness].mistakes), list[Share]()
        self._came_true = 0
        self._only_values: set[int | None] = set()

    def holds(self) -> bool | None:
        """None if that stays open."""
        name, witness = self._name, self._witness
        # Where it explains only a part, the rest may be the same bug. If so, an ordinary call shows that.
        in_part = (
            case.dtype
            for case, clues in self._clues.items()
            if name in clues.mistake_names and not clues.whole_cover(exact_names(clues))
        )
        for dtype in list(dict.fromkeys([witness.dtype, *in_part]))[:3]:
            # A fault may need its own sizes, so this call may pass. But it may not fail in another way.
            even = ordinary(witness, dtype, EVEN)
            if even and not (report := self._run(even)).ok and not (agrees := self._agrees(even, report)):
                rest = self._unexplained(report.clues)
                # Two mistakes that meet in one element give what neither predicts.
                if agrees is False or dtype == witness.dtype or rest >= report.clues.explained_by(name):
                    return agrees
        if name == STRIDES and self._is_wrong_when_dense():
            return None
        turns = (with_other_data(witness, turn) for turn in range(_MOST_TURNS))
        telling = (case for case in turns if self._is_a_fact or self._showing(case, self._own()))
        for count, case in enumerate(islice(telling, ELEMENTS), 1):
            if not (agrees := self._agrees(case, self._run(case))):
                return agrees
            if self._is_enough() and count >= (2 * CASES if self._rivals() else CASES):
                break
        if self._is_enough() and self._rivals() and (odd := ordinary(witness, witness.dtype, _ODD)):
            contradicted = self._contradicted(odd, self._run(odd))
            self._possible -= contradicted if self._own() - contradicted else set()
        # A kernel that fills its outputs with one value fits each mistake that gives that value here.
        if (
            len(self._only_values) == 1
            and None not in self._only_values
            and name not in (STRIDES, *OF_ELEMENTS)
        ):
            return False
        return (self._is_enough() and not self._rivals()) or None

    def _is_wrong_when_dense(self) -> bool:
        """A bug that mixes up axes, or keeps those of an earlier call, may act as ignored strides do."""
        own = replace(with_other_data(self._witness, 0), layouts={}, values="mixed")
        every = (self._run(case).clues for case in (own, ordinary(own, own.dtype, EVEN)) if case)
        return any(clues.unexplained_by(exact_names(clues)) for clues in every)

    def _agrees(self, case: Case, report: Report) -> bool | None:
        clues = report.clues
        if not (report.ok or clues.shares):  # a crash says nothing about values
            return True
        self._possible -= self._contradicted(case, report)
        if not (self._is_a_fact or self._own()):
            return False
        if self._unexplained(clues):
            return False if self._is_a_fact else None
        self._shares += clues.shares
        self._only_values |= set() if report.ok else {clues.only_value}
        self._came_true += bool(clues.explained_by(self._name))
        return True

    def _unexplained(self, clues: Clues) -> int:
        """A second fault may explain the rest. A name that explains much the same elements is none."""
        own = Clues([share for share in clues.shares if self._name in share.names])
        second_faults = [
            name
            for name in exact_names(clues)
            if 2 * own.explained_by(name) <= min(own.explained_by(self._name), clues.explained_by(name))
        ]
        return sum(share.elements for share in clues.unexplained_by([self._name, *second_faults]))

    def _own(self) -> set[Variant]:
        return {each for each in self._possible if each.name == self._name}

    def _showing(self, case: Case, mistakes: set[Variant]) -> set[Variant]:
        return mistakes_that_show(case, mistakes, self._options)

    def _contradicted(self, case: Case, report: Report) -> set[Variant]:
        return self._showing(case, self._possible).difference(report.clues.mistakes)

    def _is_enough(self) -> bool:
        if self._is_a_fact:
            return self._came_true > 0
        return self._came_true >= CASES and Clues(self._shares).explained_by(self._name) >= ELEMENTS

    def _rivals(self) -> set[str]:
        """The names that explain all that this mistake does. One of the op's own says more than any other."""
        names, own = {*EXACT, *(each.name for each in self._possible)}, self._witness.op.mistakes
        others = (names.intersection(own) if self._name in own else names) - {
            self._name,
            *SAYS_MORE.get(self._name, ()),
        }
        explained = (share.names for share in self._shares if self._name in share.names)
        return set() if self._is_a_fact or self._name == STRIDES else others.intersection(*explained)
