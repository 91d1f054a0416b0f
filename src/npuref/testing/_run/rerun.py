"""What it takes to run some cases again, as data. It is printed as Python or as a command."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from ..._ops.attributes import Attrs
from .._cases.case import Case, op_source
from .._kernels.driver import AnyCase, Kernel, Settings
from .._options import as_flags, as_keywords, declared
from .selection import Selection


class Rerun(NamedTuple):
    cases: Sequence[AnyCase]
    #: The stated options of `Selection`, and those of `Settings`.
    selection: Attrs
    settings: Attrs
    repeat: int = 1

    def as_python(self, kernel: Kernel) -> str:
        first, *others = self.cases
        if isinstance(first, Case) and not others and self.repeat == 1:
            return f"{first!r}.check({kernel!r}{as_keywords(self.settings)})"
        run = {"only": [case.id for case in self.cases], "repeat": self.repeat, "shrink": False}
        said = as_keywords({**self.settings, **self.selection, **run})
        return f"npuref.testing.run_suite({op_source(first.op)}, {kernel!r}{said}).require()"

    def as_command(self, start: Sequence[str], end: Sequence[str] = ()) -> str:
        stated = {**self.selection, **self.settings, "repeat": self.repeat > 1 and self.repeat}
        only = ["--only", ",".join(case.id for case in self.cases)]
        return shlex.join([*start, *as_flags(stated, declared(Selection, Settings)), *only, *end])
