"""Cases inside a kernel's limits, and aimed at its tiling."""

import re

import numpy as np
import pytest
from definitions import bits, numbers
from hypothesis import given, settings
from hypothesis import strategies as st
from kernels import WRONG, quiet
from kernels.parts import spoiling, zero_from

import npuref
from npuref import OpError, testing
from npuref._ops import CORE as OPS
from npuref.testing import strategies

TYPICAL = {"dtypes": ["f16", "f32"], "max_rank": 4, "without": ["strided", "partial-block", "subnormal"]}


def kinds_of_value(x):
    if x.dtype.kind in "iub":
        return set()
    width = {"float16": 10, "bfloat16": 7, "float32": 23, "float64": 52}[x.dtype.name]
    sign, patterns = 1 << 8 * x.itemsize - 1, np.unique(bits(x))
    found = set()
    for pattern, number in zip(patterns.tolist(), numbers(patterns.view(x.dtype))):
        is_nan = number != number
        tests = {
            "nan": is_nan,
            "negative-nan": is_nan and pattern >= sign,
            "signalling-nan": is_nan and not pattern >> width - 1 & 1,
            "inf": abs(number) == np.inf,
            "subnormal": 0 < pattern % sign < 1 << width,
            "negative-zero": pattern == sign,
        }
        found |= {word for word, is_so in tests.items() if is_so}
    return found


def what_it_has(case):
    """The words of `without` that the case breaks, from its own tensors."""
    inputs, attrs = case.inputs, case.attrs
    x = inputs[0]
    tests = {
        "empty": any(each.size == 0 for each in inputs),
        "scalar": x.ndim == 0,
        "strided": any(not each.flags.c_contiguous or each.ctypes.data % 32 for each in inputs)
        or "." in case.id,
        "partial-block": x.ndim == 0 or x.shape[-1] * x.itemsize % 32,
        "negative-indices": attrs.get("negative_index_support")
        or (len(inputs) > 1 and (inputs[1] < 0).any()),
        "outer-axis": "dim" in attrs and attrs["dim"] % max(x.ndim, 1) != max(x.ndim - 1, 0),
    }
    return {word for word, is_so in tests.items() if is_so} | kinds_of_value(x.reshape(-1)[-300:])


VALUES = ["nan", "negative-nan", "signalling-nan", "inf", "subnormal", "negative-zero"]
WORDS = [*VALUES, "empty", "scalar", "strided", "partial-block", "negative-indices", "outer-axis"]
limits = st.fixed_dictionaries(
    {
        "without": st.lists(st.sampled_from(WORDS), max_size=5),
        "max_rank": st.integers(1, 8),
        "max_axis": st.sampled_from([32, 100, 4096, 65535]),
        "dtypes": st.sampled_from([["f16", "f32"], ["bf16", "i8"], ["f64"]]),
    }
)


def shapes_of(case):
    return [spec.shape for spec in case.specs + case.output_specs]


def assert_within(case, stated):
    assert max(map(len, shapes_of(case))) <= stated["max_rank"]
    assert max(max(shape, default=0) for shape in shapes_of(case)) <= stated["max_axis"]
    if case.nbytes < 10_000:
        assert not what_it_has(case) & set(stated["without"]), case
        case.check(case.op)


@pytest.mark.parametrize("op", ["floor", "median_dim", "gather_nd"])
@settings(max_examples=5)
@given(limits)
def test_cases_keep_to_the_limits_and_reach_them(op, stated):
    cases = testing.cases(op, count=120, **stated)
    for case in cases:
        assert_within(case, stated)
    assert any(len(case.shape) == stated["max_rank"] for case in cases)
    block = 32 if "partial-block" in stated["without"] else 1
    assert max(max(case.shape, default=0) for case in cases) > stated["max_axis"] - block


@pytest.mark.parametrize("op", OPS)
@settings(max_examples=20)
@given(st.data(), limits)
def test_drawn_calls_keep_to_the_limits(op, data, stated):
    assert_within(data.draw(strategies.calls(op, **stated)), stated)


@pytest.mark.parametrize("op", ["floor", "median_dim", "gather_nd"])
@pytest.mark.parametrize("word", VALUES)
def test_each_word_leaves_out_its_own_values_and_no_others(op, word):
    gone = {word, *["negative-nan", "signalling-nan"] * (word == "nan")}
    for case in testing.cases(op, without=word, dtypes=["bf16", "f32"], count=9, only="*-landmarks-*"):
        assert kinds_of_value(case.inputs[0]) == set(VALUES) - gone


@pytest.mark.parametrize("op", OPS)
def test_a_typical_kernel_gets_a_suite_of_full_strength(op):
    cases = testing.cases(op, **TYPICAL)
    assert len(cases) > 250 and max(case.specs[0].size for case in cases) > 2**24


def test_a_limit_gives_a_green_run_that_still_catches_another_fault():
    flushes = WRONG["floor: flushes subnormals"][1]
    stated = {
        "level": "quick",
        "max_elements": 9000,
        "dtypes": ["f32"],
        "without": ["subnormal", "negative-zero"],
    }
    failed = testing.run_suite("floor", quiet(flushes), level="quick", max_elements=3000, dtypes=["f32"])
    assert re.search(r"--without \S*subnormal", str(failed))
    summary = testing.run_suite("floor", quiet(flushes), **stated)
    assert summary.ok and "; subnormal; negative-zero;" in str(summary)
    assert not testing.run_suite("floor", quiet(lambda x: np.trunc(flushes(x) + np.float32(1))), **stated)


@pytest.mark.parametrize("target", ["Ascend910", "Ascend310P"])
def test_the_first_chips_get_no_nan_and_no_infinity(target):
    for case in testing.cases("median_dim", target=target, dtypes=["f16"], level="quick"):
        assert case.nbytes > 1e6 or np.isfinite(case.inputs[0]).all()


def test_other_targets_keep_to_their_vendors_limits():
    assert (
        max(
            case.specs[0].size for case in testing.cases("median_dim", target="A2", level="full", dtypes="i8")
        )
        <= 725e6
    )
    assert not any("out.s" in case.id or "out.t" in case.id for case in testing.cases("signbit", target="A2"))
    for case in testing.cases("gather_nd", target="ArmNN", level="full"):
        params, indices = case.specs
        assert params.size and indices.size and np.prod(params.shape[: indices.shape[-1]]) <= 2**31


@pytest.mark.parametrize("name", ["int8", "uint16", "int32"])
def test_index_dtype(name):
    assert {case.specs[1].dtype.name for case in testing.cases("gather_nd", count=60)} == {"int32", "int64"}
    assert {case.specs[1].dtype.name for case in testing.cases("gather_nd", index_dtype=name, count=200)} == {
        name
    }

    def median(x, dim, keepdim, out):
        out[0][...], out[1][...] = npuref.median_dim(x, dim, keepdim)
        assert out[1].dtype == name

    for op, kernel in (("gather_nd", npuref.gather_nd), ("median_dim", median)):
        testing.run_suite(
            op, kernel, index_dtype=name, level="quick", max_elements=40_000, dtypes=["i8", "f16"]
        ).require()


def test_padding_allows_the_last_block_and_no_more():
    pads = quiet(WRONG["floor: output padded to a block"][1])
    assert "--padding 32" in str(testing.run_suite("floor", pads, level="quick", max_elements=3000))
    assert testing.run_suite("floor", pads, level="quick", max_elements=3000, padding=32)
    assert not testing.run_suite("floor", pads, level="quick", max_elements=3000, padding=16)


@pytest.mark.parametrize("op", ["floor", "median_dim", "gather_nd"])
@pytest.mark.parametrize("stated", [{"dtypes": ["f16"]}, TYPICAL])
def test_a_lost_last_tile_needs_the_tile_to_be_stated(op, stated):
    kernel = spoiling(op, zero_from(lambda size, _: size - 7936 * (size > 0 and size % (7 * 7936) == 0)))
    stated = {**stated, "max_elements": 200_000}
    assert testing.run_suite(op, kernel, level="quick", **stated)
    assert not testing.run_suite(
        op, kernel, level="quick", tile=7936, cores=7, max_failures=1, shrink=False, **stated
    )


def test_aim_reaches_each_length_that_an_op_may_tile():
    wanted = {
        tiles * 100 * cores + step for tiles in (1, 2, 3) for cores in (1, 4, 6) for step in (-1, 0, 1)
    } | {301, 550}
    aim = {"tile": 100, "cores": [4, 6], "level": "quick"}
    assert wanted <= {case.specs[0].size for case in testing.cases("floor", **aim)}
    medians, gathers = testing.cases("median_dim", **aim), testing.cases("gather_nd", **aim)
    assert wanted <= {case.shape[case.attrs["dim"]] for case in medians if case.shape}
    assert wanted <= {case.output_specs[0].size for case in medians}
    assert wanted <= {case.specs[1].shape[0] for case in gathers} & {case.shape[-1] for case in gathers}


@pytest.mark.parametrize("op", OPS)
def test_a_models_own_shapes(op):
    cases = testing.cases(op, shapes=[(6, 48), "3x5x32"], dtypes=["f16"])
    assert {case.shape for case in cases} == {(6, 48), (3, 5, 32)}
    assert set().union(*(kinds_of_value(case.inputs[0]) for case in cases)) == set(VALUES)
    assert len({repr(case.attrs) for case in cases}) >= {"median_dim": 6, "gather_nd": 2}.get(op, 1)
    testing.run_suite(op, OPS[op], shapes=[(6, 48), (3, 5, 32)], level="quick").require()


@pytest.mark.parametrize(
    ("op", "stated", "words"),
    [
        ("floor", {"without": ["subnormals"]}, "Did you mean subnormal"),
        ("floor", {"max_rank": 0, "without": "scalar"}, "only scalars"),
        ("gather_nd", {"max_rank": 0}, "only scalars"),
        ("floor", {"max_axis": 8, "without": "partial-block"}, "needs 16 elements"),
        ("floor", {"max_rank": -1}, "max_rank=-1"),
        ("floor", {"shapes": [(2, 3, 4)], "max_rank": 2}, "no input of shape"),
        ("floor", {"shapes": (64, 8192)}, "list of shapes"),
        ("floor", {"shapes": [(1 << 20, 1 << 20)]}, "past the limit"),
        ("floor", {"tile": 0}, "tile=0"),
        ("floor", {"tile": 1 << 28}, "past the limit"),
        ("floor", {"padding": 1 << 20}, "past the limit"),
        ("floor", {"index_dtype": "i32"}, "no indices"),
        ("gather_nd", {"index_dtype": "i64", "target": "ArmNN"}, "allowed on ArmNN: int32"),
        ("median_dim", {"index_dtype": "f32"}, "index_dtype has dtype float32"),
        ("floor", {"only": "floor-float32-mixed-9x13", "max_axis": 9}, "no case has the id"),
        ("floor", {"case_file": "a.csv", "tile": 8}, "cannot go with a case file"),
        ("floor", {"dtypes": []}, "no cases"),
        ("floor", {"dtypes": ["bool"]}, "dtype bool"),
        ("floor", {"target": "ArmNN"}, "lacks this op"),
        ("floor", {"level": "x"}, "level='x'"),
        ("floor", {"only": "x"}, "no case has the id"),
        ("floor", {"seed": 0.5}, "seed=0.5"),
    ],
)
def test_limits_that_make_no_sense(op, stated, words):
    with pytest.raises(OpError, match=words):
        testing.run_suite(op, OPS[op], **stated)
