"""Running a program that always reads and writes at the same paths."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...._base.errors import FileError, FormatError
from ...._base.tensor_files import TensorFile, contents, is_raw, raw_bytes, read_exactly, real_path, write_all
from ..._files.case_folder import CaseFolder
from ..._report import Outcome, Report, failure
from ..driver import Settings
from ..stopping import uninterrupted
from .command import Command, filled_in
from .driver import ProgramDriver, changed_inputs
from .fixed_paths import FixedPaths


class FixedPathDriver(ProgramDriver):
    def __init__(
        self, command: Command, settings: Settings, device: str, fixed_paths: FixedPaths, ends_last: bool
    ) -> None:
        super().__init__(command, settings, device)
        self._fixed_paths, self._ends_last = fixed_paths, ends_last

    def close(self) -> None:
        super().close()
        if self._ends_last:
            self._fixed_paths.remove_the_folders_made()

    def _run_batch(self, folders: Sequence[CaseFolder]) -> Iterator[Report]:
        (folder,) = folders
        command, data = self._command, folder.case.data()
        folder.write("input", data)
        words = {**folder.placeholders(), "device": self._device}
        input_names = filled_in(command.fixed_inputs, words)
        output_names = filled_in(command.fixed_outputs, words)
        inputs = [TensorFile(self._here / name, spec) for name, spec in zip(input_names, folder.case.specs)]
        outputs = [self._here / name for name in output_names]
        # The user's files must come back whole.
        with (
            uninterrupted(self._settings.stop),
            self._fixed_paths.cleared([*input_names, *output_names]) as record,
        ):
            for file, x in zip(inputs, data):
                with file.path.open("wb") as stream:
                    stream.writelines(contents(file, x))
            os.utime(record.fileno())
            launch = self._launch(words, record=record)
            os.utime(record.fileno())
            written = set(map(real_path, outputs))  # an op may work in place
            untouched = [(file, x) for file, x in zip(inputs, data) if real_path(file.path) not in written]
            problem = changed_inputs(folder, untouched)
            try:
                for path, file in zip(outputs, folder.files("output")):
                    _collect(path, file, is_final=not launch.trouble)
            except FormatError:
                raise
            except FileError as error:
                malformed = failure(Outcome.WRONG_FORM, folder.case.id, "malformed output file", str(error))
                problem = malformed if problem is None else problem
        yield self._report(folder, data, launch, problem, output_names)


def _collect(path: Path, file: TensorFile, is_final: bool) -> None:
    """Copy an output into the case's folder, as raw bytes."""
    if not path.is_file():
        return
    if is_raw(path):
        shutil.copyfile(path, file.path)
    elif is_final:
        write_all({file.path: [raw_bytes(read_exactly(TensorFile(path, file.spec)))]})
