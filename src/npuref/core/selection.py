"""Finding the stable lower median of each row, without sorting whole rows.

Rows become integer keys. The shortest rows rank every element, short ones are partitioned, and long ones
close in on the median's key by counting. A key becomes a position by counting off its ties.
"""

from __future__ import annotations

import math
import operator
from functools import lru_cache, reduce

import numpy as np

from .. import dtypes
from ..dtypes import Array
from . import blocks

# Ranking costs n / 2 comparisons an element, but spares numpy's fixed cost for each row.
_LONGEST_RANKED = 24
# np.partition is quick up to here. On longer rows it slows down, and counting does not.
_LONGEST_PARTITIONED = 256
# Up to this many elements the number of numpy calls decides, and partitioning makes the fewest.
_SMALL = 16384
_BISECTIONS = 4


def medians(rows: Array) -> tuple[Array, Array]:
    """The median along the last axis, or else the first NaN, and its position: two flat arrays."""
    length = rows.shape[-1]
    middle = (length - 1) // 2
    if length <= _LONGEST_RANKED and rows.size > _SMALL:
        columns = blocks.dense(np.moveaxis(rows, -1, 0)).reshape(length, -1)
        keys, nans = order_keys(columns)
        positions = _by_rank(keys, nans, middle)
        places = np.arange(columns.shape[1])
        places += positions * np.full(1, columns.shape[1])
        return columns.take(places), positions

    # A row that outgrows a block is cut into pieces, so that no temporary is as long as the row.
    width = blocks.capacity(4)
    table = (blocks.dense(rows) if length <= width else rows).reshape(-1, length)
    pieces = []
    first_nans = None
    for start in range(0, length, width):
        keys, nans = order_keys(blocks.dense(table[:, start : start + width]))
        pieces.append(keys)
        if nans is not None and first_nans is None:
            first_nans = np.where(nans.any(axis=1), start + nans.argmax(axis=1), -1)
    if length <= width and (length <= _LONGEST_PARTITIONED or rows.size <= _SMALL):
        positions = _by_partition(keys, middle)
    else:
        positions = _locate(pieces, _by_counting(table, pieces, middle), middle)
    if first_nans is not None:
        positions = np.where(first_nans < 0, positions, first_nans)
    if len(table) == 1:
        return table[0][positions], positions
    return table.take(np.arange(0, table.size, length) + positions), positions


def order_keys(x: Array) -> tuple[Array, Array | None]:
    """Integers that order as `x` does, with both zeros at 0, and where the NaNs are if there are any."""
    if not dtypes.is_float(x.dtype):
        return x, None
    keys, infinity = dtypes.magnitude(x), dtypes.infinity_bits(x.dtype)
    nans = keys > infinity if np.maximum.reduce(keys, None) > infinity else None
    keys *= np.sign(dtypes.signed_bits(x))
    return keys, nans


def _by_rank(keys: Array, nans: Array | None, middle: int) -> Array:
    """Positions, from each element's place in a stable sort. Each column of `keys` is one row."""
    own = np.arange(len(keys), dtype=np.uint8)[:, None]
    ranks = np.broadcast_to(own, keys.shape).copy()
    for gap in range(1, len(keys)):
        out_of_order = (keys[:-gap] > keys[gap:]).view(np.uint8)
        ranks[:-gap] += out_of_order
        ranks[gap:] -= out_of_order
    chosen = ranks == middle
    if nans is not None:
        chosen = nans | (chosen & ~nans.any(axis=0))
    # The first chosen position. argmax would pay numpy's fixed cost for each row.
    return np.asarray(~(chosen.view(np.uint8) * ~own).max(axis=0))


def _by_partition(keys: Array, middle: int) -> Array:
    """Positions, from np.partition. Where a key leaves room, its position rides along in the low bits."""
    if keys.itemsize == 8 or (keys.itemsize == 4 and not 1 < len(keys) <= _SMALL // keys.shape[1]):
        return _locate([keys], np.partition(keys, middle)[:, middle, None], middle)
    packed: Array = keys.astype(np.int64 if keys.itemsize == 4 else np.int32)
    packed *= _SMALL
    packed += np.arange(keys.shape[1], dtype=packed.dtype)
    packed.partition(middle)
    return packed[:, middle] & (_SMALL - 1)


@lru_cache(maxsize=8)
def _sample_plan(length: int) -> tuple[Array, Array]:
    """Where to sample a row, and which places of the sorted sample serve as fences."""
    size = max(min(_LONGEST_PARTITIONED, 1 << (length // 8).bit_length()), min(length // 256, 1 << 16), 4)
    # Golden-ratio steps fall in with no period that the data may have.
    places = np.sort(np.arange(size) * 0.6180339887498949 % 1 * length).astype(np.intp)
    # A row's median is typically sqrt(size) / 2 places from its sample's. The fences stand close together
    # there, and thin out to five times that distance.
    even = np.linspace(-1, 1, 2**_BISECTIONS + 1)
    fences = size / 2 + (1.6 * even + 2.2 * even**5) * math.sqrt(size)
    fences[0], fences[-1] = 0, size
    return places, fences.astype(np.intp).clip(0, size - 1)


def _by_counting(table: Array, pieces: list[Array], middle: int) -> Array:
    """Each row's median key, as a column: bisect a sample, then sort the few keys between two fences."""
    count, dtype = len(table), pieces[0].dtype
    places, fences = _sample_plan(table.shape[1])
    picked = table.take(places, axis=1) if blocks.is_plain(table) else table[:, places]
    sample = order_keys(picked)[0].astype(
        np.int16 if dtype.itemsize == 1 else dtype, "C"
    )  # 8 bits sort slowly
    sample.sort()
    sample[:, 0], sample[:, -1] = np.iinfo(dtype).min, np.iinfo(dtype).max
    pivots = sample.take(fences, axis=1).astype(dtype, copy=False).reshape(-1, 1)

    # Find the last fence with at most `middle` keys below it. The median is that, or before the next one.
    fence = np.arange(0, len(pivots), len(fences))
    for step in (1 << power for power in reversed(range(_BISECTIONS))):
        fence += step * (_count_all(np.less, pieces, pivots.take(fence + step, axis=0)) <= middle)
    low = pivots.take(fence, axis=0)
    rank = np.reshape(middle - _count_all(np.less_equal, pieces, low), (-1, 1))
    high = np.where(rank < 0, low, pivots.take(fence + 1, axis=0))

    between = []
    for keys in pieces:
        inside = _compare(np.greater, keys, low)
        inside &= _compare(np.less, keys, high)
        places = inside.ravel().nonzero()[0]
        between.append(keys.take(places))
    kept = np.concatenate(between)
    lengths = np.array([kept.size]) if count == 1 else np.bincount(places // keys.shape[1], minlength=count)
    # Padding with the highest key also serves the rows whose median that is.
    width = int(lengths.max()) + 1
    padded = np.full((count, width), np.iinfo(dtype).max, sample.dtype)
    row_starts = np.arange(0, padded.size, width)
    padded.ravel()[np.arange(kept.size) + np.repeat(row_starts - lengths.cumsum() + lengths, lengths)] = kept
    padded.sort()
    return np.where(rank < 0, low, padded.take(row_starts[:, None] + rank.clip(0)).astype(dtype))


def _locate(pieces: list[Array], median_keys: Array, middle: int) -> Array:
    """Positions, from keys: a stable sort puts the smaller keys first, and then the ties in their order."""
    skip, start = middle - _count_all(np.less, pieces, median_keys), 0
    for keys in pieces:
        ties = _compare(np.equal, keys, median_keys)
        counts = _count(ties)
        if keys is pieces[-1] or skip < counts:
            break
        skip, start = skip - counts, start + keys.shape[1]
    places = ties.ravel().nonzero()[0]
    if isinstance(counts, int):
        return places[skip, None] + start
    return np.asarray(places.take(counts.cumsum() - counts + skip) - np.arange(0, keys.size, keys.shape[1]))


def _count_all(test: np.ufunc, pieces: list[Array], column: Array) -> Array | int:
    return reduce(operator.add, [_count(_compare(test, keys, column)) for keys in pieces])


def _compare(test: np.ufunc, keys: Array, column: Array) -> Array:
    """Test each row against its own key."""
    if keys.shape[1] <= _LONGEST_PARTITIONED or len(keys) == 1:
        return np.asarray(test(keys, column))
    # For rows shorter than its buffer, numpy would first spell out the column, which triples the time.
    before = np.setbufsize(_LONGEST_PARTITIONED)
    try:
        return np.asarray(test(keys, column))
    finally:
        np.setbufsize(before)


def _count(mask: Array) -> Array | int:
    """The true elements in each row, summed in the narrowest type that holds them."""
    if len(mask) == 1:
        return int(np.count_nonzero(mask))
    ones, width = mask.view(np.uint8), mask.shape[1]
    # einsum has a third of sum's cost for each row, but adds in 8 bits.
    counts = np.einsum("ij->i", ones) if width < 256 else ones.sum(1, np.min_scalar_type(width))
    return np.asarray(counts, np.intp)
