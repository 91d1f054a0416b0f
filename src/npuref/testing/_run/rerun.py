"""What it takes to run some cases again, as data. It is printed as Python or as a command."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from typing import NamedTuple

from ..._ops.attributes import Attrs
from ..._ops.op import Op
from .._cases.case import op_source
from .._kernels.driver import Kernel, Settings
from .._options import as_flags, as_keywords, declared
from .selection import Selection


class Rerun(NamedTuple):
    op: Op
    #: The stated options of `Selection` and of `Settings`, and any of `only`, `shard` and `repeat`.
    selection: Attrs
    settings: Attrs
    run: Attrs
    #: The one whose device is to be used.
    job: int = 0
    #: Whether `only` names one case that `testing.cases` has.
    is_one_case: bool = False

    def as_python(self, kernel: Kernel) -> str:
        op, source = op_source(self.op), kernel.source(self.job)
        if self.is_one_case and "repeat" not in self.run:
            chosen = as_keywords({**self.selection, "only": self.run["only"][0]})
            return f"npuref.testing.cases({op}{chosen})[0].check({source}{as_keywords(self.settings)})"
        said = as_keywords({**self.settings, **self.selection, **self.run, "shrink": False})
        return f"npuref.testing.run_suite({op}, {source}{said}).require()"

    def as_command(self, start: Sequence[str], end: Sequence[str] = ()) -> str:
        run = dict(self.run)
        only = ["--only", ",".join(run.pop("only"))] if "only" in run else []
        if "shard" in run:
            run["shard"] = "{}/{}".format(*run["shard"])
        stated = {**self.selection, **self.settings, **run}
        return shlex.join([*start, *as_flags(stated, declared(Selection, Settings)), *only, *end])
