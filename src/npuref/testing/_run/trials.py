"""Running more cases after a failure, within a budget of launches and time."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

from .._kernels.driver import AnyCase, Driver
from .._report import Outcome, Report

LAUNCHES_FOR_A_GROUP, SECONDS_FOR_A_GROUP, SECONDS_IN_ALL = 100, 90, 300


class OutOfBudget(Exception):
    """No more launches may be spent on this step."""


class Trials:
    def __init__(self, driver_of: Callable[[int], Driver]) -> None:
        """`driver_of(job)` runs on the device of that job."""
        self.driver_of = driver_of
        self._start, self._spent = time.monotonic(), 0
        self._most, self._end = 0.0, 0.0

    def allow(self, groups: float, share: float = 1) -> None:
        """Allows a share of what is left of the budget for so many groups."""
        now, seconds = time.monotonic(), min(groups * SECONDS_FOR_A_GROUP, SECONDS_IN_ALL)
        self._most = self._spent + share * (groups * LAUNCHES_FOR_A_GROUP - self._spent)
        self._end = now + share * (self._start + seconds - now)

    @contextmanager
    def only(self, share: float) -> Iterator[None]:
        """Keeps back the rest of what is allowed, for the steps that follow."""
        most, end, now = self._most, self._end, time.monotonic()
        self._most, self._end = self._spent + share * (most - self._spent), now + share * (end - now)
        yield
        self._most, self._end = most * bool(self._most), end

    def run(self, cases: Sequence[AnyCase], job: int, fresh: bool = False) -> list[Report]:
        """With `fresh`, in a new process if the kernel has one."""
        driver, found = self.driver_of(job), []
        driver.before_launch = self._spend_a_launch
        if fresh:
            driver.forget()
        with closing(driver.run(cases)) as reports:
            for report in reports:
                if report.outcome is Outcome.TIMED_OUT:
                    self._most = 0
                    raise OutOfBudget
                found.append(report)
        return found

    def _spend_a_launch(self) -> None:
        if self._spent + 1 > self._most or time.monotonic() >= self._end:
            raise OutOfBudget
        self._spent += 1
