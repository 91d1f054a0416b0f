"""npuref verify."""

from __future__ import annotations

from argparse import Namespace
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from ..testing import Outcome, Report
from ..testing._cases.only import patterns_of
from ..testing._files.folder import StoredCase, read_folder
from ..testing._files.judged_outputs import JudgedOutputs
from ..testing._kernels.driver import AnyCase
from ..testing._report import failure
from ..testing._run.causes import Causes
from ..testing._run.chips import with_known_difference
from ..testing._run.groups import Again, as_groups, bugs_in
from ..testing._run.rerun import Rerun
from ..testing._run.results import Results
from ..testing._run.runner import progress
from .arguments import options_of
from .usage import UsageError
from .verdicts import announce, make_room_for_reports

_OLD = "an old output: the kernel did not write it since the last verify"
_READ_ONLY = "The folder is read-only, so a later verify cannot tell these outputs from new ones."


def run(args: Namespace) -> int:
    make_room_for_reports(args, args.folder)
    root = Path(args.folder).absolute()
    stored, manifest = read_folder(root)
    if not stored:
        raise UsageError(f"{root} has only invalid calls, which have no outputs; run them with test --replay")
    op = stored[0].folder.case.op
    given = options_of(args, op)
    only = given.pop("only", None)
    options, judged = {**manifest["options"], **given}, JudgedOutputs(root)
    reports: dict[AnyCase, Report] = {}
    chosen = _matching(stored, only)
    for each in progress(chosen, "verify", len(chosen)):
        case, old, report = each.folder.case, judged.note(each.folder), each.judge(options)
        if old and not args.again:
            advice = (
                f"an earlier verify has judged {' and '.join(old)}; run the kernel again, or give --again"
            )
            report = (
                failure(Outcome.OLD_OUTPUT, case.id, _OLD, advice) if report.ok else report.with_lines(advice)
            )
        reports[case] = report

    def spell(again: Again) -> str:
        (case,) = again.cases
        settings = {**given, "again": reports[case].outcome is not Outcome.OLD_OUTPUT}
        return Rerun(op, {}, settings, {"only": [case.id]}).as_command(["npuref", "verify", str(root)])

    failed = {case: report for case, report in reports.items() if not report.ok}
    causes = Causes(failed)
    groups = as_groups(bugs_in(failed, causes), causes, lambda case: Again([case]), spell)
    choice = manifest["chosen"].then_only(patterns_of(only)) if only else manifest["chosen"]
    facts = {
        name: manifest.get(name) for name in ("target", "seed", "level", "case_file") if manifest.get(name)
    }
    results = Results(
        op.name,
        list(reports),
        reports,
        [with_known_difference(group, manifest.get("target")) for group in groups],
        choice,
        kernel=f"the output files in {root}",
        options={**facts, **manifest["limits"], **options},
        left_out=[*choice.left_out([case.id for case in reports]), *manifest["left_out"]],
    )
    with judged.remembered() as is_writable:
        return announce(args, results if is_writable else replace(results, notes=[_READ_ONLY]))


def _matching(stored: list[StoredCase], only: list[str] | None) -> list[StoredCase]:
    patterns = patterns_of(only or "*")
    for pattern in patterns:
        if not any(fnmatchcase(each.folder.case.id, pattern) for each in stored):
            raise UsageError(f"no case in the folder has the id {pattern!r}")
    return [each for each in stored if any(fnmatchcase(each.folder.case.id, pattern) for pattern in patterns)]
