"""The median and its verdict on rows that defeat short cuts, at every size where a method changes."""

import tracemalloc

import definitions as plain
import numpy as np
import pytest
from conftest import tiny_blocks
from definitions import assert_same, bits
from hypothesis import given
from hypothesis import strategies as st

import npuref
from npuref._base import dtypes
from npuref._fast import blocks
from npuref._fast.rows import counting, row_blocks
from npuref._fast.rows import median_selection as selection
from npuref._ops.parts import Parts
from npuref.testing._judge.answer import Answer

# Methods and counters change after these lengths.
LENGTHS = (14, 24, 31, 127, 255, 510, 600, 3072, 8191, 1 << 14, 1 << 15, (1 << 16) - 1)
PATTERNS = ("random", "constant", "periodic", "few", "mostly", "close", "scales", "ascending", "nans")


def landmarks(dtype):
    """The extremes, and the values around zero."""
    sign = 1 << 8 * dtype.itemsize - 1
    infinity = int(bits(np.array(np.inf, dtype))) if "float" in dtype.name else sign - 1
    last = infinity + sign if "float" in dtype.name else 2 * sign - 1
    return np.array([0, sign, 1, sign + 1, infinity, last], f"u{dtype.itemsize}").view(dtype)


def is_nan(x):
    with np.errstate(invalid="ignore"):
        return x != x


def make_rows(rng, pattern, dtype, shape):
    noise = np.frombuffer(rng.bytes(np.prod(shape) * dtype.itemsize), f"u{dtype.itemsize}").reshape(shape)
    marks, unsigned = bits(rng.permutation(landmarks(dtype))), noise.dtype.type
    x = {
        "constant": lambda: np.full(shape, marks[0]),
        "periodic": lambda: np.resize(np.tile(rng.choice(marks, rng.integers(2, 15)), 999), shape),
        "few": lambda: marks[noise % 3],
        "mostly": lambda: np.where(noise % 5 < 3, marks[0], noise),
        "close": lambda: marks[0] + noise % unsigned(251) * unsigned(rng.integers(1, 4)) - unsigned(99),
        "scales": lambda: noise >> noise % unsigned(8 * dtype.itemsize),
        "ascending": lambda: np.arange(noise.size).astype(unsigned).reshape(shape),
    }.get(pattern, noise.copy)().view(dtype)
    x[is_nan(x)] = 0
    if pattern == "nans" and "float" in dtype.name:  # signalling and quiet, of both signs, in most rows
        for nan in (*(bits(landmarks(dtype))[-2:] + unsigned(1)), ~unsigned(0)):
            row = np.flatnonzero(rng.random(shape[0]) < 0.6)
            bits(x)[row, rng.integers(0, shape[1], len(row))] = nan
    return x


def stable_positions(x):
    with np.errstate(invalid="ignore"):
        numbers = x.astype(np.float32) if x.dtype.name in ("float16", "bfloat16") else x
    nans, middle = is_nan(numbers), (x.shape[1] - 1) // 2
    return np.where(nans.any(1), nans.argmax(1), np.argsort(numbers, kind="stable")[:, middle])


def judge(x, dim, values, positions, exact):
    op = npuref.median_dim
    answer = Answer(op, Parts(op.bind([x], {"dim": dim})._replace(outputs=[values, positions])), exact)
    wrong = np.zeros((2, *values.shape), bool)

    def mark(block):
        found = answer.wrong(block)
        assert all(mask.dtype == bool for mask in found)
        wrong[(slice(None), *block)] = found

    blocks.each(mark, answer.all_blocks())
    return wrong


def check_both_layouts(x):
    positions = stable_positions(x)
    values = x[np.arange(len(x)), positions]
    for tensor, dim in ((x, 1), (np.ascontiguousarray(x.T), 0)):
        result = npuref.median_dim(tensor, dim)
        assert_same(result.indices, positions)
        assert_same(result.values, values)
        assert not judge(tensor, dim, values, positions, False).any()
        assert not judge(tensor, dim, values, positions, True).any()
        assert judge(tensor, dim, values, (positions + 1) % x.shape[1], True)[1].all() or x.shape[1] == 1


def test_a_median_that_is_the_largest_value():
    x = np.zeros((10, 50_000), np.uint8)
    x[0], x[-1] = np.where(np.arange(50_000) % 14 < 6, 0, 255), 7
    values, indices = npuref.median_dim(x, 1)
    assert (values[0], indices[0]) == (255, 6243)
    assert npuref.median_dim(np.resize(np.uint8([0, 255, 255]), 17334), 0).values == 255


@pytest.mark.parametrize("length", [254, 255, 256, 257, 509, 510, 511, 65_025, 65_535, 65_536, 65_537])
def test_ties_do_not_wrap_a_counter(monkeypatch, length):
    monkeypatch.setattr(selection.sorting, "HAS_VECTOR_SORT", False)
    x = np.ones((max(70_000 // length, 33), length), np.int8)
    x[1, :-1], x[2, 0], x[3, : length // 2] = 0, 2, 2
    check_both_layouts(x)
    assert judge(x, 1, np.full(len(x), 3, np.int8), np.zeros(len(x), int), False)[0].all()


@pytest.mark.parametrize("length", [length + step for length in LENGTHS for step in (-1, 0, 1, 2)])
def test_rows_around_each_length(monkeypatch, length):
    rng = np.random.default_rng(length)
    for pattern in PATTERNS:
        for size, as_numpy_2 in ((3000, False), (35_000, False), (20_000, True)):
            monkeypatch.setattr(selection.sorting, "HAS_VECTOR_SORT", as_numpy_2)
            name = rng.choice(dtypes.FLOATS if pattern == "nans" else dtypes.NUMBERS)
            count = size // length + int(rng.integers(1, 6 if length < 20_000 else 2))
            check_both_layouts(make_rows(rng, pattern, dtypes.parse(name), (count, length)))


@pytest.mark.parametrize("name", dtypes.NUMBERS)
def test_tensors_around_each_size(name):
    rng = np.random.default_rng(0)
    for size in (256, 1 << 14):
        for count in (size // 16, size // 16 + 1):
            for pattern in PATTERNS:
                check_both_layouts(make_rows(rng, pattern, dtypes.parse(name), (count, 16)))


@pytest.mark.parametrize(
    "name", ["int8", "uint16", "int32", "uint64", "int64", "float16", "float32", "float64"]
)
def test_rows_that_outgrow_a_piece(name):
    rng, dtype = np.random.default_rng(0), dtypes.parse(name)
    longest = row_blocks.piece_size(selection._element_bytes(np.empty(1 << 20, dtype)))
    for pattern, shape in (
        ("mostly", (1, longest)),
        ("nans", (1, longest + 1)),
        ("periodic", (2, longest + 2)),
    ):
        check_both_layouts(make_rows(rng, pattern, dtype, shape))


@given(
    st.sampled_from(dtypes.NUMBERS).map(dtypes.parse),
    st.sampled_from(PATTERNS),
    st.tuples(st.integers(1, 40), st.integers(1, 300)),
    st.sampled_from([512, 4096, 1 << 16]),
    st.integers(0, 99),
)
def test_rows_in_many_pieces(dtype, pattern, shape, block_bytes, seed):
    with tiny_blocks(block_bytes):
        check_both_layouts(make_rows(np.random.default_rng(seed), pattern, dtype, shape))


@pytest.mark.parametrize("position", [0, 999_999])
def test_a_nan_at_either_end_of_a_long_row(position):
    x = np.zeros((1, 1_000_000), np.float32)
    x[0, position] = np.nan
    check_both_layouts(x)


@pytest.mark.parametrize("width", [1, 255, 256, 257, 600])
@pytest.mark.parametrize("in_columns", [False, True])
def test_counts_against_a_stable_sort(width, in_columns):
    rng = np.random.default_rng(0)
    x = make_rows(rng, "few", np.dtype(np.float16), (20, 600))
    x[::2, ::3] = np.nan
    numbers = np.nan_to_num(x.astype(float), nan=-3e9, neginf=-2e9, posinf=2e9)
    row, positions = np.arange(20), rng.integers(0, 600, 20)
    table, pivots = row_blocks.RowBlock(x, in_columns, width), numbers[row, positions, None]
    masks = (numbers < pivots, numbers == pivots, np.isnan(x))
    assert np.array_equal(counting.around(table, x[row, positions]), np.sum(masks, axis=2))
    places = np.argsort(np.argsort(numbers, kind="stable"))[row, positions]
    assert np.array_equal(counting.around(table, x[row, positions], positions).ahead, places)


@pytest.mark.parametrize("index_name", dtypes.INTEGERS)
def test_taking_one_element_of_each_row(index_name):
    x = np.arange(6 * 50 * 100).reshape(6, 50, 100)
    for rows in (x, x[0], x[0].T, x[0, 0], x[::-1, ::2], x.transpose(2, 0, 1), x[0, :, ::3]):
        positions = np.random.default_rng(0).integers(0, rows.shape[-1], rows.shape[:-1])
        expected = np.take_along_axis(rows, positions[..., None], -1)[..., 0]
        assert_same(row_blocks.take(rows, positions.astype(index_name)), expected)


def scalar_verdict(row, value, position, exact):
    numbers, (number,) = plain.numbers(row), plain.numbers(value)
    stable = plain.median_position(numbers)

    def is_median(v):
        return v == numbers[stable] or (v != v and numbers[stable] != numbers[stable])

    right_position = (
        position == stable if exact else 0 <= position < len(row) and is_median(numbers[position])
    )
    other_zero = exact and right_position and number == 0 and bits(value) != bits(row)[stable]
    return not is_median(number) or other_zero, not right_position


@given(
    st.sampled_from(dtypes.NUMBERS + dtypes.FLOATS * 2).map(dtypes.parse),
    st.sampled_from((*PATTERNS, "nans", "few")),
    st.tuples(st.integers(1, 40), st.integers(1, 70)),
    st.sampled_from(dtypes.INTEGERS),
    st.sampled_from([256, 1 << 21]),
    st.integers(0, 99),
)
def test_the_verdict_against_a_scalar_rule(dtype, pattern, shape, index_name, block_bytes, seed):
    rng, (count, length) = np.random.default_rng(seed), shape
    x = make_rows(rng, pattern, dtype, shape)
    stable, anywhere = stable_positions(x), rng.integers(0, length, count)
    right, other = (bits(x)[np.arange(count), where] for where in (stable, anywhere))
    sign, one, nan = bits(landmarks(dtype))[1], right.dtype.type(1), np.full_like(right, ~right.dtype.type(0))
    values = np.choose(
        rng.integers(0, 7, count), [right, right, other, right ^ sign, right + one, right - one, nan]
    )
    misses = [stable - length, stable + 256, stable + (1 << 32), stable | -(1 << 63), length, -1]
    positions = np.choose(rng.integers(0, 12, count), [stable] * 3 + [anywhere] * 3 + misses)
    values = np.frombuffer(b"?" + values.tobytes(), dtype, offset=1)  # unaligned and read-only
    positions = np.frombuffer(b"?" + positions.astype(index_name).tobytes(), index_name, offset=1)
    for exact in (False, True):
        expected = [scalar_verdict(x[i], values[i, ...], int(positions[i]), exact) for i in range(count)]
        with tiny_blocks(block_bytes):
            for tensor, dim in ((x, 1), (np.ascontiguousarray(x.T), 0)):
                assert_same(judge(tensor, dim, values, positions, exact), np.array(expected).T)
            assert tuple(judge(x[0], 0, values[0, ...], positions[0, ...], exact)) == expected[0]


@pytest.mark.parametrize("shape", [(5, 9), (3000, 9), (40, 300), (300, 3000), (1, 1_000_000)])
@pytest.mark.parametrize("miss", [-1, 1, 1 << 32, -(1 << 32)])
def test_a_fault_in_selection_stops_the_golden_and_leaves_the_verdict(monkeypatch, shape, miss):
    x = np.ones(shape, np.float32)
    values, positions = npuref.median_dim(x, 1)

    def faulty(table, k):
        found = np.full(table.rows.size // table.length, k)
        found[-1] += miss
        return found

    monkeypatch.setattr(selection, "kth_positions", faulty)
    monkeypatch.setattr("npuref._ops.median_dim.definition", lambda *_: (values, positions + miss))
    with pytest.raises(RuntimeError, match="npuref is at fault"):
        npuref.median_dim(x, 1)
    assert not judge(x, 1, values, positions, True).any()
    assert judge(x, 1, values, positions + miss, True)[1].all()
    assert npuref.testing.check("median_dim", [x], [values, positions], dim=1, exact=True)


@pytest.mark.parametrize("name", ["int8", "float16", "float32", "int64", "float64"])
def test_memory_on_eight_threads(monkeypatch, name):
    """Threads seldom peak together, so one thread is also held to its share."""
    dtype = dtypes.parse(name)
    tile = make_rows(np.random.default_rng(0), "nans" if "float" in name else "few", dtype, (999, 101))
    x = np.resize(tile, 24_000_000 // max(dtype.itemsize, 3))
    for shape, dim in (
        ((-1, 4), 1),
        ((100, -1), 0),
        ((-1, 4000), 1),
        ((-1, 100), 0),
        ((-1, 2), 0),
        ((-1,), 0),
    ):
        tensor = x.reshape(shape)
        out = npuref.median_dim(tensor, dim)
        row_keys = {(-1, 2): x.nbytes // 2, (-1,): x.nbytes * ("float" in name)}.get(shape, 0)
        for threads, limit in (("8", 60e6), ("1", 7.5e6)):
            monkeypatch.setenv("NPUREF_THREADS", threads)
            tracemalloc.start()
            npuref.median_dim(tensor, dim, out=out)
            golden_peak = tracemalloc.get_traced_memory()[1] - row_keys
            tracemalloc.reset_peak()
            masks = judge(tensor, dim, np.zeros_like(out.values), out.indices, True)
            verdict_peak = tracemalloc.get_traced_memory()[1] - masks.nbytes - out.values.nbytes
            tracemalloc.stop()
            assert max(golden_peak, verdict_peak) < limit, (shape, golden_peak, verdict_peak)
