"""Finding a row's median by comparing and counting, which numpy vectorises on every machine.

Rows come as pieces: tables of integer keys that lie side by side. Only a lone row has more than one.
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from .._base.dtypes import Array, order_keys
from . import blocks

_BISECTIONS = 4
_SHORT_BUFFER = 256


@lru_cache(maxsize=8)
def _sample_plan(length: int) -> tuple[Array, Array]:
    """Where to sample a row, and which places of the sorted sample serve as fences."""
    # About a sixth of a short row, then the 256 that numpy sorts quickest, then a 256th of a long row.
    size = max(4, min(1 << (length // 8).bit_length(), 256), min(length // 256, 1 << 16))
    # Golden-ratio steps fall in with no period that the data may have.
    places = np.sort(np.arange(size) * 0.6180339887498949 % 1 * length).astype(np.intp)
    # A row's median is typically sqrt(size) / 2 places from its sample's. The fences stand close together
    # there, and thin out to five times that distance.
    even = np.linspace(-1, 1, 2**_BISECTIONS + 1)
    fences = size / 2 + (1.6 * even + 2.2 * even**5) * math.sqrt(size)
    fences[0], fences[-1] = 0, size
    return places, fences.astype(np.intp).clip(0, size - 1)


def median_keys(table: Array, pieces: list[Array], middle: int) -> Array:
    """Each row's median key, as a column: bisect a sample, then sort the few keys between two fences."""
    count, dtype = len(table), pieces[0].dtype
    places, fences = _sample_plan(table.shape[1])
    picked = table.take(places, axis=1) if blocks.is_plain(table) else table[:, places]
    sortable = np.dtype(np.int16) if dtype.itemsize == 1 else dtype  # 8 bits have no vector sort
    sample = order_keys(picked)[0].astype(sortable, "C")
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
    # A rank past a row's own keys means the highest key, so every row ends with at least one of those.
    width = int(lengths.max()) + 1
    padded = np.full((count, width), np.iinfo(dtype).max, sortable)
    row_starts = np.arange(0, padded.size, width)
    padded.ravel()[np.arange(kept.size) + np.repeat(row_starts - lengths.cumsum() + lengths, lengths)] = kept
    padded.sort()
    found = padded.take(row_starts[:, None] + rank.clip(0, width - 1))
    return np.where(rank < 0, low, found.astype(dtype))


def locate(pieces: list[Array], medians: Array, middle: int) -> Array:
    """Positions, from keys: a stable sort puts the smaller keys first, and then the ties in their order."""
    skip = middle - _count_all(np.less, pieces, medians)
    if len(medians) > 1:
        ties = _compare(np.equal, pieces[0], medians)
        counts = _count(ties)
        places = ties.ravel().nonzero()[0].take(counts.cumsum() - counts + skip)
        return np.asarray(places - np.arange(0, ties.size, ties.shape[1]))
    start = 0
    for keys in pieces:
        ties = keys[0] == medians[0]
        if keys is pieces[-1] or skip < (passed := int(np.count_nonzero(ties))):
            break
        skip, start = skip - passed, start + keys.size
    return np.array([start + ties.nonzero()[0][skip]])


def _count_all(test: np.ufunc, pieces: list[Array], column: Array) -> Array | int:
    if len(column) == 1:
        return sum([int(np.count_nonzero(test(keys[0], column[0]))) for keys in pieces])
    return _count(_compare(test, pieces[0], column))


def _compare(test: np.ufunc, keys: Array, column: Array) -> Array:
    """Test each row against its own key."""
    if keys.shape[1] <= _SHORT_BUFFER:
        return np.asarray(test(keys, column))
    # For rows shorter than its buffer, numpy would first spell out the column, which triples the time.
    before = np.setbufsize(_SHORT_BUFFER)
    try:
        return np.asarray(test(keys, column))
    finally:
        np.setbufsize(before)


def _count(mask: Array) -> Array:
    """The true elements in each row, summed in the narrowest type that holds them."""
    ones, width = mask.view(np.uint8), mask.shape[1]
    # einsum has a third of sum's cost for each row, but adds in 8 bits.
    counts = np.einsum("ij->i", ones) if width < 256 else ones.sum(1, np.min_scalar_type(width))
    return np.asarray(counts, np.intp)
