"""The suite catches every wrong kernel and fails no right one."""

import warnings
from functools import cache

import pytest
from kernels import first_batch, second_batch
from kernels.right import RIGHT

from npuref import testing


def listed(*tables):
    return {
        f"{op}: {name}": (op, kernel)
        for table in tables
        for op in table
        for name, kernel in table[op].items()
    }


WRONG = listed(first_batch.FAULTS, second_batch.FAULTS)


def options(kernel):
    return {name: True for name in ("pass_out", "exact") if hasattr(kernel, name)}


@cache
def smallest_first(op, level):
    return sorted(testing.cases(op, level=level), key=lambda case: case.nbytes)


def quiet(kernel):
    """The kernels may warn. The kit may not, whatever they give it."""

    def call(*inputs, **attrs):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return kernel(*inputs, **attrs)

    return call


def first_failure(op, kernel, level):
    reports = (case.run(quiet(kernel), **options(kernel)) for case in smallest_first(op, level))
    return next((report for report in reports if not report.ok), None)


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_kernel_is_caught(name):
    report = first_failure(*WRONG[name], "standard")
    assert report is not None
    # A slip in writing the kernel must not count as a catch.
    if "raised" in report.cause:
        assert "refused" in name or "index-range" in report.text, report


def test_the_quick_level_catches_nine_in_ten():
    caught = sum(first_failure(op, kernel, "quick") is not None for op, kernel in WRONG.values())
    assert len(WRONG) > 200 and caught >= 0.9 * len(WRONG)


@pytest.mark.parametrize(("op", "kernel"), listed(RIGHT).values(), ids=listed(RIGHT))
def test_a_right_kernel_passes(op, kernel):
    summary = testing.run_suite(op, quiet(kernel), **options(kernel))
    assert summary.ok, str(summary)
