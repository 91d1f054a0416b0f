"""The verdict on ops such as median_dim, and their likely faults.

Any position that holds the right value is right, unless the judge is told to be exact.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array, bits, differs, is_float, is_nan, order_keys
from ..._base.tensors import as_rows
from ..._fast import blocks, counting
from .kind import Answer, Fault, Sample, Verdict, at
from .value_faults import Change, changes, show

ONLY_POSITIONS = "the values are right, and only the indices are wrong"
NANS_LAST = "NaN was sorted last, as the Ascend950's sort may do"
NANS_BY_SIGN = "negative NaNs were sorted first and positive ones last, as the Ascend950's sort may do"

# The rows of a sample have at most this many elements together, unless one row has more.
_SAMPLE_ELEMENTS = 1 << 19


class AxisVerdict(Verdict):
    heading = "x at the kernel's index"

    def block_size(self, answer: Answer) -> int:
        return counting.block_size(_rows(answer)) if answer.op.proof else blocks.capacity(32)

    def expected(self, answer: Answer, block: blocks.Block) -> Array:
        if answer.goldens:
            return blocks.part(answer.goldens[0], block)
        rows = _rows(answer)[block]
        return _computed(answer, rows.reshape(-1, rows.shape[-1]))[0]

    def wrong(self, answer: Answer, block: blocks.Block) -> tuple[Array, Array]:
        rows, (values, positions) = _rows(answer)[block], [blocks.part(x, block) for x in answer.outputs]
        if answer.op.proof:  # nothing is selected, so a fault in selecting cannot decide a verdict
            return _wrong_by_proof(answer, rows, values, positions)
        expected = [blocks.part(golden, block) for golden in answer.goldens]
        return _wrong(Sample(answer, [rows], expected, [values, positions]), answer.exact)

    def most_sampled(self, answer: Answer) -> int:
        return max(_SAMPLE_ELEMENTS // max(_rows(answer).shape[-1], 4), 1)

    def sample(self, answer: Answer, places: Array) -> Sample:
        every = _rows(answer)[None]
        index = np.unravel_index(places, every.shape[:-1])
        # One row may be too long to copy.
        rows = every[tuple(int(each[0]) for each in index)][None] if len(places) == 1 else every[index]
        expected = [at(golden, places) for golden in answer.goldens] or _computed(answer, rows)
        return Sample(answer, [rows], expected, [at(out, places) for out in answer.outputs])

    def wrong_in(self, sample: Sample) -> Array:
        return np.asarray(np.logical_or(*_wrong(sample, sample.answer.exact)))

    def describe(self, sample: Sample) -> str:
        row, index = sample.sources[0][0], int(sample.actual[1][0])
        return show(row, index) if 0 <= index < len(row) else f"outside [0, {len(row) - 1}]"

    def faults(self, sample: Sample) -> Iterator[Fault]:
        (rows,) = sample.sources
        length, middle = rows.shape[1], (rows.shape[1] - 1) // 2
        yield Fault("only the sign of zero differs", _other_zero, True)
        yield Fault(
            "only the choice among ties differs from the stable one that exact demands", _other_tie, True
        )
        yield Fault(ONLY_POSITIONS, _only_positions, True)
        is_sorted_place = _positions(lambda sample: middle)  # if that is 0, cleared indices look the same
        yield Fault("the indices are places in the sorted row", is_sorted_place, can_be_named=middle > 0)
        yield Fault("the indices count from 1", _positions(lambda sample: sample.expected[1] + 1))
        for fault in _faults_of_order(sample, self.wrong_in(sample)):
            # A row that is too long to copy rules none of them out.
            untried = Fault(fault.name, lambda sample: np.ones(len(rows), bool), can_be_named=False)
            yield fault if length <= _SAMPLE_ELEMENTS else untried


def _faults_of_order(sample: Sample, wrong: Array) -> Iterator[Fault]:
    (rows,) = sample.sources
    middle = (rows.shape[1] - 1) // 2
    yield Fault("this is the upper median", _selects(_nans_last, rows.shape[1] // 2))
    yield Fault("the two middle values were averaged", _averages)
    if rows.dtype.kind != "u":
        yield Fault("values were compared as unsigned bits", _selects(bits, middle))
    if rows.dtype.kind != "i":
        yield Fault("values were compared as signed bits", _selects(dtypes.signed_bits, middle))
    for name, change, limit in changes(rows.dtype):
        keys_of = partial(_changed_keys, change)
        # Where the change makes most values tie, any wrong answer would fit.
        is_enough = wrong.sum() >= 8 and np.mean(keys_of(rows) == keys_of(sample.expected[0])[:, None]) < 0.7
        yield Fault(name, _selects(keys_of, middle), limit=limit, can_be_named=bool(is_enough))
    orders = {NANS_LAST: _nans_last, NANS_BY_SIGN: _nans_by_sign}
    for name, order_keys_of in orders.items() if is_float(rows.dtype) else ():
        yield Fault(
            name, _selects(order_keys_of, middle, False), False, "nan", f"the output fits this: {name}"
        )


def _rows(answer: Answer) -> Array:
    return as_rows(answer.inputs[0], answer.attrs["dim"], answer.attrs["keepdim"])


def _wrong_by_proof(answer: Answer, rows: Array, values: Array, positions: Array) -> tuple[Array, Array]:
    proof, shape, table = answer.op.proof, values.shape, counting.table(rows)
    assert proof
    values, positions = values.reshape(-1), positions.reshape(-1).astype(np.int64)
    in_range = bits(positions) < table.length
    positions[~in_range] = 0
    held = table.take(positions)
    right_positions = in_range & proof(table, held, positions if answer.exact else None)
    as_held = bits(values) == bits(held)
    right_values = right_positions & as_held
    if not right_values.all():  # some value is not vouched for by its position
        right_values = proof(table, values, None)
        if answer.exact:  # a zero must have the sign of the stable element
            right_values &= as_held | ~right_positions | is_nan(values)
    return ~right_values.reshape(shape), ~right_positions.reshape(shape)


def _computed(answer: Answer, rows: Array) -> list[Array]:
    attrs = {**answer.attrs, "dim": -1, "keepdim": False}
    return answer.op.goldens([rows], answer.op.specs([rows], attrs), attrs)


def _held(sample: Sample) -> tuple[Array, Array]:
    """The elements at the kernel's positions, and which of those are outside their rows."""
    (rows,), positions = sample.sources, sample.actual[1]
    outside = np.asarray((positions < 0) | (positions >= rows.shape[-1]))
    inside = np.where(outside, 0, positions).astype(np.intp)
    return np.take_along_axis(bits(rows), inside[..., None], -1)[..., 0].view(rows.dtype), outside


def _wrong(sample: Sample, exact: bool = False) -> tuple[Array, Array]:
    (right_values, right_positions), (values, positions) = sample.expected, sample.actual
    wrong_values = differs(right_values, values, any_nan=True, any_zero=not exact)
    if exact:
        return wrong_values, np.asarray(positions != right_positions)
    held, outside = _held(sample)
    return wrong_values, outside | differs(right_values, held, any_nan=True, any_zero=True)


def _other_zero(sample: Sample) -> Array:
    return np.asarray(~_wrong(sample)[0] & (sample.actual[1] == sample.expected[1]))


def _other_tie(sample: Sample) -> Array:
    return np.asarray(~np.logical_or(*_wrong(sample)) & (sample.actual[1] != sample.expected[1]))


def _only_positions(sample: Sample) -> Array:
    wrong_values, wrong_positions = _wrong(sample)
    return np.asarray(~wrong_values & wrong_positions)


def _positions(model: Callable[[Sample], Array | int]) -> Callable[[Sample], Array]:
    return lambda sample: ~_wrong(sample)[0] & (sample.actual[1] == model(sample))


def _nans_last(x: Array) -> Array:
    keys, nans = order_keys(x)
    return keys if nans is None else np.where(nans, np.iinfo(keys.dtype).max, keys)


def _changed_keys(change: Change, x: Array) -> Array:
    return _nans_last(change(x))


def _nans_by_sign(x: Array) -> Array:
    return order_keys(x)[0]


def _selects(keys_of: Change, place: int, finds_nans: bool = True) -> Callable[[Sample], Array]:
    """The fault that picks `place` in the order of `keys_of`, with or without a step that looks for NaNs."""

    def fits(sample: Sample) -> Array:
        chosen = np.partition(keys_of(sample.sources[0]), place)[:, place]
        held, outside = _held(sample)
        fitting = ~outside & (keys_of(held) == chosen) & (keys_of(sample.actual[0]) == chosen)
        has_nan = is_nan(sample.expected[0]) & finds_nans
        return np.where(has_nan, ~np.logical_or(*_wrong(sample)), fitting & ~_only_positions(sample))

    return fits


def _averages(sample: Sample) -> Array:
    (rows,), values = sample.sources, sample.actual[0]
    wide = rows.astype(np.float32) if is_float(rows.dtype) and rows.itemsize == 2 else rows
    means = np.median(wide, axis=1).astype(values.dtype)
    return np.asarray(~differs(means, values, any_nan=True, any_zero=True) & ~_only_positions(sample))
