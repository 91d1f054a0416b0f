"""The one runner: it takes any kernel through the cases, and looks into what fails."""

from __future__ import annotations

import queue
import re
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from ..._base import targets
from ..._base.dtypes import name_of
from ..._base.errors import OpError, Rule
from ..._base.validation import is_integer, one_or_many
from ..._ops.op import Op
from .._cases.case import Case
from .._cases.choice import Choice
from .._cases.invalid import invalid_within
from .._cases.limits import Limits
from .._kernels.caller import Abilities
from .._kernels.driver import AnyCase, Driver, Kernel, Settings
from .._kernels.entering import require_entered, with_or_without_out
from .._kernels.kernels import CalledKernel
from .._kernels.stopping import uninterrupted
from .._options import flag, items, option, stated, taken_from, whole
from .._report import Outcome, Report, counted
from .causes import Causes
from .chips import fitted_to_chip, with_known_difference
from .groups import Again, as_groups, bugs_in
from .investigation import Investigation
from .jobs import Jobs
from .rerun import Rerun
from .results import Results
from .selection import Selection, groups_in_a_row, with_calls_before
from .trials import Trials

T = TypeVar("T")
Finished = Generator[tuple[AnyCase, Report], None, None]

#: A kernel that always hangs would otherwise take a day.
MOST_TIME_OUTS_IN_A_ROW = 5
#: Each job is a process, and each run of a case has a place in a list.
MOST_JOBS, MOST_REPEATS, MOST_RUNS = 1024, 1_000_000, 10_000_000


def _shard(op: str, name: str, given: Any) -> tuple[int, int]:
    pair = one_or_many(given)
    if not (len(pair) == 2 and all(map(is_integer, pair)) and 1 <= pair[0] <= pair[1]):
        raise OpError(op, Rule.ARGUMENT, f"shard={given!r} is not a part and a count, from 1 up")
    return pair[0], pair[1]


def _shard_from_text(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)/(\d+)", text)):
        raise ValueError(f"{text!r} is not a part and a count, as in 1/4")
    return int(match[1]), int(match[2])


@dataclass(frozen=True)
class RunOptions:
    """docs/running.md describes each."""

    only: list[str] | None = option(
        None,
        lambda op, name, given: one_or_many(given),
        "only these cases: ids, or patterns such as '*-int8-*'",
        items,
        "ID",
        is_list=True,
    )
    jobs: int = option(1, whole(1, MOST_JOBS), "cases to run at once (default: one for each device)", int)
    repeat: int = option(1, whole(1, MOST_REPEATS), "run each case N times, to find races", int)
    max_failures: int | None = option(None, whole(), "stop after N failures", int)
    shard: tuple[int, int] | None = option(
        None, _shard, "run only this part of the cases", _shard_from_text, "1/4"
    )
    shrink: bool = option(True, flag, "do not run failing cases again, or smaller", None, flag="no-shrink")


class Plan(NamedTuple):
    """What a run comes to, once the kernel is known."""

    selection: Selection
    limits: Limits
    cases: list[AnyCase]
    choice: Choice
    notes: list[str]


@dataclass
class Run:
    op: Op
    selection: Selection
    settings: Settings
    options: RunOptions
    #: Gives the line that runs some cases again.
    spell: Callable[[Rerun], str]
    #: Gives the results of a run that has begun, even if it was cut short.
    so_far: Callable[[], Results] | None = None

    @classmethod
    def of(cls, op: Op, given: dict[str, Any], spell: Callable[[Rerun], str]) -> Run:
        """`given` has the options by their keywords."""
        selection = Selection.of(op, given, for_a_run=True)
        options = taken_from(given, RunOptions, op.name)
        selection.in_force(op)  # a mistake in these should not wait for a device to start
        return cls(op, selection, Settings.of(op, given), options, spell)

    def plan(self, abilities: Abilities) -> Plan:
        op = self.op
        selection, abilities = fitted_to_chip(op, self.selection, abilities)
        limits = narrowed(selection.in_force(op), abilities, selection.dtypes is None)
        is_plain_run = selection.case_file is None and "invalid-calls" not in limits.without
        invalid = invalid_within(op, limits) if abilities.has_phase_one and is_plain_run else []
        cases, choice, notes = selection.choose(op, limits, self.options.only, invalid)
        if self.options.shard:
            part, count = self.options.shard
            cases, choice = _part(cases, part - 1, count), choice.then(f"--shard {part}/{count}")
            if not cases:
                raise OpError(op.name, Rule.ARGUMENT, f"there are too few cases for {count} shards")
        if len(cases) * (repeat := self.options.repeat) > MOST_RUNS:
            detail = f"{len(cases)} cases with repeat={repeat} are past the limit of {MOST_RUNS:,} runs"
            raise OpError(op.name, Rule.ARGUMENT, detail)
        return Plan(selection, limits, cases, choice, [*notes, *_notes(abilities)])

    def results(self, kernel: Kernel) -> Results:
        if isinstance(kernel, CalledKernel) and not kernel.in_worker and self.options.jobs > 1:
            detail = "jobs needs a kernel that is given by name, as in 'file.py:name'"
            raise OpError(self.op.name, Rule.ARGUMENT, detail)
        return with_or_without_out(self.op, self.settings, partial(self._results, kernel))

    def _plan_for(self, driver: Driver) -> Plan:
        try:
            return self.plan(driver.abilities)
        except OpError as error:
            if driver.abilities.takes_outputs:
                raise
            # This raises too, unless `out` is all that is lacking.
            cases = self.plan(driver.abilities._replace(takes_outputs=True)).cases
            # A decorator may hide that the kernel needs `out`, and one call tells.
            require_entered(self.op, driver.abilities, list(driver.run(cases[:1])))
            detail = f"{error.detail}, since the kernel takes no out; in Python, pass_out=True gives it one"
            raise OpError(error.op, error.rule, detail) from None

    def _results(self, kernel: Kernel, settings: Settings) -> Results:
        self.settings = settings
        with ExitStack() as stack:
            drivers: dict[str | None, Driver] = {}

            def driver_of(job: int) -> Driver:
                if (device := kernel.device(job)) not in drivers:
                    drivers[device] = stack.enter_context(closing(kernel.start(self.op, self.settings, job)))
                return drivers[device]

            abilities, plan = driver_of(0).abilities, self._plan_for(driver_of(0))
            count = min(self.options.jobs, len(plan.cases))
            parts = [part for job in range(count) if (part := _part(plan.cases, job, self.options.jobs))]
            jobs = Jobs(parts, kernel.device)
            reports: dict[AnyCase, Report] = {}
            self.so_far = partial(self._summed_up, plan, abilities, jobs, reports)
            stop_reason = self._collect(self._in_jobs(kernel, driver_of(0), parts), len(plan.cases), reports)
            self.settings.stop.is_set = False
            require_entered(self.op, abilities, reports.values())
            found = None
            if self.options.shrink and not all(reports.values()):
                found = Investigation(Trials(driver_of), self.settings, jobs, reports)
        return self._summed_up(plan, abilities, jobs, reports, found, stop_reason)

    def _summed_up(
        self,
        plan: Plan,
        abilities: Abilities,
        jobs: Jobs,
        reports: Mapping[AnyCase, Report],
        found: Investigation | None = None,
        stop_reason: str = "",
    ) -> Results:
        selection, limits, cases, choice, notes = plan
        failed = {case: reports[case] for case in cases if case in reports and not reports[case].ok}
        causes = found.causes if found else Causes(failed)
        bugs = found.bugs if found else bugs_in(failed, causes)
        # Unless a failure was looked into, it may need the calls that it follows.
        after = {} if found else with_calls_before(cases)
        groups = as_groups(
            bugs,
            causes,
            lambda case: Again(after.get(case, [case]), jobs.of[case]),
            partial(self._reproduce, selection),
        )
        chip = targets.of_chip(abilities.chip or "") or limits.target
        return Results(
            self.op.name,
            cases,
            reports,
            [with_known_difference(group, chip) for group in groups],
            choice,
            kernel=abilities.description,
            is_an_object=abilities.is_an_object,
            options={**selection.for_reports(), **self.settings.judging},
            left_out=[
                *choice.left_out([case.id for case in cases]),
                *selection.all_left_out(self.op, limits),
            ],
            notes=[*notes, *filter(None, [stop_reason])],
            jobs=jobs.cases,
            were_looked_into=found is not None,
        )

    def _reproduce(self, selection: Selection, again: Again) -> str:
        options, run = self.options, dict[str, Any]()
        if only := [case.id for case in again.cases] or options.only:
            run["only"] = list(only)
        if not again.cases and (options.shard or options.jobs > 1):
            part, count = options.shard or (1, 1)
            run["shard"] = (part + count * again.job, count * options.jobs)
        if (repeat := max(again.repeat, options.repeat)) > 1:
            run["repeat"] = repeat
        settings = {**stated(self.settings), **self.settings.of_the_op}
        # In a replay, `only` also gives the calls that a case was kept with.
        is_one_case = len(again.cases) == 1 and isinstance(again.cases[0], Case) and not selection.replay
        return self.spell(Rerun(self.op, stated(selection), settings, run, again.job, is_one_case))

    def _collect(self, finished: Finished, total: int, reports: dict[AnyCase, Report]) -> str:
        """Adds to `reports`. Says why some cases have none."""
        failed = time_outs = 0
        with closing(finished):
            for case, report in progress(finished, self.op.name, total):
                reports[case] = report
                failed += not report.ok
                time_outs = time_outs + 1 if report.outcome is Outcome.TIMED_OUT else 0
                if len(reports) < total and (
                    failed == self.options.max_failures or time_outs == MOST_TIME_OUTS_IN_A_ROW
                ):
                    why = (
                        f"{time_outs} time-outs in a row"
                        if failed != self.options.max_failures
                        else counted(failed, "failure")
                    )
                    return f"The run stopped after {why}: {total - len(reports)} cases were not run."
        return ""

    def _in_jobs(self, kernel: Kernel, first: Driver, parts: Sequence[Sequence[AnyCase]]) -> Finished:
        """Each case with its report, as the jobs finish them."""
        if len(parts) == 1:
            yield from self._in_one_job(first, parts[0])
            return
        finished: queue.SimpleQueue[Any] = queue.SimpleQueue()

        def job(number: int) -> None:
            try:
                with ExitStack() as stack:
                    driver = (
                        stack.enter_context(closing(kernel.start(self.op, self.settings, number)))
                        if number
                        else first
                    )
                    for item in stack.enter_context(closing(self._in_one_job(driver, parts[number]))):
                        finished.put(item)
                        if self.settings.stop.is_set:
                            break
            except BaseException as error:
                finished.put(error)
            finished.put(None)

        threads = []
        try:
            with uninterrupted(self.settings.stop):
                for number in range(len(parts)):
                    thread = threading.Thread(target=job, args=(number,))
                    thread.start()
                    threads.append(thread)
            for _ in threads:
                while (item := _next_from(finished)) is not None:
                    if isinstance(item, BaseException):
                        raise item
                    yield item
        finally:
            self.settings.stop.is_set = True
            with uninterrupted(self.settings.stop):
                for thread in threads:
                    thread.join()

    def _in_one_job(self, driver: Driver, cases: Sequence[AnyCase]) -> Finished:
        with closing(driver.run([case for case in cases for _ in range(self.options.repeat)])) as reports:
            for case in cases:
                shown = next(reports)
                failed = int(not shown.ok)
                for report in islice(reports, self.options.repeat - 1):
                    shown, failed = report if shown.ok else shown, failed + (not report.ok)
                if 0 < failed < self.options.repeat:
                    shown = shown.with_lines(
                        f"intermittent: it failed in {failed} of {self.options.repeat} runs"
                    )
                yield case, shown


def narrowed(limits: Limits, abilities: Abilities, may_drop_dtypes: bool = False) -> Limits:
    """The limits, without what cannot be shown to a kernel with these abilities."""
    usual = tuple(dtype for dtype in limits.dtypes if name_of(dtype) not in abilities.unusual_dtypes)
    return replace(
        limits,
        dtypes=usual if may_drop_dtypes and usual else limits.dtypes,
        without=limits.without if abilities.takes_memory else (*limits.without, "strided"),
        takes_outputs=abilities.takes_outputs,
        takes_other_dtypes=limits.takes_other_dtypes
        and abilities.takes_other_dtypes
        and abilities.takes_outputs,
    )


def _notes(abilities: Abilities) -> Iterator[str]:
    yield from abilities.notes
    if not abilities.takes_outputs:
        yield "Writes were not watched: the kernel was given no `out`, so outputs had no guards or strides."
    if not abilities.takes_memory:
        yield "Writes were not watched: files have no guards."


def _part(cases: Sequence[AnyCase], number: int, count: int) -> list[AnyCase]:
    return [case for group in groups_in_a_row(cases)[number::count] for case in group]


def _next_from(finished: queue.SimpleQueue[T]) -> T:
    """Ctrl-C may go to another thread, and only shows in this one once it stops waiting."""
    while True:
        try:
            return finished.get(timeout=0.05)
        except queue.Empty:
            pass


def progress(items: Iterable[T], label: str, total: int) -> Iterable[T]:
    """`items`, with a progress bar if stderr is a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        return items
    from tqdm import tqdm  # slow to import

    return tqdm(items, label, total, leave=False, unit="case")
