"""npuref gen."""

from __future__ import annotations

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

from .. import testing
from .._base import targets
from .._files.case_files import read_cases
from .._files.folder import write_folder
from ..testing.case import choose_dtypes, select
from ..testing.suite import progress
from .arguments import UsageError, options_of
from .verdicts import say


def choose_cases(args: Namespace) -> tuple[list[testing.Case], dict[str, Any]]:
    """The cases that the options ask for, and how they were chosen."""
    op, target = args.op, targets.resolve(args.op.name, args.target)
    names = args.dtype and [name for word in args.dtype for name in word.split(",") if name.strip()]
    choices = choose_dtypes(op, target, names)
    if args.cases is None:
        level = args.level or "standard"
        every = testing.cases(op.name, level=level, target=target, dtypes=names, seed=args.seed)
        cases, origin = [case for case in every if case.is_plain], {"level": level}
    elif args.level:
        raise UsageError("--level chooses among the built-in cases, so it cannot go with --cases")
    else:
        cases, counts = read_cases(
            Path(args.cases), op, target, names and choices, args.seed, lambda name: args.only in (None, name)
        )
        origin = {"case_file": Path(args.cases).name}
        print(counts, file=sys.stderr)
    return select(op.name, cases, args.only), {"seed": args.seed, "target": target, **origin}


def run(args: Namespace) -> int:
    cases, origin = choose_cases(args)
    nbytes = sum(case.nbytes for case in cases)
    write_folder(
        Path(args.folder), progress(cases, "gen", len(cases)), nbytes, origin, options_of(args, args.op)
    )
    say(f"{args.op.name}: wrote {len(cases)} cases ({nbytes / 1e6:.1f} MB) to {args.folder}")
    return 0
