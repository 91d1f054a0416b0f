"""Running a failure again, to tell a sure one from a first call, from kept state and from a race."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from .._cases.case import Case, scatter
from .._kernels.driver import AnyCase
from .groups import Again, Bug
from .jobs import Jobs
from .trials import OutOfBudget, Trials

# The example is run again a few times, and more for as long as that is quick.
_FEWEST_RUNS, _MOST_RUNS, _SECONDS_FOR_RUNS = 5, 20, 5
_CONFIRMATIONS, _MEMBERS = 3, 6
# So many earlier calls can be run, and then halved down to one, within a group's launches.
_MOST_SUSPECTS = 16
#: What a kernel may store a plan under.
_CACHE_KEYS: Sequence[Callable[[Case], object]] = (
    lambda case: case.shape,
    lambda case: case.specs[0].size,
    lambda case: case.dtype,
    lambda case: len(case.shape),
)


class Steadiness:
    def __init__(self, trials: Trials, jobs: Jobs, bug: Bug, example: Case) -> None:
        self._trials, self._jobs, self._bug, self._example = trials, jobs, bug, example
        self._job, self._history = jobs.of[example], jobs.before(example)
        self._abilities = trials.driver_of(self._job).abilities

    def is_sure(self) -> bool:
        """Whether the example fails every time. If not, the bug is told why, and how to see it again."""
        # A program that fails as it ends would fail only the last case of a list.
        is_listed = self._abilities.runs_lists and self._bug.members[self._example].mismatches > 0
        first, *later = failed = self._run_again(_FEWEST_RUNS if is_listed else 1)
        if all(failed):
            return True
        in_a_process = _FEWEST_RUNS if is_listed else len(failed)
        first_in_a_process = [run % in_a_process == 0 for run in range(len(failed))]
        with suppress(OutOfBudget):
            if failed == first_in_a_process and self._always_fails_after([]):
                when = (
                    "the first time that a process gets it"
                    if self._history
                    else "as the first call of a process"
                )
                self._bug.finding = f"it fails only {when}, and passes when it is run again"
                return False
            # A function that cannot be restarted may meet its first run with the state of the suite.
            is_clean = not first or self._abilities.is_an_object
            if is_clean and (is_listed or later == sorted(later)) and self._explain_by_state():
                return False
        self._explain_as_intermittent(sum(failed) + 1, len(failed) + 1)
        return False

    def _run_again(self, at_once: int) -> list[bool]:
        failed: list[bool] = []
        end = time.monotonic() + _SECONDS_FOR_RUNS
        if self._abilities.is_an_object:  # it cannot be restarted, but another call may replace its state
            others = (case for case in self._jobs.cases[self._job] if case.nbytes != self._example.nbytes)
            self._trials.run(sorted(others, key=lambda case: case.nbytes)[:1], self._job)
        # If it always fails, other members need the launches more.
        while len(failed) < _FEWEST_RUNS or (
            len(failed) < _MOST_RUNS // (1 + all(failed)) and time.monotonic() < end
        ):
            reports = self._trials.run([self._example] * at_once, self._job, fresh=not failed)
            failed += [not report.ok for report in reports]
        return failed

    def unsteady_members(self) -> list[AnyCase]:
        """Those that now pass have another bug. After one has, no member is sure until it has been run."""
        bug, passed = self._bug, list[AnyCase]()
        waiting = sorted(
            (case for case in bug.members if case is not self._example), key=lambda case: scatter(case.id)
        )
        with suppress(OutOfBudget):
            while waiting and (passed or len(bug.members) - len(waiting) <= _MEMBERS):
                case = waiting[-1]
                # Twice, since the first run meets the state that another member has left.
                passed += [case] * any(self._trials.run([case, case], self._jobs.of[case]))
                waiting.pop()
        bug.agains = {case: Again([], self._jobs.of[case]) for case in waiting if passed}
        return passed

    def _fails_after(self, earlier: Sequence[AnyCase], case: AnyCase | None = None) -> bool:
        case = case or self._example
        return not self._trials.run([*earlier, case], self._jobs.of[case], fresh=True)[-1].ok

    def _always_fails_after(self, earlier: Sequence[AnyCase]) -> bool:
        return all(self._fails_after(earlier) for _ in range(_CONFIRMATIONS))

    def _explain_by_state(self) -> bool:
        tries = (self._history[-1:], self._suspects(), [self._example])
        earlier = next((calls for calls in tries if calls and self._fails_after(calls)), [])
        while len(earlier) > 1:
            middle = len(earlier) // 2
            if not (half := next(filter(self._fails_after, (earlier[middle:], earlier[:middle])), None)):
                break
            earlier = half
        if not (earlier and self._always_fails_after(earlier)):
            return False
        after = earlier[0].id if len(earlier) == 1 else f"{len(earlier)} calls, from {earlier[0].id} on"
        alone = "when it is repeated" if self._abilities.is_an_object else "alone"
        self._bug.finding = f"it fails only after earlier calls: it passes {alone}, and fails after {after}"
        self._bug.agains = {case: Again([], self._jobs.of[case]) for case in self._bug.members}
        self._bug.agains[self._example] = self._again(earlier, self._example)
        with suppress(OutOfBudget):  # the others keep a line that runs all that came before them
            for case in (case for case in self._bug.members if case is not self._example):
                likely = (self._jobs.before(case)[-len(earlier) :], earlier)
                if calls := next((calls for calls in likely if self._fails_after(calls, case)), None):
                    self._bug.agains[case] = self._again(calls, case)
        return True

    def _again(self, earlier: Sequence[AnyCase], case: AnyCase) -> Again:
        others = [each for each in earlier if each is not case]
        return Again([*others, case], self._jobs.of[case], repeat=1 + (case in earlier))

    def _explain_as_intermittent(self, count: int, runs: int) -> None:
        reason = "look for a race, or for unset memory"
        if count == 1:
            is_first = self._abilities.is_an_object and not self._history
            reason = (
                "it was the first call; give the kernel by name, so that npuref can start it again"
                if is_first
                else "a rare race may be the reason, or calls before it that were not tried"
            )
        self._bug.finding = f"intermittent: it failed in {count} of {runs} runs; {reason}"
        # So many runs all pass only about once in 20,000 times.
        repeat = 10 * runs // count
        for case in self._bug.members:
            job = self._jobs.of[case]
            whole_job = Again([], job, -(-repeat // len(self._jobs.cases[job])))
            self._bug.agains[case] = Again([case], job, repeat) if count > 1 else whole_job

    def _suspects(self) -> Sequence[AnyCase]:
        """The earlier calls that are the likeliest to have left a state, in the order in which they ran."""
        history = self._history
        if self._abilities.runs_lists:
            return history
        calls = [each for each in history if isinstance(each, Case)]
        likely: list[AnyCase] = [*calls[:1], *sorted(calls, key=lambda each: -each.nbytes)[:2]]
        for key in _CACHE_KEYS:
            alike = [each for each in calls if key(each) == key(self._example)]
            likely += alike[:1] + alike[-1:]
        chosen = list(dict.fromkeys([*likely, *reversed(history)]))[:_MOST_SUSPECTS]
        return [each for each in history if each in chosen]
