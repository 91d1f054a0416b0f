"""A hidden folder that holds the user's files, while a program uses their paths for one launch.

Its record lists those paths. The run keeps the record locked, so one that is not locked was left by a run
that was killed. The record's time is the last moment at which that run or its program could write.
"""

from __future__ import annotations

import errno
import json
import math
import os
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO

from ...._base.printing import warn
from ...._base.tensor_files import real_path
from .turns import try_lock

_PREFIX, _RECORD = ".npuref-saved-", "paths.json"


class Shelf:
    def __init__(self, folder: Path, had_a_file: dict[Path, bool]) -> None:
        self.folder, self.paths = folder, had_a_file

    def _places(self) -> Iterator[tuple[Path, Path]]:
        """Each path, and where its file is saved."""
        return ((path, self.folder / str(number)) for number, path in enumerate(self.paths))

    def put_back(self, ours_until: float = math.inf) -> None:
        """What was written at the paths until that time is removed. Anything later is the user's."""
        for path, saved in self._places():
            if self.paths[path] and not os.path.lexists(saved):
                continue  # it was never moved, or it is back already
            if not _restored(path, saved, ours_until) and os.path.lexists(saved):
                _move(saved, instead := _unused(self.folder.with_name(f"{path.name}.saved")))
                warn(f"The program changed the way to {path}, so your file from there is now {instead}")
        shutil.rmtree(self.folder, ignore_errors=True)

    def is_abandoned(self) -> bool:
        with suppress(FileNotFoundError), (self.folder / _RECORD).open("r+b") as record:
            return try_lock(record)
        return False

    def put_back_if_abandoned(self) -> None:
        with suppress(FileNotFoundError), (self.folder / _RECORD).open("r+b") as record:
            if try_lock(record):
                self.put_back(os.fstat(record.fileno()).st_mtime_ns)
                warn(f"An earlier run was killed. These are as before it: {', '.join(map(str, self.paths))}")

    def take(self, stack: ExitStack) -> None:
        for path, saved in self._places():
            if self.paths[path]:
                _move(path, saved)
                if not saved.is_symlink() and os.access(saved, os.R_OK):
                    stack.callback(_write_again_if_removed, saved, stack.enter_context(saved.open("rb")))


@contextmanager
def shelved(paths: Sequence[Path], parent: Path) -> Iterator[IO[bytes]]:
    """Nothing stands at `paths` meanwhile. Gives the record, whose time the caller keeps up to date."""
    had_a_file = {path: os.path.lexists(path) for path in paths}
    shelf = Shelf(Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)), had_a_file)
    # From the shelf, so that it still holds if the whole project is moved.
    listed = {os.path.relpath(path, parent): had for path, had in had_a_file.items()}
    draft = shelf.folder / "draft"
    with ExitStack() as stack:
        record = stack.enter_context(draft.open("wb", buffering=0))
        stack.callback(shelf.put_back)
        try_lock(record)
        record.write(json.dumps(listed).encode())
        draft.rename(shelf.folder / _RECORD)  # nobody must find it empty, or not locked
        (shelf.folder / ".gitignore").write_text("*")  # so that `git clean` leaves it
        shelf.take(stack)
        yield record


def shelves_in(folders: Iterable[Path]) -> Iterator[Shelf]:
    for folder in folders:
        with suppress(OSError):
            for shelf in folder.glob(f"{_PREFIX}*"):
                with suppress(OSError):
                    # In a folder such as /tmp, anyone could have made one.
                    if shelf.lstat().st_uid == os.getuid() or not folder.stat().st_mode & stat.S_IWOTH:
                        listed = json.loads((shelf / _RECORD).read_bytes())
                        yield Shelf(
                            shelf, {Path(os.path.normpath(folder / name)): listed[name] for name in listed}
                        )


def _write_again_if_removed(saved: Path, still_open: IO[bytes]) -> None:
    """The program may have removed the shelf too, as `git clean -x` does."""
    if not saved.exists():
        status = os.fstat(still_open.fileno())
        saved.parent.mkdir(parents=True, exist_ok=True)
        with saved.open("wb") as stream:
            shutil.copyfileobj(still_open, stream)
        saved.chmod(stat.S_IMODE(status.st_mode))
        os.utime(saved, ns=(status.st_atime_ns, status.st_mtime_ns))


def _restored(path: Path, saved: Path, ours_until: float) -> bool:
    """False if the path can no longer be used, or now leads through a link to some other file."""
    if real_path(path) != path:
        return False
    try:
        with suppress(FileNotFoundError):
            status = path.lstat()
            if status.st_ctime_ns <= ours_until and not stat.S_ISDIR(status.st_mode):
                path.unlink()
        if os.path.lexists(saved):
            path.parent.mkdir(parents=True, exist_ok=True)
            if os.path.lexists(path):
                path.rename(beside := _unused(path.with_name(f"{path.name}.newer")))
                warn(
                    f"{path} was written while your own file was moved away. What was written is now {beside}"
                )
            _move(saved, path)
    except OSError:
        return False
    return True


def _unused(path: Path) -> Path:
    """The path with the first number after it that is free."""
    names = (path.with_name(f"{path.name}{number}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def _move(source: Path, destination: Path) -> None:
    """Unlike shutil.move, this never leaves half a file under either name."""
    try:
        source.rename(destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        part = destination.with_name(f".{destination.name}.npuref-part")
        part.unlink(missing_ok=True)
        shutil.copy2(source, part, follow_symlinks=False)
        with suppress(PermissionError):
            os.lchown(part, source.lstat().st_uid, source.lstat().st_gid)
        part.rename(destination)
        source.unlink()
