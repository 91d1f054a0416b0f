"""Looking into the failures of a run. A failure stays one whatever happens here."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from .._cases.case import Case
from .._clues import Clues
from .._judge.facts import OF_ELEMENTS
from .._kernels.driver import AnyCase, Settings
from .._report import WRONG_VALUES, Outcome, Report
from .causes import Causes
from .groups import Again, Bug, bugs_in
from .jobs import Jobs
from .needs import Needs
from .prediction import Prediction
from .shrinking import Shrinker
from .steadiness import Steadiness
from .trials import OutOfBudget, Trials

# Each of these steps may take this share of what is left of a group's budget.
_FOR_CAUSES, _FOR_MEMBERS, _FOR_SHRINKING = 0.4, 0.25, 0.7


class Investigation:
    def __init__(
        self, trials: Trials, settings: Settings, jobs: Jobs, reports: Mapping[AnyCase, Report]
    ) -> None:
        self._trials, self._settings, self._jobs, self._reports = trials, settings, jobs, reports
        self._confirmed = 0
        failed = {case: reports[case] for case in jobs.of if case in reports and not reports[case].ok}
        self.causes = Causes(failed, self._test)
        self.bugs = bugs_in(failed, self.causes)
        for number, bug in enumerate(self.bugs):  # more are added on the way
            trials.allow(len(self.bugs), share=1 / (len(self.bugs) - number))
            self._look_into(bug)

    def _run_as(self, member: AnyCase, case: Case) -> Report:
        """On the device that ran this member."""
        return self._trials.run([case], self._jobs.of[member])[0]

    def _test(self, name: str, witness: Case, clues: Mapping[Case, Clues]) -> bool | None:
        self._trials.allow(_FOR_CAUSES * (self._confirmed + 1))
        with suppress(OutOfBudget):
            holds = Prediction(
                name, witness, clues, partial(self._run_as, witness), self._settings.judging
            ).holds()
            self._confirmed += bool(holds)
            return holds
        return None

    def _look_into(self, bug: Bug) -> None:
        example, report = bug.smallest
        if not any(isinstance(case, Case) for case in bug.members):
            bug.limits = [("without", ["invalid-calls"])]
        if report.outcome is Outcome.TIMED_OUT or not isinstance(example, Case):
            return
        steadiness = Steadiness(self._trials, self._jobs, bug, example)
        try:
            is_sure = steadiness.is_sure()
        except OutOfBudget:
            bug.finding = "there was no time to run it again"
            return
        if not is_sure:
            devices = {self._jobs.device_of(case) for case in bug.members}
            if len(devices) == 1 < len(bug.members) and self._jobs.on_other_devices(bug.example):
                bug.finding += f"; all {len(bug.members)} failures were on device {devices.pop()}"
            return
        with self._trials.only(_FOR_MEMBERS):
            self._split_off(bug, steadiness.unsteady_members(), bug.is_apart)
        run = partial(self._run_as, example)
        shrinker = Shrinker(example, report, run, lambda each: bug.key in self.causes.of(each), bug.is_apart)
        with self._trials.only(_FOR_SHRINKING):
            smallest, _ = bug.smallest = shrinker.shrink()
        job = self._jobs.of[example]
        bug.agains[smallest] = Again([smallest], job)
        with suppress(OutOfBudget):
            if smallest is not example and self._trials.run([smallest], job, fresh=True)[0].ok:
                bug.smallest = example, report  # the smaller one failed only by what the others had left
                return
            if not self._depends_on_the_device(bug):
                self._find_needs(bug, smallest, shrinker)

    def _split_off(self, bug: Bug, cases: Sequence[AnyCase], is_apart: Callable[[Case], bool]) -> None:
        if 0 < len(cases) < len(bug.members):
            self.bugs.append(
                Bug(bug.key, {case: bug.members.pop(case) for case in cases}, self.causes, is_apart)
            )

    def _depends_on_the_device(self, bug: Bug) -> bool:
        """The other device with the fewest of these failures is tried."""
        devices = {case: self._jobs.device_of(case) for case in bug.members}
        job = min(
            self._jobs.on_other_devices(bug.example),
            key=lambda job: [*devices.values()].count(self._jobs.device(job)),
            default=None,
        )
        if job is None or not all(self._trials.run([bug.example] * 2, job)):
            return False
        good = self._jobs.device(job)
        bug.finding = f"it fails on device {devices[bug.example]}, and passes on device {good}"
        self._split_off(bug, [case for case in devices if devices[case] == good], bug.is_apart)
        return True

    def _find_needs(self, bug: Bug, smallest: Case, shrinker: Shrinker) -> None:
        def is_free_of_it(case: Case) -> bool:
            keys = self.causes.of(self._run_as(bug.example, case))
            # A kernel with several limits may refuse the call for another. That says nothing about values.
            is_a_refusal = not bug.smallest[1].mismatches
            others = {each.key for each in self.bugs if is_a_refusal or each.key in self.causes.named}
            return others.issuperset(keys) and bug.key not in keys

        def richness(case: Case) -> tuple[bool, bool, int, int]:
            report = bug.members[case]
            has_another = bug.key != WRONG_VALUES and WRONG_VALUES in self.causes.of(report)
            wrong = min(report.mismatches, 64) * (case.values == "mixed")
            return not has_another, case.values == "landmarks", wrong, -case.nbytes

        members = [case for case in bug.members if isinstance(case, Case)]
        needs = Needs(smallest, members, self._reports, is_free_of_it)
        # One mistake is one bug, whatever values or sizes it takes to show it.
        may_split = bug.key not in self.causes.named or bug.key in OF_ELEMENTS
        with suppress(OutOfBudget):
            if may_split:
                needs.keep(shrinker.has_its_needs)
                needs.try_even_lengths()
            if not bug.limits:
                needs.try_limits(max(members, key=richness), may_split)
        bug.limits += [needs.hint] if needs.hint else []
        having = set(needs.members)
        lacking = [case for case in members if case not in having and case is not bug.example]
        self._split_off(bug, lacking, lambda case: bug.is_apart(case) and not needs.are_met_by(case))
