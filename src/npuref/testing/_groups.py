"""Sorting failures into groups, one for each fault as far as the evidence goes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .._base.dtypes import name_of
from ._case import Case
from ._drivers.driver import AnyCase
from ._explanation import takes_many_elements
from ._fitting import highest_rank, longest_axis, traits
from ._report import WRONG_VALUES, Report

# Messages that differ only in their numbers, as in a shape, are one message if there are more than this many.
_MOST_VARIANTS = 2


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

    @property
    def dtypes(self) -> list[str]:
        return list(
            dict.fromkeys(name_of(case.dtype) for case, _, _ in self.failures if isinstance(case, Case))
        )


def without_numbers(cause: str) -> str:
    if "raised" not in cause:
        return cause
    return re.sub(r"0x[0-9a-f]+|[(\[][-\d, ]*[)\]]|(?<![a-zA-Z\d])-?\d+(x\d+)*", "#", cause)


def group_failures(failures: Sequence[Failure]) -> list[Group]:
    """The largest group comes first. A failure with two named faults is in both groups."""
    variants = Counter(map(without_numbers, {cause for each in failures for cause in each.report.causes}))
    named = Counter(cause for each in failures for cause in each.report.causes if cause != WRONG_VALUES)

    def keys(report: Report) -> Iterator[str]:
        for cause in report.causes:
            # What one case leaves open, or can only describe, the other cases may have settled.
            settled = [suspect for suspect in sorted(report.suspects) if named[suspect] > named[cause]]
            if settled and len(report.causes) == 1:
                yield max(settled, key=named.__getitem__)
            else:
                yield without_numbers(cause) if variants[without_numbers(cause)] > _MOST_VARIANTS else cause

    members: dict[str, list[Failure]] = {}
    for failure in failures:
        for key in dict.fromkeys(keys(failure.report)):
            members.setdefault(key, []).append(failure)
    groups = [
        Group(cause, group, min(group, key=lambda each: _rank_as_example(each, cause)))
        for cause, group in members.items()
    ]
    return sorted(groups, key=lambda group: -len(group.failures))


def _rank_as_example(failure: Failure, cause: str) -> tuple[bool, bool, int]:
    causes = [without_numbers(each) for each in failure.report.causes]
    return without_numbers(cause) not in causes, len(causes) > 1, failure.case.nbytes


def has_cause(report: Report, cause: str) -> bool:
    """Whether a failure may be of this group, given that a small case shows little."""
    if without_numbers(cause) in map(without_numbers, report.causes) or cause in report.suspects:
        return True
    return (
        report.mismatches > 0 and takes_many_elements(cause) and all(map(takes_many_elements, report.causes))
    )


def limits_that_would_answer(group: Group, passed: Sequence[AnyCase]) -> Iterator[str]:
    """The options that would leave out all of a group's cases and next to none that passed."""
    failed = [case for case, _, _ in group.failures if isinstance(case, Case)]
    others = [case for case in passed if isinstance(case, Case) and case.specs[0].size > 1]
    if not failed:
        yield "without=['invalid-calls'], or --without invalid-calls"
    if not failed or not others:
        return
    for word in sorted(set.intersection(*map(traits, failed))):
        if 2 * sum(word in traits(case) for case in others) < len(failed) - 1:
            yield f"without=[{word!r}], or --without {word}"
    for name, measure in (("max_rank", highest_rank), ("max_axis", longest_axis)):
        if (most := max(map(measure, others))) < min(
            map(measure, failed)
        ) and not group.smallest.report.mismatches:
            yield f"{name}={most}, or --{name.replace('_', '-')} {most}"
    if all(name_of(case.dtype) not in group.dtypes for case in others):
        rest = list(dict.fromkeys(name_of(case.dtype) for case in others))
        yield f"dtypes={rest}, or --dtype {','.join(rest)}"
