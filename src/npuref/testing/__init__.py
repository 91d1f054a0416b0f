"""Judge a kernel's results, or run it through cases made to expose its faults. See docs/testing.md."""

from .case import Case, cases
from .invalid import InvalidCase, invalid_cases
from .judge import assert_matches, check
from .report import Report
from .suite import Failure, Summary, run_suite

__all__ = [
    "Case",
    "Failure",
    "InvalidCase",
    "Report",
    "Summary",
    "assert_matches",
    "cases",
    "check",
    "invalid_cases",
    "run_suite",
]
