"""The suite catches every wrong kernel, fails no right one, and names no false cause."""

from functools import cache

import pytest
from kernels import RIGHT, WRONG, options, quiet
from kernels.causes import is_true

from npuref import testing


@cache
def cases(op, level):
    return testing.cases(op, level=level)


def failures(name, level, most_bytes=1e10):
    op, kernel = WRONG[name]
    reports = (
        case.run(quiet(kernel), **options(kernel)) for case in cases(op, level) if case.nbytes < most_bytes
    )
    return (report for report in reports if not report.ok)


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_kernel_is_caught(name):
    report = next(failures(name, "standard"), None)
    assert report is not None
    # A slip in writing the kernel must not count as a catch.
    if "raised" in report.cause:
        assert "refused" in name or "OpError" in report.text, report


@pytest.mark.parametrize("name", WRONG)
def test_no_false_cause_is_named(name):
    named = {cause for report in failures(name, "quick", 1e6) for cause in report.causes}
    assert [cause for cause in named if not is_true(name, cause)] == []


def test_the_quick_level_catches_nine_in_ten():
    caught = sum(next(failures(name, "quick"), None) is not None for name in WRONG)
    assert len(WRONG) > 250 and caught >= 0.9 * len(WRONG)


@pytest.mark.parametrize(("op", "kernel"), RIGHT.values(), ids=RIGHT)
def test_a_right_kernel_passes(op, kernel):
    testing.run_suite(op, quiet(kernel), **options(kernel)).require()
