"""npuref check."""

from __future__ import annotations

import json
from argparse import Namespace

from .._base.printing import say
from ..testing._cases.limits import Limits
from ..testing._files.case_folder import judge_files
from ..testing._options import taken_from
from ..testing._reports.json_form import report_json
from .arguments import options_of
from .golden import open_call


def run(args: Namespace) -> int:
    op, (call, files) = args.op, open_call(args)
    options = options_of(args, op)
    limits = taken_from(options, Limits, op.name)
    report = judge_files(
        op, op.name, call.inputs, files, options, limits.padding, index_dtype=limits.index_dtype
    )
    say(
        json.dumps({"ok": report.ok, "op": op.name, **report_json(report)}, indent=1)
        if args.json
        else str(report)
    )
    return 0 if report.ok else 1
