"""Checking the answer of a sort, a top-k, a k-th value or an arg op. Nothing here sorts or selects.

Each check takes a call and `exact`. A false leaves it to the golden to say which elements are wrong, if any.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from enum import IntEnum
from functools import partial

import numpy as np

from .._base import dtypes
from .._base.dtypes import Array, bits
from .._base.tensors import as_rows
from .._fast import blocks
from .._fast.floats import compare
from .._fast.rows import along, counting
from .._fast.rows.row_blocks import RowBlock, keys_of
from .parts import Call, Parts

_ROWS_TOGETHER = 16


class _Order(IntEnum):
    WRONG, SORTED, STABLE = range(3)


def nans_last(x: Array) -> Array:
    """Integers that order as `x` does, with both zeros at 0 and every NaN at the top."""
    keys, nans = dtypes.order_keys(bits(x) if x.dtype.kind == "b" else x)
    return keys if nans is None else np.where(nans, np.iinfo(keys.dtype).max, keys)


def is_sorted(call: Call, exact: bool) -> bool:
    dim = call.attrs["dim"]

    def in_part(part: Call) -> bool:
        x, values, positions = map(np.atleast_1d, (*part.inputs, *part.outputs))
        return _are_in_order(blocks.dense(x), values, positions, dim, call.attrs["descending"], exact)

    # Rows that run down the columns of memory are read quickly only if several go together.
    together = min(_ROWS_TOGETHER * _rows(call).shape[-1], blocks.capacity(2))
    return Parts(call).all(in_part, max(blocks.capacity(16), together))


def is_the_top(call: Call, exact: bool) -> bool:
    """The values are in order, and all that sorts ahead of the last one is among them."""
    k, largest = call.attrs["k"], call.attrs["largest"]

    def in_block(rows: Array, values: Array, positions: Array) -> bool:
        if not _are_in_order(rows, values, positions, -1, largest, exact):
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
        if (found := along.inside(positions.reshape(-1), row_block.length)) is None:
            return False
        ahead, ties = _place(row_block, found, False, exact)
        is_held = bits(row_block.take(found)) == bits(values).reshape(-1)
        return bool((is_held & (ahead <= wanted) & (wanted < ahead + ties)).all())

    return _in_all_blocks(in_block, call, counting.block_size(_rows(call)))


def is_the_extreme(not_better: np.ufunc, call: Call, exact: bool) -> bool:
    """The first of several ties, which `exact` demands, is left to the golden."""
    elements = blocks.capacity(32) * _rows(call).shape[-1]
    return not exact and Parts(call).all(partial(_has_no_better, not_better), elements)


def _has_no_better(not_better: np.ufunc, part: Call) -> bool:
    """No element is better than the one at the position of its row, or that one is a NaN."""
    x, dim = np.atleast_1d(part.inputs[0]), part.attrs["dim"]
    if (positions := along.inside(part.outputs[0], x.shape[dim])) is None:
        return False
    shape = list(x.shape)
    shape[dim] = 1
    held = along.take(x, positions.reshape(shape), dim)

    def in_block(block: blocks.Block) -> bool:
        best = held[tuple(cut if length > 1 else slice(None) for cut, length in zip(block, shape))]
        is_right = compare(not_better, x[block], best)
        return bool(is_right.all() or (is_right | dtypes.is_nan(best)).all())

    return all(blocks.each(in_block, blocks.split(x.shape, blocks.capacity(4))))


def _rows(call: Call) -> Array:
    return as_rows(call.inputs[0], call.attrs["dim"])


def _in_all_blocks(is_right: Callable[..., bool], call: Call, rows_in_a_block: int) -> bool:
    """`is_right` gets some rows of the input and of each output."""
    x, dim = call.inputs[0], call.attrs["dim"]
    tensors = [as_rows(each, dim) if each.ndim == x.ndim else each[..., None] for each in (x, *call.outputs)]
    parts = blocks.split(tensors[0].shape[:-1], rows_in_a_block)
    return all(blocks.each(lambda block: is_right(*(each[block] for each in tensors)), parts))


def _are_in_order(x: Array, values: Array, positions: Array, dim: int, descending: bool, exact: bool) -> bool:
    """Whether distinct positions hold the values, and these are in order. With `exact`, ties are too."""
    axis = dim % x.ndim
    step = max(blocks.capacity(16) * values.shape[axis] // values.size, 1)

    def order_from(start: int) -> _Order:
        stretch = (slice(None),) * axis + (slice(start, start + step + 1),)  # it overlaps the next one
        return _order_of(x, values[stretch], positions[stretch], axis, descending)

    worst = min(blocks.each(order_from, range(0, values.shape[axis], step)))
    # Only a tie can repeat a position, and not if the positions of ties rise.
    if worst is _Order.SORTED and not exact:
        return along.are_distinct(positions, x.shape[axis], axis)
    return worst is _Order.STABLE


def _order_of(x: Array, values: Array, positions: Array, axis: int, descending: bool) -> _Order:
    if (found := along.inside(positions, x.shape[axis])) is None:
        return _Order.WRONG
    held = along.take(x, found, axis)
    if not blocks.are_the_same(held, values):
        return _Order.WRONG
    keys, nans = keys_of(held)
    keys = keys if nans is None else nans_last(held)
    if _to_the_next(np.less if descending else np.greater, keys, axis).any():
        return _Order.WRONG
    ties = _to_the_next(np.equal, keys, axis)
    is_stable = not ties.any() or not (ties & _to_the_next(np.greater_equal, found, axis)).any()
    return _Order.STABLE if is_stable else _Order.SORTED


def _to_the_next(comparison: np.ufunc, x: Array, axis: int) -> Array:
    """Each element against the next along an axis, and false for the last. Flat views suit short rows."""
    flat, step, mask = x.reshape(-1), math.prod(x.shape[axis + 1 :]), np.empty(x.shape, bool)
    comparison(flat[:-step], flat[step:], out=mask.reshape(-1)[:-step])
    mask.swapaxes(0, axis)[-1] = False
    return mask


def _place(rows: RowBlock, positions: Array, descending: bool, stable: bool) -> tuple[Array, Array | int]:
    """How many elements sort ahead of the one at each position, and how many tie with it."""
    values = rows.take(positions)
    with_nans, ties, counted_nans = counting.around(rows, values)
    nans, is_nan = 0 if counted_nans is None else counted_nans, dtypes.is_nan(values)
    below = with_nans.astype(np.intp) - nans
    if descending:
        ahead = np.where(is_nan, 0, rows.length - below - ties)
    else:
        ahead = np.where(is_nan, rows.length - nans, below)
    if stable:
        return ahead + (counting.around(rows, values, positions).ahead - with_nans), 1
    return ahead, ties
