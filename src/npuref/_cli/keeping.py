"""Keeping the failing cases of a run, as a folder that `verify` reads."""

from __future__ import annotations

import shutil
from collections.abc import Iterable
from pathlib import Path

from .._files.folder import write_folder
from .._ops.signature import Attrs
from ..testing import Case, Report, Summary
from ..testing._case_files.rows import folder_name, name_problem
from ..testing._choice import Choice
from ..testing._drivers.driver import OF_A_PROGRAM, AnyCase, Kernel
from ..testing._runner import Run, narrowed
from .printing import warn
from .program import Program


def run_and_keep(suite: Run, kernel: Kernel, root: Path) -> tuple[Summary, bool]:
    """Goldens are written only once nothing runs any more, so that no program can pick one up."""
    written = kernel.failed if isinstance(kernel, Program) else {}

    def keep(failed: Iterable[tuple[AnyCase, Report]], choice: Choice, stated: Attrs) -> bool:
        kept = {
            case: report for case, report in failed if isinstance(case, Case) and not name_problem(case.id)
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
        summary = suite.summary(kernel)
    except BaseException:
        if written:
            keep(list(written.values()), suite.plan(OF_A_PROGRAM).choice, suite.selection.stated(suite.op))
            warn(f"The cases that have failed so far are kept in {root}")
        raise
    stated = {name: value for name, value in summary.options.items() if name not in suite.settings.judging}
    return summary, keep([(case, report) for case, report, _ in summary.failures], summary.choice, stated)
