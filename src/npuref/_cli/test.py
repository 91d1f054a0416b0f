"""npuref test."""

from __future__ import annotations

import json
import tempfile
from argparse import Namespace
from contextlib import ExitStack, closing
from pathlib import Path

from .._base.printing import say
from ..testing import aclnn_kernel, program_kernel, torch_kernel
from ..testing._files.claim import claimed
from ..testing._kernels.caller import Abilities
from ..testing._kernels.driver import OF_A_PROGRAM, Kernel
from ..testing._kernels.kernels import as_kernel
from ..testing._kernels.process import require_posix
from ..testing._options import as_flags, items
from ..testing._run.rerun import Rerun
from ..testing._run.runner import Run
from .arguments import options_of
from .usage import UsageError
from .verdicts import announce, make_room_for_reports


def run(args: Namespace) -> int:
    args.device = args.device and items(args.device)
    kernel, options = _called_kernel(args), {"jobs": len(args.device or [0]), **options_of(args, args.op)}
    suite = Run.of(
        args.op, options, lambda rerun: _as_command(args, kernel.device(rerun.job) if kernel else None, rerun)
    )
    if args.list:
        return _list(args, suite, kernel)
    if not kernel and not args.program:
        raise UsageError(
            "the kernel's command is missing; give it after --, as in -- ./run {input0} {output0}, "
            "or give --aclnn, --torch or --python"
        )
    require_posix("npuref test")
    from ..testing._kernels.program.fixed_paths import FixedPaths  # these lock files, as only POSIX does
    from .keeping import run_and_keep

    FixedPaths(Path.cwd(), suite.settings.stop).put_back_after_a_kill()
    make_room_for_reports(args, args.keep)
    if kernel and not args.keep:
        return announce(args, suite.results(kernel))
    kernel = kernel or program_kernel(
        args.program, inputs=args.input or (), outputs=args.output or (), device=args.device or None
    )
    root = Path(args.keep or tempfile.mkdtemp(prefix="npuref-")).absolute()
    with claimed(root, is_ours=not args.keep):
        results = run_and_keep(suite, kernel, root)
    return announce(args, results, root if results.failures else None)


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


def _as_command(args: Namespace, device: str | None, rerun: Rerun) -> str:
    kernel = {name: vars(args)[name] for name in ("aclnn", "api", "torch", "python")}
    words = as_flags({**kernel, "device": device if args.device or rerun.job else None}, {})
    words += [f"--{role}={path}" for role in ("input", "output") for path in vars(args)[role] or ()]
    return rerun.as_command(
        ["npuref", "test", args.op_name, *words], ["--", *args.program] * bool(args.program)
    )
