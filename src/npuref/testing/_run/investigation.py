"""Running a group's example again, to tell a sure failure from a race or from state that a kernel keeps."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress

from .._cases.case import Case
from .._judge.explanation import TAKE_MANY_ELEMENTS
from .._kernels.driver import AnyCase, Driver
from .._report import Outcome, Report
from .groups import Failure, Group, has_cause, make_group
from .shrinking import OutOfBudget, Shrinker

#: (cases, repeat) -> a line that runs those cases so many times.
Reproduce = Callable[[Sequence[AnyCase], int], str]

LAUNCHES_FOR_A_GROUP, SECONDS_FOR_A_GROUP, SECONDS_IN_ALL = 100, 90, 300
# The example is run again a few times, and more for as long as that is quick.
_FEWEST_RUNS, _MOST_RUNS, _SECONDS_FOR_RUNS = 5, 20, 5
_CONFIRMATIONS = 3
# So many earlier calls can be run, and then halved down to one, within a group's launches.
_MOST_SUSPECTS = 16
#: What a kernel may store a plan under.
_CACHE_KEYS: Sequence[Callable[[Case], object]] = (
    lambda case: case.shape,
    lambda case: case.specs[0].size,
    lambda case: case.dtype,
    lambda case: len(case.shape),
)


class Investigation:
    def __init__(self, driver: Driver, histories: Sequence[Sequence[AnyCase]], reproduce: Reproduce) -> None:
        """`histories` has each job's cases, in the order in which they ran."""
        self._driver, self._histories, self._reproduce = driver, histories, reproduce
        self._end_of_all = time.monotonic() + SECONDS_IN_ALL
        self._launches, self._end = 0, 0.0
        driver.before_launch = self._spend_a_launch

    def look_into(self, groups: Sequence[Group]) -> list[Group]:
        """The groups with their examples shrunk or explained. A failure stays one whatever happens here."""
        waiting, done = list(groups), []
        while waiting:
            group, others = self._look_into_one(waiting.pop(0))
            done.append(group)
            if others:
                waiting.append(make_group(group.cause, others))
        return sorted(done, key=lambda group: -len(group.failures))

    def _look_into_one(self, group: Group) -> tuple[Group, list[Failure]]:
        """Also gives the members that turn out to have another fault."""
        case, report, _ = group.smallest
        if report.outcome is Outcome.TIMED_OUT or not isinstance(case, Case):
            return group, []
        self._launches = LAUNCHES_FOR_A_GROUP
        self._end = min(time.monotonic() + SECONDS_FOR_A_GROUP, self._end_of_all)
        try:
            failed = self._run_again(case, report)
        except OutOfBudget:
            unsure = group.smallest._replace(report=report.with_lines("there was no time to run it again"))
            return group._replace(smallest=unsure), []
        if all(failed):
            shrinker = Shrinker(case, report, lambda smaller: self._run([smaller])[0], group.cause)
            case, report = shrinker.shrink()
            # A group without a named fault may hide a second one, which needs less than the first does.
            may_split = group.cause in TAKE_MANY_ELEMENTS and time.monotonic() < self._end_of_all
            others = [
                each
                for each in group.failures
                if may_split and each is not group.smallest and shrinker.rules_out(each.case)
            ]
            members = [each for each in group.failures if each not in others]
            return Group(group.cause, members, Failure(case, report, self._reproduce([case], 1))), others
        with suppress(OutOfBudget):
            # A kernel that cannot be restarted may still meet its first run with the state of the suite.
            if not any(failed[1:]) and (earlier := self._earlier_calls(case, group.cause)):
                return self._as_kept_state(group, earlier), []
        return self._as_intermittent(group, sum(failed) + 1, len(failed) + 1), []

    def _as_kept_state(self, group: Group, earlier: Sequence[AnyCase]) -> Group:
        example = group.smallest.case
        after = earlier[0].id if len(earlier) == 1 else f"{len(earlier)} calls, from {earlier[0].id} on"
        needs_the_last_calls = list(earlier) == list(self._history(example)[-len(earlier) :])

        def before(case: AnyCase) -> Sequence[AnyCase]:
            return self._history(case)[-len(earlier) :] if needs_the_last_calls else earlier

        finding = f"it fails only after earlier calls: it passes alone, and fails after {after}"
        return _with_finding(group, finding, lambda case: self._reproduce([*before(case), case], 1))

    def _as_intermittent(self, group: Group, count: int, runs: int) -> Group:
        finding = f"intermittent: it failed in {count} of {runs} runs; look for a race, or for unset memory"
        example = group.smallest.case
        if count == 1 and (untried := len(self._history(example)) - len(self._suspects(example))):
            finding += f"; or for state that is left by one of {untried} earlier calls, which were not tried"
        # So many runs all pass only about once in a thousand times.
        return _with_finding(group, finding, lambda case: self._reproduce([case], 10 * runs // count))

    def _history(self, case: AnyCase) -> Sequence[AnyCase]:
        return next(history[: history.index(case)] for history in self._histories if case in history)

    def _suspects(self, case: AnyCase) -> Sequence[AnyCase]:
        """The earlier calls that are the likeliest to have left a state, in the order in which they ran."""
        history = self._history(case)
        if self._driver.abilities.runs_lists or not isinstance(case, Case):
            return history
        calls = [each for each in history if isinstance(each, Case)]
        likely: list[AnyCase] = [*calls[:1], *sorted(calls, key=lambda each: -each.nbytes)[:2]]
        for key in _CACHE_KEYS:
            alike = [each for each in calls if key(each) == key(case)]
            likely += alike[:1] + alike[-1:]
        chosen = list(dict.fromkeys([*likely, *reversed(history)]))[:_MOST_SUSPECTS]
        return [each for each in history if each in chosen]

    def _spend_a_launch(self) -> None:
        if not self._launches or time.monotonic() > self._end:
            raise OutOfBudget
        self._launches -= 1

    def _run(self, cases: Sequence[AnyCase]) -> list[Report]:
        found = []
        with closing(self._driver.run(cases)) as reports:
            for report in reports:
                if report.outcome is Outcome.TIMED_OUT:
                    self._launches = 0
                    raise OutOfBudget
                found.append(report)
        return found

    def _run_again(self, case: Case, report: Report) -> list[bool]:
        """Whether each of some runs fails."""
        self._driver.forget()
        failed: list[bool] = []
        end = time.monotonic() + _SECONDS_FOR_RUNS
        # A program that fails as it ends would fail only the last case of a list.
        at_once = _FEWEST_RUNS if report.mismatches else 1
        while len(failed) < _FEWEST_RUNS or (len(failed) < _MOST_RUNS and time.monotonic() < end):
            failed += [not again.ok for again in self._run([case] * at_once)]
        return failed

    def _earlier_calls(self, case: Case, cause: str) -> Sequence[AnyCase]:
        """A few of the calls before `case`, after which it fails every time. Empty if there are none."""

        def fails_after(earlier: Sequence[AnyCase]) -> bool:
            self._driver.forget()
            return has_cause(self._run([*earlier, case])[-1], cause)

        tries = (self._history(case)[-1:], self._suspects(case))
        earlier = next((calls for calls in tries if calls and fails_after(calls)), [])
        while len(earlier) > 1:
            middle = len(earlier) // 2
            if not (half := next(filter(fails_after, (earlier[middle:], earlier[:middle])), None)):
                break
            earlier = half
        return earlier if earlier and all(fails_after(earlier) for _ in range(_CONFIRMATIONS)) else []


def _with_finding(group: Group, finding: str, reproduce: Callable[[AnyCase], str]) -> Group:
    """Each member says what was found, and gets a line that allows for it."""
    example = group.smallest.case

    def explained(failure: Failure) -> Failure:
        line = (
            finding
            if failure.case is example
            else f"about {example.id}, which fails in the same way: {finding}"
        )
        return Failure(failure.case, failure.report.with_lines(line), reproduce(failure.case))

    return Group(group.cause, list(map(explained, group.failures)), explained(group.smallest))
