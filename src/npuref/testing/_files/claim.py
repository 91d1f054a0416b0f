"""Taking a folder for one run, so that no two runs touch each other's files."""

from __future__ import annotations

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..._base.errors import FileError

_LOCK = ".npuref-is-using-this-folder"


@contextmanager
def claimed(root: Path, is_ours: bool = False) -> Iterator[None]:
    """`root` must be new or empty. If we made it and it stays empty, it is removed again."""
    not_empty = FileError(root, "this exists and is not an empty folder; remove it or name another")
    lock = root / _LOCK
    if root.exists() and not lock.exists() and (not root.is_dir() or any(root.iterdir())):
        raise not_empty
    is_ours = is_ours or not root.exists()
    root.mkdir(parents=True, exist_ok=True)
    try:
        lock.touch(exist_ok=False)  # only one run can create it
    except FileExistsError:
        raise FileError(
            root, "another run is using this folder, or was killed while it did; name another"
        ) from None
    try:
        if list(root.iterdir()) != [lock]:  # another run has filled it meanwhile
            raise not_empty
        yield
    finally:
        lock.unlink(missing_ok=True)
        if is_ours:
            with suppress(OSError):
                root.rmdir()


def require_room(root: Path, nbytes: int) -> None:
    free = shutil.disk_usage(root).free
    if nbytes > free:
        raise FileError(root, f"the cases need {nbytes:,} bytes, but the disk has {free:,} free")
