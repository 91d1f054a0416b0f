"""Keeping the failing cases of a run, as a folder that `verify` reads."""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from pathlib import Path

from .._base.printing import warn
from .._ops.attributes import Attrs
from ..testing import Case, Report
from ..testing._cases.choice import Choice
from ..testing._files.folder import write_folder
from ..testing._files.rows import folder_name, name_problem
from ..testing._kernels.driver import OF_A_PROGRAM, AnyCase, Kernel
from ..testing._kernels.program.kernel import Program
from ..testing._run.results import Results
from ..testing._run.runner import Run, narrowed


def run_and_keep(suite: Run, kernel: Kernel, root: Path) -> tuple[Results, bool]:
    """Goldens are written only once nothing runs any more, so that no program can pick one up."""
    written = {}
    if isinstance(kernel, Program):
        kernel.root, written = root, kernel.failed

    def keep(failed: Iterable[tuple[AnyCase, Report]], choice: Choice, stated: Attrs) -> bool:
        kept = {
            case: report
            for case, report in failed
            if isinstance(case, Case) and not name_problem(case.id, is_ours=True)
        }
        causes = {case.id: report.cause for case, report in kept.items()}
        for name in written.keys() - causes.keys():
            shutil.rmtree(root / folder_name(name), ignore_errors=True)
        if kept:
            left_out = [
                *narrowed(next(iter(kept)).limits, OF_A_PROGRAM).left_out(suite.op),
                "the cases that did not fail",
            ]
            choice = choice.then("their failure in an earlier run")
            write_folder(root, kept, stated, choice, left_out, suite.settings.judging, causes)
        return bool(kept)

    try:
        results = suite.results(kernel)
    except BaseException:
        if written:
            keep(list(written.values()), suite.plan(OF_A_PROGRAM).choice, suite.selection.for_reports())
            warn(f"The cases that have failed so far are kept in {root}")
        raise
    stated = {name: value for name, value in results.options.items() if name not in suite.settings.judging}
    return results, keep([(case, report) for case, report, _ in results.failures], results.choice, stated)
