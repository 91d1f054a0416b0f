"""A host program as the kernel, and which driver runs it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...._ops.op import Op
from ..._options import as_keywords
from ..driver import Driver, Kernel, Settings
from .command import Command
from .driver import ProgramDriver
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

    def source(self, job: int) -> str:
        device = self.device(job) if self.devices or job else None
        more = {"inputs": self.inputs, "outputs": self.outputs, "device": device and [device]}
        said = as_keywords({name: value for name, value in more.items() if value})
        return f"npuref.testing.program_kernel({self.words!r}{said})"

    def device(self, job: int) -> str | None:
        if not any("{device}" in word for word in (*self.words, *self.inputs, *self.outputs)):
            return None
        return self.devices[job % len(self.devices)] if self.devices else str(job)

    def start(self, op: Op, settings: Settings, job: int = 0) -> Driver:
        command, device = Command(op, self.words, self.inputs, self.outputs), self.device(job) or ""
        if not (self.inputs or self.outputs):
            return (ListDriver if command.uses("list") else ProgramDriver)(command, settings, device)
        if job == 0:  # which starts first and ends last
            self._fixed_paths = FixedPaths(Path.cwd(), settings.stop)
        return FixedPathDriver(command, settings, device, self._fixed_paths, ends_last=job == 0)
