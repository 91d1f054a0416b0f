"""Running a group's example again, to tell a sure failure from a race or from state that a kernel keeps."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from ._case import Case
from ._drivers.driver import AnyCase, Driver
from ._groups import Failure, Group, has_cause
from ._report import Report
from ._shrinking import OutOfBudget, Shrinker

#: (cases, repeat) -> a line that runs those cases so many times.
Reproduce = Callable[[Sequence[AnyCase], int], str]

LAUNCHES_FOR_A_GROUP, SECONDS_FOR_A_GROUP, SECONDS_IN_ALL = 100, 90, 300
# The example is run this many times at once, up to this many in all, for as long as that is quick.
_RUNS_AT_ONCE, _MOST_RUNS, _SECONDS_FOR_RUNS = 5, 20, 5
_CONFIRMATIONS = 3


class Investigation:
    def __init__(self, driver: Driver, histories: Sequence[Sequence[AnyCase]], reproduce: Reproduce) -> None:
        """`histories` has each job's cases, in the order in which they ran."""
        self._driver, self._histories, self._reproduce = driver, histories, reproduce
        self._end_of_all = time.monotonic() + SECONDS_IN_ALL
        self._launches, self._end = 0, 0.0

    def look_into(self, group: Group) -> Failure:
        """The group's example, shrunk or explained. It stays a failure whatever happens here."""
        example = group.smallest
        if example.report.timed_out or not isinstance(example.case, Case):
            return example
        self._launches = LAUNCHES_FOR_A_GROUP
        self._end = min(time.monotonic() + SECONDS_FOR_A_GROUP, self._end_of_all)
        try:
            failed = self._run_again(example.case)
        except OutOfBudget:
            return example._replace(report=example.report.with_lines("there was no time to run it again"))
        if all(failed):
            shrinker = Shrinker(example.case, example.report, lambda case: self._run([case])[0], group.cause)
            case, report = shrinker.shrink()
            return Failure(case, report, self._reproduce([case], 1))
        with suppress(OutOfBudget):
            # A kernel that cannot be restarted may still meet its first run with the state of the suite.
            if not any(failed[1:]) and (earlier := self._earlier_calls(example.case, group.cause)):
                after = (
                    earlier[0].id if len(earlier) == 1 else f"{len(earlier)} calls, from {earlier[0].id} on"
                )
                line = f"it fails only after earlier calls: it passes alone, and fails after {after}"
                return Failure(
                    example.case,
                    example.report.with_lines(line),
                    self._reproduce([*earlier, example.case], 1),
                )
        count, runs = sum(failed) + 1, len(failed) + 1
        line = f"intermittent: it failed in {count} of {runs} runs; look for a race, or for unset memory"
        # So many runs all pass about once in a thousand times.
        return Failure(
            example.case, example.report.with_lines(line), self._reproduce([example.case], 10 * runs // count)
        )

    def _run(self, cases: Sequence[AnyCase], launches: int = 1) -> list[Report]:
        if self._launches < launches or time.monotonic() > self._end:
            raise OutOfBudget
        self._launches -= launches
        found = []
        with closing(self._driver.run(cases)) as reports:
            for report in reports:
                if report.timed_out:
                    self._launches = 0
                    raise OutOfBudget
                found.append(report)
        return found

    def _run_again(self, case: Case) -> list[bool]:
        """Whether each of some runs fails."""
        self._driver.forget()
        failed: list[bool] = []
        end = time.monotonic() + _SECONDS_FOR_RUNS
        while not failed or (len(failed) < _MOST_RUNS and time.monotonic() < end):
            failed += [not report.ok for report in self._run([case] * _RUNS_AT_ONCE, _RUNS_AT_ONCE)]
        return failed

    def _earlier_calls(self, case: Case, cause: str) -> Sequence[AnyCase]:
        """A few of the calls before `case`, after which it fails every time. Empty if there are none."""
        history = next(history[: history.index(case)] for history in self._histories if case in history)

        def fails_after(earlier: Sequence[AnyCase]) -> bool:
            self._driver.forget()
            return has_cause(self._run([*earlier, case])[-1], cause)

        earlier = history[-1:]
        if not history or not fails_after(earlier):
            if len(history) < 2 or not fails_after(history):
                return []
            fails, passes = 0, len(history) - 1  # when the calls from here on come first
            while passes - fails > 1:
                middle = (fails + passes) // 2
                fails, passes = (middle, passes) if fails_after(history[middle:]) else (fails, middle)
            earlier = [history[fails]] if fails_after([history[fails]]) else history[fails:]
        return earlier if all(fails_after(earlier) for _ in range(_CONFIRMATIONS)) else []
