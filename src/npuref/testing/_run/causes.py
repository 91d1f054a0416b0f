"""Which facts and mistakes count as causes: those that show again on new cases."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from .._cases.case import Case
from .._cases.fitting import traits
from .._cases.variations import ordinary, with_other_data
from .._clues import Clues, Share, Variant
from .._judge.facts import EXACT, OF_ELEMENTS
from .._judge.mistakes import STRIDES
from .._judge.patterns import FILLED
from .._kernels.driver import AnyCase
from .._report import WRONG_VALUES, Outcome, Report

#: (name, a case that shows it, its clues) -> whether it is a cause. None if that stays open.
Test = Callable[[str, Case, Clues], "bool | None"]

# A mistake must come true on so many new cases, and on so many of their elements.
_CASES, _ELEMENTS = 5, 16
_MOST_TURNS = 48
# The first has no partial block. The second is odd, since some mistakes differ only on odd lengths.
_ORDINARY_LENGTHS = 32, 33


class Causes:
    def __init__(self, failed: Mapping[AnyCase, Report], test: Test | None = None) -> None:
        """The name that explains the most failures is tested first, and the others on what it leaves.

        With no kernel to `test`, a name that is shown often gets a group, but a mistake is only said to fit.
        """
        self.were_tested, test = test is not None, test or _is_shown_often
        self.named: list[str] = []
        self.refuted: set[str] = set()
        tested: set[str] = set()

        def promise(name: str) -> tuple[bool, int, bool]:
            cases = witnesses[name]
            return name in EXACT or name not in OF_ELEMENTS, len(cases), name in cases[0].op.mistakes

        while witnesses := self._witnesses(failed, tested):
            tested.add(name := max(witnesses, key=promise))
            case = max(witnesses[name], key=lambda case: _worth(name, case, failed[case].clues))
            verdict = test(name, case, failed[case].clues)
            self.named += [name] * bool(verdict)
            self.refuted |= {name} if verdict is False else set()
        for name in [name for name in self.named if self._is_part_of_another_bug(name, failed)]:
            self.named.remove(name)

    def _is_part_of_another_bug(self, name: str, failed: Mapping[AnyCase, Report]) -> bool:
        """Some wrong strides act as no strides do. So a mistake must explain all failures of its own kind."""
        own, unexplained = (
            [
                traits(case)
                for case, report in failed.items()
                if isinstance(case, Case) and key in self.of(report)
            ]
            for key in (name, WRONG_VALUES)
        )
        shared = set.intersection(*own, *unexplained) - {"partial-block"} if own and unexplained else set()
        return bool(shared) and name not in OF_ELEMENTS

    def _witnesses(self, failed: Mapping[AnyCase, Report], tested: set[str]) -> dict[str, list[Case]]:
        """For each name, the failures that it would help to explain in full."""
        found: dict[str, list[Case]] = {name: [] for name in OF_ELEMENTS}
        for case, report in failed.items():
            rest, specific = Clues(report.clues.unexplained_by(self.named)), _specific(report.clues)
            together = rest.whole_cover(specific)
            for name in (*specific, *(name for name in report.clues.facts if name in OF_ELEMENTS)):
                if isinstance(case, Case) and (name in together or rest.whole_cover([name])):
                    found.setdefault(name, []).append(case)
        return {
            name: list(dict.fromkeys(cases)) for name, cases in found.items() if cases and name not in tested
        }

    def of(self, report: Report) -> list[str]:
        """The keys of the groups that a failure belongs to."""
        clues, event = report.clues, without_numbers(report)
        if not clues.shares:
            return [event] * (not report.ok)
        keys = clues.whole_cover(self.named)
        if not keys:
            keys = clues.cover(name for name in self.named if name in clues.mistake_names)
            keys.append(next((name for name in self.named if name in clues.untried), WRONG_VALUES))
        if report.outcome is Outcome.WRONG_VALUES or STRIDES in keys:
            return keys
        # A write that goes astray leaves wrong elements too, so only a mistake counts as a second fault.
        return [event, *(key for key in keys if key in clues.mistake_names)]


def without_numbers(report: Report) -> str:
    """Its cause. One line of a kernel raises messages that differ in their numbers and dtypes."""
    if report.outcome not in (Outcome.RAISED, Outcome.NOT_ENTERED):
        return report.cause
    numbers = r"0x[0-9a-f]+|[(\[][-\d, ]*[)\]]|\b(b?float|u?int)\d+|(?<![a-zA-Z\d])-?\d+(x\d+)*"
    return re.sub(numbers, "...", report.cause)


def _specific(clues: Clues) -> list[str]:
    """The facts and mistakes that give the very bits of the elements that they explain."""
    return [*(name for name in clues.facts if name in EXACT), *clues.mistake_names]


def _worth(name: str, case: Case, clues: Clues) -> tuple[bool, int, int, int]:
    """New cases take after the witness. The best shows this name alone, shows it often, and is small."""
    rivals = sum(bool(clues.whole_cover([other])) for other in _specific(clues) if other != name)
    return bool(clues.whole_cover([name])), min(clues.explained_by(name), _ELEMENTS), -rivals, -case.nbytes


def _is_shown_often(name: str, case: Case, clues: Clues) -> bool | None:
    return clues.explained_by(name) >= _ELEMENTS or None


class Prediction:
    """Tests one fact or mistake on new cases."""

    def __init__(
        self,
        name: str,
        clues: Clues,
        run: Callable[[Case], Report],
        showing: Callable[[Case, set[Variant]], set[Variant]],
    ) -> None:
        """`showing` says which mistakes would give a wrong result for a case."""
        self._name, self._run, self._showing = name, run, showing
        self._is_a_fact, self._possible = name in clues.facts, set(clues.mistakes)
        self._may_be_rivals = set(_specific(clues))
        self._shares: list[Share] = []
        self._came_true = 0

    def holds(self, witness: Case) -> bool | None:
        if self._name in witness.op.mistakes:  # which say more than any other name does
            self._may_be_rivals = {*witness.op.mistakes}
        even, odd = (ordinary(witness, length) for length in _ORDINARY_LENGTHS)
        # A fault may need its own sizes, so the ordinary call may pass. But it may not fail in another way.
        if even and not (report := self._run(even)).ok and not (verdict := self._agrees(even, report)):
            return verdict
        for number, case in enumerate(islice(self._telling_cases(witness), _ELEMENTS), 1):
            if not (verdict := self._agrees(case, self._run(case))):
                return verdict
            if number >= _CASES and (
                self._came_true if self._is_a_fact else self._is_enough() and not self._rivals()
            ):
                return True
            if number >= 2 * _CASES and self._is_enough():
                break
        if self._is_a_fact or not self._is_enough():
            return None
        contradicted = self._contradicted(odd, self._run(odd)) if odd else set()
        if not contradicted >= self._own():  # or else the fault needs other sizes
            self._possible -= contradicted
        return not self._rivals() or None

    def _telling_cases(self, witness: Case) -> Iterator[Case]:
        for case in (with_other_data(witness, turn) for turn in range(_MOST_TURNS)):
            if self._is_a_fact or self._showing(case, self._own()):
                yield case

    def _own(self) -> set[Variant]:
        return {each for each in self._possible if each.name == self._name}

    def _contradicted(self, case: Case, report: Report) -> set[Variant]:
        return self._showing(case, self._possible).difference(report.clues.mistakes)

    def _agrees(self, case: Case, report: Report) -> bool | None:
        clues = report.clues
        if not (report.ok or clues.shares):  # a crash says nothing about values
            return True
        self._possible -= self._contradicted(case, report)
        if not (self._is_a_fact or self._own()):
            return False
        if clues.unexplained_by([self._name, *_specific(clues)]):
            return False if self._is_a_fact else None
        self._shares += clues.shares
        self._came_true += bool(clues.explained_by(self._name))
        return True

    def _is_enough(self) -> bool:
        return self._came_true >= _CASES and Clues(self._shares).explained_by(self._name) >= _ELEMENTS

    def _rivals(self) -> set[str]:
        """Those that explain all that this one does."""
        possible = {*EXACT, *(each.name for each in self._possible)}
        others = {*FILLED, *possible & self._may_be_rivals} - {self._name}
        return others.intersection(*(share.names for share in self._shares if self._name in share.names))
