"""The fast paths, held bit for bit to the plain definitions."""

import ctypes
import ctypes.util
import platform
import tracemalloc
from contextlib import nullcontext

import definitions as plain
import numpy as np
import pytest
from conftest import tiny_blocks
from definitions import assert_same
from hypothesis import given
from hypothesis import strategies as st

import npuref
from npuref import testing
from npuref._base import dtypes
from npuref.testing import strategies

blockings = st.one_of(
    st.builds(nullcontext),
    st.builds(tiny_blocks, st.sampled_from([64, 200, 1024, 8192]), st.integers(1, 4)),
)


def stepped_like(x):
    return np.empty((*x.shape[::-1], 2), x.dtype)[..., 0].T


@given(strategies.calls("floor"), blockings)
def test_floor(call, blocking):
    (x,) = call.inputs
    expected = plain.floor(x)
    with blocking:
        assert_same(npuref.floor(x), expected, any_nan=True)
        assert_same(npuref.floor(x, out=stepped_like(x)), expected, any_nan=True)


@given(strategies.calls("floor_"), blockings)
def test_floor_in_place(call, blocking):
    (x,) = call.inputs
    expected = plain.floor(x)
    with blocking:
        assert npuref.floor_(x) is x
    assert_same(x, expected, any_nan=True)


@given(strategies.calls("signbit"), st.booleans(), st.sampled_from(dtypes.ALL), blockings)
def test_signbit(call, formula, out_name, blocking):
    (x,) = call.inputs
    expected = plain.signbit(x, formula)
    numbers = expected.astype(dtypes.parse(out_name))
    with blocking:
        assert_same(npuref.signbit(x, less_than_zero=formula), expected)
        assert_same(npuref.signbit(x, less_than_zero=formula, out=stepped_like(numbers)), numbers)


@given(strategies.calls("median_dim"), blockings)
def test_median(call, blocking):
    (x,) = call.inputs
    expected = plain.median_dim(x, **call.attrs)
    with blocking:
        for out in (None, [stepped_like(tensor) for tensor in expected]):
            result = npuref.median_dim(x, **call.attrs, out=out)
            assert_same(result.values, expected[0])
            assert_same(result.indices, expected[1])


@given(strategies.calls("gather_nd"), blockings)
def test_gather(call, blocking):
    expected = plain.gather_nd(*call.inputs, **call.attrs)
    with blocking:
        assert_same(npuref.gather_nd(*call.inputs, **call.attrs), expected)
        assert_same(npuref.gather_nd(*call.inputs, **call.attrs, out=stepped_like(expected)), expected)


@given(st.data(), st.sampled_from(dtypes.INTEGERS), st.booleans(), blockings)
def test_gather_with_any_coordinates(data, index_name, negative, blocking):
    params = np.arange(1, 1 + 3 * 200 * 2).reshape(3, 200, 2)
    indices = data.draw(strategies.tensors(index_name, (data.draw(st.integers(1, 30)), 2)))
    expected = plain.gather_nd(params, indices, negative)
    with blocking:
        assert_same(npuref.gather_nd(params, indices, negative, out_of_range="zero"), expected)
        with nullcontext() if expected.all() else pytest.raises(npuref.OpError, match="index-range"):
            assert_same(npuref.gather_nd(params, indices, negative), expected)


@pytest.mark.parametrize("name", ["float16", "bfloat16"])
@pytest.mark.parametrize("step", [1, -1])
def test_every_16_bit_pattern(name, step):
    x = np.arange(1 << 16, dtype=np.uint16).view(dtypes.parse(name))[::step]
    assert_same(npuref.floor(x), plain.floor(x), any_nan=True)
    for formula in (False, True):
        assert_same(npuref.signbit(x, less_than_zero=formula), plain.signbit(x, formula))


@pytest.mark.parametrize("op", ["floor", "signbit", "median_dim", "gather_nd"])
def test_the_conformance_cases_against_the_definitions(op):
    """These reach each strategy at its real size."""
    small = [case for case in testing.cases(op) if case.plan.specs[-1].size < 40_000 and case.nbytes < 1e6]
    assert len(small) > 280
    for case in small:
        inputs = case.inputs
        results, expected = (getattr(source, op)(*inputs, **case.attrs) for source in (npuref, plain))
        for pair in zip(results, expected) if op == "median_dim" else [(results, expected)]:
            assert_same(*pair, any_nan=op == "floor")


@pytest.mark.parametrize("shift", [-3, 0, 3])
def test_out_may_overlap_an_input(shift):
    def views():
        storage = np.arange(500.0)[::-1] * 0.75
        return storage[3:403], storage[3 + shift : 403 + shift]

    with tiny_blocks(64):
        x, out = views()
        assert_same(npuref.floor(x, out=out), plain.floor(views()[0]))
        x, out = views()
        npuref.median_dim(x.reshape(4, 100), 0, out=(out[:100], np.empty(100, np.int64)))
        assert_same(out[:100], plain.median_dim(views()[0].reshape(4, 100), 0)[0])
        x, out = views()
        assert_same(npuref.gather_nd(x, np.arange(400)[::-1, None], out=out), views()[0][::-1])
        indices = np.arange(400)[::-1].copy()
        npuref.gather_nd(np.arange(400) * 7, indices[::-1, None], out=indices)
        assert_same(indices, np.arange(400) * 7)


def test_lists_numbers_and_memory_maps(tmp_path):
    assert_same(npuref.floor([[-0.5, 1.5]]), np.array([[-1.0, 1.0]]))
    assert_same(npuref.signbit(-0.0), np.array(True))
    assert_same(npuref.gather_nd([[1, 2], [3, 4]], [1, 0]), np.array(3))
    (tmp_path / "x").write_bytes(b"?" + np.array([2.5, -2.5, 0.5], np.float32).tobytes())
    unaligned = np.memmap(tmp_path / "x", np.float32, "r+", offset=1)
    assert type(npuref.floor(unaligned)) is np.ndarray
    assert npuref.median_dim(unaligned, 0) == (0.5, 2)
    assert npuref.gather_nd(unaligned, [[1]]).tolist() == [-2.5]
    assert npuref.floor_(unaligned) is unaligned
    assert unaligned.tolist() == [2, -3, 0]


@pytest.mark.skipif((platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="sets x86's MXCSR")
@pytest.mark.parametrize("name", dtypes.FLOATS)
def test_results_survive_a_kernel_that_turns_on_flush_to_zero(name):
    x = np.tile(testing.values.specials(dtypes.parse(name)), 1000)
    x = x[~dtypes.is_nan(x)]
    expected = plain.floor(x), plain.signbit(x, True), plain.median_dim(x.reshape(-1, 3), 1)[1]
    libm, environment = ctypes.CDLL(ctypes.util.find_library("m")), (ctypes.c_uint32 * 8)()
    libm.fegetenv(environment)
    flushing = (ctypes.c_uint32 * 8)(*environment[:7], environment[7] | 0x8040)
    libm.fesetenv(flushing)
    try:
        is_flushing = np.floor(np.array([0x80000001], np.uint32).view(np.float32))[0] == 0
        results = (
            npuref.floor(x),
            npuref.signbit(x, less_than_zero=True),
            npuref.median_dim(x.reshape(-1, 3), 1)[1],
        )
    finally:
        libm.fesetenv(environment)
    assert is_flushing
    for pair in zip(results, expected):
        assert_same(*pair)


def test_memory_stays_bounded(monkeypatch):
    monkeypatch.setenv("NPUREF_THREADS", "2")
    x = np.full((6000, 8000), 1.5, np.float16)
    out, row = np.empty_like(x), np.zeros(24_000_000, np.int32)
    indices = np.broadcast_to(np.array([5, -7]), (6000, 8000, 2))
    for work in (
        lambda: npuref.floor(x.T, out=out.reshape(8000, 6000)),
        lambda: npuref.signbit(x, less_than_zero=True, out=out),
        lambda: npuref.gather_nd(x.T, indices, True, out=out),
        lambda: npuref.gather_nd(x[None, :, ::-1], [0], out=out),
        lambda: npuref.median_dim(x, 0),
        lambda: npuref.median_dim(row, 0),
        lambda: testing.check("signbit", [x], [out]),
    ):
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 32e6
