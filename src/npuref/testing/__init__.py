"""Judge a kernel's results, or run it through cases made to expose its faults. See docs/."""

from ._case import Case
from ._drivers import aclnn_kernel, torch_kernel
from ._groups import Failure
from ._invalid import InvalidCase, invalid_cases
from ._judge import assert_matches, check
from ._report import Report
from ._runner import run_suite
from ._selection import cases
from ._summary import Summary

__all__ = [
    "Case", "Failure", "InvalidCase", "Report", "Summary", "aclnn_kernel", "assert_matches", "cases", "check",
    "invalid_cases", "run_suite", "torch_kernel",
]  # fmt: skip
