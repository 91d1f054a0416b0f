"""The files of --junit and --report. None replaces a file that the run uses, and no old one outlasts it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .._base.errors import FileError
from .._base.report_files import has_a_reports_name, is_earlier_report, is_stream, require_replaceable
from .._base.tensor_files import require_distinct
from .flag_files import at_the_dashes

_FLAGS = ("--junit", "--report")


class _Name(NamedTuple):
    flag: str
    path: Path
    #: None if it was typed.
    flag_file: Path | None


class ReportFiles:
    """Read from the bare words, since the old reports must also go if those cannot be parsed."""

    def __init__(self, expanded: Sequence[str], typed: Sequence[str]) -> None:
        self._names: list[_Name] = []
        self._other_words: list[str] = []
        self._read(typed)
        self._read(expanded)

    def _read(self, words: Sequence[str]) -> None:
        ours, program = at_the_dashes(words)
        self._other_words += program
        for before, word in zip(["", *ours], ours):
            flag, _, value = word.partition("=")
            if before in _FLAGS:
                flag, value = before, word
            if flag in _FLAGS and value:
                self._names.append(_Name(flag, Path(value), getattr(word, "file", None)))
            else:
                self._other_words.append(word)

    def _paths(self) -> list[Path]:
        """A name from a flag file is not this run's if a later one, from elsewhere, replaces it."""
        last_file = {name.flag: name.flag_file for name in self._names}
        return [name.path for name in self._names if name.flag_file in (None, last_file[name.flag])]

    def make_room(self, paths: Sequence[Path], case_folder: str | None) -> None:
        """Before the run, so that its verdict is not lost to a mistyped path."""
        files = [path for path in paths if not is_stream(path)]
        require_distinct(files, [])
        for path in files:
            file = path.resolve()
            if path.is_dir() or not os.access(file.parent, os.W_OK):
                raise FileError(
                    path, "cannot write this file; check that its folder exists and may be written"
                )
            if is_earlier_report(path):
                file.unlink()  # now, since a run that is killed cannot do so
                continue
            if path.exists() and self._is_named(path):
                raise FileError(
                    path, "this file's name is also elsewhere in the command, so a report must not replace it"
                )
            if (
                case_folder
                and file.is_relative_to(Path(case_folder).resolve())
                and not has_a_reports_name(file)
            ):
                raise FileError(path, "a report among the cases must end in .xml or .html; give another name")
            require_replaceable(path)

    def remove_the_old(self) -> None:
        """For a run that ends with no verdict."""
        for path in self._paths():
            with suppress(OSError):
                if is_earlier_report(path):
                    try:
                        path.resolve().unlink()
                    except OSError:  # its folder may not be written
                        path.write_bytes(b"")

    def _is_named(self, path: Path) -> bool:
        """By a link to it, or anywhere in a word, as in a script or in file.py:name."""
        names = {path.name, path.resolve().name}
        return any(
            any(name in word for name in names) or (os.path.isfile(word) and path.samefile(word))
            for word in self._other_words
        )
