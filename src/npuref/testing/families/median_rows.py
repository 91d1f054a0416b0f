"""Rows with a chosen value at the median: only there does a hard value test anything."""

from __future__ import annotations

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array, DType, bits, order_keys
from .. import values
from ..stream import Stream

_POOL = 1 << 17  # a larger tensor repeats about this many elements


def rows(kind: str, stream: Stream, dtype: DType, count: int, length: int) -> Array:
    """`count` rows of one kind. docs/testing.md describes the kinds."""
    if count * length == 0:
        return np.empty((count, length), dtype)
    if kind == "landmarks":
        return _landmarks(stream, dtype, count, length)
    distinct = min(count, max(9, _POOL // length | 1))  # odd, so that no misplaced tile lines up
    ladder = values.ladder(dtype)
    if kind == "binary":
        # A sorting network that handles every row of two values handles every row.
        low = stream.below(len(ladder) - 1, (distinct, 1))
        steps = low + (np.arange(distinct)[:, None] >> np.arange(length) & 1)
    else:
        steps = _steps(kind, stream, ladder, distinct, length)
    table = _flip_zeros(stream, ladder[steps])
    if kind == "nan" and dtypes.is_float(dtype):
        _plant_nans(stream, table)
    return values.repeated(table, count)


def landmark_rows(dtype: DType) -> int:
    return len(values.landmarks(dtype)) + 600


def _landmarks(stream: Stream, dtype: DType, count: int, length: int) -> Array:
    """Each landmark between its nearest neighbours, each NaN in a row of its own, and some of everything."""
    ladder, marks = values.ladder(dtype), values.landmarks(dtype)
    centres = np.arange(len(ladder))[:, None]
    between = ladder[_around(stream, centres, 2, 0, length, len(ladder))]
    nans = marks[dtypes.is_nan(marks)]
    spoilt = rows("mixed", stream, dtype, len(nans), length)
    spoilt[np.arange(len(nans)), stream.below(length, nans.shape)] = nans
    rest = rows("nan", stream, dtype, count - len(between) - len(spoilt), length)
    return np.concatenate([_flip_zeros(stream, between), spoilt, rest])


def _steps(kind: str, stream: Stream, ladder: Array, count: int, length: int) -> Array:
    """Rows of positions on the ladder."""
    top, column = len(ladder) - 1, (count, 1)
    centres = 1 + stream.below(top - 1, column)
    spreads = stream.pick(np.array([2, 40, top, top]), column)
    spreads[6::16] = 2
    # Most rows hold their median once, so that one element dropped, doubled or misread changes the answer.
    ties = stream.pick(np.array([0, 0, 0, 1, 2, length // 3]), column)
    ties[:3] = 0
    zero = int(np.searchsorted(order_keys(ladder)[0], 0))
    # Padding with zeros shows on rows that lie wholly to one side of zero.
    for row, (low, high) in {1: (0, zero), 2: (zero, top)}.items():
        if row < count and low < high:
            centres[row], spreads[row] = (low + high) // 2, (high - low) // 2 - 1
    # The ends of the ladder tie with a kernel's sentinel.
    for row, centre in {3: top, 4: 0, 5: zero}.items():
        centres[row::16], ties[row::16] = centre, length // 4 + 1
    if kind in ("ties", "zeros"):
        spreads[...], ties = 2, stream.below(length // 2 + 1, column)
    if kind == "zeros":
        centres[...] = zero
    if kind == "constant":
        ties[...] = length
    steps = _around(stream, centres, spreads, ties, length, len(ladder))

    if kind in ("ascending", "descending"):
        steps.sort()
        return steps if kind == "ascending" else steps[:, ::-1]
    if kind != "anywhere":
        for row, place in {2: length - 2, 1: 0, count - 1: length - 1, 0: length - 1}.items():
            if row < count:
                here = int((steps[row] == centres[row]).argmax())
                steps[row, [here, place]] = steps[row, [place, here]]
    return steps


def _around(
    stream: Stream, centres: Array, spreads: Array | int, ties: Array | int, length: int, rungs: int
) -> Array:
    """Shuffled rows: the centre at the median, `ties` copies to each side, the rest within `spreads`."""
    from_middle = stream.orders((len(centres), length)).astype(np.int32) - (length - 1) // 2
    distance = stream.patterns(np.dtype(np.uint16), from_middle.shape).astype(np.int32)
    distance %= np.asarray(spreads, np.int32)
    distance += 1
    distance *= np.sign(from_middle)
    distance *= np.abs(from_middle) > ties
    distance += centres.astype(np.int32)
    return np.asarray(distance.clip(0, rungs - 1))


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
