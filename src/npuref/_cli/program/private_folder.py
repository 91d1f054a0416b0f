"""A working folder for a program with fixed paths, apart from the user's and from other jobs'."""

from __future__ import annotations

import os
import shutil
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..._base.errors import SetupError

# Scripts and scratch files are copied, so that they lead nowhere else. What is past these limits is linked.
_MOST_ENTRIES, _MOST_BYTES, _LARGEST_COPY = 3000, 64 << 20, 4 << 20


class PrivateFolder:
    """A likeness of the file system under `top`, in which relative paths work as they do here, `..` too.

    The *project* is the smallest folder that holds both the current one and the fixed paths.
    """

    def __init__(self, top: Path, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        self._top, here = top, Path.cwd()
        files = [Path(os.path.normpath(here / path)) for path in (*inputs, *outputs)]
        self._project = Path(os.path.commonpath([here, *(file.parent for file in files)]))
        self._real_outputs = {file: _when_written(file) for file in files[len(inputs) :]}
        self.working_folder = self._likeness(here)
        self.inputs, self.outputs = (
            [self.working_folder / path for path in paths] for paths in (inputs, outputs)
        )
        self._build({here, *here.parents, *(folder for file in files for folder in file.parents)}, files)
        for number, file in enumerate(self._real_outputs):
            if file.is_file():
                shutil.copy2(file, top / f".saved{number}")

    def _likeness(self, path: Path) -> Path:
        return self._top.joinpath(*path.parts[1:])

    def _build(self, on_the_way: set[Path], fixed: Sequence[Path]) -> None:
        waiting, entries, nbytes = deque(sorted(on_the_way)), 0, 0
        while waiting:
            folder = waiting.popleft()
            self._likeness(folder).mkdir(parents=True, exist_ok=True)
            in_project = folder.is_relative_to(self._project)
            with suppress(FileNotFoundError, PermissionError):
                for entry in sorted(set(folder.iterdir()).difference(on_the_way, fixed)):
                    entries += in_project
                    is_ours = entry.name.startswith(".") or self._top.is_relative_to(entry)
                    may_copy = in_project and entries < _MOST_ENTRIES and not (is_ours or entry.is_symlink())
                    size = entry.stat().st_size if may_copy and entry.is_file() else _MOST_BYTES
                    if may_copy and entry.is_dir():
                        waiting.append(entry)
                    elif size <= min(_LARGEST_COPY, _MOST_BYTES - nbytes) and os.access(entry, os.R_OK):
                        shutil.copy2(entry, self._likeness(entry))
                        nbytes += size
                    else:
                        self._likeness(entry).symlink_to(entry)

    def moved_inside(self, word: str) -> str:
        """A script that is named by its whole path often goes to its own folder."""
        path = Path(word)
        is_inside = (
            path.is_absolute() and path.is_relative_to(self._project) and os.path.isfile(self._likeness(path))
        )
        return str(self._likeness(path)) if is_inside else word

    def require_no_escape(self) -> None:
        """A program that has found the real folder has read the user's input, so its result means nothing."""
        for number, (file, before) in enumerate(self._real_outputs.items()):
            if _when_written(file) != before:
                if before is not None:
                    shutil.copy2(self._top / f".saved{number}", file)
                raise SetupError(
                    f"the program wrote {file} itself, and not the copy in its private folder"
                    f"{'; the old file was put back' * (before is not None)}. Make it use relative paths"
                )


def _when_written(file: Path) -> int | None:
    return file.stat().st_mtime_ns if file.is_file() else None
