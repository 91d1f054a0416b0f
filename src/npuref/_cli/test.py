"""npuref test."""

from __future__ import annotations

import json
import shlex
import tempfile
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from .._files.claim import claimed
from ..testing import aclnn_kernel, torch_kernel
from ..testing._drivers import as_kernel, make_settings
from ..testing._drivers.driver import OF_A_PROGRAM, Abilities, AnyCase, Kernel
from ..testing._drivers.process import require_posix
from ..testing._runner import Run
from ..testing._selection import Selection
from .arguments import as_flags, attrs_of
from .gen import flags_of, selection_of
from .printing import say
from .usage import UsageError
from .verdicts import announce, make_room_for_reports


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
    require_posix("npuref test")
    from .keeping import run_and_keep  # these lock files, as only POSIX does
    from .program import Command, FixedPaths, Program

    fixed_paths = FixedPaths(Path.cwd(), settings.stop)
    fixed_paths.put_back_after_a_kill()
    make_room_for_reports(args, args.keep)
    if kernel and not args.keep:
        return announce(args, suite.summary(kernel))
    with ExitStack() as stack:
        stack.callback(fixed_paths.remove_the_folders_made)
        root = Path(args.keep or tempfile.mkdtemp(prefix="npuref-")).absolute()
        stack.enter_context(claimed(root, is_ours=not args.keep))
        if not kernel:
            command = Command(op, args.program, args.input or (), args.output or ())
            kernel = Program(command, root, args.device or (), fixed_paths)
        summary, kept = run_and_keep(suite, kernel, root)
    return announce(args, summary, root if kept else None)


def _called_kernel(args: Namespace) -> Kernel | None:
    if sum(each is not None for each in (args.aclnn, args.torch, args.python, args.program or None)) > 1:
        raise UsageError("give only one of --aclnn, --torch, --python and a program")
    if (args.input or args.output) and not args.program:
        raise UsageError("-i and -o are the fixed paths of a program, whose command comes after --")
    if args.api and args.aclnn is None:
        raise UsageError("--api is the op's name in an aclnn library, so it needs --aclnn")
    for name in (args.torch, args.python):
        if name is not None and ":" not in name:
            raise UsageError(f"{name!r} is not of the form file.py:name or module:name")
    if args.aclnn is not None:
        numbers = [each.removeprefix("npu:") for each in args.device or ["0"]]
        return aclnn_kernel(
            None if args.aclnn is True else args.aclnn,
            [int(each) if each.isdecimal() else each for each in numbers],
            args.api,
        )
    if args.torch:
        return torch_kernel(args.torch, args.device or "cpu")
    if args.device and not any("{device}" in word for word in args.program):
        raise UsageError("--device needs --aclnn, --torch, or a command with {device} in it")
    return as_kernel(args.op, args.python) if args.python else None


def _list(args: Namespace, suite: Run, kernel: Kernel | None) -> int:
    """The cases depend on the kernel, so one that is named is loaded, but it is never called."""
    with ExitStack() as stack:
        abilities = OF_A_PROGRAM if args.program else Abilities("any kernel")
        if kernel:
            abilities = stack.enter_context(closing(kernel.start(suite.op, suite.settings))).abilities
    ids = [case.id for case in suite.plan(abilities).cases]
    say(json.dumps({"ok": True, "ids": ids}, indent=1) if args.json else "\n".join(ids))
    return 0


def _reproduce(args: Namespace, selection: Selection, cases: Sequence[AnyCase], repeat: int) -> str:
    options = {"timeout": args.timeout, "repeat": repeat > 1 and repeat, **attrs_of(args, args.op)}
    options |= {"aclnn": args.aclnn, "api": args.api, "torch": args.torch, "python": args.python}
    options["device"] = args.device and args.device[:1]
    fixed = [f"--{role}={path}" for role in ("input", "output") for path in vars(args)[role] or ()]
    words = ["npuref", "test", args.op_name, *flags_of(selection, args.op), *as_flags(options), *fixed]
    words += ["--only", ",".join(case.id for case in cases)]
    return shlex.join(words + ["--", *args.program] * bool(args.program))
