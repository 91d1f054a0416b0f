"""Which facts and mistakes count as causes, and which of them each failure has."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping

from .._cases.case import Case
from .._cases.fitting import traits
from .._clues import Clues
from .._judge.clues import exact_names
from .._judge.facts import EXACT, OF_ELEMENTS
from .._judge.mistakes import STRIDES
from .._kernels.driver import AnyCase
from .._report import WRONG_VALUES, Outcome, Report
from .prediction import ELEMENTS

#: (name, a witness, the clues of all failures) -> whether it is a cause. None if that stays open.
Test = Callable[[str, Case, Mapping[Case, Clues]], "bool | None"]

_NUMBERS = re.compile(r"0x[0-9a-f]+|[(\[][-\d, ]*[)\]]|\b(b?float|u?int)\d+|(?<![a-zA-Z\d])-?\d+(x\d+)*")


class Causes:
    def __init__(self, failed: Mapping[AnyCase, Report], test: Test | None = None) -> None:
        """The name that explains the most failures is tested first, and the others on what it leaves.

        With no kernel to `test`, a name that is shown often gets a group, but may only be said to fit.
        """
        self.named, self.refuted = list[str](), set[str]()
        clues = {case: report.clues for case, report in failed.items() if isinstance(case, Case)}
        tested: set[str] = set()

        def promise(name: str) -> tuple[bool, int, bool]:
            cases = witnesses[name]
            return (
                name in EXACT or name not in OF_ELEMENTS,
                len(cases),
                name in (*cases[0].op.mistakes, STRIDES),
            )

        while witnesses := self._witnesses(clues, tested):
            tested.add(name := max(witnesses, key=promise))
            case = max(witnesses[name], key=lambda case: _worth(name, case, clues[case]))
            holds = (test or _is_shown_often)(name, case, clues)
            self.named += [name] * bool(holds)
            self.refuted |= {name} if holds is False else set()

        # Some wrong strides act as no strides do. So a mistake must explain all failures of its own kind.
        kinds = {case: traits(case) - {"partial-block"} for case in clues}
        keys = {case: self.of(failed[case]) for case in clues}
        for name in [name for name in self.named if name not in OF_ELEMENTS]:
            against = [kinds[case] for case in clues if WRONG_VALUES in keys[case] and name not in keys[case]]
            if against and set.intersection(*against, *(kinds[case] for case in clues if name in keys[case])):
                self.named.remove(name)
        #: These have a group, and no more is said of them than that they fit.
        self.only_fit = set() if test else {name for name in self.named if _may_be_chance(name, clues)}

    def _witnesses(self, failed: Mapping[Case, Clues], tested: set[str]) -> dict[str, list[Case]]:
        """For each name, the failures that it would help to explain in full."""
        found: dict[str, list[Case]] = {name: [] for name in OF_ELEMENTS}
        for case, clues in failed.items():
            rest = Clues(clues.unexplained_by(self.named))
            together = rest.whole_cover(exact_names(clues))
            for name in (*(name for name in clues.facts if name in OF_ELEMENTS), *clues.mistake_names):
                if name in together or rest.whole_cover([name]):
                    found.setdefault(name, []).append(case)
        return {name: cases for name, cases in found.items() if cases and name not in tested}

    def of(self, report: Report) -> list[str]:
        """The keys of the groups that a failure belongs to."""
        clues, event = report.clues, without_numbers(report)
        if not clues.shares:
            return [event] * (not report.ok)
        keys = clues.whole_cover(self.named)
        if not keys:
            keys = clues.cover(name for name in self.named if name in clues.mistake_names)
            if len(keys) < 2:  # two mistakes that meet in one element give what neither predicts
                keys.append(next((name for name in self.named if name in clues.untried), WRONG_VALUES))
        if report.outcome is Outcome.WRONG_VALUES or STRIDES in keys:
            return keys
        # A write that goes astray leaves wrong elements too, so only a mistake counts as a second fault.
        return [event, *(key for key in keys if key in clues.mistake_names)]


def without_numbers(report: Report) -> str:
    """Its cause. One line of a kernel raises messages that differ in their numbers and dtypes."""
    is_a_message = report.outcome in (Outcome.RAISED, Outcome.NOT_ENTERED)
    return _NUMBERS.sub("...", report.cause) if is_a_message else report.cause


def _is_shown_often(name: str, witness: Case, failed: Mapping[Case, Clues]) -> bool | None:
    """With no new case to test it on, a mistake must hold in every failure that has a trace of it."""
    traces = [clues for clues in failed.values() if clues.explained_by(name) and name not in OF_ELEMENTS]
    holds = all(name in clues.mistake_names and clues.whole_cover(exact_names(clues)) for clues in traces)
    return (holds and failed[witness].explained_by(name) >= ELEMENTS) or None


def _may_be_chance(name: str, failed: Mapping[Case, Clues]) -> bool:
    """Any mistake may. So may a fact that also shows among elements which nothing explains."""
    if name not in EXACT:
        return name not in OF_ELEMENTS
    return any(name in each.facts and each.unexplained_by(exact_names(each)) for each in failed.values())


def _worth(name: str, case: Case, clues: Clues) -> tuple[int, ...]:
    """The best witness shows this name alone, on varied values and often, and is small."""
    rivals = sum(bool(clues.whole_cover([other])) for other in exact_names(clues) if other != name)
    is_alone, is_varied = bool(clues.whole_cover([name])), clues.only_value is None
    return is_alone, is_varied, min(clues.explained_by(name), ELEMENTS), -rivals, -case.nbytes
