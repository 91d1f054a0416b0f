"""Judge a kernel's results, or run it through cases made to expose its faults. See docs/."""

from ._cases.case import Case
from ._cases.invalid import InvalidCase, invalid_cases
from ._judge.verdict import assert_matches, check
from ._kernels.kernels import aclnn_kernel, program_kernel, torch_kernel
from ._report import Outcome, Report
from ._reports.summary import Summary
from ._run.groups import Failure
from ._run.selection import cases
from ._suite import run_suite

__all__ = [
    "Case", "Failure", "InvalidCase", "Outcome", "Report", "Summary", "aclnn_kernel", "assert_matches",
    "cases", "check", "invalid_cases", "program_kernel", "run_suite", "torch_kernel",
]  # fmt: skip
