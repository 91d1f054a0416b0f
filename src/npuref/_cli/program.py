"""A host program as the kernel: one launch for each case, or one for a whole list."""

from __future__ import annotations

import shlex
import shutil
import tempfile
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .._base.dtypes import Array
from .._base.errors import FileError
from .._files.case_folder import CaseFolder, case_list
from .._files.claim import require_room
from .._files.tensor_files import read, require_distinct
from .._ops.op import Op
from ..testing import Case, Report
from ..testing._case_files.rows import CASE_LIST, name_problem
from ..testing._drivers.driver import Abilities, AnyCase, Driver, Kernel, Settings
from ..testing._drivers.process import Process, describe_exit
from ..testing._memory import differences
from ..testing._report import TIMED_OUT, failure
from .command import Command
from .private_folder import make_private_folder

ABILITIES = Abilities("a program", casts_outputs=False, takes_memory=False)

# One list holds a whole standard level, and the full level takes several.
_BYTES_IN_A_LIST = 1_500_000_000


class Program(Kernel):
    def __init__(self, command: Command, root: Path, devices: Sequence[str]) -> None:
        self.command, self.root, self.devices = command, root, devices
        #: Their outputs lie under `root`, by id.
        self.failed: dict[str, Case] = {}

    def start(self, op: Op, settings: Settings, job: int = 0) -> Driver:
        return _Job(self, settings, self.devices[job % len(self.devices)] if self.devices else str(job))

    def keep_outputs(self, folder: CaseFolder) -> None:
        case = folder.case
        if not name_problem(case.id) and self.failed.setdefault(case.id, case) is case:
            with suppress(FileExistsError):
                (self.root / case.id).mkdir()
                for path, _ in folder.files("output"):
                    if path.is_file() and not path.is_symlink():
                        path.rename(self.root / case.id / path.name)


class _Launch(NamedTuple):
    #: Empty if the program exited with status 0.
    trouble: str
    last_words: list[str]


class _Job(Driver):
    def __init__(self, program: Program, settings: Settings, device: str) -> None:
        self._program, self._command, self._settings, self._device = (
            program,
            program.command,
            settings,
            device,
        )
        self._scratch = Path(tempfile.mkdtemp(prefix=".running-", dir=program.root))
        self._working_folder: Path | None = None
        self.abilities = ABILITIES._replace(description=f"the program {shlex.join(self._command.words)}")

    def close(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)

    def run(self, cases: Sequence[AnyCase]) -> Generator[Report, None, None]:
        for batch in self._batches([case for case in cases if isinstance(case, Case)]):
            # A new folder each time, so that an old output never counts.
            with tempfile.TemporaryDirectory(dir=self._scratch) as place:
                folders = _folders(batch, Path(place))
                for folder, report in zip(
                    folders,
                    self._run_list(folders) if self._command.uses("list") else [self._run_one(folders[0])],
                ):
                    if not report.ok:
                        self._program.keep_outputs(folder)
                    yield report

    def _batches(self, cases: Sequence[Case]) -> Iterator[list[Case]]:
        room = min(_BYTES_IN_A_LIST, shutil.disk_usage(self._scratch).free // 4) * self._command.uses("list")
        batch, nbytes = [], 0  # type: tuple[list[Case], int]
        for case in cases:
            if batch and nbytes + case.nbytes >= room:
                yield batch
                batch, nbytes = [], 0
            batch, nbytes = [*batch, case], nbytes + case.nbytes
        yield from [batch] if batch else []

    def _run_one(self, folder: CaseFolder) -> Report:
        command, data = self._command, folder.case.data()
        folder.write("input", data)
        inputs, outputs = (self._fixed(paths) for paths in (command.fixed_inputs, command.fixed_outputs))
        for path in outputs + inputs:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
        for path, file in zip(inputs, folder.files("input")):
            shutil.copyfile(file.path, path)
        launch = self._launch(folder.placeholders(), [])
        for path, file in zip(outputs, folder.files("output")):
            with suppress(FileNotFoundError):
                path.rename(file.path)
        return self._report(folder, data, launch)

    def _fixed(self, paths: Sequence[str]) -> list[Path]:
        if paths and self._working_folder is None:
            every = [*self._command.fixed_inputs, *self._command.fixed_outputs]
            self._working_folder = make_private_folder(self._scratch / "private", every)
        return [Path(self._working_folder or "", path) for path in paths]

    def _run_list(self, folders: Sequence[CaseFolder]) -> Iterator[Report]:
        for folder in folders:
            folder.write("input", folder.case.data())
        reports: dict[CaseFolder, Report] = {}
        for folder in folders:
            while folder not in reports:
                reports |= self._launch_list([each for each in folders if each not in reports])
            yield reports[folder]

    def _launch_list(self, folders: Sequence[CaseFolder]) -> dict[CaseFolder, Report]:
        """Reports for the cases that one launch settles. The others are to be run again."""
        launch = self._start_on(folders)
        unfinished = [each for each in folders if not _is_finished(each)]
        blamed = self._blame(folders, unfinished, launch) if launch.trouble else []
        # What a launch printed last is only about a case that it ran alone, or could not finish.
        calm = _Launch("", launch.last_words)
        reports = {
            each: self._report(
                each, each.case.data(), calm if len(folders) == 1 or each in unfinished else _Launch("", [])
            )
            for each in folders
            if each not in blamed and not (launch.trouble and each in unfinished)
        }
        if launch.trouble and not blamed and all(reports.values()):
            blamed = [folders[-1]]  # some case must fail, and the program ended after this one
        return reports | {each: self._report(each, [], launch) for each in blamed}

    def _blame(
        self, folders: Sequence[CaseFolder], unfinished: list[CaseFolder], launch: _Launch
    ) -> list[CaseFolder]:
        if len(folders) == 1:
            return list(folders)
        if unfinished and folders[-1] not in unfinished and "exited" in launch.trouble:
            return unfinished  # it went through the whole list, and left these out
        # A program that has written a case's outputs may still fail on that case, as when it frees them.
        reached = folders.index(unfinished[0]) if unfinished else len(folders)
        if reached:
            with tempfile.TemporaryDirectory(dir=self._scratch) as place:
                (again,) = _folders([folders[reached - 1].case], Path(place))
                again.write("input", again.case.data())
                if self._start_on([again]).trouble == launch.trouble:
                    return [folders[reached - 1]]
        return unfinished[:1]

    def _start_on(self, folders: Sequence[CaseFolder]) -> _Launch:
        for folder in folders:
            for file in folder.files("output"):
                file.path.unlink(missing_ok=True)
        path = folders[0].path.with_name(CASE_LIST)
        path.write_bytes(case_list(folders))
        return self._launch({"list": str(path)}, folders)

    def _launch(self, placeholders: dict[str, str], listed: Sequence[CaseFolder]) -> _Launch:
        """The time-out starts again whenever one of the `listed` cases is finished."""
        timeout, words = (
            self._settings.timeout,
            self._command.filled_in({**placeholders, "device": self._device}),
        )
        process = Process(words, self._settings.stop, cwd=self._working_folder)
        try:
            deadline, finished = time.monotonic() + timeout, 0
            while not (has_ended := process.wait(min(timeout / 4, 1))):
                if (now_finished := sum(map(_is_finished, listed))) > finished:
                    deadline, finished = time.monotonic() + timeout, now_finished
                elif time.monotonic() > deadline:
                    break
        finally:
            status = process.end()
        trouble = (
            f"{TIMED_OUT} after {timeout:g} s" if not has_ended else describe_exit(status) if status else ""
        )
        return _Launch(trouble and f"the command {trouble}", process.last_words())

    def _report(self, folder: CaseFolder, data: Sequence[Array], launch: _Launch) -> Report:
        if launch.trouble:
            report = failure(folder.case.id, launch.trouble)
        else:
            try:
                _require_intact(folder, data)
                report = folder.judge(data, self._settings.judging)
            except FileError as error:  # they were whole before the kernel ran
                report = failure(folder.case.id, "changed its input files", str(error))
        return report if report.ok else report.with_lines(*launch.last_words)


def _folders(cases: Sequence[Case], place: Path) -> list[CaseFolder]:
    """Each is named by its case's id, unless that is taken or is no name for a folder."""
    require_room(place, sum(case.nbytes for case in cases))
    folders: dict[str, CaseFolder] = {}
    for number, case in enumerate(cases):
        name = f"_{number}" if name_problem(case.id) or case.id in folders else case.id
        folders[name] = CaseFolder(case, place / name)
    return list(folders.values())


def _is_finished(folder: CaseFolder) -> bool:
    return all(path.is_file() and path.stat().st_size >= spec.nbytes for path, spec in folder.files("output"))


def _require_intact(folder: CaseFolder, data: Sequence[Array]) -> None:
    inputs = folder.files("input")
    require_distinct([file.path for file in folder.files("output")], [file.path for file in inputs])
    for file, x in zip(inputs, data):
        if changed := differences(x, read(file)):
            raise FileError(file.path, f"the program changed this input, first at element {changed[0]}")
