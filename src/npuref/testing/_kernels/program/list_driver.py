"""Running a program once for a whole list of cases."""

from __future__ import annotations

import shutil
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..._cases.case import Case
from ..._files.case_folder import CaseFolder, case_list
from ..._files.rows import CASE_LIST
from ..._report import Outcome, Report
from .driver import Launch, ProgramDriver

# One list holds a whole standard level, and the full level takes several.
_BYTES_IN_A_LIST, _CASES_IN_A_LIST = 1_500_000_000, 10_000
_SHORTEST_LIST = 32


class ListDriver(ProgramDriver):
    """One launch for many cases, and another for the rest after each crash or time-out."""

    def _batches(self, cases: Sequence[Case]) -> Iterable[Sequence[Case]]:
        room = min(_BYTES_IN_A_LIST, shutil.disk_usage(self._scratch).free // 4)
        batches: list[list[Case]] = []
        nbytes = room
        for case in cases:
            if nbytes + case.nbytes >= room or len(batches[-1]) == _CASES_IN_A_LIST:
                batches.append([])
                nbytes = 0
            batches[-1].append(case)
            nbytes += case.nbytes
        return batches

    def _run_batch(self, folders: Sequence[CaseFolder]) -> Iterator[Report]:
        for folder in folders:
            folder.write("input", folder.case.data())
        path, reports = folders[0].path.with_name(CASE_LIST), dict[CaseFolder, Report]()
        waiting, most = deque(folders), 2 * len(folders)
        for folder in folders:
            while folder not in reports:
                listed = [waiting.popleft() for _ in range(min(most, len(waiting)))]
                reports |= (settled := self._settle(path, listed))
                waiting.extendleft(each for each in reversed(listed) if each not in settled)
                # A list takes time to make, so a program that keeps stopping early gets shorter ones.
                most = max(most // 2, 4 * len(settled), _SHORTEST_LIST)
            yield reports[folder]

    def _settle(self, path: Path, folders: Sequence[CaseFolder]) -> dict[CaseFolder, Report]:
        """Reports for the cases that one launch settles. The others are to be run again."""
        launch = self._launch_list(path, folders)
        unfinished = [each for each in folders if not _is_finished(each)]
        reached_the_end = any(file.path.exists() for file in folders[-1].files("output"))
        if len(folders) == 1 or (not launch.trouble and reached_the_end):
            blamed = list(folders) if len(folders) == 1 else unfinished
        elif unfinished and folders[-1] not in unfinished and launch.outcome is Outcome.GAVE_UP:
            blamed = unfinished  # it went through the whole list, and left these out
        else:
            blamed, launch = self._where_it_stopped(folders, unfinished, launch)
        # What a launch printed last is only about the cases that it is blamed on.
        launches, to_run_again = dict.fromkeys(blamed, launch), set(unfinished).difference(blamed)
        reports = {
            each: self._report(each, each.case.data(), launches.get(each, Launch()))
            for each in folders
            if each not in to_run_again
        }
        if launch.trouble and all(reports.values()):  # some case must fail, and it ended after this one
            report = self._report(folders[-1], [], launch)
            reports[folders[-1]] = report.with_lines(
                f"this was after it had finished all {len(folders)} cases of its list"
            )
        return reports

    def _where_it_stopped(
        self, folders: Sequence[CaseFolder], unfinished: list[CaseFolder], launch: Launch
    ) -> tuple[list[CaseFolder], Launch]:
        """A program that has written a case's outputs may still fail on that case, as when it frees them."""
        reached = folders.index(unfinished[0]) if unfinished else len(folders)
        if reached == 0:
            # With status 0, one that writes nothing for the last case either would only do the same again.
            is_hopeless = (
                not launch.trouble
                and len(unfinished) == len(folders)
                and not self._alone(folders[-1].case)[1]
            )
            return unfinished if is_hopeless else unfinished[:1], launch
        last = folders[reached - 1]
        if launch.trouble:
            return [last] if self._alone(last.case)[0].trouble == launch.trouble else unfinished[:1], launch
        if self._alone(unfinished[0].case)[1]:
            return [last], launch._replace(
                outcome=Outcome.GAVE_UP, trouble="the command exited with status 0 before the end of its list"
            )
        return unfinished[:1], launch

    def _alone(self, case: Case) -> tuple[Launch, bool]:
        """A launch for this case alone, and whether it finishes the case."""
        with self._new_folders([case]) as (folder,):
            folder.write("input", case.data())
            return self._launch_list(folder.path.with_name(CASE_LIST), [folder]), _is_finished(folder)

    def _launch_list(self, path: Path, folders: Sequence[CaseFolder]) -> Launch:
        for folder in folders:
            for file in folder.files("output"):
                file.path.unlink(missing_ok=True)
        path.write_bytes(case_list(folders, path.parent))
        return self._launch({"list": str(path)}, lambda: sum(map(_is_finished, folders)))


def _is_finished(folder: CaseFolder) -> bool:
    return all(path.is_file() and path.stat().st_size >= spec.nbytes for path, spec in folder.files("output"))
