"""A host program as the kernel: which driver runs it, and what is kept of its failures."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from ...._base.errors import FileError
from ...._ops.op import Op
from ..._cases.case import Case
from ..._files.case_folder import CaseFolder
from ..._files.rows import folder_name, name_problem
from ..._options import as_keywords
from ..._report import Outcome, Report
from ..driver import Driver, Kernel, Settings
from .command import Command
from .driver import Place, ProgramDriver
from .fixed_path_driver import FixedPathDriver
from .fixed_paths import FixedPaths
from .list_driver import ListDriver


@dataclass(eq=False, repr=False)
class Program(Kernel):
    words: Sequence[str]
    #: Where it always reads and writes, if it does.
    inputs: Sequence[str]
    outputs: Sequence[str]
    devices: Sequence[str]
    #: The folder in which it runs, and in which its failing outputs stay. None is a temporary one.
    root: Path | None = None
    #: By id, those whose outputs lie under `root`.
    failed: dict[str, tuple[Case, Report]] = field(default_factory=dict)

    def __repr__(self) -> str:
        more = {"inputs": self.inputs, "outputs": self.outputs, "device": self.devices[:1]}
        said = as_keywords({name: value for name, value in more.items() if value})
        return f"npuref.testing.program_kernel({self.words!r}{said})"

    def start(self, op: Op, settings: Settings, job: int = 0) -> Driver:
        command = Command(op, self.words, self.inputs, self.outputs)
        device = self.devices[job % len(self.devices)] if self.devices else str(job)
        place = Place(self.root, device, partial(self._keep_outputs, settings))
        if not (self.inputs or self.outputs):
            return (ListDriver if command.uses("list") else ProgramDriver)(command, settings, place)
        if job == 0:  # which starts first and ends last
            self._fixed_paths = FixedPaths(Path.cwd(), settings.stop)
        return FixedPathDriver(command, settings, place, self._fixed_paths, ends_last=job == 0)

    def _keep_outputs(self, settings: Settings, folder: CaseFolder, report: Report) -> None:
        case = folder.case
        if (
            not self.root
            or name_problem(case.id, is_ours=True)
            or self.failed.setdefault(case.id, (case, report))[1] is not report
        ):
            return
        # After a crash, say, the outputs may be right. Under their own names, `verify` would pass them.
        prefix = "failed_run_"
        with suppress(FileError):
            if report.outcome is Outcome.WRONG_VALUES or not folder.judge(case.data(), settings.judging).ok:
                prefix = ""
        kept = self.root / folder_name(case.id)
        kept.mkdir(exist_ok=True)
        for path, _ in folder.files("output"):
            if path.is_file() and not path.is_symlink():
                path.rename(kept / f"{prefix}{path.name}")
