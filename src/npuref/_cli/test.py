"""npuref test."""

from __future__ import annotations

import json
import shlex
import shutil
import tempfile
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from .._files.claim import claimed
from .._files.folder import write_folder
from ..testing import Case, Summary, aclnn_kernel, torch_kernel
from ..testing._case_files.rows import name_problem
from ..testing._drivers import as_kernel, make_settings
from ..testing._drivers.driver import Abilities, AnyCase, Kernel
from ..testing._runner import Run, narrowed
from ..testing._selection import Selection
from .arguments import UsageError, as_flags, attrs_of
from .gen import flags_of, selection_of
from .printing import say, warn
from .program import Program
from .program.command import Command
from .program.job import ABILITIES
from .verdicts import announce, require_report_files


def run(args: Namespace) -> int:
    op, judging = args.op, attrs_of(args, args.op)
    kernel, settings = _called_kernel(args), make_settings(op, timeout=args.timeout, **judging)
    suite = Run(
        op,
        selection_of(args),
        settings,
        partial(_reproduce, args),
        only=args.only,
        repeat=args.repeat,
        max_failures=args.max_failures,
        shrink=not args.no_shrink,
        shard=args.shard,
        jobs=len(args.device or [0]) if args.jobs is None else args.jobs,
    )
    if args.list:
        return _list(args, suite, kernel)
    if not kernel and not args.program:
        raise UsageError(
            "the kernel's command is missing; give it after --, as in -- ./run {input0} {output0}, "
            "or give --aclnn, --torch or --python"
        )
    require_report_files(args)
    if kernel and not args.keep:
        return announce(args, suite.summary(kernel))
    command = None if kernel else Command(op, args.program, args.input or (), args.output or ())
    root = Path(args.keep or tempfile.mkdtemp(prefix="npuref-")).absolute()
    with claimed(root, is_ours=not args.keep):
        summary, kept = _run_and_keep(
            suite, Program(command, root, args.device or ()) if command else kernel, root
        )
    return announce(args, summary, root if kept else None)


def _called_kernel(args: Namespace) -> Kernel | None:
    if sum(each is not None for each in (args.aclnn, args.torch, args.python, args.program or None)) > 1:
        raise UsageError("give only one of --aclnn, --torch, --python and a program")
    if (args.input or args.output) and not args.program:
        raise UsageError("-i and -o are the fixed paths of a program, whose command comes after --")
    for name in (args.torch, args.python):
        if name is not None and ":" not in name:
            raise UsageError(f"{name!r} is not of the form file.py:name or module:name")
    if args.aclnn is not None:
        numbers = [each.removeprefix("npu:") for each in args.device or ["0"]]
        return aclnn_kernel(
            None if args.aclnn is True else args.aclnn,
            [int(each) if each.isdecimal() else each for each in numbers],
        )
    if args.torch:
        return torch_kernel(args.torch, args.device or "cpu")
    if args.device and not any("{device}" in word for word in args.program):
        raise UsageError("--device needs --aclnn, --torch, or a command with {device} in it")
    return as_kernel(args.op, args.python) if args.python else None


def _list(args: Namespace, suite: Run, kernel: Kernel | None) -> int:
    """The cases depend on the kernel, so one that is named is loaded, but it is never called."""
    with ExitStack() as stack:
        abilities = ABILITIES if args.program else Abilities("any kernel")
        if kernel:
            abilities = stack.enter_context(closing(kernel.start(suite.op, suite.settings))).abilities
    ids = [case.id for case in suite.cases(abilities)[0]]
    say(json.dumps({"ok": True, "ids": ids}, indent=1) if args.json else "\n".join(ids))
    return 0


def _run_and_keep(suite: Run, kernel: Kernel | None, root: Path) -> tuple[Summary, bool]:
    """Goldens are written only once nothing runs any more, so that no program can pick one up."""
    assert kernel
    written = kernel.failed if isinstance(kernel, Program) else {}

    def keep(cases: Sequence[AnyCase]) -> bool:
        kept = [case for case in cases if isinstance(case, Case) and not name_problem(case.id)]
        for name in written.keys() - {case.id for case in kept}:
            shutil.rmtree(root / name, ignore_errors=True)
        if kept:
            left_out = [*narrowed(kept[0].limits, ABILITIES).left_out(suite.op), "the cases that passed"]
            write_folder(root, kept, suite.selection.stated(suite.op), left_out, suite.settings.judging)
        return bool(kept)

    try:
        summary = suite.summary(kernel)
    except BaseException:
        if keep(list(written.values())):
            warn(f"The cases that have failed so far are kept in {root}")
        raise
    return summary, keep([failure.case for failure in summary.failures])


def _reproduce(args: Namespace, selection: Selection, cases: Sequence[AnyCase], repeat: int) -> str:
    options = {"timeout": args.timeout, "repeat": repeat > 1 and repeat, **attrs_of(args, args.op)}
    options |= {"aclnn": args.aclnn, "torch": args.torch, "python": args.python}
    options["device"] = args.device and args.device[:1]
    fixed = [f"--{role}={path}" for role in ("input", "output") for path in vars(args)[role] or ()]
    words = ["npuref", "test", args.op_name, *flags_of(selection, args.op), *as_flags(options), *fixed]
    words += ["--only", ",".join(case.id for case in cases)]
    return shlex.join(words + ["--", *args.program] * bool(args.program))
