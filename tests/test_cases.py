"""What the cases cover, and what they cost."""

import hashlib
import json
import math
import re
from functools import cache, partial
from itertools import permutations, product
from pathlib import Path

import definitions as plain
import numpy as np
import pytest
from conftest import float_mode
from hypothesis import HealthCheck, find, given, settings
from kernels import WRONG

import npuref
from npuref import aclnn, testing
from npuref._base import dtypes
from npuref._ops import CORE as OPS
from npuref.testing import strategies
from npuref.testing._cases import values
from npuref.testing._cases.layouts import ALL_LAYOUTS
from npuref.testing._cases.sequence import sequence
from npuref.testing._files.rows import name_problem
from npuref.testing._run.selection import groups_in_a_row

EVERY_TARGET = [(op, target) for op in OPS for target in OPS[op].support]
LATER_CHIPS = ("Ascend910_93", "Ascend950")
#: floor_ and signbit have the same axes as floor.
ONE_OF_EACH_FORM = ["floor", "median_dim", "gather_nd"]


@cache
def standard(op, seed=0, dtypes=None):
    return testing.cases(op, seed=seed, dtypes=dtypes)


def digest(cases):
    return hashlib.sha256(b"".join(x.tobytes() for case in cases for x in case.inputs)).hexdigest()[:12]


# The later Ascend chips differ from an A2 only in their dtypes.
@pytest.mark.parametrize(("op", "target"), [each for each in EVERY_TARGET if each[1] not in LATER_CHIPS])
def test_budgets_and_ids_and_that_a_target_accepts_its_cases(op, target):
    quick, usual = (testing.cases(op, level=level, target=target) for level in ("quick", "standard"))
    assert (len(quick), len(usual)) == (48, 500) and sum(case.nbytes for case in usual) <= 1.5e9
    assert {case.id for case in quick} < {case.id for case in usual}
    assert {case.dtype.name for case in quick} == set(OPS[op].support[target])
    assert not any(name_problem(case.id) for case in usual)
    for case in (case for case in usual[::8] if case.nbytes < 30_000):
        case.check(partial(OPS[op], target=target), pass_out=True)


@pytest.mark.parametrize("op", ONE_OF_EACH_FORM)
def test_count_takes_a_first_part_that_is_well_spread(op):
    few, more = (testing.cases(op, count=count) for count in (24, 700))
    assert (len(few), len({case.id for case in more})) == (24, 700)
    assert {case.id for case in few} < {case.id for case in standard(op)} < {case.id for case in more}
    sizes = [case.size for case in few]
    assert min(sizes) < 100 and max(sizes) > 2**24 and len({case.dtype for case in few}) > 6
    assert any(case.follows for case in few) and any(case.layouts for case in few)


@pytest.mark.parametrize("op", ONE_OF_EACH_FORM)
@pytest.mark.parametrize("most", [7, 1009])
def test_max_elements_is_reached_and_keeps_every_rank_layout_and_value(op, most):
    cases = testing.cases(op, max_elements=most, dtypes=["f32"])
    assert max(case.size for case in cases) == most
    assert max(case.size for case in testing.cases(op, max_elements=most, level="quick")) == most
    assert {len(case.shape) for case in cases} == {len(case.shape) for case in standard(op)}
    assert layouts_of(cases) == layouts_of(standard(op))
    seen = np.concatenate([plain.bits(case.inputs[0]).ravel() for case in cases])
    assert np.isin(plain.bits(values.specials(np.dtype("f4"))), seen).all()


def layouts_of(cases):
    return {layout for case in cases for layout in case.layouts.values()}


@pytest.mark.parametrize("op", ONE_OF_EACH_FORM)
@pytest.mark.parametrize("name", ["float32", "int64"])
def test_no_choice_of_dtypes_drops_the_largest_cases(op, name):
    assert max(case.specs[0].size for case in testing.cases(op, dtypes=[name], level="quick")) > 2**24
    assert max(case.output_specs[0].size for case in testing.cases(op, dtypes=[name], count=200)) > 2**24


# At seed 0. A change to the cases changes these; a change of numpy must not.
DIGESTS = {
    "floor": "bc9a2cb72dba",
    "floor_": "f1f954131488",
    "signbit": "2a5d11de068e",
    "median_dim": "32c962c03773",
    "gather_nd": "b96e9ea6a082",
}


@pytest.mark.parametrize("op", OPS)
def test_a_seed_gives_the_same_bytes_on_every_numpy(op):
    first, second = (testing.cases(op, count=150, max_elements=70_000, seed=seed) for seed in (0, 1))
    assert digest(first) == DIGESTS[op] != digest(second)


@pytest.mark.parametrize(
    "mode", [{"rounding": 0x400}, {"rounding": 0x800}, {"rounding": 0xC00}, {"flush": True}]
)
def test_bytes_do_not_depend_on_the_cpus_mode(tmp_path, monkeypatch, mode):
    monkeypatch.setattr("npuref.testing._run.selection.sequence", sequence)  # to draw the cases again
    (tmp_path / "a.csv").write_text(
        'op_name,input_shapes,input_dtypes,input_data_ranges\nfloor,"((999,),)",fp32,"(-0.1, 0.7, 1e-40)"'
    )

    def everything():
        for cached in (values.landmarks, values.specials, values.ascending):
            cached.cache_clear()
        cases = [case for op in OPS for case in testing.cases(op, level="quick") if case.nbytes < 1e6]
        return digest(cases + testing.cases("floor", case_file=tmp_path / "a.csv"))

    with float_mode(**mode):
        found = everything()
    assert found == everything()


@pytest.mark.parametrize("op", OPS)
def test_a_case_depends_on_its_id_alone(op):
    listed = [case for case in standard(op) if case.nbytes < 20_000][::3]
    spelled = testing.cases(op, count=1, only=[case.id for case in listed])
    assert digest(listed) == digest(spelled)
    assert [(case.layouts, case.attrs) for case in listed] == [(case.layouts, case.attrs) for case in spelled]


@pytest.mark.parametrize("op", OPS)
def test_ids_of_the_released_version_keep_their_calls_and_bytes(op):
    stored = json.loads((Path(__file__).parent / "data" / "ids-0.2.0.json").read_text())[op]
    assert {case.id: digest([case]) for case in testing.cases(op, count=1, only=list(stored))} == stored


@pytest.mark.parametrize("op", ONE_OF_EACH_FORM)
def test_each_seed_brings_new_sizes(op):
    first, second = ({case.shape for case in standard(op, seed)} for seed in (0, 1))
    assert len(second - first) > 100


def sizes(case):
    """The lengths that a kernel may tile, read from the shapes and not from the description."""
    if "dim" in case.attrs:
        dim = case.attrs["dim"] % max(len(case.shape), 1)
        parts = case.shape[:dim], case.shape[dim : dim + 1], case.shape[dim + 1 :]
    elif len(case.specs) > 1:
        *batch, depth = case.specs[1].shape
        parts = case.shape[:depth], case.shape[depth:], batch
    else:
        parts = case.shape[:-1], case.shape[-1:]
    return [math.prod(part) for part in parts]


@pytest.mark.parametrize("op", ONE_OF_EACH_FORM)
@pytest.mark.parametrize("seed", [0, 1])
def test_each_pair_of_sizes_is_a_models_in_each_usual_dtype_and_each_is_huge_alone(op, seed):
    cases = standard(op, seed)
    count = len(sizes(cases[0]))
    pairs = list(permutations(range(count), 2)) if count > 2 else [(0, 1)]
    for (few, many), dtype in product(pairs, ("float16", "bfloat16", "float32")):
        found = [sizes(case) for case in cases if case.dtype == dtype and not case.layouts]
        assert any(each[few] >= 48 and each[many] >= 2048 for each in found), (few, many, dtype)
    assert all(any(sizes(case)[size] > 2**24 for case in cases) for size in range(count == 2, count))
    assert {case.layout(OPS[op].signature.inputs[0]) for case in cases} == set(ALL_LAYOUTS)
    assert {case.dtype for case in cases if case.size > 2**20} == {case.dtype for case in cases}


@pytest.mark.parametrize("op", ["median_dim", "gather_nd"])
@pytest.mark.parametrize("seed", [0, 1])
def test_each_size_lies_at_above_and_below_a_large_power_of_two(op, seed):
    for size, step in product(range(3), (0, 1, -1)):
        lengths = {sizes(case)[size] - step for case in standard(op, seed)}
        assert lengths & {2**bits for bits in range(12, 17)}, (size, step)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("dtypes", [None, ("bf16", "f32", "i8")])
def test_the_kinds_of_call_on_which_reported_faults_showed(seed, dtypes):
    def has(op, dtype, condition):
        cases = standard(op, seed, dtypes)
        return any(condition(case, *sizes(case)) for case in cases if dtype in (None, case.dtype.name))

    assert has("median_dim", "bfloat16", lambda _, rows, n, inner: rows > 32 and n == 8192 and inner == 1)
    assert has("median_dim", "float32", lambda _, rows, n, inner: rows >= 64 and 16384 < n < 32768)
    assert has(
        "gather_nd", "float32", lambda _, table, width, count: table <= 16 and width >= 256 <= count // 16
    )
    assert has("floor", None, lambda case, rows, n: rows > 1 and n >= 2**21 and case.layout("x") == "spaced")


@pytest.mark.parametrize("name", dtypes.NUMBERS)
def test_every_landmark_lands_at_a_median(name):
    (case,) = testing.cases("median_dim", dtypes=[name], count=1)
    medians = npuref.median_dim(*case.inputs, **case.attrs).values
    assert np.isin(plain.bits(values.landmarks(medians.dtype)), plain.bits(medians)).all()
    assert medians.itemsize != 2 or len(np.unique(plain.bits(medians))) == 1 << 16


def test_a_long_row_holds_its_median_once_and_last():
    (case,) = testing.cases("median_dim", only="median_dim-int16-mixed-3x600001-dim1")
    (x,) = case.inputs
    assert np.argwhere(x == np.median(x, 1)[:, None]).tolist() == [[0, 600_000], [1, 599_999], [2, 599_998]]


def test_every_axis_and_tuple_length():
    axes = {(len(case.shape), case.attrs["dim"] % (len(case.shape) or 1)) for case in standard("median_dim")}
    assert axes == {(rank, axis) for rank in range(9) for axis in range(rank or 1)}
    depths = {(len(case.shape), case.specs[1].shape[-1]) for case in standard("gather_nd")}
    assert depths == {(rank, depth) for rank in range(1, 9) for depth in range(1, rank + 1)}


@pytest.mark.parametrize("op", OPS)
def test_calls_in_a_row_differ_in_one_thing(op):
    def things(case):
        return [
            case.dtype,
            [spec.shape for spec in case.specs],
            *(spec.dtype for spec in case.specs[1:]),
            *[case.out_dtypes] * (op == "signbit"),
            *case.attrs.values(),
            *map(case.layout, OPS[op].signature.tensors),
        ]

    runs = [run for run in groups_in_a_row(standard(op)) if len(run) == 3]
    changed = [[a != b for a, b in zip(things(before), things(after))] for before, after, _ in runs]
    # When the rank changes, `dim` follows its axis.
    assert all(sum(each) <= 1 or (op == "median_dim" and each[1] and sum(each) == 2) for each in changed)
    assert len(changed) > 35 and all(map(any, zip(*changed)))
    assert all(things(again) == things(before) for before, _, again in runs) and not all(map(any, changed))
    for name in OPS[op].signature.tensors:  # a plan may know that a tensor is strided, but not how
        assert any("dense" != one.layout(name) != two.layout(name) != "dense" for one, two, _ in runs)
    kinds = {(before.dtype.name, after.dtype.name, bool(before.shape)) for before, after, _ in runs}
    assert {("float16", "bfloat16", True), ("int32", "int64", op == "gather_nd")} <= kinds


@pytest.mark.parametrize("op", OPS)
def test_the_full_level(op):
    cases = testing.cases(op, level="full")
    parts = sorted((case for case in cases if re.search(r"-all\d+-", case.id)), key=lambda case: case.id)
    seen = np.zeros(1 << 24, bool)
    patterns = plain.bits(parts[-1].data()[0])
    seen[patterns[patterns >= 255 << 24] & 0xFFFFFF] = True
    assert len(parts) == 256 and seen.all()
    longest = {
        case.layout(OPS[op].signature.inputs[0]) for case in cases if max(case.shape, default=0) > 2**31
    }
    assert longest >= {"dense", "stepped", *["broadcast"] * (op != "floor_")}


@pytest.mark.parametrize(
    "case", testing.cases("floor", level="quick", dtypes=["bf16"], only="*-mixed-*x*")[:4], ids=str
)
def test_cases_are_pytest_parameters(case):
    case.check(npuref.floor)
    with pytest.raises(AssertionError, match=case.id):
        case.check(lambda x: np.ones(7))


@pytest.mark.parametrize(("op", "target"), EVERY_TARGET)
def test_invalid_cases_break_the_rule_they_name(op, target):
    phase_one = getattr(aclnn, f"{OPS[op].api}GetWorkspaceSize")
    cases = testing.invalid_cases(op, target=target)
    assert len({case.id for case in cases}) == len(cases)
    for case in cases:
        aclnn.aclGetRecentErrMsg()
        case.check(lambda *args: phase_one(*args, target=target))
        assert aclnn.aclGetRecentErrMsg().endswith(f"[{case.rule}]")
        assert len(case.args) == len(case.inputs + case.outputs) + len(case.attrs)
        for answer in (0, None):
            with pytest.raises(AssertionError, match=case.rule):
                case.check(lambda *args, answer=answer: answer)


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


def test_invalid_cases_demand_only_documented_statuses():
    undocumented = (
        "gather_nd-(tuple-length|out-shape|dtype-support-indices|missing-argument-indices|rank-range-scalar)"
    )
    for case in (case for op in OPS for case in testing.invalid_cases(op)):
        assert case.judge(561103).ok == bool(re.match(f"{undocumented}|median_dim-(rank|bf16)", case.id)), (
            case
        )


@settings(suppress_health_check=[HealthCheck.too_slow], max_examples=20)
@given(strategies.tensors("bf16", (300, 301)))
def test_tensors_have_the_dtype_and_shape_asked_for(x):
    assert (x.dtype.name, x.shape) == ("bfloat16", (300, 301))


def test_strategies_reach_hard_inputs_and_shrink():
    assert find(strategies.tensors("f32"), lambda x: not x.flags.forc and x.size).size <= 4
    with np.errstate(invalid="ignore"):
        case = find(strategies.calls("floor"), lambda call: not call.run(WRONG["floor: truncates"][1]))
    assert case.inputs[0].size == 1 and "inputs=[array(" in repr(case)


@pytest.mark.parametrize("op", ONE_OF_EACH_FORM)
def test_strategies_reach_large_tensors(op):
    sizes = []

    @settings(max_examples=120)
    @given(strategies.calls(op))
    def collect(call):
        sizes.append(max(spec.size for spec in call.specs + call.output_specs))

    collect()
    assert 100_000 < max(sizes) < 5_000_000 and np.median(sizes) < 5000
