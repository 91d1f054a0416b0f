"""Lending a program the paths at which it always reads and writes, in the user's own folder."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO

from ...._base.errors import FileError
from ...._base.printing import warn
from ...._base.tensor_files import real_path
from ..stopping import Stop, Stopped
from .shelf import shelved, shelves_in
from .turns import pause, turn_at

_ATTEMPTS_IN_SILENCE = 200


class FixedPaths:
    """One for all the jobs of a run."""

    def __init__(self, here: Path, stop: Stop) -> None:
        self._here, self._stop = here, stop
        #: For a path, the folders on the way to it that the user did not have.
        self._made: dict[Path, list[Path]] = {}

    @contextmanager
    def cleared(self, names: Sequence[str]) -> Iterator[IO[bytes]]:
        """Meanwhile the paths are free, and no other job or run uses them. Gives the shelf's record."""
        paths = list(dict.fromkeys(real_path(self._here / name) for name in names))
        for attempt in count():
            with turn_at(paths, self._stop):
                if not any(shelf.paths.keys() & paths for shelf in shelves_in(self._all_above(paths))):
                    for path in paths:
                        self._prepare(path)
                    with shelved(paths, self._safe_folder(names)) as record:
                        yield record
                    return
            self.put_back_after_a_kill(paths)
            if attempt == _ATTEMPTS_IN_SILENCE:
                warn(f"Waiting for a program of another run, which still uses {', '.join(names)}")
            pause(self._stop)

    def put_back_after_a_kill(self, paths: Sequence[Path] = ()) -> None:
        for shelf in list(shelves_in(self._all_above(paths))):
            if shelf.is_abandoned():
                with turn_at(shelf.paths, self._stop):
                    shelf.put_back_if_abandoned()

    def remove_the_folders_made(self) -> None:
        """Only at the end, since another job may be about to write there."""
        for path, folders in reversed(self._made.items()):
            with suppress(OSError, Stopped), turn_at([path], self._stop):
                for folder in folders:
                    folder.rmdir()

    def _prepare(self, path: Path) -> None:
        if path.exists() and not path.is_file():
            raise FileError(path, "-i and -o name files, but this is a folder or a device")
        if missing := [folder for folder in path.parents if not folder.exists()]:
            self._made.setdefault(path, missing)
            path.parent.mkdir(parents=True, exist_ok=True)

    def _safe_folder(self, names: Sequence[str]) -> Path:
        """As far up as the names go with `..`, since a script may remove the folders below that."""
        relative = [os.path.normpath(self._here / name) for name in names if not os.path.isabs(name)]
        top = Path(os.path.commonpath([self._here, *relative]))
        below_it = [
            folder for folder in (*reversed(self._here.parents), self._here) if folder.is_relative_to(top)
        ]
        return next((folder for folder in below_it if os.access(folder, os.W_OK)), self._here)

    def _all_above(self, paths: Sequence[Path]) -> set[Path]:
        return {self._here, *(folder for path in (self._here, *paths) for folder in path.parents)}
