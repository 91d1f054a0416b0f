"""Sorting failures into groups, one for each fault as far as the evidence goes."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..._base.dtypes import name_of
from .._cases.case import Case
from .._cases.fitting import highest_rank, longest_axis, traits
from .._judge.diagnosis import FILLED
from .._judge.explanation import TAKE_MANY_ELEMENTS
from .._judge.faults import OTHER_ZERO
from .._kernels.driver import AnyCase
from .._report import WRONG_VALUES, Limit, Outcome, Report

# Messages that differ only in their numbers or dtypes are one message if there are more than this many.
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


def _patterns(report: Report) -> list[str]:
    """Its causes, where an exception's message is without its numbers and dtypes."""
    is_a_message = report.outcome in (Outcome.RAISED, Outcome.NOT_ENTERED)
    return [_without_numbers(cause) if is_a_message else cause for cause in report.causes]


def _without_numbers(cause: str) -> str:
    return re.sub(
        r"0x[0-9a-f]+|[(\[][-\d, ]*[)\]]|\b(b?float|u?int)\d+|(?<![a-zA-Z\d])-?\d+(x\d+)*", "...", cause
    )


def group_failures(failures: Sequence[Failure]) -> list[Group]:
    """The largest group comes first. A failure with two named faults is in both groups."""
    variants = Counter(
        pattern
        for _, pattern in {
            pair for each in failures for pair in zip(each.report.causes, _patterns(each.report))
        }
    )
    named = Counter(
        cause for each in failures for cause in each.report.causes if cause not in TAKE_MANY_ELEMENTS
    )

    # A cleared element that should have been -0 looks just like a lost sign.
    clears = any(each.report.cause in FILLED for each in failures)
    loses_signs = any(OTHER_ZERO in each.report.causes and each.report.mismatches > 1 for each in failures)

    def keys(report: Report) -> Iterator[str]:
        for cause, pattern in zip(report.causes, _patterns(report)):
            # What one case leaves open, or can only describe, the other cases may have settled.
            settled = [suspect for suspect in sorted(report.suspects) if named[suspect] > named[cause]]
            if settled and len(report.causes) == 1:
                yield max(settled, key=named.__getitem__)
            elif cause in TAKE_MANY_ELEMENTS or (cause == OTHER_ZERO and clears and not loses_signs):
                yield WRONG_VALUES  # one fault may look like a run in one case, and like a tail in the next
            else:
                yield pattern if variants[pattern] > _MOST_VARIANTS else cause

    members: dict[str, list[Failure]] = {}
    for failure in failures:
        for key in dict.fromkeys(keys(failure.report)):
            members.setdefault(key, []).append(failure)
    return sorted((make_group(*item) for item in members.items()), key=lambda group: -len(group.failures))


def make_group(cause: str, failures: list[Failure]) -> Group:
    if cause in TAKE_MANY_ELEMENTS:
        looks = Counter(each.report.cause for each in failures if each.report.cause != WRONG_VALUES)
        cause = next(
            (look for look, count in looks.most_common(1) if 3 * count >= len(failures)), WRONG_VALUES
        )

    def rank_as_example(failure: Failure) -> tuple[bool, bool, bool, int]:
        case, report, _ = failure
        # Ordinary values show a fault more plainly than hard ones.
        cost = case.nbytes * (1 if isinstance(case, Case) and case.values == "mixed" else 20)
        return cause != WRONG_VALUES and not _names(report, cause), len(report.causes) > 1, not cost, cost

    return Group(cause, failures, min(failures, key=rank_as_example))


def _names(report: Report, cause: str) -> bool:
    return not {cause, _without_numbers(cause)}.isdisjoint(_patterns(report))


def has_cause(report: Report, cause: str) -> bool:
    """Whether a failure may be of this group, given that a small case shows little."""
    if _names(report, cause) or cause in report.suspects:
        return True
    return (
        report.mismatches > 0 and cause in TAKE_MANY_ELEMENTS and TAKE_MANY_ELEMENTS.issuperset(report.causes)
    )


def limits_that_would_answer(group: Group, passed: Sequence[AnyCase]) -> Iterator[Limit]:
    """The options that would leave out all of a group's cases and next to none that passed."""
    failed = [case for case, _, _ in group.failures if isinstance(case, Case)]
    others = [case for case in passed if isinstance(case, Case) and case.specs[0].size > 1]
    if not failed:
        yield "without", ["invalid-calls"]
    if not failed or not others:
        return
    shared = set.intersection(*map(traits, failed))
    if "strided-output" in shared:  # in place, the two words mean the same
        shared.remove(
            "strided-output"
            if failed[0].op.signature.tensors == failed[0].op.signature.outputs
            else "strided"
        )
    for word in sorted(shared):
        if 2 * sum(word in traits(case) for case in others) < len(failed) - 1:
            yield "without", [word]
    for name, measure in (("max_rank", highest_rank), ("max_axis", longest_axis)):
        lowest = min(map(measure, failed))
        below = [size for size in map(measure, others) if size < lowest]
        if below and 2 * (len(others) - len(below)) < len(failed) and not group.smallest.report.mismatches:
            smallest = group.smallest.case
            assert isinstance(smallest, Case)
            # A shrunk case lies just past the limit.
            yield name, measure(smallest) - 1 if smallest.origin else max(below)
    signature = failed[0].op.signature
    for tensor in (signature.data[0], *signature.indexes):
        passing = list(dict.fromkeys(name_of(case.tensors[tensor].dtype) for case in others))
        if min(len(failed), len(others)) >= 5 and not any(
            name_of(case.tensors[tensor].dtype) in passing for case in failed
        ):
            yield ("index_dtype", passing[0]) if tensor in signature.indexes else ("dtypes", passing)
