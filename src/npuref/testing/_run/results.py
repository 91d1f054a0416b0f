"""What a run found, as data. The reports are its readers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from .._cases.choice import Choice
from .._kernels.driver import AnyCase
from .._report import Report
from .groups import Failure, Group


@dataclass(frozen=True, repr=False)
class Results:
    op: str
    cases: Sequence[AnyCase]
    #: A case that was not run has none.
    reports: Mapping[AnyCase, Report]
    groups: Sequence[Group]
    choice: Choice
    #: What was tested, and whether the user gave that very object, and so need not be told.
    kernel: str = ""
    is_an_object: bool = False
    #: The options that were not at their defaults.
    options: Mapping[str, Any] = field(default_factory=dict)
    #: What no case tried, in words.
    left_out: Sequence[str] = ()
    notes: Sequence[str] = ()
    #: The cases of each job, in the order in which they ran.
    jobs: Sequence[Sequence[AnyCase]] = ()
    were_looked_into: bool = False

    @cached_property
    def failures(self) -> list[Failure]:
        found = {failure.case: failure for group in self.groups for failure in group.failures}
        return [found[case] for case in self.cases if case in found]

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

    def verdict(self, case: AnyCase) -> Literal["passed", "failed", "not run"]:
        return "not run" if case not in self.reports else "passed" if self.reports[case].ok else "failed"
