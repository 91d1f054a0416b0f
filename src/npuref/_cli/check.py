"""npuref check."""

from __future__ import annotations

import json
from argparse import Namespace

from .._base.validation import require_count
from .._files.case_folder import judge_files
from ..testing._summary import report_json
from .arguments import attrs_of
from .golden import open_call
from .printing import say


def run(args: Namespace) -> int:
    op, (inputs, files) = args.op, open_call(args)
    padding = 1 if args.padding is None else require_count(op.name, "padding", args.padding)
    index_dtype = op.parse_index_dtype(args.index_dtype, None)
    report = judge_files(op, op.name, inputs, files, attrs_of(args, op), padding, index_dtype=index_dtype)
    say(
        json.dumps({"ok": report.ok, "op": op.name, **report_json(report)}, indent=1)
        if args.json
        else str(report)
    )
    return 0 if report.ok else 1
