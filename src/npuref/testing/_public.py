"""What `npuref.testing` offers."""

from __future__ import annotations

from typing import Any

from .._ops import find_op
from .._ops.op import Op
from ._cases.case import Case as Case
from ._cases.invalid import InvalidCase as InvalidCase
from ._cases.invalid import invalid_cases as invalid_cases
from ._judge.verdict import assert_matches as assert_matches
from ._judge.verdict import check as check
from ._judge.verdict import compare as compare
from ._kernels.kernels import aclnn_kernel as aclnn_kernel
from ._kernels.kernels import as_kernel
from ._kernels.kernels import program_kernel as program_kernel
from ._kernels.kernels import torch_kernel as torch_kernel
from ._report import Outcome as Outcome
from ._report import Report as Report
from ._reports.summary import Summary as Summary
from ._run.groups import Failure as Failure
from ._run.runner import Run
from ._run.selection import cases as cases


def run_suite(op: str | Op, kernel: Any, **options: Any) -> Summary:
    """Run `kernel` on each case. docs/running.md and docs/cases.md list the options.

    `kernel` is a numpy function, its name as `"file.py:name"`, or a `torch_kernel`, `aclnn_kernel` or
    `program_kernel`.
    """
    op = find_op(op)
    kernel = as_kernel(op, kernel)
    return Summary.of(Run.of(op, options, lambda rerun: rerun.as_python(kernel)).results(kernel))
