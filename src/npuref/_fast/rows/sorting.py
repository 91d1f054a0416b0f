"""A stable sort of integer keys along the last axis. numpy's own is quick only up to 16 bits."""

from __future__ import annotations

import numpy as np

from ..._base.dtypes import Array, bits
from .. import blocks
from . import along

#: Only numpy 2 has vector code for sorting and partitioning on every CPU.
HAS_VECTOR_SORT = not np.__version__.startswith("1.")
# numpy's radix sort clears its 256 buckets for each row, which costs more than sorting a shorter row.
_SHORTEST_FOR_RADIX = 128
_DIGIT_BITS = 16


def stable_order(keys: Array, start: int, stop: int) -> Array:
    """`np.argsort(keys, kind="stable")[..., start:stop]`, as int32 or int64."""
    length = keys.shape[-1]
    room = (length - 1).bit_length()
    lost_bits = max(8 * keys.itemsize + room - 63, 0)
    is_a_few = not lost_bits and 4 * (stop - start) < length
    suits_radix = length >= _SHORTEST_FOR_RADIX and (keys.itemsize <= 2 or not HAS_VECTOR_SORT)
    if suits_radix and not (is_a_few and (HAS_VECTOR_SORT or keys.itemsize > 2)):
        return _by_digits(keys)[..., start:stop]
    # Each key carries its position in its low bits, so no two are equal.
    wide = np.int32 if 8 * keys.itemsize + room < 32 else np.int64
    packed: Array = (keys >> lost_bits if lost_bits else keys).astype(wide)
    packed <<= room
    packed |= np.arange(length, dtype=wide)
    if is_a_few:
        packed.partition(stop - 1)
        packed = packed[..., :stop]
    if not (is_a_few and start == stop - 1):  # one place is settled by the partition
        _sort_in_place(packed)
    if lost_bits:  # the keys are now nearly in order, which makes numpy's stable sort quick
        return _sorted_again(packed & ((1 << room) - 1), keys)[..., start:stop]
    return np.asarray(packed[..., start:stop] & ((1 << room) - 1))


def _sort_in_place(rows: Array) -> None:
    """Long rows are first parted into lower and upper halves, so that each thread has a piece to sort."""
    pieces = [rows]
    while pieces[0].shape[-1] > blocks.capacity(8) and len(pieces) < blocks.thread_count():
        pieces = [half for halves in blocks.each(_halves, pieces) for half in halves]
    blocks.each(np.ndarray.sort, pieces)


def _halves(rows: Array) -> tuple[Array, Array]:
    middle = rows.shape[-1] // 2
    rows.partition(middle)
    return rows[..., :middle], rows[..., middle:]


def _by_digits(keys: Array) -> Array:
    """By each 16 bits in turn, from the lowest."""
    if keys.itemsize <= 2:
        return keys.argsort(kind="stable")
    order = keys.astype(np.uint16).argsort(kind="stable")
    for shift in range(_DIGIT_BITS, 8 * keys.itemsize, _DIGIT_BITS):
        has_the_sign = keys.dtype.kind == "i" and shift + _DIGIT_BITS == 8 * keys.itemsize
        order = _sorted_again(order, (bits(keys) >> shift).astype(np.int16 if has_the_sign else np.uint16))
    return order


def _sorted_again(order: Array, keys: Array) -> Array:
    return along.take(order, along.take(keys, order, -1).argsort(kind="stable"), -1)
