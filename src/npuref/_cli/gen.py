"""npuref gen."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from .._base.tensors import shape_text
from .._files.claim import claimed, require_room
from .._files.folder import write_folder
from .._ops.op import Op
from ..testing._case_files.rows import name_problem
from ..testing._drivers.driver import OF_A_PROGRAM
from ..testing._runner import narrowed, progress
from ..testing._selection import Selection
from .arguments import as_flags, attrs_of
from .printing import say, warn
from .usage import UsageError


def selection_of(args: Namespace) -> Selection:
    dtypes, tile, cores = (
        each and [item for items in each for item in items] for each in (args.dtype, args.tile, args.cores)
    )
    same = {
        name: vars(args)[name]
        for name in ("level", "target", "seed", "without", "max_rank", "max_axis", "index_dtype", "padding")
    }
    return Selection(dtypes=dtypes, tile=tile, cores=cores, shapes=args.shape, case_file=args.cases, **same)


def flags_of(selection: Selection, op: Op) -> list[str]:
    """The reverse of `selection_of`."""
    stated = selection.stated(op)
    if selection.target is not None:  # without it, the chip would give one
        stated.setdefault("target", "none")
    shapes = [f"--shape={shape_text(shape)}" for shape in stated.pop("shapes", ())]
    names = {"dtypes": "dtype", "case_file": "cases"}
    return as_flags({names.get(name, name): value for name, value in stated.items()}) + shapes


def run(args: Namespace) -> int:
    op, selection, root = args.op, selection_of(args), Path(args.folder)
    limits = narrowed(selection.limits(op), OF_A_PROGRAM)
    cases, choice, notes = selection.choose(op, limits, args.only)
    for problem in filter(None, (name_problem(case.id) for case in cases)):
        raise UsageError(problem)
    for note in notes:
        warn(note)
    nbytes, left_out = sum(case.nbytes for case in cases), selection.left_out(op, limits)
    with claimed(root):
        require_room(root, nbytes)
        write_folder(
            root,
            progress(cases, "gen", len(cases)),
            selection.stated(op),
            choice,
            left_out,
            attrs_of(args, op),
        )
    say(f"{op}: wrote {len(cases)} cases ({nbytes / 1e6:.1f} MB) to {args.folder}")
    say(f"Left out: {'; '.join([*choice.left_out([case.id for case in cases]), *left_out])}.")
    return 0
