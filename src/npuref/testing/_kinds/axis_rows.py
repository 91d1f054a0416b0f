"""Rows with a chosen value at the median: only there does a hard value test anything."""

from __future__ import annotations

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array, DType, bits, order_keys
from .. import _values as values
from .._stream import Stream

_POOL = 1 << 17  # a larger tensor repeats about this many elements

_LONGEST_SHUFFLED = 1 << 19


def rows(kind: str, stream: Stream, dtype: DType, count: int, length: int) -> Array:
    """`count` rows of one kind. docs/testing.md describes the kinds."""
    if count * length == 0:
        return np.empty((count, length), dtype)
    if kind == "landmarks":
        marks = values.shuffled_landmarks(stream, dtype)[:count]
        return np.concatenate(
            [_holding(stream, marks, length), rows("nan", stream, dtype, count - len(marks), length)]
        )
    if kind.startswith("specials"):
        return _holding(stream, values.specials_from(kind, dtype, count), length)
    distinct = min(count, max(9, _POOL // length | 1))  # odd, so that no misplaced tile lines up
    ordered = values.ascending(dtype)
    if kind == "crowded":
        table = values.crowded(stream, dtype, distinct, length)
        if length > 8:  # two far values, for a histogram that spans the row's own range
            bits(table)[::2, [1, -2]] = bits(ordered)[[1, -2]]
        return values.repeated(table, count)
    if kind == "mixed" and length > _LONGEST_SHUFFLED:
        return values.repeated(_long_rows(stream, ordered, distinct, length), count)
    if kind == "binary":
        # A sorting network that handles every row of two values handles every row.
        low = stream.below(len(ordered) - 1, (distinct, 1))
        steps = low + (np.arange(distinct)[:, None] >> np.arange(length) % 32 & 1)
    else:
        steps = _steps(kind, stream, ordered, distinct, length)
    table = _flip_zeros(stream, ordered[steps])
    if kind == "nan" and dtypes.is_float(dtype):
        _plant_nans(stream, table)
    return values.repeated(table, count)


def _long_rows(stream: Stream, ordered: Array, count: int, length: int) -> Array:
    """Each row holds its median once, near its end. The rest repeats, and is half lower and half higher."""
    table = np.empty((count, length), ordered.dtype)
    quarter, period = len(ordered) // 4, 2 * 50_021
    repeating = (length - 1) // period * period
    for number in range(count):
        centre = quarter + stream.below(2 * quarter, (1, 1))
        pool: Array = _around(stream, centre, quarter, 0, period + 1, len(ordered))[0]
        rest: Array = _around(stream, centre, quarter, 0, length - repeating, len(ordered))[0]
        pool = np.delete(pool, pool.tolist().index(centre.item()))
        here, there = rest.tolist().index(centre.item()), max(len(rest) - 1 - number, 0)
        rest[here], rest[there] = rest[there], rest[here]
        row: Array = bits(table[number])
        np.copyto(row[:repeating].reshape(-1, period), bits(ordered).take(pool))
        np.copyto(row[repeating:], bits(ordered).take(rest))
    return table


def landmark_rows(dtype: DType) -> int:
    return len(values.landmarks(dtype)) + 600


def _holding(stream: Stream, marks: Array, length: int) -> Array:
    """A row for each of these values, in which it is the median, between its nearest neighbours."""
    ordered = values.ascending(marks.dtype)
    centres = np.searchsorted(order_keys(ordered)[0], order_keys(marks)[0]).clip(0, len(ordered) - 1)
    centres = np.where(dtypes.is_nan(marks), stream.below(len(ordered), marks.shape), centres)[:, None]
    steps = _around(stream, centres, 2, 0, length, len(ordered))
    table = _flip_zeros(stream, ordered[steps])
    bits(table)[np.arange(len(marks)), (steps == centres).argmax(axis=1)] = bits(marks)
    return table


def _steps(kind: str, stream: Stream, ordered: Array, count: int, length: int) -> Array:
    """Rows of positions in `ordered`."""
    top, column = len(ordered) - 1, (count, 1)
    centres = 1 + stream.below(top - 1, column)
    spreads = stream.pick(np.array([2, 40, top, top]), column)
    spreads[6::16] = 2
    # Most rows hold their median once, so that one element dropped, doubled or misread changes the answer.
    ties = stream.pick(np.array([0, 0, 0, 1, 2, length // 3]), column)
    ties[:3] = 0
    zero = int(np.searchsorted(order_keys(ordered)[0], 0))
    # Padding with zeros shows on rows that lie wholly to one side of zero.
    for row, (low, high) in {1: (0, zero), 2: (zero, top)}.items():
        if row < count and low < high:
            centres[row], spreads[row] = (low + high) // 2, (high - low) // 2 - 1
    # The lowest and highest values tie with a kernel's sentinel.
    for row, centre in {3: top, 4: 0, 5: zero}.items():
        centres[row::16], ties[row::16] = centre, length // 4 + 1
    if kind in ("ties", "zeros"):
        spreads[...], ties = 2, stream.below(length // 2 + 1, column)
    if kind == "zeros":
        centres[...] = zero
    if kind == "constant":
        ties[...] = length
    steps = _around(stream, centres, spreads, ties, length, len(ordered))

    if kind in ("ascending", "descending"):
        steps.sort()
        return steps if kind == "ascending" else steps[:, ::-1]
    if kind != "anywhere":
        for row, place in {2: max(length - 2, 0), 1: 0, count - 1: length - 1, 0: length - 1}.items():
            if row < count:
                here = int((steps[row] == centres[row]).argmax())
                steps[row, [here, place]] = steps[row, [place, here]]
    return steps


def _around(
    stream: Stream, centres: Array, spreads: Array | int, ties: Array | int, length: int, choices: int
) -> Array:
    """Shuffled rows: the centre at the median, `ties` copies to each side, the rest within `spreads`."""
    from_middle = stream.orders((len(centres), length)).astype(np.int32) - (length - 1) // 2
    distance = stream.patterns(np.dtype(np.uint16), from_middle.shape).astype(np.int32)
    distance %= np.asarray(spreads, np.int32)
    distance += 1
    distance *= np.sign(from_middle)
    distance *= np.abs(from_middle) > ties
    distance += centres.astype(np.int32)
    return np.asarray(distance.clip(0, choices - 1))


def _flip_zeros(stream: Stream, table: Array) -> Array:
    if dtypes.is_float(table.dtype):
        bits(table)[(bits(table) == 0) & stream.chance(2, table.shape)] = dtypes.sign_mask(table.dtype)
    return table


def _plant_nans(stream: Stream, table: Array) -> None:
    """By turns: a NaN last, none, one anywhere, several, one first, none, and nothing else."""
    count, length = table.shape
    where = np.zeros(table.shape, bool)
    where[0::7, -1] = where[4::7, 0] = where[6::7] = True
    for turn, nans in ((2, 1), (3, 4)):
        chosen = np.arange(turn, count, 7)[:, None]
        where[chosen, stream.below(length, (len(chosen), nans))] = True
    table[where] = values.nans(stream, table.dtype, (int(where.sum()),))
