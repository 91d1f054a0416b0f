"""Sorting failures into groups, one for each bug, and giving all members of a group the same cause."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from ..._base.dtypes import name_of
from .._cases.case import Case
from .._clues import Clues
from .._judge.clues import exact_names
from .._kernels.driver import AnyCase
from .._report import WRONG_VALUES, Report
from .causes import Causes, without_numbers


class Again(NamedTuple):
    """What to run to see a failure again. With no `cases`, it is all that its job ran."""

    cases: Sequence[AnyCase]
    job: int = 0
    repeat: int = 1


class Failure(NamedTuple):
    case: AnyCase
    report: Report
    #: A line that runs this case again.
    reproduce: str

    def __str__(self) -> str:
        return f"{self.report}\n  reproduce: {self.reproduce}"


class Group(NamedTuple):
    cause: str
    failures: list[Failure]
    smallest: Failure
    #: For each member, and first for the smallest.
    agains: Sequence[Again]

    @property
    def dtypes(self) -> list[str]:
        return list(
            dict.fromkeys(name_of(case.dtype) for case, _, _ in self.failures if isinstance(case, Case))
        )


class Bug:
    """A group while it is being looked into. `key` is one that `causes.of` gives."""

    def __init__(
        self,
        key: str,
        members: dict[AnyCase, Report],
        causes: Causes,
        is_apart: Callable[[Case], bool] = bool,
    ) -> None:
        """`is_apart` says that a call lacks what the bugs need from which this one was split."""
        self.key, self.members, self.is_apart = key, members, is_apart
        fact = _shared_fact(self, causes) if key == WRONG_VALUES else key

        def rank_as_example(case: AnyCase) -> tuple[bool, bool, bool, int]:
            clues = members[case].clues
            # Ordinary values show a fault more plainly than hard ones.
            cost = case.nbytes * (1 if isinstance(case, Case) and case.values == "mixed" else 20)
            return (
                len(causes.of(members[case])) > 1 or (isinstance(case, Case) and not is_apart(case)),
                fact not in (*clues.facts, *clues.mistake_names),
                not cost,
                cost,
            )

        self.example = min(members, key=rank_as_example)
        #: The example, or a smaller call that fails as it does.
        self.smallest = self.example, members[self.example]
        #: What was found about the example, and is told with each member.
        self.finding = ""
        #: The judge has tried these on each call.
        self.limits = [
            limit
            for limit in self.smallest[1].limits
            if all(limit in each.limits for each in members.values())
        ]
        #: For the cases that do not fail by themselves, or that the run did not have.
        self.agains: dict[AnyCase, Again] = {}


def bugs_in(failed: Mapping[AnyCase, Report], causes: Causes) -> list[Bug]:
    """The largest comes first. A failure with two faults is in two of them."""
    members: dict[str, dict[AnyCase, Report]] = {}
    for case, report in failed.items():
        for key in causes.of(report):
            members.setdefault(key, {})[case] = report
    return [Bug(key, members[key], causes) for key in sorted(members, key=lambda key: -len(members[key]))]


def as_groups(
    bugs: Sequence[Bug], causes: Causes, usual: Callable[[AnyCase], Again], spell: Callable[[Again], str]
) -> list[Group]:
    """`usual` says what to run for a case of which no bug knows better."""
    labels = {bug: _label(bug, causes) for bug in bugs}
    fitting = {bug: _fitting(bug, labels[bug], causes) for bug in bugs}

    def again(case: AnyCase) -> Again:
        return next((bug.agains[case] for bug in bugs if case in bug.agains), None) or usual(case)

    def failure(case: AnyCase, report: Report, own: Sequence[Bug]) -> Failure:
        names = tuple(dict.fromkeys(labels[bug] for bug in own))
        fits = tuple(name for bug in own for name in fitting[bug] if name in exact_names(report.clues))
        limits = tuple(own[0].limits) if len(own) == 1 else ()
        others = [key for key in causes.of(report) if key not in (*names, *causes.only_fit)]
        told = replace(report, causes=names, explained_by=(*names, *others), fits=fits, limits=limits)
        for bug in (bug for bug in own if bug.finding):
            told = told.with_lines(
                f"about {bug.example.id}, which fails in the same way: " * (case is not bug.example)
                + bug.finding
            )
        return Failure(case, told, spell(again(case)))

    failed = {case: report for bug in bugs for case, report in bug.members.items()}
    failures = {
        case: failure(case, failed[case], [bug for bug in bugs if case in bug.members]) for case in failed
    }
    return [
        Group(
            labels[bug],
            [failures[case] for case in bug.members],
            failure(*bug.smallest, [bug]),
            list(map(again, [bug.smallest[0], *bug.members])),
        )
        for bug in sorted(bugs, key=lambda bug: -len(bug.members))
    ]


def _clues_of(bug: Bug, causes: Causes) -> list[Clues]:
    """Of the members that have no other fault, if there are any."""
    alone = [report.clues for report in bug.members.values() if len(causes.of(report)) == 1]
    return alone or [report.clues for report in bug.members.values()]


def _shared_fact(bug: Bug, causes: Causes) -> str | None:
    """One that some members show, and that all agree with."""
    every = _clues_of(bug, causes)
    facts = dict.fromkeys(name for clues in every for name in clues.facts if name not in causes.refuted)
    return next((name for name in facts if all(each.whole_cover([name]) for each in every)), None)


def _label(bug: Bug, causes: Causes) -> str:
    if bug.key in causes.named:
        return WRONG_VALUES if bug.key in causes.only_fit else bug.key
    if bug.key == WRONG_VALUES:
        return _shared_fact(bug, causes) or bug.key
    reports = [*bug.members.values(), bug.smallest[1]]
    messages = {report.cause for report in reports if without_numbers(report) == bug.key}
    return messages.pop() if len(messages) == 1 else bug.key


def _fitting(bug: Bug, label: str, causes: Causes) -> list[str]:
    """The names that fit every member, and that were neither confirmed nor refuted."""
    if bug.key in causes.named:
        return [bug.key] * (label != bug.key)
    every = _clues_of(bug, causes)
    names = [name for name in every[0].mistake_names if name not in causes.refuted]
    return [
        name
        for name in names
        if all(name in each.mistake_names and each.whole_cover([name]) for each in every)
    ]
