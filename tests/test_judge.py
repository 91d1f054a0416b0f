import definitions as plain
import numpy as np
import pytest
from conftest import tiny_blocks
from hypothesis import assume, given
from hypothesis import strategies as st

import npuref
from npuref import OpError
from npuref._base import dtypes
from npuref.testing import assert_matches, check, strategies

NAN = float("nan")
RNG = np.random.default_rng(0)
X = np.concatenate([RNG.uniform(-50, 50, 97), [-0.0, -1e-40, -NAN, -3, 3e9, -1.5]]).astype(np.float32)
ROWS = RNG.permutation(600).reshape(60, 10).astype(np.float32) - 300


def from_bits(*patterns):
    return np.array(patterns, np.uint32).view(np.float32)


def test_only_positions_get_the_hint_about_their_dtype():
    values, indices = npuref.median_dim(np.int32([3, 1, 2]), 0)
    reports = [
        check("median_dim", [np.int32([3, 1, 2])], outputs, dim=0)
        for outputs in ([values, indices.astype(np.int32)], [values.astype(np.int16), indices])
    ]
    assert ["index_dtype=" in report.text for report in reports] == [True, False]


@pytest.mark.parametrize("position", [3, -1])
def test_a_position_just_outside_the_row_is_wrong(position):
    assert not check(
        "median_dim", [np.int8([[5, 5, 5]] * 2)], [np.int8([5, 5]), np.int64([position, 0])], dim=1
    ).ok


def test_the_report():
    x = np.float16([1.5] * 32 + [-0.0])
    with pytest.raises(AssertionError) as caught:
        assert_matches("floor", [x], [np.floor(x) + np.float16(0)])
    assert str(caught.value).splitlines() == [
        "floor: out differs at 1 of 33 elements",
        f"  where  [{'.' * 31}#]",
        "  index  x              expected       actual",
        "  [32]   -0.0 (0x8000)  -0.0 (0x8000)  0.0 (0x0000)",
        "  only the sign of zero differs",
    ]


@given(st.sampled_from(["floor", "signbit", "median_dim", "gather_nd"]).flatmap(strategies.calls), st.data())
def test_any_one_wrong_element_is_found(call, data):
    assume(call.nbytes < 200_000)
    inputs = call.inputs
    outputs = getattr(plain, call.op.name)(*inputs, **call.attrs)
    outputs = [np.array(out, order="F") for out in (outputs if isinstance(outputs, tuple) else [outputs])]
    with tiny_blocks(data.draw(st.sampled_from([512, 1 << 21]))):
        assert check(call.op, inputs, outputs, exact=True, **call.attrs).ok
        out = data.draw(st.sampled_from(outputs))
        if out.size:
            index = tuple(data.draw(st.integers(0, length - 1)) for length in out.shape)
            plain.bits(out)[index] = ~plain.bits(out)[index]
            report = check(call.op, inputs, outputs, **call.attrs)
            assert (report.ok, report.mismatches) == (False, 1) and f"\n  {list(index)} " in report.text


@pytest.mark.parametrize(
    ("outputs", "cause"),
    [
        ([np.ones(2)], "wrong dtype"),
        ([np.ones(2, ">f4")], "wrong dtype"),
        ([np.ones((1, 2), np.float32)], "wrong shape"),
        ([None], "an output is not a tensor"),
        ([], "wrong number of outputs"),
    ],
)
def test_dtype_and_shape_come_first(outputs, cause):
    report = check("floor", [np.ones(2, np.float32)], outputs)
    assert (bool(report), report.cause) == (False, cause)


def test_what_counts_as_the_same():
    nan, other_nan = from_bits(0x7FC00000), from_bits(0xFF800001)
    assert check("floor", [nan], [other_nan])
    assert not check("floor", [nan], [np.float32([np.inf])])
    assert not check("gather_nd", [nan, [[0]]], [other_nan])
    assert not check("floor", [np.array([2**53 + 1])], [np.array([2**53])])
    assert not check("signbit", [[-1.0]], [np.uint8([2]).view(bool)])
    for name in dtypes.ALL:
        verdicts = [
            check("signbit", [[-1, 1]], [np.array(out, dtypes.parse(name))]).ok for out in ([1, 0], [1, 1])
        ]
        assert verdicts == [True, False]


@pytest.mark.parametrize(
    ("row", "value", "index", "loosely", "exactly"),
    [
        ([0.0, -0.0, 0.0], -0.0, 1, True, True),
        ([0.0, -0.0, 0.0], 0.0, 1, True, False),
        ([0.0, -0.0, 0.0], -0.0, 2, True, False),
        ([1, NAN, -NAN], -NAN, 1, True, True),
        ([1, NAN, -NAN], NAN, 2, True, False),
        ([1, NAN, -NAN], NAN, 0, False, False),
        ([5, 5, 7], 5, -2, False, False),
        ([5, 5, 7], 5, 2, False, False),
        ([5, 5, 7], 7, 2, False, False),
    ],
)
def test_median_ties(row, value, index, loosely, exactly):
    call = "median_dim", [np.float32(row)], [np.float32(value), np.int64(index)]
    assert (check(*call, dim=0).ok, check(*call, dim=0, exact=True).ok) == (loosely, exactly)


def test_an_output_may_not_share_memory_with_an_input():
    x = np.float32([1.5, 0, 2.5, 0])
    with pytest.raises(OpError, match="keep a copy"):
        check("floor_", [x], [x[::-1]])
    assert check("floor", [x[::2]], [npuref.floor(x[::2], out=x[1::2])])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: check("sqrt", [X], [X]), "op='sqrt' is not one of floor"),
        (lambda: check("floor", X, [X]), "must be a list"),
        (lambda: check("floor", [X, X], [X]), "got 2 inputs"),
        (lambda: check("floor", [X], [X + 1], dim=0), "dim does not apply"),
        (lambda: check("median_dim", [X], [0, 0]), "dim=None"),
        (lambda: check("gather_nd", [X, [[999]]], [[0]]), "index-range"),
    ],
)
def test_an_invalid_call_is_an_error_and_not_a_verdict(call, words):
    with pytest.raises(OpError, match=words):
        call()


@pytest.mark.parametrize("exact", [False, True])
def test_positions_in_the_kernels_own_dtype(exact):
    values, indices = npuref.median_dim(ROWS, 1)
    call = "median_dim", [ROWS], [values, indices.astype(np.int32)]
    assert check(*call, dim=1, index_dtype="i32", exact=exact)
    assert "--index-dtype int32" in check(*call, dim=1).text
    assert check("median_dim", [ROWS], [values, indices], dim=1, index_dtype="i32").cause == "wrong dtype"
    with pytest.raises(OpError, match="no indices"):
        check("floor", [X], [X + 1], index_dtype="i32")


def test_a_target_decides_what_check_accepts():
    with pytest.raises(OpError, match="target-support"):
        check("floor", [X], [X + 1], target="Ascend310P3")


@pytest.mark.parametrize("out", [[0, 0], [0, 7], [7, 7]])
def test_zeros_gathered_from_empty_params(out):
    report = check(
        "gather_nd", [np.empty(0, np.float32), [[0], [-1]]], [np.float32(out)], out_of_range="zero"
    )
    assert report.mismatches == np.count_nonzero(out)
