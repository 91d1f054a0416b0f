"""A host program as the kernel."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ..._base.errors import FileError
from ..._files.case_folder import CaseFolder
from ..._ops.op import Op
from ...testing import Case, Report
from ...testing._case_files.rows import folder_name, name_problem
from ...testing._drivers.driver import Driver, Kernel, Settings
from .command import Command
from .fixed_path_job import FixedPathJob
from .fixed_paths import FixedPaths
from .job import Job
from .list_job import ListJob

__all__ = ["Command", "FixedPaths", "Program"]


class Program(Kernel):
    def __init__(self, command: Command, root: Path, devices: Sequence[str], fixed_paths: FixedPaths) -> None:
        self.command, self.root, self.devices, self._fixed_paths = command, root, devices, fixed_paths
        #: By id. Their outputs lie under `root`.
        self.failed: dict[str, tuple[Case, Report]] = {}

    def start(self, op: Op, settings: Settings, job: int = 0) -> Driver:
        command, device = self.command, self.devices[job % len(self.devices)] if self.devices else str(job)

        def keep(folder: CaseFolder, report: Report) -> None:
            self._keep_outputs(folder, report, settings)

        if command.fixed_inputs or command.fixed_outputs:
            return FixedPathJob(command, self.root, keep, settings, device, self._fixed_paths)
        return (ListJob if command.uses("list") else Job)(command, self.root, keep, settings, device)

    def _keep_outputs(self, folder: CaseFolder, report: Report, settings: Settings) -> None:
        case = folder.case
        if name_problem(case.id) or self.failed.setdefault(case.id, (case, report))[1] is not report:
            return
        # After a crash, say, the outputs may be right. Under their own names, `verify` would pass them.
        prefix = "failed_run_"
        with suppress(FileError):
            if report.mismatches or not folder.judge(case.data(), settings.judging).ok:
                prefix = ""
        kept = self.root / folder_name(case.id)
        kept.mkdir(exist_ok=True)
        for path, _ in folder.files("output"):
            if path.is_file() and not path.is_symlink():
                path.rename(kept / f"{prefix}{path.name}")
