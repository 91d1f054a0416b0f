"""npuref verify."""

from __future__ import annotations

import shlex
from argparse import Namespace
from fnmatch import fnmatchcase
from pathlib import Path

from .._files.folder import StoredCase, read_folder
from .._files.judged_outputs import JudgedOutputs
from ..testing import Failure, Report, Summary
from ..testing._drivers.driver import AnyCase
from ..testing._groups import group_failures
from ..testing._report import failure
from ..testing._runner import progress
from ..testing._selection import patterns_of
from .arguments import UsageError, as_flags, attrs_of
from .verdicts import announce, require_report_files

_OLD = "an old output: the kernel did not write it since the last verify"


def run(args: Namespace) -> int:
    require_report_files(args)
    root = Path(args.folder).absolute()
    stored, manifest = read_folder(root)
    op = stored[0].folder.case.op
    given = attrs_of(args, op)
    options, judged = {**manifest["options"], **given}, JudgedOutputs(root)
    reports: dict[AnyCase, Report] = {}
    failures = []
    chosen = _matching(stored, args.only)
    for each in progress(chosen, "verify", len(chosen)):
        case, old, report = each.folder.case, judged.note(each.folder), each.judge(options)
        if old and not args.again:
            advice = (
                f"an earlier verify has judged {' and '.join(old)}; run the kernel again, or give --again"
            )
            report = failure(case.id, _OLD, advice) if report.ok else report.with_lines(advice)
        reports[case] = report
        if not report.ok:
            flags = as_flags({**given, "only": case.id, "again": report.cause != _OLD})
            failures.append(Failure(case, report, shlex.join(["npuref", "verify", str(root), *flags])))
    notes = (
        []
        if judged.save()
        else ["The folder is read-only, so a later verify cannot tell these outputs from new ones."]
    )
    facts = {
        name: manifest.get(name) for name in ("target", "seed", "level", "case_file") if manifest.get(name)
    }
    summary = Summary(
        op.name,
        list(reports),
        reports,
        failures,
        group_failures(failures),
        kernel=f"the output files in {root}",
        options={**facts, **manifest["limits"], **options},
        left_out=manifest["left_out"],
        notes=notes,
    )
    return announce(args, summary)


def _matching(stored: list[StoredCase], only: list[str] | None) -> list[StoredCase]:
    patterns = patterns_of(only or "*")
    for pattern in patterns:
        if not any(fnmatchcase(each.folder.case.id, pattern) for each in stored):
            raise UsageError(f"no case in the folder has the id {pattern!r}")
    return [each for each in stored if any(fnmatchcase(each.folder.case.id, pattern) for pattern in patterns)]
