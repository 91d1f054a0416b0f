"""A stable sort by integer keys along the last axis. numpy's own is slower, and far slower past 16 bits."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..._base.dtypes import Array, bits, nans_last
from .. import blocks
from ..floats import from_keys, keys_tell_all
from . import along

Keys = Callable[[Array], Array]

#: Only numpy 2 has vector code for sorting and partitioning on every CPU.
HAS_VECTOR_SORT = not np.__version__.startswith("1.")
# numpy's radix sort clears its 256 buckets for each row, which costs more than sorting a shorter row.
_SHORTEST_FOR_RADIX = 128
_DIGIT_BITS = 16


def stable_sort(x: Array, keys_of: Keys, start: int, stop: int, descending: bool) -> tuple[Array, Array]:
    """The elements at these places of a stable sort by their keys, and their int64 positions."""
    keys = ~keys_of(x) if descending else keys_of(x)
    length = keys.shape[-1]
    room = (length - 1).bit_length()
    lost_bits = max(8 * keys.itemsize + room - 63, 0)
    is_a_few = not lost_bits and 4 * (stop - start) < length
    if not HAS_VECTOR_SORT and length >= _SHORTEST_FOR_RADIX and (keys.itemsize <= 2 or not is_a_few):
        return _with_elements(x, _by_digits(keys)[..., start:stop])
    packed = _with_positions(keys >> lost_bits if lost_bits else keys, room)
    if is_a_few:
        packed.partition(stop - 1)
        packed = packed[..., :stop]
    if not (is_a_few and start == stop - 1):  # one place is settled by the partition
        _sort_in_place(packed)
    low_bits = (1 << room) - 1
    if lost_bits:  # the keys are now nearly in order, which makes numpy's stable sort quick
        return _with_elements(x, _sorted_again(packed & low_bits, keys)[..., start:stop])
    order = packed[..., start:stop]
    if is_a_few or keys_of is not nans_last or not keys_tell_all(x):
        return _with_elements(x, order & low_bits)
    values = np.empty(order.shape, x.dtype)
    positions = order if order.dtype == np.int64 else np.empty(order.shape, np.int64)

    def unpack(block: blocks.Block) -> None:
        found = (order[block] >> room).astype(keys.dtype)
        values[block] = from_keys(~found if descending else found, x.dtype)
        np.bitwise_and(order[block], low_bits, positions[block])

    blocks.each(unpack, blocks.split(order.shape, blocks.capacity(8)))
    return values, positions


def _with_elements(x: Array, order: Array) -> tuple[Array, Array]:
    positions = order.astype(np.int64, copy=False)
    return along.take(x, positions, -1), positions


def _with_positions(keys: Array, room: int) -> Array:
    """Each key carries its position in so many low bits, so that no two are equal."""
    packed: Array = np.empty(keys.shape, np.int32 if 8 * keys.itemsize + room < 32 else np.int64)

    def pack(block: blocks.Block) -> None:
        own, first = packed[block], block[-1].start
        own[...] = keys[block]
        own <<= room
        own |= np.arange(first, first + own.shape[-1], dtype=own.dtype)

    blocks.each(pack, blocks.split(keys.shape, blocks.capacity(8)))
    return packed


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
