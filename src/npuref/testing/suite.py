"""Running a kernel through many cases, and summing up what went wrong."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from .._base.dtypes import name_of
from .._base.errors import OpError, Rule
from .._ops import find_op
from .case import Case, Kernel, cases
from .report import Report

T = TypeVar("T")


class Failure(NamedTuple):
    case: Case
    report: Report
    #: A line that runs this case again.
    reproduce: str

    def __str__(self) -> str:
        return f"{self.report}\n  reproduce: {self.reproduce}"


@dataclass(frozen=True)
class Summary:
    op: str
    cases: list[Case] = field(repr=False)
    failures: list[Failure]

    @property
    def total(self) -> int:
        return len(self.cases)

    @property
    def ok(self) -> bool:
        return self.total > 0 and not self.failures

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        if self.ok:
            return f"{self.op}: all {self.total} cases passed"
        groups: dict[str, list[Failure]] = {}
        for failure in self.failures:
            groups.setdefault(failure.report.cause, []).append(failure)
        lines = [f"{self.op}: {len(self.failures)} of {self.total} cases failed{self._in_common()}"]
        for cause, group in sorted(groups.items(), key=lambda item: -len(item[1])):
            smallest = min(group, key=lambda failure: failure.case.nbytes)
            lines += ["", f"{len(group)} x {cause}. The smallest:", textwrap.indent(str(smallest), "  ")]
        return "\n".join(lines)

    def _in_common(self) -> str:
        """What all failing cases have, and some passing ones lack."""

        def shared(cases: Iterable[Case]) -> set[str]:
            return set.intersection(*map(_traits, cases))

        traits = shared(failure.case for failure in self.failures) - shared(self.cases)
        return f", all {' '.join(sorted(traits))}" if traits and len(self.failures) > 1 else ""


def _traits(case: Case) -> set[str]:
    laid_out = set() if case.plan.is_dense else {"with a strided or offset tensor"}
    return {f"on {name_of(case.plan.specs[0].dtype)}", *laid_out}


def progress(items: Iterable[T], label: str, total: int) -> Iterable[T]:
    """`items`, with a progress bar if stderr is a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        return items
    from tqdm import tqdm  # slow to import

    return tqdm(items, label, total, leave=False, unit="case")


def run_suite(
    op: str, kernel: Kernel, *, pass_out: bool = False, exact: bool = False, **options: Any
) -> Summary:
    """Run `kernel` on each case. `options` are those of `cases`, and `less_than_zero` for signbit.

    With `pass_out` the kernel also gets `out=`, a pair for the median, and fills that.
    """
    if not callable(kernel):
        raise OpError(op, Rule.ARGUMENT, f"kernel={kernel!r} is not callable")
    judging = {name: options.pop(name) for name in find_op(op).options if name in options}
    judging.update(pass_out=pass_out, exact=exact)
    said = "".join(f", {name}={value!r}" for name, value in judging.items() if value)
    chosen = cases(op, **options)
    failures = []
    for case in progress(chosen, op, len(chosen)):
        report = case.run(kernel, **judging)
        if not report.ok:
            failures.append(Failure(case, report, f"{case!r}.check(kernel{said})"))
    return Summary(op, chosen, failures)
