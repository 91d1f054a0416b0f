"""Checking the answer of a sort, a top-k, a k-th value or an arg op. Nothing here sorts or selects.

Each check takes a call and `exact`. A false leaves it to the golden to say which elements are wrong, if any.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from .._base import dtypes
from .._base.dtypes import Array, Shape, bits
from .._base.tensors import as_rows
from .._fast import blocks
from .._fast.floats import candidates, compare
from .._fast.rows import along, counting
from .._fast.rows.row_blocks import RowBlock, keys_of
from .parts import Call, Parts

_ROWS_TOGETHER = 16
# numpy finds the ends of a shorter one no quicker than it compares each element.
_LONG_ROW = 256
# Picking out a tie costs as much as marking this many positions.
_FEW_TIES = 64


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
    rows = _rows(call)
    together = 0 if rows.flags.c_contiguous else min(_ROWS_TOGETHER * rows.shape[-1], blocks.capacity(2))
    return Parts(call).all(in_part, max(along.block_size(rows), together))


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


def is_the_extreme(extreme: np.ufunc, call: Call, exact: bool) -> bool:
    """The first of several ties, which `exact` demands, is left to the golden."""
    elements = blocks.capacity(32) * _rows(call).shape[-1]
    return not exact and Parts(call).all(partial(_has_no_better, extreme), elements)


def _has_no_better(extreme: np.ufunc, part: Call) -> bool:
    """No element is better than the one at the position of its row, or that one is a NaN."""
    x, dim = np.atleast_1d(part.inputs[0]), part.attrs["dim"]
    if (positions := along.inside(part.outputs[0], x.shape[dim])) is None:
        return False
    shape = list(x.shape)
    shape[dim] = 1
    held, is_long = along.take(x, positions.reshape(shape), dim), min(x.shape[dim], x.shape[-1]) >= _LONG_ROW
    not_better = np.less_equal if extreme is np.maximum else np.greater_equal

    def in_block(block: blocks.Block) -> bool:
        best = held[tuple(cut if length > 1 else slice(None) for cut, length in zip(block, shape))]
        is_right = compare(not_better, candidates(extreme, x[block], dim) if is_long else x[block], best)
        return bool(is_right.all() or (is_right | dtypes.is_nan(best)).all())

    return blocks.every(in_block, blocks.split(x.shape, blocks.capacity(x.itemsize if is_long else 4)))


def _rows(call: Call) -> Array:
    return as_rows(call.inputs[0], call.attrs["dim"])


def _in_all_blocks(is_right: Callable[..., bool], call: Call, rows_in_a_block: int) -> bool:
    """`is_right` gets some rows of the input and of each output."""
    x, dim = call.inputs[0], call.attrs["dim"]
    tensors = [as_rows(each, dim) if each.ndim == x.ndim else each[..., None] for each in (x, *call.outputs)]
    parts = blocks.split(tensors[0].shape[:-1], rows_in_a_block)
    return blocks.every(lambda block: is_right(*(each[block] for each in tensors)), parts)


def _are_in_order(x: Array, values: Array, positions: Array, dim: int, descending: bool, exact: bool) -> bool:
    """Whether distinct positions hold the values, and these are in order. With `exact`, ties are too."""
    axis = dim % x.ndim
    step = max(along.block_size(x) * values.shape[axis] // values.size, 1)
    ties, are_stable = np.zeros(values.shape, bool), []

    def in_stretch(start: int) -> bool:
        own, with_the_next = ((slice(None),) * axis + (slice(start, start + n),) for n in (step, step + 1))
        if (found := along.inside(positions[with_the_next], x.shape[axis])) is None:
            return False
        held = along.take(x, found, axis)
        if not blocks.are_the_same(held, values[with_the_next]):
            return False
        keys, nans = keys_of(held)
        keys = keys if nans is None else nans_last(held)
        if (tied := _to_the_next(np.equal, keys, axis)).any():
            ties[own] = tied[(slice(None),) * axis + (slice(step),)]
            are_stable.append(not (tied & _to_the_next(np.greater_equal, found, axis)).any())
        return not _to_the_next(np.less if descending else np.greater, keys, axis).any()

    if not blocks.every(in_stretch, range(0, values.shape[axis], step)):
        return False
    # Only a tie can repeat a position, and not if the positions of ties rise.
    return all(are_stable) or (not exact and _ties_are_distinct(x.shape, positions, ties, axis))


def _ties_are_distinct(shape: Shape, positions: Array, ties: Array, axis: int) -> bool:
    """`ties` says which elements equal the next one. If they are few, the others need no look."""
    if _FEW_TIES * np.count_nonzero(ties) > ties.size:
        return along.are_distinct(positions, shape[axis], axis)
    first = np.flatnonzero(ties)
    at = list(np.unravel_index(np.union1d(first, first + math.prod(ties.shape[axis + 1 :])), ties.shape))
    at[axis] = positions[tuple(at)].astype(np.intp)
    return along.are_distinct(np.ravel_multi_index(at, shape), math.prod(shape), 0)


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
