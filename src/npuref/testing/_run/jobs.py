"""Which job runs which cases, and on which device."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from .._kernels.driver import AnyCase


class Jobs:
    def __init__(self, cases: Sequence[Sequence[AnyCase]], device: Callable[[int], str | None]) -> None:
        """`cases` has those of each job in the order in which they run, and `device` takes a job's number."""
        self.cases, self.device = cases, device
        self.of = {case: job for job, own in enumerate(cases) for case in own}

    def device_of(self, case: AnyCase) -> str | None:
        return self.device(self.of[case])

    def before(self, case: AnyCase) -> Sequence[AnyCase]:
        """The earlier cases of its job."""
        own = self.cases[self.of[case]]
        return own[: own.index(case)]

    def on_other_devices(self, case: AnyCase) -> list[int]:
        return [job for job in range(len(self.cases)) if self.device(job) != self.device_of(case)]
