"""A host program as the kernel."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..._files.case_folder import CaseFolder
from ..._ops.op import Op
from ...testing import Case
from ...testing._case_files.rows import name_problem
from ...testing._drivers.driver import Driver, Kernel, Settings
from .command import Command
from .job import Job
from .list_job import ListJob


class Program(Kernel):
    def __init__(self, command: Command, root: Path, devices: Sequence[str]) -> None:
        self.command, self.root, self.devices = command, root, devices
        #: Their outputs lie under `root`, by id.
        self.failed: dict[str, Case] = {}

    def start(self, op: Op, settings: Settings, job: int = 0) -> Driver:
        device = self.devices[job % len(self.devices)] if self.devices else str(job)
        kind = ListJob if self.command.uses("list") else Job
        return kind(self.command, self.root, self.keep_outputs, settings, device)

    def keep_outputs(self, folder: CaseFolder) -> None:
        case = folder.case
        if not name_problem(case.id) and self.failed.setdefault(case.id, case) is case:
            with suppress(FileExistsError):
                (self.root / case.id).mkdir()
                for path, _ in folder.files("output"):
                    if path.is_file() and not path.is_symlink():
                        path.rename(self.root / case.id / path.name)
