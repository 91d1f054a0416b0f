"""Finding the stable lower median of each row, without sorting whole rows.

Rows become integer keys. The shortest rows rank every element, short ones are partitioned, and long ones
close in on the median's key by counting. A key becomes a position by counting off its ties.
"""

from __future__ import annotations

import time
import timeit
from collections.abc import Callable
from functools import cache

import numpy as np

from .._base.dtypes import Array, order_keys
from . import blocks, counting

# Ranking costs n / 2 comparisons an element, but spares numpy's fixed cost for each row.
_LONGEST_RANKED = 24
# Rows that fit the vector registers, in bytes. np.partition is as quick on these as anything.
_SHORT_ROW = 2048
# Up to this many elements the number of numpy calls decides, and partitioning makes the fewest.
_SMALL = 1 << 14
# The longest row whose positions are packed below its keys: a power of two, and at least _SMALL.
_PACKED_POSITIONS = 1 << 14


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
        keys, nans = order_keys(table if length <= width else blocks.dense(table[:, start : start + width]))
        pieces.append(keys)
        if nans is not None and first_nans is None:
            first_nans = np.where(nans.any(axis=1), start + nans.argmax(axis=1), -1)
    if length <= width and _suits_partition(keys):
        positions = _by_partition(keys, middle)
    else:
        positions = counting.locate(pieces, counting.median_keys(table, pieces, middle), middle)
    if first_nans is not None:
        positions = np.where(first_nans < 0, positions, first_nans)
    if len(table) == 1:
        return table[0][positions], positions
    return table.take(np.arange(0, table.size, length) + positions), positions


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


def _suits_partition(keys: Array) -> bool:
    if keys.size <= _SMALL or keys.shape[1] * max(keys.itemsize, 4) <= _SHORT_ROW:
        return True
    if not _partition_is_quick():
        return False
    if keys.itemsize < 4:
        return bool(keys.shape[1] <= _PACKED_POSITIONS)
    # Without positions to tell keys apart, one that fills much of a row stalls np.partition.
    ties = keys[:, :64] == keys[:, -64:]
    return bool(np.count_nonzero(ties) * 25 < ties.size)


def _by_partition(keys: Array, middle: int) -> Array:
    """Positions, from np.partition. Where a key leaves room, its position rides along in the low bits."""
    if keys.itemsize == 8 or (keys.itemsize == 4 and not 1 < len(keys) <= _SMALL // keys.shape[1]):
        copy = keys.copy()
        copy.partition(middle)
        return counting.locate([keys], copy[:, middle, None], middle)
    packed: Array = keys.astype(np.int64 if keys.itemsize == 4 else np.int32)
    packed *= _PACKED_POSITIONS
    packed += np.arange(keys.shape[1], dtype=packed.dtype)
    packed.partition(middle)
    return packed[:, middle] & (_PACKED_POSITIONS - 1)


@cache
def _partition_is_quick() -> bool:
    """Whether np.partition beats counting on long rows here. Either way the result is the same.

    It does where numpy has vector code for it that suits the CPU. It takes five times as long on numpy 1.23
    and on AMD's Zen 4, and no version number or CPU flag tells these apart, so it is timed, once.
    """
    keys = (np.arange(1 << 15, dtype=np.uint32) ** 3 * np.uint32(2654435761)).view(np.int32)

    def seconds(work: Callable[[], object]) -> float:
        # Thread time leaves out the waits for other threads.
        return min(timeit.repeat(work, timer=time.thread_time, repeat=5, number=1))

    return seconds(lambda: np.partition(keys, len(keys) // 2)) < 25 * seconds(lambda: keys < 0)
