"""The fast paths, held bit for bit to the plain definitions."""

import tracemalloc
from contextlib import nullcontext

import definitions as plain
import numpy as np
import pytest
from conftest import float_mode, tiny_blocks
from definitions import assert_same
from hypothesis import given
from hypothesis import strategies as st

import npuref
from npuref import testing
from npuref._base import dtypes
from npuref._ops import CORE, median_dim
from npuref.testing import strategies
from npuref.testing._cases import values

blockings = st.one_of(
    st.builds(nullcontext),
    st.builds(tiny_blocks, st.sampled_from([64, 200, 1024, 8192]), st.integers(1, 4)),
)


def stepped_like(x):
    return np.empty((*x.shape[::-1], 2), x.dtype)[..., 0].T


DEFINITIONS = {name: op.definition or median_dim.definition for name, op in CORE.items()}


def small_calls(op):
    """The scalar definitions would take seconds over a large one."""
    return strategies.calls(op).filter(lambda call: call.nbytes < 200_000)


def as_list(results):
    return list(results) if isinstance(results, tuple) else [results]


def assert_all_same(op, actual, expected):
    assert len(as_list(actual)) == len(as_list(expected))
    for pair in zip(as_list(actual), as_list(expected)):
        assert_same(np.asarray(pair[0]), np.asarray(pair[1]), any_nan=op.startswith("floor"))


@pytest.mark.parametrize("op", CORE)
@given(st.data(), blockings)
def test_each_op_and_its_definition_against_the_scalar_one(op, data, blocking):
    record, call = CORE[op], data.draw(small_calls(op))
    flags = {
        name: data.draw(st.booleans())
        for name, default in record.signature.options.items()
        if default is False
    }
    attrs = {**call.attrs, **flags}
    expected = getattr(plain, op.rstrip("_"))(*call.inputs, **attrs)
    if call.specs[0].size:
        with np.errstate(invalid="ignore"):
            assert_all_same(op, DEFINITIONS[op](*call.inputs, **record.checked(attrs)), expected)
    with blocking:
        assert_all_same(op, record(*call.inputs, **attrs), expected)
        if record.signature.outs:
            out = (
                tuple(map(stepped_like, expected)) if isinstance(expected, tuple) else stepped_like(expected)
            )
            record(*call.inputs, **attrs, out=out)
            assert_all_same(op, out, expected)


@pytest.mark.parametrize("op", CORE)
def test_every_fast_path_against_its_definition(op):
    """The cases reach each method at its real size."""
    record, cases = CORE[op], [case for case in testing.cases(op) if 0 < case.nbytes < 5e6]
    assert len(cases) > 400
    for case in (case for case in cases if case.output_specs[0].size):
        attrs, inputs = record.checked(case.attrs), case.inputs
        outputs = [np.empty(shape, dtype) for dtype, shape in case.form.outputs]
        record.fill(record.bind(inputs, attrs)._replace(outputs=outputs))
        with np.errstate(invalid="ignore"):
            assert_all_same(op, tuple(outputs), tuple(as_list(DEFINITIONS[op](*inputs, **attrs))))


@pytest.mark.parametrize("op", CORE)
def test_small_calls_go_through_the_definition(monkeypatch, op):
    class Used(Exception):
        pass

    def definition(*inputs, **attrs):
        raise Used

    monkeypatch.setitem(vars(CORE[op]), "definition", CORE[op].definition and definition)
    monkeypatch.setattr("npuref._ops.median_dim.definition", definition)
    case = next(case for case in testing.cases(op) if 1 < case.nbytes < 99 and case.output_specs[0].size)
    with pytest.raises(Used):
        CORE[op](*case.inputs, **case.attrs)


@given(small_calls("signbit"), st.booleans(), st.sampled_from(dtypes.ALL), blockings)
def test_signbit_into_any_dtype(call, formula, out_name, blocking):
    (x,) = call.inputs
    numbers = plain.signbit(x, formula).astype(dtypes.parse(out_name))
    with blocking:
        assert_same(npuref.signbit(x, less_than_zero=formula, out=stepped_like(numbers)), numbers)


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


@pytest.mark.parametrize("size", [4094, 4095, 4096, 4097, 4098])
def test_bfloat16_pairs_at_their_threshold(size):
    x = (np.arange(size + 1, dtype=np.uint16) * np.uint16(40503)).view(dtypes.parse("bf16"))
    for view in (x[1:], x[:-1]):
        assert_same(npuref.floor(view), plain.floor(view), any_nan=True)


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


@pytest.mark.parametrize("name", dtypes.FLOATS)
@pytest.mark.parametrize("copies", [3, 100_002])
def test_results_survive_a_kernel_that_turns_on_flush_to_zero(name, copies):
    x = values.specials(dtypes.parse(name))
    x = x[~dtypes.is_nan(x)]
    expected = plain.floor(x), plain.signbit(x, True), plain.median_dim(x.reshape(-1, 3), 1)[1]
    x, ceil = np.tile(x, copies), npuref.define("ceil", np.ceil, like="floor")
    with float_mode(flush=True):
        assert np.floor(np.array([0x80000001], np.uint32).view(np.float32))[0] == 0
        results = (
            npuref.floor(x),
            npuref.signbit(x, less_than_zero=True),
            npuref.median_dim(x.reshape(-1, 3), 1)[1],
        )
        raised = ceil(x)
    for result, once in zip(results, expected):
        assert_same(result, np.tile(once, copies))
    assert raised[plain.bits(x) == 1].tolist() == [1] * copies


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


@pytest.mark.parametrize("name", ["int8", "float32"])
def test_judging_a_wrong_result_stays_under_64_mb_on_8_threads(monkeypatch, name):
    monkeypatch.setenv("NPUREF_THREADS", "8")
    x = np.resize(
        np.random.default_rng(0).integers(-99, 99, 100_003).astype(name),
        40_000_000 // max(np.dtype(name).itemsize, 2),
    )
    indices = np.random.default_rng(1).integers(0, 999, (x.size, 1), np.int32)
    calls = [
        ("floor", [x], {}),
        ("gather_nd", [x, indices], {}),
        ("gather_nd", [x.reshape(1000, -1), indices[:1000]], {}),
    ]
    calls += [
        ("median_dim", [x.reshape(shape)], {"dim": 1})
        for shape in (((-1, 4), (4, -1)) if name == "int8" else ((-1, 1000), (4, -1), (2, 2500, -1)))
    ]
    for op, inputs, attrs in calls:
        wrong = [out[::-1] + out.dtype.type(1) for out in as_list(CORE[op](*inputs, **attrs))]
        tracemalloc.start()
        report = testing.check(op, inputs, wrong, **attrs)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert not report.ok and peak < 64e6, (op, inputs[0].shape, peak)


def test_the_plain_gather_zeroes_a_tuple_with_one_coordinate_outside():
    found = CORE["gather_nd"].definition(
        np.int8([[1, 2], [3, 4]]), np.int32([[1, -1], [1, 0]]), False, "zero"
    )
    assert found.tolist() == [0, 3]
