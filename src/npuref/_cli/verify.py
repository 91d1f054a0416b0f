"""npuref verify."""

from __future__ import annotations

import shlex
from argparse import Namespace
from pathlib import Path

from .._files.folder import read_folder
from .._ops import find_op
from ..testing import Failure, Summary
from ..testing.suite import progress
from .arguments import as_flags, options_of
from .verdicts import announce_summary


def run(args: Namespace) -> int:
    stored, saved = read_folder(Path(args.folder).absolute())
    op = find_op(stored[0].case.op)
    options = {**saved, **options_of(args, op)}
    failures = []
    for each in progress(stored, "verify", len(stored)):
        report = each.judge(options)
        if not report.ok:
            words = ["npuref", "check", op.name, "-i", *each.files("input"), "-o", *each.files("output")]
            line = shlex.join([*map(str, words), *as_flags({**each.case.attrs, **options})])
            failures.append(Failure(each.case, report, line))
    return announce_summary(args, Summary(op.name, [each.case for each in stored], failures))
