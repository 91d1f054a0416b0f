"""npuref test."""

from __future__ import annotations

import re
import shlex
import shutil
import sys
import tempfile
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from .._base.dtypes import name_of
from .._base.tensors import shape_text
from .._files.folder import StoredCase, claim, write_case, write_index
from .._files.tensor_files import FileError
from ..testing import Case, Failure, Report, Summary
from ..testing.report import failure
from ..testing.suite import progress
from .arguments import ATTR_NAMES, DEFAULT_TIMEOUT, UsageError, as_flags, options_of
from .gen import choose_cases
from .processes import Processes
from .verdicts import announce_summary

# Other braces are the command's own, as in a script given with -c.
_PLACEHOLDER = re.compile(rf"\{{((?:input|output|dtype|shape)\d+|case|{'|'.join(ATTR_NAMES)})\}}")


def run(args: Namespace) -> int:
    if not args.kernel:
        raise UsageError(
            "the kernel's command is missing; give it after --, as in -- ./run {input0} {output0}"
        )
    if not 0 < args.timeout < 1e9 or args.jobs < 1:
        raise UsageError(f"--timeout {args.timeout:g} and --jobs {args.jobs} must be finite and above 0")
    cases, origin = choose_cases(args)
    options, processes = options_of(args, args.op), Processes(args.timeout)
    root = Path(args.keep or tempfile.mkdtemp(prefix="npuref-")).absolute()
    failed: list[tuple[StoredCase, Report]] = []

    def attempt(case: Case) -> None:
        verdict = None
        try:
            stored = write_case(root, case, options)
            verdict = _run_case(stored, args.kernel, processes, options)
        finally:
            if verdict is None or verdict.ok or processes.stopped:
                shutil.rmtree(root / case.id, ignore_errors=True)
            else:
                failed.append((stored, verdict))

    made = not args.keep
    try:
        made |= claim(root, max(case.nbytes for case in cases))
        with ThreadPoolExecutor(args.jobs) as pool:
            try:
                for _ in progress(pool.map(attempt, cases), "test", len(cases)):
                    pass
            finally:
                pool.shutdown(wait=False, cancel_futures=True)
                processes.stop()
    except BaseException:
        if failed:
            print(f"The cases that have failed so far are kept in {root}", file=sys.stderr)
        raise
    finally:
        order = {case: position for position, case in enumerate(cases)}
        failed.sort(key=lambda item: order[item[0].case])
        if failed:
            write_index(root, [stored for stored, _ in failed], origin, options)
        elif made:
            with suppress(OSError):
                root.rmdir()
    failures = [Failure(stored.case, report, _again(args, stored.case)) for stored, report in failed]
    return announce_summary(args, Summary(args.op.name, cases, failures), root if failed else None)


def _run_case(
    stored: StoredCase, command: list[str], processes: Processes, options: dict[str, object]
) -> Report:
    title = stored.case.id
    trouble, stderr = processes.run(_fill_in(command, stored))
    if trouble:
        report = failure(title, trouble)
    else:
        try:
            report = stored.judge(options)
        except FileError as error:  # the files were whole before the kernel ran
            report = failure(title, "changed its input or golden files", str(error))
    if report.ok or not stderr:
        return report
    return replace(report, text="\n".join([report.text, *(f"  stderr: {line}" for line in stderr)]))


def _fill_in(command: list[str], stored: StoredCase) -> list[str]:
    values = {
        "case": str(stored.path),
        **{name: str(int(value)) for name, value in stored.case.attrs.items()},
    }
    for role in ("input", "output"):
        values.update({f"{role}{n}": str(file.path) for n, file in enumerate(stored.files(role))})
    for position, (dtype, shape) in enumerate(stored.case.plan.specs):
        values.update({f"dtype{position}": name_of(dtype), f"shape{position}": shape_text(shape)})
    try:
        return [_PLACEHOLDER.sub(lambda match: values[match[1]], word) for word in command]
    except KeyError as error:
        known = " ".join(f"{{{name}}}" for name in values)
        raise UsageError(f"{stored.case.op} has no {{{error.args[0]}}}; it has {known}") from None


def _again(args: Namespace, case: Case) -> str:
    chosen = {name: vars(args)[name] for name in ("level", "target", "cases", "seed") if vars(args)[name]}
    chosen["dtype"] = args.dtype and ",".join(args.dtype)
    chosen["timeout"] = args.timeout != DEFAULT_TIMEOUT and args.timeout
    flags = as_flags({**chosen, **options_of(args, args.op)})
    return shlex.join(["npuref", "test", case.op, *flags, "--only", case.id, "--", *args.kernel])
