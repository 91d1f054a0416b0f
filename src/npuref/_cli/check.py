"""npuref check."""

from __future__ import annotations

from argparse import Namespace

from .._files.folder import judge_files
from .arguments import options_of
from .golden import open_call
from .verdicts import announce, fields


def run(args: Namespace) -> int:
    inputs, files = open_call(args)
    report = judge_files(args.op.name, args.op.name, inputs, files, options_of(args, args.op))
    return announce(args, str(report), {"ok": report.ok, "op": args.op.name, **fields(report)})
