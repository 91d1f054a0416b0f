"""Rows for an op that sorts. Each is built around one element, since a hard value tests only if taken."""

from __future__ import annotations

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array, DType, bits, order_keys
from . import values
from .stream import Stream

#: docs/cases.md describes them.
KINDS = (
    "mixed", "anywhere", "ties", "nan", "crowded", "ascending", "descending", "constant", "zeros", "binary",
)  # fmt: skip

_POOL = 1 << 17  # a larger tensor repeats about this many elements
_LONGEST_SHUFFLED = 1 << 19


def build(kind: str, stream: Stream, dtype: DType, count: int, length: int, place: int | None) -> Array:
    """`count` rows of one kind. Their centre sorts to `place`, or else is the lowest, the highest or any."""

    def places(count: int) -> Array | int:
        if place is not None:
            return place
        return np.asarray(stream.below(3 * length, (count, 1)) - length).clip(0, length - 1).astype(np.int32)

    if count * length == 0:
        return np.empty((count, length), dtype)
    if dtype.kind == "b":
        return values.data(kind, stream, dtype, count * length).reshape(count, length)
    if kind in values.FLOAT32_PARTS:  # each pattern between the two next to it
        steps = (np.arange(length) - (length - 1) // 2).astype(np.uint32)
        return np.asarray(bits(values.data(kind, stream, dtype, count))[:, None] + np.roll(steps, 1)).view(
            dtype
        )
    if kind == "landmarks":
        marks = values.shuffled_landmarks(stream, dtype)[:count]
        holding = _holding(stream, marks, length, places(len(marks)))
        return np.concatenate([holding, build("nan", stream, dtype, count - len(marks), length, place)])
    if kind in values.SPECIALS:
        return _holding(stream, values.specials_from(kind, dtype, count), length, places(count))
    distinct = min(count, max(9, _POOL // length | 1))  # odd, so that no misplaced tile lines up
    ordered = values.ascending(dtype)
    if kind == "crowded":
        table = values.crowded(stream, dtype, distinct, length)
        if length > 8:  # two far values, for a histogram that spans the row's own range
            bits(table)[::2, [1, -2]] = bits(ordered)[[1, -2]]
        return values.repeated(table, count)
    if place == (length - 1) // 2 and kind == "mixed" and length > _LONGEST_SHUFFLED:
        return values.repeated(_long_rows_for_a_median(stream, ordered, distinct, length), count)
    if kind == "binary":
        # A sorting network that handles every row of two values handles every row.
        low = stream.below(len(ordered) - 1, (distinct, 1))
        steps = low + (np.arange(distinct)[:, None] >> np.arange(length) % 32 & 1)
    else:
        steps = _steps(kind, stream, ordered, distinct, length, places(distinct))
    if place not in (None, (length - 1) // 2):  # all that such an op takes may then lie in one tile
        steps[7::16], steps[8::16] = np.sort(steps[7::16]), np.sort(steps[8::16])[:, ::-1]
    table = _flip_zeros(stream, ordered[steps])
    if kind == "nan" and dtypes.is_float(dtype):
        _plant_nans(stream, table)
    return values.repeated(table, count)


def _long_rows_for_a_median(stream: Stream, ordered: Array, count: int, length: int) -> Array:
    """Each row holds its median once, near its end. The rest repeats, and is half lower and half higher."""
    table = np.empty((count, length), ordered.dtype)
    quarter, period = len(ordered) // 4, 2 * 50_021
    repeating = (length - 1) // period * period
    for number in range(count):
        centre = quarter + stream.below(2 * quarter, (1, 1))
        pool: Array = _around(stream, centre, quarter, 0, period + 1, period // 2, len(ordered))[0]
        rest: Array = _around(
            stream, centre, quarter, 0, length - repeating, (length - repeating - 1) // 2, len(ordered)
        )[0]
        pool = np.delete(pool, pool.tolist().index(centre.item()))
        here, there = rest.tolist().index(centre.item()), max(len(rest) - 1 - number, 0)
        rest[here], rest[there] = rest[there], rest[here]
        row: Array = bits(table[number])
        np.copyto(row[:repeating].reshape(-1, period), bits(ordered).take(pool))
        np.copyto(row[repeating:], bits(ordered).take(rest))
    return table


def _holding(stream: Stream, marks: Array, length: int, places: Array | int) -> Array:
    """A row for each of these values, in which it sorts to its place, between its nearest neighbours."""
    ordered = values.ascending(marks.dtype)
    centres = np.searchsorted(order_keys(ordered)[0], order_keys(marks)[0]).clip(0, len(ordered) - 1)
    centres = np.where(dtypes.is_nan(marks), stream.below(len(ordered), marks.shape), centres)[:, None]
    steps = _around(stream, centres, 2, 0, length, places, len(ordered))
    table = _flip_zeros(stream, ordered[steps])
    bits(table)[np.arange(len(marks)), (steps == centres).argmax(axis=1)] = bits(marks)
    return table


def _steps(kind: str, stream: Stream, ordered: Array, count: int, length: int, places: Array | int) -> Array:
    """Rows of positions in `ordered`."""
    top, column = len(ordered) - 1, (count, 1)
    centres = 1 + stream.below(top - 1, column)
    spreads = stream.pick(np.array([2, 40, top, top]), column)
    spreads[6::16] = 2
    # Most rows hold their centre once, so that one element dropped, doubled or misread changes the answer.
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
    steps = _around(stream, centres, spreads, ties, length, places, len(ordered))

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
    stream: Stream,
    centres: Array,
    spreads: Array | int,
    ties: Array | int,
    length: int,
    places: Array | int,
    choices: int,
) -> Array:
    """Shuffled rows: the centre at its place, `ties` copies to each side, the rest within `spreads`."""
    from_centre = stream.orders((len(centres), length)).astype(np.int32) - places
    distance = stream.patterns(np.dtype(np.uint16), from_centre.shape).astype(np.int32)
    distance %= np.asarray(spreads, np.int32)
    distance += 1
    distance *= np.sign(from_centre)
    distance *= np.abs(from_centre) > ties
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
