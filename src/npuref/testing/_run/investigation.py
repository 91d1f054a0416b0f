"""Looking into the failures of a run. A failure stays one whatever happens here."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from .._cases.case import Case
from .._clues import Clues
from .._judge.facts import OF_ELEMENTS
from .._kernels.driver import AnyCase, Settings
from .._report import Outcome, Report
from .causes import Causes
from .groups import Again, Bug, bugs_in
from .needs import Needs
from .prediction import Prediction
from .shrinking import Shrinker
from .steadiness import Steadiness
from .trials import OutOfBudget, Trials

# The shares of a group's budget for testing its cause, and of what is then left for shrinking.
_FOR_CAUSES, _FOR_SHRINKING = 0.4, 0.7


class Investigation:
    def __init__(
        self,
        trials: Trials,
        settings: Settings,
        jobs: Sequence[Sequence[AnyCase]],
        device_of: Callable[[int], str | None],
        reports: Mapping[AnyCase, Report],
    ) -> None:
        """`jobs` has each job's cases, in the order in which they ran."""
        self._trials, self._settings, self._jobs, self._reports = trials, settings, jobs, reports
        self._job_of = {case: job for job, cases in enumerate(jobs) for case in cases}
        self._devices = [device_of(job) for job in range(len(jobs))]
        self._confirmed = 0
        failed = {case: reports[case] for case in self._job_of if case in reports and not reports[case].ok}
        self.causes = Causes(failed, self._test)
        self.bugs = bugs_in(failed, self.causes)
        for number, bug in enumerate(self.bugs):  # which grow
            members = dict(bug.members)
            self._look_into(bug, 1 / (len(self.bugs) - number))
            if others := {case: report for case, report in members.items() if case not in bug.members}:
                self.bugs.append(Bug(bug.key, others, self.causes))

    def _run(self, job: int, case: Case) -> Report:
        return self._trials.run([case], job)[0]

    def _test(self, name: str, witness: Case, clues: Mapping[Case, Clues]) -> bool | None:
        self._trials.allow(_FOR_CAUSES * (self._confirmed + 1))
        run = partial(self._run, self._job_of[witness])
        with suppress(OutOfBudget):
            holds = Prediction(name, witness, clues, run, self._settings.judging).holds()
            self._confirmed += bool(holds)
            return holds
        return None

    def _look_into(self, bug: Bug, share: float) -> None:
        example = bug.example
        report, job = bug.members[example], self._job_of[example]
        if not isinstance(example, Case):
            is_all = not any(isinstance(case, Case) for case in bug.members)
            bug.limits = [("without", ["invalid-calls"])] * is_all
        if report.outcome is Outcome.TIMED_OUT or not isinstance(example, Case):
            return
        self._trials.allow(len(self.bugs), share)
        try:
            if not Steadiness(self._trials, self._jobs, bug, example).is_sure():
                return
        except OutOfBudget:
            bug.finding = "there was no time to run it again"
            return
        shrinker = Shrinker(
            example, report, partial(self._run, job), lambda each: bug.key in self.causes.of(each)
        )
        with self._trials.only(_FOR_SHRINKING):
            smallest, _ = bug.smallest = shrinker.shrink()
        bug.agains.setdefault(smallest, Again([smallest], job))

        members = [case for case in bug.members if isinstance(case, Case)]
        needs = Needs(smallest, members, self._reports, lambda case: self._run(job, case).ok)
        # One mistake is one bug, whatever values or sizes it takes to show it.
        may_split = bug.key not in self.causes.named or bug.key in OF_ELEMENTS
        with suppress(OutOfBudget):
            if good := self._device_that_passes(bug, example):
                bug.finding = f"it fails on device {self._devices[job]}, and passes on device {good}"
                needs.keep(lambda case: not may_split or self._devices[self._job_of[case]] != good)
            if may_split:
                needs.keep(shrinker.has_its_needs)
                needs.try_even_lengths()
            if not (bug.limits or good):
                needs.try_limits(smallest if may_split else self._richest(bug, members), may_split)
        bug.limits = bug.limits or ([needs.hint] if needs.hint else [])
        lacking = set(members).difference(needs.members)
        bug.members = {case: report for case, report in bug.members.items() if case not in lacking}

    def _device_that_passes(self, bug: Bug, example: Case) -> str | None:
        """The one with the fewest of these failures is tried."""
        failing = [self._devices[self._job_of[case]] for case in bug.members]
        others = [
            job for job, each in enumerate(self._devices) if each != self._devices[self._job_of[example]]
        ]
        other = min(others, key=lambda job: failing.count(self._devices[job]), default=None)
        return (
            self._devices[other]
            if other is not None and all(self._trials.run([example] * 2, other))
            else None
        )

    def _richest(self, bug: Bug, members: Sequence[Case]) -> Case:
        """A member that has no other fault, and is likely to have each kind of value that goes wrong."""

        def richness(case: Case) -> tuple[bool, int, int]:
            report = bug.members[case]
            return (
                len(self.causes.of(report)) == 1,
                min(report.mismatches, 64) * (case.values in ("mixed", "landmarks")),
                -case.nbytes,
            )

        return max(members, key=richness)
