"""Remembering which output files `verify` has judged, so that yesterday's do not pass as today's."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..._base.errors import FileError
from ..._base.tensor_files import write_all
from .case_folder import CaseFolder

RECORD = ".verified.json"
_SECOND = 10**9


class JudgedOutputs:
    """A file is known by the time when it was written, which a move or a faithful copy keeps."""

    def __init__(self, root: Path) -> None:
        self._path = root / RECORD
        try:
            written = json.loads(self._path.read_bytes()) if self._path.exists() else {}
            self._times = {name: int(time) for name, time in written.items()}
        except (ValueError, TypeError, AttributeError) as error:
            raise FileError(self._path, f"damaged: {error}; remove it, and any old outputs") from None
        self._before = dict(self._times)

    def note(self, folder: CaseFolder) -> list[str]:
        """Remember the case's outputs, and name those that were judged before."""
        old = []
        for path, _ in folder.files("output"):
            with suppress(OSError):  # a missing output is the judge's matter
                name, time = f"{folder.path.name}/{path.name}", path.stat().st_mtime_ns
                before = self._times.get(name)
                # An archive may keep only whole seconds.
                if before is not None and time in (before, before // _SECOND * _SECOND):
                    old.append(path.name)
                self._times[name] = time
        return old

    @contextmanager
    def remembered(self) -> Iterator[bool]:
        """Gives False if the folder is read-only. If no verdict comes of it, the outputs stay unjudged."""
        try:
            yield self._save(self._times)
        except BaseException:
            with suppress(FileError):
                self._save(self._before)
            raise

    def _save(self, times: dict[str, int]) -> bool:
        try:
            write_all({self._path: [json.dumps(times, indent=0).encode()]})
        except FileError:
            if os.access(self._path.parent, os.W_OK):
                raise
            return False
        return True
