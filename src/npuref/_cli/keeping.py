"""Keeping what a run found, as a folder that `--replay` and `verify` read."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .._base.errors import FileError
from .._base.printing import warn
from ..testing import Case, Outcome
from ..testing._cases.case import FROM_FILES
from ..testing._files.case_folder import CaseFolder
from ..testing._files.failed_outputs import FailedOutputs
from ..testing._files.folder import Kept, write_folder
from ..testing._files.kept import KeptFolder
from ..testing._files.rows import CASE_FILES, REPORT, folder_name, name_problem
from ..testing._kernels.driver import OF_A_PROGRAM, AnyCase, Kernel
from ..testing._options import stated
from ..testing._reports.text import as_text
from ..testing._run.results import Results
from ..testing._run.runner import Run, narrowed


def run_and_keep(suite: Run, kernel: Kernel, root: Path) -> Results:
    """Goldens are written only once nothing runs any more, so that no program can pick one up."""
    outputs = FailedOutputs(Path(tempfile.mkdtemp(prefix=".running-", dir=root)))
    suite.settings = replace(suite.settings, failed_outputs=outputs)
    try:
        try:
            results = suite.results(kernel)
        except BaseException:
            so_far = suite.so_far and suite.so_far()
            if so_far and any(each.report.outcome is not Outcome.NOT_ENTERED for each in so_far.failures):
                _keep(suite, kernel, so_far, outputs, root)
                warn(f"The cases that have failed so far are kept in {root}")
            raise
        if results.failures:
            _keep(suite, kernel, results, outputs, root)
        return results
    finally:
        shutil.rmtree(outputs.root, ignore_errors=True)


def _keep(suite: Run, kernel: Kernel, results: Results, outputs: FailedOutputs, root: Path) -> None:
    runs, judging = _runs(results), suite.settings.judging
    reports = {each.case: each.report for each in (*results.failures, *results.smallest)}
    # An id gives any other case again, but not the contents of the user's files.
    from_files = [
        case for run in runs for case in run if isinstance(case, Case) and case.values == FROM_FILES
    ]
    smallest = [each.case for each in results.smallest if isinstance(each.case, Case)]
    stored = {case.id: case for case in (*from_files, *smallest) if not name_problem(case.id, is_ours=True)}
    for case in stored.values():
        if case in reports and case in outputs.folders:
            _move_outputs(outputs.folders[case], root / folder_name(case.id), reports[case].outcome, judging)

    files, selection = {REPORT: as_text(results).encode(errors="backslashreplace") + b"\n"}, suite.selection
    source = (
        KeptFolder(Path(selection.replay), suite.op).case_file if selection.replay else selection.case_file
    )
    if source:
        files[CASE_FILES[Path(source).suffix.lower() == ".json"]] = Path(source).read_bytes()
    repeat = max(suite.options.repeat, *(again.repeat for group in results.groups for again in group.agains))
    run_options = {name: value for name, value in stated(suite.settings).items() if name not in judging}
    kept = Kept(
        {case.id: reports[case].cause for case in stored.values() if case in reports},
        [[case.id for case in run] for run in runs],
        run_options | ({"repeat": repeat} if repeat > 1 else {}),
        list(_notes(kernel, results)),
        files,
    )
    chosen_with = {name: value for name, value in results.options.items() if name not in (*judging, "replay")}
    others = {*results.choice.others, *stored.keys() - {case.id for case in results.cases}}
    choice = results.choice.then("their failure in an earlier run")._replace(others=sorted(others))
    left_out = narrowed(selection.in_force(suite.op), OF_A_PROGRAM).left_out(suite.op)
    write_folder(
        root,
        suite.op,
        stored.values(),
        chosen_with,
        choice,
        [*left_out, "the cases that did not fail"],
        judging,
        kept,
    )


def _notes(kernel: Kernel, results: Results) -> Iterator[str]:
    """Why a replay may pass although the bug is still there."""
    if devices := {kernel.device(again.job) for group in results.groups for again in group.agains} - {None}:
        names = ", ".join(sorted(map(str, devices)))
        yield f"The kept failures were on device {names}. They may pass on another device."
    if not results.were_looked_into:
        yield "The kept failures were not looked into. One that needs earlier calls or repeats may pass here."


def _runs(results: Results) -> list[list[AnyCase]]:
    """Each failure after the calls that it needs, smallest first. Last come whole jobs, if any are needed."""
    agains = [again for group in results.groups for again in group.agains]
    runs = {again.cases[-1].id: list(again.cases) for again in agains if again.cases}
    jobs = [results.jobs[job] for job in sorted({again.job for again in agains if not again.cases})]
    in_order = sorted(runs.values(), key=lambda run: run[-1].nbytes)
    return [*in_order, *([case for case in job if case in results.reports] for job in jobs)]


def _move_outputs(folder: CaseFolder, path: Path, outcome: Outcome, judging: dict[str, object]) -> None:
    # After a crash, say, the outputs may be right. Under their own names, `verify` would pass them.
    prefix = "failed_run_"
    with suppress(FileError):
        if outcome is Outcome.WRONG_VALUES or not folder.judge(folder.case.data(), judging).ok:
            prefix = ""
    path.mkdir(exist_ok=True)
    for file in folder.path.iterdir():
        file.rename(path / f"{prefix}{file.name}")
