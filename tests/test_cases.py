"""What the cases cover, what they cost, and how the runner sums them up."""

import hashlib
import io
import re
import sys

import definitions as plain
import numpy as np
import pytest
from hypothesis import HealthCheck, find, given, settings
from kernels import first_batch

import npuref
from npuref import OpError, aclnn, testing
from npuref._base import dtypes
from npuref._files.folder import name_problem
from npuref._ops import OPS
from npuref.testing import strategies, values

EVERY_TARGET = [(op, target) for op in OPS for target in OPS[op].support]


@pytest.mark.parametrize(("op", "target"), EVERY_TARGET)
def test_budgets_and_ids(op, target):
    supported = OPS[op].support[target]
    for names in (
        None,
        supported[:1],
        supported[-3:],
        [name for name in supported if "32" in name or "64" in name],
    ):
        quick, standard = (
            testing.cases(op, level=level, target=target, dtypes=names) for level in ("quick", "standard")
        )
        assert 20 < len(quick) <= 48 and len(standard) <= 400
        assert sum(case.nbytes for case in standard) <= 256e6
        assert {case.plan.specs[0].dtype.name for case in quick} == set(names or supported)
        assert not any(name_problem(case.id) for case in standard)


@pytest.mark.parametrize(("op", "target"), EVERY_TARGET)
def test_a_target_accepts_its_cases(op, target):
    for case in testing.cases(op, target=target):
        if case.nbytes < 100_000:
            case.check(
                lambda *args, **keywords: getattr(npuref, op)(*args, **keywords, target=target), pass_out=True
            )


# Of the quick level at seed 0. A change to the cases changes these; a change of numpy must not.
DIGESTS = {
    "floor": "700f7957e2d0",
    "floor_": "b6f5eda7e0cb",
    "signbit": "ec6473a5f002",
    "median_dim": "ab29eee9f6ca",
    "gather_nd": "88f28d4fc04c",
}


@pytest.mark.parametrize("op", OPS)
def test_a_seed_gives_the_same_bytes_on_every_numpy(op):
    def digest(seed):
        cases = testing.cases(op, level="quick", seed=seed)
        return hashlib.sha256(b"".join(x.tobytes() for case in cases for x in case.inputs)).hexdigest()[:12]

    assert digest(0) == DIGESTS[op] != digest(1)


@pytest.mark.parametrize("name", dtypes.NUMBERS)
def test_every_landmark_lands_at_a_median(name):
    (case,) = (case for case in testing.cases("median_dim", dtypes=[name]) if "landmarks" in case.id)
    medians = npuref.median_dim(*case.inputs, **case.attrs).values
    assert np.isin(plain.bits(values.landmarks(medians.dtype)), plain.bits(medians)).all()
    assert medians.itemsize != 2 or len(np.unique(plain.bits(medians))) == 1 << 16


def test_every_dim_and_tuple_length():
    calls = {(len(case.plan.specs[0].shape), *case.attrs.values()) for case in testing.cases("median_dim")}
    assert calls == {
        (r, dim, keep) for r in range(9) for dim in range(-(r or 1), r or 1) for keep in (False, True)
    }
    depths = {
        (len(params.shape), indices.shape[-1])
        for params, indices in (c.plan.specs for c in testing.cases("gather_nd"))
    }
    assert depths == {(rank, depth) for rank in range(1, 9) for depth in range(1, rank + 1)}


@pytest.mark.parametrize("op", OPS)
def test_each_tensor_has_each_layout_at_each_rank(op):
    seen = {
        (position, len(spec.shape), case.plan.layout(position))
        for case in testing.cases(op)
        for position, spec in enumerate(case.plan.specs + (() if op == "floor_" else case.output_specs))
    }
    for position in {position for position, _, _ in seen}:
        is_input = position < len(OPS[op].inputs) and op != "floor_"
        layouts = ["transposed", "stepped", "offset", *["broadcast"] * is_input]
        wanted = {(position, rank, layout) for rank in range(1, 9) for layout in layouts}
        assert wanted - seen <= {(position, 1, "transposed")}


@pytest.mark.parametrize("op", OPS)
def test_the_full_level(op):
    cases = testing.cases(op, level="full")
    pieces = [case for case in cases if re.search(r"-all\d+-", case.id)]
    assert len(pieces) == 256 and max(spec.size for case in cases for spec in case.plan.specs) > 2**31
    last = plain.bits(pieces[-1].inputs[0]).reshape(-1)[-(1 << 24) :]
    assert np.array_equal(last, np.arange(255 << 24, 1 << 32))


@pytest.mark.parametrize("case", testing.cases("floor", level="quick", dtypes=["bf16"])[:4], ids=str)
def test_cases_are_pytest_parameters(case):
    case.check(npuref.floor)
    with pytest.raises(AssertionError, match=case.id):
        case.check(lambda x: np.ones_like(x))


def test_the_summary_groups_by_cause_and_its_line_reproduces():
    def kernel(x):
        if x.size == 0:
            raise SystemExit("no elements")
        return first_batch.below_zero(x)

    with np.errstate(invalid="ignore"):
        summary = testing.run_suite("signbit", kernel, level="quick", dtypes=["f16", "f32"], seed=3)
        assert not summary and len(summary.failures) < summary.total
        assert len(re.findall(r"^\d+ x ", str(summary), re.MULTILINE)) == 2
        assert "1 x the kernel raised SystemExit" in str(summary) and "no elements" in str(summary)
        for line in re.findall("reproduce: (.*)", str(summary)):
            with pytest.raises(AssertionError) as caught:
                eval(line, {"npuref": npuref, "kernel": kernel})
            assert str(caught.value) in [failure.report.text for failure in summary.failures]
        assert testing.run_suite("signbit", first_batch.below_zero, level="quick", less_than_zero=True)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("last element unwritten", "never written"),
        ("writes past the end", "wrote outside its view"),
        ("changes its input", "changed its input"),
    ],
)
def test_the_runner_names_what_only_it_can_see(fault, cause):
    kernel = first_batch.FAULTS["floor"][fault]
    summary = testing.run_suite("floor", kernel, level="quick", pass_out=hasattr(kernel, "pass_out"))
    assert {failure.report.cause.split(":")[0] for failure in summary.failures} == {cause}


@pytest.mark.parametrize(
    "options",
    [
        {"dtypes": []},
        {"dtypes": ["bool"]},
        {"dtypes": "f8"},
        {"target": "ArmNN"},
        {"level": "x"},
        {"only": "x"},
        {"seed": 0.5},
    ],
)
def test_a_run_of_no_cases_is_an_error(options):
    with pytest.raises(OpError):
        testing.run_suite("floor", npuref.floor, **options)


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_is_drawn_only_on_a_terminal(monkeypatch, terminal):
    stream = type("Stream", (io.StringIO,), {"isatty": lambda self: terminal})()
    monkeypatch.setattr(sys, "stderr", stream)
    testing.run_suite("floor", npuref.floor, level="quick")
    assert ("floor:   0%" in stream.getvalue()) == terminal


@pytest.mark.parametrize(("op", "target"), EVERY_TARGET)
def test_invalid_cases_break_the_rule_they_name(op, target):
    phase_one = getattr(aclnn, f"{OPS[op].api}GetWorkspaceSize")
    cases = testing.invalid_cases(op, target=target)
    assert len({case.id for case in cases}) == len(cases)
    for case in cases:
        aclnn.aclGetRecentErrMsg()
        case.check(lambda *args: phase_one(*args, target=target))
        assert aclnn.aclGetRecentErrMsg().endswith(f"[{case.rule}]")
        with pytest.raises(AssertionError, match=case.rule):
            case.check(lambda *args: 0)


def test_invalid_cases_demand_only_what_the_vendor_enforces():
    common = {"missing-argument", "dtype-support", "rank-range"}
    outs = common | {"out-dtype", "out-shape"}
    assert {op: {case.rule for case in testing.invalid_cases(op)} for op in OPS} == {
        "floor": outs,
        "floor_": common,
        "signbit": outs,
        "median_dim": outs | {"dim-range", "bf16-axis"},
        "gather_nd": outs | {"tuple-length"},
    }


@settings(suppress_health_check=[HealthCheck.too_slow], max_examples=20)
@given(strategies.tensors("bf16", (300, 301)))
def test_tensors_have_the_dtype_and_shape_asked_for(x):
    assert (x.dtype.name, x.shape) == ("bfloat16", (300, 301))


def test_strategies_reach_hard_inputs_and_shrink():
    assert find(strategies.tensors("f32"), lambda x: not x.flags.forc and x.size).size <= 4
    with np.errstate(invalid="ignore"):
        case = find(strategies.calls("floor"), lambda call: not call.run(first_batch.truncate))
    assert case.inputs[0].size == 1 and "inputs=[array(" in repr(case)
