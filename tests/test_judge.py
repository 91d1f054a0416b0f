import definitions as plain
import numpy as np
import pytest
from conftest import tiny_blocks
from hypothesis import given
from hypothesis import strategies as st
from kernels.parts import sorting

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


def test_the_report():
    x = np.float16([1.5] * 32 + [-0.0])
    with pytest.raises(AssertionError) as caught:
        assert_matches("floor", [x], [np.floor(x) + np.float16(0)])
    assert str(caught.value).splitlines() == [
        "floor: out differs at 1 of 33 elements",
        f"  where  [{'.' * 31}#]  only the tail block: all after the last full 32-byte block",
        "  index  x              expected       actual",
        "  [32]   -0.0 (0x8000)  -0.0 (0x8000)  0.0 (0x0000)",
        "  only the sign of zero differs",
    ]


@given(st.sampled_from(["floor", "signbit", "median_dim", "gather_nd"]).flatmap(strategies.calls), st.data())
def test_any_one_wrong_element_is_found(call, data):
    inputs = call.inputs
    outputs = getattr(plain, call.op)(*inputs, **call.attrs)
    outputs = [np.array(out, order="F") for out in (outputs if call.op == "median_dim" else [outputs])]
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
        (lambda: check("ceil", [X], [X]), "op='ceil' is not one of floor"),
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


def causes():
    with_nans = np.where(ROWS % 7 == 0, np.float32(NAN), ROWS)
    tuples = np.stack([RNG.integers(-60, 60, 40), RNG.integers(-10, 10, 40)], 1)
    negative = {"negative_index_support": True}
    with np.errstate(invalid="ignore"):
        yield "truncation", "floor", [X], [np.trunc(X)], {}
        yield "rounded up", "floor", [X], [np.ceil(X)], {}
        yield "nearest", "floor", [X], [np.rint(X)], {}
        yield "unchanged", "floor", [X], [X.copy()], {}
        yield "subnormal", "floor", [X], [np.floor(np.where(np.abs(X) < 1e-38, X * 0, X))], {}
        yield "int32", "floor", [X], [np.floor(X).astype(np.int32).astype(np.float32)], {}
        yield "never written", "floor", [X], [np.where(np.arange(103) < 20, np.floor(X), np.float32(0))], {}
        yield "x < 0", "signbit", [X], [X < 0], {}
        yield "raw sign bit", "signbit", [X], [np.signbit(X)], {"less_than_zero": True}
        yield "inverted", "signbit", [X], [~np.signbit(X)], {}
    yield "upper median", "median_dim", [ROWS], sorting(place=lambda n: n // 2)(ROWS, 1, False), {"dim": 1}
    yield (
        "NaN was sorted last",
        "median_dim",
        [with_nans],
        sorting(nan_step=False)(with_nans, 1, False),
        {"dim": 1},
    )
    yield "averaged", "median_dim", [ROWS], [np.median(ROWS, 1), ROWS.argsort(1)[:, 4]], {"dim": 1}
    yield "sorted row", "median_dim", [ROWS], [np.sort(ROWS, 1)[:, 4], np.full(60, 4)], {"dim": 1}
    yield "first tuple", "gather_nd", [ROWS, tuples], [np.full(40, ROWS[tuple(tuples[0])])], negative
    yield "clamped", "gather_nd", [ROWS, tuples], [ROWS[tuple(tuples.clip(0).T)]], negative


@pytest.mark.parametrize("block_bytes", [128, 1 << 21])
@pytest.mark.parametrize("cause", list(causes()), ids=lambda cause: cause[0])
def test_a_cause_is_named_only_when_the_whole_output_fits(cause, block_bytes):
    words, op, inputs, outputs, attrs = cause
    spoilt = [np.array(out) for out in outputs]
    middle = len(spoilt[0]) // 2
    spoilt[0][middle] = ~spoilt[0][middle] if op == "signbit" else 12345
    with tiny_blocks(block_bytes):
        assert words in check(op, inputs, list(outputs), **attrs).cause
        report = check(op, inputs, spoilt, **attrs)
    assert report.cause == "wrong values" and words not in report.text
