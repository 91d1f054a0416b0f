"""Running a program once for each case."""

from __future__ import annotations

import shlex
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

from ...._base.dtypes import Array
from ...._base.errors import FileError
from ...._base.tensor_files import TensorFile, read_exactly, require_distinct
from ..._cases.case import Case
from ..._cases.memory import differences
from ..._files.case_folder import CaseFolder
from ..._files.claim import require_room
from ..._files.rows import folder_name
from ..._judge.evidence import with_small_inputs
from ..._report import Outcome, Report, failure
from ..driver import OF_A_PROGRAM, AnyCase, Driver, Settings
from ..process import Process, describe_exit
from .command import Command, filled_in


class Launch(NamedTuple):
    outcome: Outcome = Outcome.PASSED
    #: Empty if the program exited with status 0.
    trouble: str = ""
    last_words: Sequence[str] = ()


class ProgramDriver(Driver):
    def __init__(self, command: Command, settings: Settings, device: str) -> None:
        self._command, self._settings, self._device = command, settings, device
        kept = settings.failed_outputs
        self._scratch = Path(tempfile.mkdtemp(prefix=".running-", dir=kept.root if kept else None))
        self._here = Path.cwd()  # by its name, since the program may remove it and make it again
        self.abilities = OF_A_PROGRAM._replace(
            description=f"the program {shlex.join(command.words)}", runs_lists=command.uses("list")
        )

    def close(self) -> None:
        shutil.rmtree(self._scratch, ignore_errors=True)

    def run(self, cases: Sequence[AnyCase]) -> Generator[Report, None, None]:
        for batch in self._batches([case for case in cases if isinstance(case, Case)]):
            with self._new_folders(batch) as folders:
                for folder, report in zip(folders, self._run_batch(folders)):
                    if not report.ok:
                        self._keep_outputs(folder)
                        report = with_small_inputs(report, folder.case)
                    yield report

    def _keep_outputs(self, folder: CaseFolder) -> None:
        if (kept := self._settings.failed_outputs) and (new := kept.new_folder(folder.case)):
            for path, _ in folder.files("output"):
                if path.is_file() and not path.is_symlink():
                    path.rename(new.path / path.name)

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
                folders.append(CaseFolder(case, parent / folder_name(case.id)))
            yield folders

    def _run_batch(self, folders: Sequence[CaseFolder]) -> Iterator[Report]:
        (folder,) = folders
        folder.write("input", data := folder.case.data())
        yield self._report(folder, data, self._launch(folder.placeholders()))

    def _launch(
        self, placeholders: dict[str, str], progress: Callable[[], int] = int, record: IO[bytes] | None = None
    ) -> Launch:
        """The time-out starts again whenever `progress` grows."""
        self.before_launch()
        words = filled_in(self._command.words, {**placeholders, "device": self._device})
        process, timeout = Process(words, self._settings.stop, record, cwd=self._here), self._settings.timeout
        try:
            deadline, done = time.monotonic() + timeout, 0
            while not (has_ended := process.wait(min(timeout / 4, 1))):
                if (now_done := progress()) > done:
                    deadline, done = time.monotonic() + timeout, now_done
                elif time.monotonic() > deadline:
                    break
        finally:
            status = process.end()
        process.refuse_a_cpu_fallback()
        if not has_ended:
            return Launch(
                Outcome.TIMED_OUT, f"the command timed out after {timeout:g} s", process.last_words()
            )
        outcome, words_for_it = describe_exit(status) if status else (Outcome.PASSED, "")
        return Launch(outcome, words_for_it and f"the command {words_for_it}", process.last_words())

    def _report(
        self,
        folder: CaseFolder,
        data: Sequence[Array],
        launch: Launch,
        problem: Report | None = None,
        output_names: Sequence[str] = (),
    ) -> Report:
        """`problem` was found at the fixed paths, and `output_names` are those of the outputs."""
        if launch.trouble:
            return failure(launch.outcome, folder.case.id, launch.trouble).with_lines(*launch.last_words)
        report = changed_inputs(folder, zip(folder.files("input"), data)) if problem is None else problem
        if report is None:
            report = folder.judge(data, self._settings.judging)
        if report.ok:
            return report
        # The folder is about to go, so the user needs the name that the program knows.
        text = report.lines
        for name, file in zip(output_names, folder.files("output")):
            text = text.replace(str(file.path), name)
        return replace(report, lines=text.replace(f"{folder.path}/", "")).with_lines(*launch.last_words)


def changed_inputs(folder: CaseFolder, inputs: Iterable[tuple[TensorFile, Array]]) -> Report | None:
    """A failure, unless each file still holds its tensor."""
    try:
        for file, x in inputs:
            require_distinct([output.path for output in folder.files("output")], [file.path])
            if changed := differences(x, read_exactly(file)):
                raise FileError(file.path, f"the program changed this input, first at element {changed[0]}")
    except FileError as error:  # they were whole before the kernel ran
        return failure(Outcome.TRESPASSED, folder.case.id, "changed its input files", str(error))
    return None
