"""What a run found, as text and as JSON."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .._base.version import __version__
from .._files.report_files import write_reports
from ._case import Case
from ._choice import Choice
from ._drivers.driver import AnyCase
from ._groups import Failure, Group, limits_that_would_answer
from ._report import STATE_THE_LIMIT, Report

# The options that are no limits.
_NOT_LIMITS = ("level", "target", "seed", "case_file", "exact", "less_than_zero")


@dataclass(frozen=True, repr=False)
class Summary:
    op: str
    cases: Sequence[AnyCase]
    #: A case that was not run has none.
    reports: Mapping[AnyCase, Report]
    failures: list[Failure]
    groups: Sequence[Group]
    choice: Choice
    #: What was tested.
    kernel: str = ""
    #: The options that were not at their defaults.
    options: Mapping[str, Any] = field(default_factory=dict)
    #: What no case tried, in words.
    left_out: Sequence[str] = ()
    notes: Sequence[str] = ()

    @property
    def total(self) -> int:
        return len(self.cases)

    @property
    def ok(self) -> bool:
        return len(self.reports) == self.total > 0 and not self.failures

    @property
    def smallest(self) -> list[Failure]:
        """One failure for each group, shrunk."""
        return [group.smallest for group in self.groups]

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return f"<{self.headline}>"

    def require(self) -> None:
        """Raise AssertionError with the summary, unless all cases passed."""
        __tracebackhide__ = True
        if not self.ok:
            raise AssertionError(str(self))

    @property
    def headline(self) -> str:
        has_elements = any(isinstance(case, Case) and case.output_specs[0].size for case in self.cases)
        start = f"{self.op}: " + "no element was judged, since no case has one; " * (not has_elements)
        if self.ok:
            return f"{start}all {self.total} cases passed"
        skipped = self.total - len(self.reports)
        return (
            f"{start}{len(self.failures)} of {self.total} cases failed"
            + f", and {skipped} were not run" * bool(skipped)
        )

    @property
    def cases_run(self) -> str:
        return self.choice.in_words([case.id for case in self.reports])

    def __str__(self) -> str:
        lines = [self.headline]
        for group in self.groups:
            _, report, reproduce = group.smallest
            lines += ["", f"{self.heading(group)}. The smallest:", textwrap.indent(report.text, "  ")]
            # The command may hold a script of several lines, which an indent would change.
            lines += [f"    {line}" for line in (f"reproduce: {reproduce}", *self.advice(group))]
        return "\n".join([*lines, *[""] * bool(self.groups), *self.about()])

    def heading(self, group: Group) -> str:
        return f"{len(group.failures)} x {group.cause}" + f" (on {', '.join(group.dtypes)})" * bool(
            group.dtypes
        )

    def advice(self, group: Group) -> Iterator[str]:
        passed = [case for case, report in self.reports.items() if report.ok]
        for option in limits_that_would_answer(group, passed):
            if option not in group.smallest.report.text:
                yield STATE_THE_LIMIT + option

    def about(self) -> Iterator[str]:
        if self.kernel and not self.kernel.startswith("the function"):
            yield f"Tested: {self.kernel}"
        yield f"Run: {self.cases_run}."
        if self.left_out:
            target = f" (the target is {self.options['target']})" if self.options.get("target") else ""
            yield f"Left out{target}: {'; '.join(self.left_out)}."
        yield from self.notes

    def verdict(self, case: AnyCase) -> str:
        return "not run" if case not in self.reports else "passed" if self.reports[case].ok else "failed"

    def as_json(self) -> dict[str, Any]:
        """What was run and what came of it, in plain dicts and lists."""
        return {
            "ok": self.ok,
            "op": self.op,
            "version": __version__,
            "kernel": self.kernel,
            "target": self.options.get("target"),
            "seed": self.options.get("seed", 0),
            "summary": self.headline,
            "chosen": {
                "from": self.choice.source,
                "by": list(self.choice.steps),
                "offered": self.choice.offered,
                "run": self.choice.count_in([case.id for case in self.reports]),
            },
            "limits": {name: value for name, value in self.options.items() if name not in _NOT_LIMITS},
            "options": {name: value for name, value in self.options.items() if name in _NOT_LIMITS},
            "left_out": list(self.left_out),
            "notes": list(self.notes),
            "total": self.total,
            "failures": list(map(_failure_json, self.failures)),
            "smallest": [_failure_json(each.smallest) | {"cause": each.cause} for each in self.groups],
            "cases": [
                {"id": case.id, "ok": self.verdict(case) == "passed", "verdict": self.verdict(case)}
                for case in self.cases
            ],
        }

    def write_junit(self, path: str | os.PathLike[str]) -> None:
        from ._junit import as_junit

        write_reports({Path(path): as_junit(self)})

    def write_report(self, path: str | os.PathLike[str]) -> None:
        """One HTML page that needs no other file."""
        from ._page import as_page

        write_reports({Path(path): as_page(self)})


def report_json(report: Report) -> dict[str, Any]:
    return {"cause": report.cause, "mismatches": report.mismatches, "report": report.text}


def _failure_json(failure: Failure) -> dict[str, Any]:
    return {"id": failure.case.id, **report_json(failure.report), "reproduce": failure.reproduce}
