"""Checking the answer of a sort, a top-k, a k-th value or an arg op. Nothing here sorts or selects.

Each check takes a call and `exact`. A false leaves it to the golden to say which elements are wrong, if any.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._base import dtypes
from .._base.dtypes import Array, bits
from .._base.tensors import as_rows
from .._fast import blocks
from .._fast.rows import along, counting
from .._fast.rows.row_blocks import RowBlock
from .parts import Call


def nans_last(x: Array) -> Array:
    """Integers that order as `x` does, with both zeros at 0 and every NaN at the top."""
    keys, nans = dtypes.order_keys(bits(x) if x.dtype.kind == "b" else x)
    return keys if nans is None else np.where(nans, np.iinfo(keys.dtype).max, keys)


def dense_rows(x: Array, dim: int) -> Array:
    return blocks.dense(as_rows(x, dim))


def is_sorted(call: Call, exact: bool) -> bool:
    def in_block(rows: Array, values: Array, positions: Array) -> bool:
        return _are_in_order(rows, values, positions, call.attrs["descending"], exact)

    return _in_all_blocks(in_block, call, max(blocks.capacity(16) // _rows(call).shape[-1], 1))


def is_the_top(call: Call, exact: bool) -> bool:
    """The values are in order, and all that sorts ahead of the last one is among them."""
    k, largest = call.attrs["k"], call.attrs["largest"]

    def in_block(rows: Array, values: Array, positions: Array) -> bool:
        if not _are_in_order(rows, values, positions, largest, exact):
            return False
        last = positions[..., -1].reshape(-1).astype(np.intp)
        ahead, _ = _place(counting.row_block(rows), last, largest, exact)
        keys = nans_last(values).reshape(-1, k)
        return bool((ahead == (k - 1 if exact else counting.count(keys != keys[:, -1:]))).all())

    return _in_all_blocks(
        in_block, call, min(counting.block_size(_rows(call)), max(blocks.capacity(16) // k, 1))
    )


def is_the_kth(call: Call, exact: bool) -> bool:
    def in_block(rows: Array, values: Array, positions: Array) -> bool:
        row_block, wanted = counting.row_block(rows), call.attrs["k"] - 1
        if (found := _inside(positions.reshape(-1), row_block.length)) is None:
            return False
        ahead, ties = _place(row_block, found, False, exact)
        is_held = bits(row_block.take(found)) == bits(values).reshape(-1)
        return bool((is_held & (ahead <= wanted) & (wanted < ahead + ties)).all())

    return _in_all_blocks(in_block, call, counting.block_size(_rows(call)))


def is_the_extreme(largest: bool, call: Call, exact: bool) -> bool:
    def in_block(rows: Array, positions: Array) -> bool:
        row_block = counting.row_block(rows)
        if (found := _inside(positions.reshape(-1), row_block.length)) is None:
            return False
        # A NaN wins, and so comes first in both directions.
        return not _place(row_block, found, largest, exact, nans_first=True)[0].any()

    return _in_all_blocks(in_block, call, counting.block_size(_rows(call)))


def _rows(call: Call) -> Array:
    return as_rows(call.inputs[0], call.attrs["dim"])


def _in_all_blocks(is_right: Callable[..., bool], call: Call, rows_in_a_block: int) -> bool:
    """`is_right` gets some rows of the input and of each output."""
    x, dim = call.inputs[0], call.attrs["dim"]
    tensors = [as_rows(each, dim) if each.ndim == x.ndim else each[..., None] for each in (x, *call.outputs)]
    parts = blocks.split(tensors[0].shape[:-1], rows_in_a_block)
    return all(blocks.each(lambda block: is_right(*(each[block] for each in tensors)), parts))


def _inside(positions: Array, length: int) -> Array | None:
    """As int64, unless one lies outside its row."""
    wide = blocks.dense(positions).astype(np.int64, copy=False)
    return wide if bits(wide).max() < length else None


def _are_in_order(rows: Array, values: Array, positions: Array, descending: bool, exact: bool) -> bool:
    """Whether distinct positions hold the values, and these are in order. With `exact`, ties are too."""
    if (found := _inside(positions, rows.shape[-1])) is None:
        return False
    held = along.take(rows, found, -1)
    if (bits(held) != bits(blocks.dense(values))).any():
        return False
    keys = nans_last(held).reshape(-1)
    if _in_any_row(keys[:-1] < keys[1:] if descending else keys[:-1] > keys[1:], found.shape[-1]):
        return False
    # Only a tie can repeat a position, and not if the positions of ties rise.
    flat = found.reshape(-1)
    is_stable = not _in_any_row((keys[:-1] == keys[1:]) & (flat[:-1] >= flat[1:]), found.shape[-1])
    return is_stable or (not exact and along.are_distinct(found, rows.shape[-1]))


def _in_any_row(neighbours: Array, length: int) -> bool:
    """For a flat mask of each element and the next, in which the pairs that span two rows do not count."""
    neighbours[length - 1 :: length] = False
    return bool(neighbours.any())


def _place(
    rows: RowBlock, positions: Array, descending: bool, stable: bool, nans_first: bool = False
) -> tuple[Array, Array | int]:
    """How many elements sort ahead of the one at each position, and how many tie with it."""
    values = rows.take(positions)
    with_nans, ties, counted_nans = counting.around(rows, values)
    nans, is_nan = 0 if counted_nans is None else counted_nans, dtypes.is_nan(values)
    below = with_nans.astype(np.intp) - nans
    if descending:
        ahead = np.where(is_nan, 0, rows.length - below - ties)
    else:
        ahead = with_nans.astype(np.intp) if nans_first else np.where(is_nan, rows.length - nans, below)
    if stable:
        return ahead + (counting.around(rows, values, positions).ahead - with_nans), 1
    return ahead, ties
