"""The suite catches every wrong kernel, fails no right one, and names no false cause."""

from dataclasses import replace
from functools import cache
from unittest import mock

import pytest
from kernels import RIGHT, UNMODELLED, WRONG, options, quiet
from kernels.causes import false_claims, modelled_cause

from npuref import testing
from npuref.testing._cases.stream import Stream
from npuref.testing._run.investigation import Investigation

NOT_NAMED_IN_A_SHORT_RUN = (
    "floor: truncates in the tail", "signbit: x < 0 in the tail", "floor: infinity saturates",
    "floor: lowest int16 is clamped", "floor_: strides ignored", "gather_nd: index strides ignored",
)  # fmt: skip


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


def short_run(op, kernel):
    """A few small failures give chance the most room. Their cause is known before they are shrunk."""
    with mock.patch.object(Investigation, "_look_into"):
        small = {"level": "quick", "max_elements": 2000, "max_failures": 3}
        return testing.run_suite(op, quiet(kernel), **small, **options(kernel))


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_kernel_is_caught_and_gets_only_what_is_true_of_it(name):
    op, kernel = WRONG[name]
    summary = short_run(op, kernel)
    assert false_claims(name, summary) == []
    if summary.failures and modelled_cause(name) and name not in NOT_NAMED_IN_A_SHORT_RUN:
        assert any(modelled_cause(name) in group.cause for group in summary.groups), summary
    later = (case.run(quiet(kernel), **options(kernel)) for case in cases(op, "standard"))
    report = summary.failures[0].report if summary.failures else next(each for each in later if not each.ok)
    # A slip in writing the kernel must not count as a catch.
    if report.outcome is testing.Outcome.RAISED:
        assert "refused" in name or "OpError" in report.text, report


@pytest.mark.parametrize("name", UNMODELLED)
def test_a_fault_that_fits_no_mistake_gets_no_name(name):
    summary = short_run(*UNMODELLED[name])
    assert summary.failures and false_claims(name, summary) == []


def test_a_false_claim_is_noticed():
    summary = short_run(*WRONG["floor: truncates"])
    assert false_claims("floor: loses -0", summary) == ["truncation: values were rounded toward zero"]


@pytest.mark.parametrize(("op", "kernel"), RIGHT.values(), ids=RIGHT)
def test_a_right_kernel_passes(op, kernel):
    """`tests/benchmarks/faults.py` runs them on the large cases too."""
    testing.run_suite(op, quiet(kernel), count=100, max_elements=20_000, **options(kernel)).require()
