"""npuref gen."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from .._base.printing import say, warn
from ..testing._files.claim import claimed, require_room
from ..testing._files.folder import write_folder
from ..testing._files.rows import name_problem
from ..testing._kernels.driver import OF_A_PROGRAM
from ..testing._options import taken_from
from ..testing._run.runner import narrowed, progress
from ..testing._run.selection import Selection
from .arguments import options_of
from .usage import UsageError


def run(args: Namespace) -> int:
    op, options, root = args.op, options_of(args, args.op), Path(args.folder)
    selection = taken_from(options, Selection, op.name)
    limits = narrowed(selection.in_force(op), OF_A_PROGRAM)
    cases, choice, notes = selection.choose(op, limits, options.pop("only", None))
    for problem in filter(None, (name_problem(case.id, is_ours=True) for case in cases)):
        raise UsageError(problem)
    for note in notes:
        warn(note)
    nbytes, left_out = sum(case.nbytes for case in cases), selection.all_left_out(op, limits)
    with claimed(root):
        require_room(root, nbytes)
        shown = progress(cases, "gen", len(cases))
        write_folder(root, op, shown, selection.for_reports(), choice, left_out, options)
    say(f"{op}: wrote {len(cases)} cases ({nbytes / 1e6:.1f} MB) to {args.folder}")
    say(f"Left out: {'; '.join([*choice.left_out([case.id for case in cases]), *left_out])}.")
    return 0
