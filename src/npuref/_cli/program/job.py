"""Running a program once for each case."""

from __future__ import annotations

import shlex
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..._base.dtypes import Array
from ..._base.errors import FileError
from ..._files.case_folder import CaseFolder
from ..._files.claim import require_room
from ..._files.tensor_files import read, require_distinct
from ...testing import Case, Report
from ...testing._drivers.driver import Abilities, AnyCase, Driver, Settings
from ...testing._drivers.process import Process, describe_exit
from ...testing._memory import differences
from ...testing._report import TIMED_OUT, failure
from .command import Command
from .private_folder import PrivateFolder

ABILITIES = Abilities("a program", casts_outputs=False, takes_memory=False)

# Of a folder. Only the id of a shrunk case can be longer.
_LONGEST_NAME = 250


class Launch(NamedTuple):
    #: Empty if the program exited with status 0.
    trouble: str = ""
    last_words: Sequence[str] = ()


class Job(Driver):
    """`keep` is given the folder of each failing case, before that is removed."""

    def __init__(
        self,
        command: Command,
        root: Path,
        keep: Callable[[CaseFolder], None],
        settings: Settings,
        device: str,
    ) -> None:
        self._command, self._keep, self._settings, self._device = command, keep, settings, device
        self._scratch = Path(tempfile.mkdtemp(prefix=".running-", dir=root))
        self._private: PrivateFolder | None = None
        self.abilities = ABILITIES._replace(description=f"the program {shlex.join(command.words)}")

    def close(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)

    def run(self, cases: Sequence[AnyCase]) -> Generator[Report, None, None]:
        for batch in self._batches([case for case in cases if isinstance(case, Case)]):
            with self._new_folders(batch) as folders:
                for folder, report in zip(folders, self._run_batch(folders)):
                    if not report.ok:
                        self._keep(folder)
                    yield report

    def _batches(self, cases: Sequence[Case]) -> Iterable[Sequence[Case]]:
        return ([case] for case in cases)

    @contextmanager
    def _new_folders(self, cases: Sequence[Case]) -> Iterator[list[CaseFolder]]:
        """New each time, so that an old output never counts. A case that comes again lies one level down."""
        with tempfile.TemporaryDirectory(dir=self._scratch) as place:
            require_room(Path(place), sum(case.nbytes for case in cases))
            folders, runs = [], Counter[str]()
            for case in cases:
                runs[case.id] += 1
                parent = Path(place, f".run{runs[case.id]}" if runs[case.id] > 1 else "")
                parent.mkdir(exist_ok=True)
                folders.append(CaseFolder(case, parent / case.id[-_LONGEST_NAME:]))
            yield folders

    def _run_batch(self, folders: Sequence[CaseFolder]) -> Iterator[Report]:
        (folder,), command = folders, self._command
        folder.write("input", data := folder.case.data())
        if not (command.fixed_inputs or command.fixed_outputs):
            yield self._report(folder, data, self._launch(folder.placeholders()))
            return
        private = self._private = self._private or PrivateFolder(
            self._scratch / "private", command.fixed_inputs, command.fixed_outputs
        )
        for path in private.outputs + private.inputs:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
        for path, file in zip(private.inputs, folder.files("input")):
            shutil.copyfile(file.path, path)
        launch = self._launch(folder.placeholders())
        private.require_no_escape()
        for path, file in zip(private.outputs, folder.files("output")):
            with suppress(FileNotFoundError):
                path.rename(file.path)
        yield self._report(folder, data, launch)

    def _launch(self, placeholders: dict[str, str], progress: Callable[[], int] = int) -> Launch:
        """The time-out starts again whenever `progress` grows."""
        timeout, private = self._settings.timeout, self._private
        words = self._command.filled_in({**placeholders, "device": self._device})
        if private:
            words = list(map(private.moved_inside, words))
        process = Process(words, self._settings.stop, cwd=private and private.working_folder)
        try:
            deadline, done = time.monotonic() + timeout, 0
            while not (has_ended := process.wait(min(timeout / 4, 1))):
                if (now_done := progress()) > done:
                    deadline, done = time.monotonic() + timeout, now_done
                elif time.monotonic() > deadline:
                    break
        finally:
            status = process.end()
        if not has_ended:
            return Launch(f"the command {TIMED_OUT} after {timeout:g} s", process.last_words())
        return Launch(f"the command {describe_exit(status)}" if status else "", process.last_words())

    def _report(self, folder: CaseFolder, data: Sequence[Array], launch: Launch) -> Report:
        if launch.trouble:
            return failure(folder.case.id, launch.trouble).with_lines(*launch.last_words)
        try:
            _require_intact(folder, data)
            report = folder.judge(data, self._settings.judging)
        except FileError as error:  # they were whole before the kernel ran
            report = failure(folder.case.id, "changed its input files", str(error))
        if report.ok:
            return report
        # The folder is about to go, so the user needs the name that the program knows.
        text, fixed = report.text, self._command.fixed_outputs
        for name, file in zip(fixed, folder.files("output")):
            text = text.replace(str(file.path), name)
        return replace(report, text=text.replace(f"{folder.path}/", "")).with_lines(*launch.last_words)


def _require_intact(folder: CaseFolder, data: Sequence[Array]) -> None:
    inputs = folder.files("input")
    require_distinct([file.path for file in folder.files("output")], [file.path for file in inputs])
    for file, x in zip(inputs, data):
        if changed := differences(x, read(file)):
            raise FileError(file.path, f"the program changed this input, first at element {changed[0]}")
