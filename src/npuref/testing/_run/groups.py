"""Sorting failures into groups, one for each bug, and giving all members of a group the same cause."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ..._base.dtypes import name_of
from .._cases.case import Case
from .._clues import Clues
from .._judge.facts import OF_ELEMENTS
from .._kernels.driver import AnyCase
from .._report import WRONG_VALUES, Limit, Report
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


@dataclass
class Bug:
    """A group while it is being looked into."""

    #: As `Causes.of` gives it.
    key: str
    members: dict[AnyCase, Report]
    #: The member that was looked into, or a smaller call that fails as it does.
    smallest: tuple[AnyCase, Report] | None = None
    #: What was found about the example, and is told with each member.
    finding: str = ""
    limits: tuple[Limit, ...] = ()
    #: For the cases that do not fail by themselves, or that the run did not have.
    agains: dict[AnyCase, Again] = field(default_factory=dict)

    def example(self, causes: Causes) -> AnyCase:
        def rank(case: AnyCase) -> tuple[bool, bool, int]:
            # Ordinary values show a fault more plainly than hard ones.
            cost = case.nbytes * (1 if isinstance(case, Case) and case.values == "mixed" else 20)
            return len(causes.of(self.members[case])) > 1, not cost, cost

        return min(self.members, key=rank)


def bugs_in(failed: Mapping[AnyCase, Report], causes: Causes) -> list[Bug]:
    """A failure with two faults is in two of them."""
    members: dict[str, dict[AnyCase, Report]] = {}
    for case, report in failed.items():
        for key in causes.of(report):
            members.setdefault(key, {})[case] = report
    bugs = [Bug(key, reports) for key, reports in members.items()]
    for bug in bugs:  # the judge has tried these on each call
        first, *others = bug.members.values()
        bug.limits = tuple(limit for limit in first.limits if all(limit in each.limits for each in others))
    return sorted(bugs, key=lambda bug: -len(bug.members))


def as_groups(
    bugs: Sequence[Bug],
    causes: Causes,
    were_tested: bool,
    again: Callable[[AnyCase], Again],
    spell: Callable[[Again], str],
) -> list[Group]:
    """The largest comes first. A mistake that no kernel was tested for is only said to fit."""
    labels = [_label(bug, causes, were_tested) for bug in bugs]

    def failure(case: AnyCase, report: Report, owners: Sequence[int]) -> tuple[Failure, Again]:
        own, names = [bugs[each] for each in owners], tuple(dict.fromkeys(labels[each] for each in owners))
        fits = [name for each in owners for name in fitting[each] if name in report.clues.mistake_names]
        findings = dict.fromkeys(bug.finding for bug in own if bug.finding)
        limits = own[0].limits if len(own) == 1 else ()
        told = replace(report, causes=names, explained_by=names, fits=tuple(fits), limits=limits)
        how = next((bug.agains[case] for bug in own if case in bug.agains), None) or again(case)
        return Failure(case, told.with_lines(*findings), spell(how)), how

    fitting = [_fitting(bug, label, causes) for bug, label in zip(bugs, labels)]
    failures = {
        case: failure(case, report, [number for number, each in enumerate(bugs) if case in each.members])
        for bug in bugs
        for case, report in bug.members.items()
    }
    groups = []
    for number, bug in enumerate(bugs):
        example = bug.example(causes)
        smallest, how = failure(*(bug.smallest or (example, bug.members[example])), [number])
        members, hows = zip(*(failures[case] for case in bug.members))
        groups.append(Group(labels[number], list(members), smallest, [how, *hows]))
    return sorted(groups, key=lambda group: -len(group.failures))


def _clues_of(bug: Bug, causes: Causes) -> list[Clues]:
    """Of the members that have no other fault, if there are any."""
    alone = [report.clues for report in bug.members.values() if len(causes.of(report)) == 1]
    return alone or [report.clues for report in bug.members.values()]


def _label(bug: Bug, causes: Causes, were_tested: bool) -> str:
    if bug.key in causes.named:
        return bug.key if were_tested or bug.key in OF_ELEMENTS else WRONG_VALUES
    if bug.key == WRONG_VALUES:  # a fact that some members show, and that all agree with
        every = _clues_of(bug, causes)
        facts = (name for clues in every for name in clues.facts if name not in causes.refuted)
        return next((name for name in facts if all(each.whole_cover([name]) for each in every)), bug.key)
    reports = [*bug.members.values(), *(bug.smallest or ())[1:]]
    messages = {report.cause for report in reports if without_numbers(report) == bug.key}
    return messages.pop() if len(messages) == 1 else bug.key


def _fitting(bug: Bug, label: str, causes: Causes) -> list[str]:
    """The mistakes that fit every member, and that were neither confirmed nor refuted."""
    if bug.key in causes.named:
        return [bug.key] * (label != bug.key)
    every = _clues_of(bug, causes)
    names = [name for name in every[0].mistake_names if name not in causes.refuted]
    return [
        name
        for name in names
        if all(name in each.mistake_names and each.whole_cover([name]) for each in every)
    ]
