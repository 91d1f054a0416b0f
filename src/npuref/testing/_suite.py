"""`run_suite`: a kernel through the cases, to a summary."""

from __future__ import annotations

from typing import Any

from .._ops import find_op
from .._ops.op import Op
from ._kernels.kernels import as_kernel
from ._reports.summary import Summary
from ._run.runner import Run


def run_suite(op: str | Op, kernel: Any, **options: Any) -> Summary:
    """Run `kernel` on each case. docs/running.md and docs/cases.md list the options.

    `kernel` is a numpy function, its name as `"file.py:name"`, or a `torch_kernel`, `aclnn_kernel` or
    `program_kernel`.
    """
    op = find_op(op)
    kernel = as_kernel(op, kernel)
    return Summary.of(Run.of(op, options, lambda rerun: rerun.as_python(kernel)).results(kernel))
