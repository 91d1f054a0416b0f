"""The suite catches every wrong kernel, fails no right one, and names no false cause."""

from dataclasses import replace
from functools import cache
from itertools import islice

import pytest
from kernels import RIGHT, WRONG, options, quiet
from kernels.causes import is_true

from npuref import testing
from npuref.testing._cases.stream import Stream


@cache
def cases(op, level):
    """Those of the quick level come first, since its large ones catch most of what its small ones miss."""
    quick = {case.id for case in testing.cases(op, level="quick")}
    chosen = sorted(testing.cases(op, level=level), key=lambda case: case.id not in quick)
    return list(map(with_kept_data, chosen))


def with_kept_data(case):
    """So that it is built once for all the kernels."""
    data = cache(lambda: case.build(case, Stream(case.seed, case.id)))
    return replace(case, build=lambda *_: data()) if case.nbytes < 1e6 else case


def failures(name, cases):
    kernel = WRONG[name][1]
    reports = (case.run(quiet(kernel), **options(kernel)) for case in cases)
    return (report for report in reports if not report.ok)


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_kernel_is_caught_and_gets_no_false_cause(name):
    op = WRONG[name][0]
    reports = list(islice(failures(name, (case for case in cases(op, "quick") if case.nbytes < 1e6)), 3))
    assert [cause for report in reports for cause in report.causes if not is_true(name, cause)] == []
    report = reports[0] if reports else next(failures(name, cases(op, "standard")), None)
    assert report is not None
    # A slip in writing the kernel must not count as a catch.
    if report.outcome is testing.Outcome.RAISED:
        assert "refused" in name or "OpError" in report.text, report


@pytest.mark.parametrize(("op", "kernel"), RIGHT.values(), ids=RIGHT)
def test_a_right_kernel_passes(op, kernel):
    """`tests/benchmarks/faults.py` runs them on the large cases too."""
    testing.run_suite(op, quiet(kernel), count=100, max_elements=20_000, **options(kernel)).require()
