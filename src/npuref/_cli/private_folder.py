"""A working folder for a program with fixed paths, apart from the user's and from other jobs'."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path


def make_private_folder(top: Path, fixed_paths: Sequence[str]) -> Path:
    """Under `top`, a likeness of the file system in which all is a link but the way to the fixed paths.

    Gives the likeness of the current folder, where relative paths work as they do here, `..` included.
    """
    here = Path.cwd()
    files = {Path(os.path.normpath(here / path)) for path in fixed_paths}
    folders = {here, *here.parents, *(folder for file in files for folder in file.parents)}

    def likeness(path: Path) -> Path:
        return top.joinpath(*path.parts[1:])

    for folder in sorted(folders):
        likeness(folder).mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError, PermissionError):
            for entry in set(folder.iterdir()) - folders - files:
                likeness(entry).symlink_to(entry)
    return likeness(here)
