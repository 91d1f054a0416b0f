"""Checking the answer of a sort, a top-k, a k-th value or an arg op. Nothing here sorts or selects.

Each check takes a call and `exact`. A false leaves it to the golden to say which elements are wrong, if any.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._base import dtypes
from .._base.dtypes import Array, bits, nans_first, nans_last
from .._base.tensors import as_rows
from .._fast import blocks
from .._fast.floats import candidates
from .._fast.rows import along, counting
from .._fast.rows.row_blocks import RowBlock, even_share, keys_of
from .parts import Call, Parts

# numpy finds the end of a shorter row no quicker than it compares each element.
_LONG_ROW = 256


class Order(NamedTuple):
    """Which elements an op takes first."""

    keys: Callable[[Array], Array]
    #: (keys, pivots) -> which are ahead. It is right for floats too, unless a pivot is a NaN.
    is_ahead: Callable[[Array, Array], Array]
    #: It finds the first one, if a NaN comes first.
    extreme: np.ufunc | None


LARGEST = Order(nans_last, lambda keys, pivots: ~(keys <= pivots), np.maximum)
SMALLEST = Order(nans_last, np.less, None)
NAN_OR_SMALLEST = Order(nans_first, lambda keys, pivots: ~(keys >= pivots), np.minimum)


def is_sorted(call: Call, exact: bool) -> bool:
    """The values are in order, and give `x` when put back. Long rows are read stretch by stretch instead."""
    dim, descending = call.attrs["dim"], call.attrs["descending"]

    def in_part(part: Call) -> bool:
        x, values, positions = map(np.atleast_1d, (*part.inputs, *part.outputs))
        if x.size > along.block_size(x):
            return _are_in_order(blocks.dense(x), values, positions, dim, descending, exact)
        x, values, found = blocks.dense(x), blocks.dense(values), along.inside(positions, x.shape[dim])
        return (
            found is not None
            and blocks.are_the_same(along.put_back(x, found, values, dim), x)
            and _rise(_keys(values), found if exact else None, dim % x.ndim, descending)
        )

    rows = _rows(call)
    together = 0 if rows.flags.c_contiguous else min(along.ROWS_TOGETHER * rows.shape[-1], blocks.capacity(2))
    return Parts(call).all(in_part, max(along.block_size(rows), together))


def is_the_top(call: Call, exact: bool) -> bool:
    """The values are in order, and all that sorts ahead of the last one is among them.

    A row has at least as many such elements as its values have. So it is enough that the totals agree.
    """
    k, dim, largest = call.attrs["k"], call.attrs["dim"], call.attrs["largest"]
    order = LARGEST if largest else SMALLEST

    def in_part(part: Call) -> bool:
        x, values, positions = map(np.atleast_1d, (*part.inputs, *part.outputs))
        if not _are_in_order(x, values, positions, dim, largest, exact):
            return False
        last, ends = values.take([-1], dim), positions.take([-1], dim).astype(np.intp) if exact else None
        among_values = values.size - last.size if exact else _count_ahead(order, values, last, None, dim)
        return _count_ahead(order, x, last, ends, dim) == among_values

    return Parts(call).all(in_part, _part_size(call, k))


def is_the_kth(call: Call, exact: bool) -> bool:
    x, dim, wanted = call.inputs[0], call.attrs["dim"], call.attrs["k"] - 1
    rows, values, positions = (
        as_rows(each, dim) if each.ndim == x.ndim else each[..., None] for each in (x, *call.outputs)
    )

    def in_block(block: blocks.Block) -> bool:
        row_block = counting.row_block(rows[block])
        if (found := along.inside(positions[block].reshape(-1), row_block.length)) is None:
            return False
        held = row_block.take(found)
        ahead, ties = _place(row_block, held, found if exact else None)
        is_held = bits(held) == bits(values[block]).reshape(-1)
        return bool((is_held & (ahead <= wanted) & (wanted < ahead + ties)).all())

    return blocks.every(in_block, blocks.split(rows.shape[:-1], counting.block_size(rows)))


def is_the_first(order: Order, call: Call, exact: bool) -> bool:
    """For an arg op: no element is ahead of the one at the position of its row."""
    dim = call.attrs["dim"]

    def in_part(part: Call) -> bool:
        x = np.atleast_1d(part.inputs[0])
        if (positions := along.inside(part.outputs[0], x.shape[dim])) is None:
            return False
        positions = positions.reshape([1 if axis == dim % x.ndim else n for axis, n in enumerate(x.shape)])
        held = along.take(x, positions, dim)
        if exact or min(x.shape[dim], x.shape[-1]) < _LONG_ROW:
            return not _count_ahead(order, x, held, positions if exact else None, dim)

        def in_block(block: blocks.Block) -> bool:
            assert order.extreme
            best = candidates(order.extreme, x[block], dim)
            return not order.is_ahead(order.keys(best), order.keys(_for_its_rows(held, block))).any()

        return blocks.every(in_block, blocks.split(x.shape, blocks.capacity(x.itemsize)))

    return Parts(call).all(in_part, _part_size(call, 1))


def _rows(call: Call) -> Array:
    return as_rows(call.inputs[0], call.attrs["dim"])


def _part_size(call: Call, answers_in_a_row: int) -> int:
    """Only the answers bound a part, since its rows are read block by block."""
    rows = _rows(call)
    most = blocks.capacity(16) // (answers_in_a_row + 3)
    return int(even_share(rows.size // rows.shape[-1], most) * rows.shape[-1])


def _for_its_rows(answers: Array, block: blocks.Block) -> Array:
    """From a tensor with one answer for each row, those for a block of the input."""
    return answers[tuple(cut if length > 1 else slice(None) for cut, length in zip(block, answers.shape))]


def _count_ahead(order: Order, x: Array, pivots: Array, ends: Array | None, dim: int) -> int:
    """How many elements are ahead of the pivot of their row. Ties before the positions `ends` count too."""
    is_quick = x.dtype.kind == "f" and x.itemsize > 2 and not dtypes.is_nan(pivots).any()
    as_keys = np.asarray if is_quick else order.keys
    pivot_keys = as_keys(pivots)

    def in_block(block: blocks.Block) -> int:
        keys, own = as_keys(x[block]), _for_its_rows(pivot_keys, block)
        is_ahead = order.is_ahead(keys, own)
        if ends is not None:
            positions: Array = np.indices(keys.shape, np.int32, sparse=True)[dim]
            is_ahead |= (keys == own) & (positions < _for_its_rows(ends, block) - block[dim].start)
        return int(np.count_nonzero(is_ahead))

    return sum(blocks.each(in_block, blocks.split(x.shape, blocks.capacity(max(4, x.itemsize)))))


def _are_in_order(x: Array, values: Array, positions: Array, dim: int, descending: bool, exact: bool) -> bool:
    """Whether distinct positions hold the values, and these are in order. With `exact`, ties are too."""
    axis = dim % x.ndim
    step = max(along.block_size(x) * values.shape[axis] // values.size, 1)
    unstable = []

    def in_stretch(start: int) -> bool:
        stretch = (slice(None),) * axis + (slice(start, start + step + 1),)  # it overlaps the next one
        if (found := along.inside(positions[stretch], x.shape[axis])) is None:
            return False
        keys = _keys(held := along.take(x, found, axis))
        if not _rise(keys, found, axis, descending):
            unstable.append(start)
            if exact or not _rise(keys, None, axis, descending):
                return False
        return blocks.are_the_same(held, values[stretch])

    # Only a tie can repeat a position, and not if the positions of ties rise.
    return blocks.every(in_stretch, range(0, values.shape[axis], step)) and (
        not unstable or along.are_distinct(positions, x.shape[axis], axis)
    )


def _keys(x: Array) -> Array:
    """They order as `nans_last` does. Most floats can be their own."""
    keys, nans = keys_of(x)
    return keys if nans is None else nans_last(x)


def _rise(keys: Array, positions: Array | None, axis: int, descending: bool) -> bool:
    """Whether the keys are in order, and so are the positions of ties, if they are given."""
    if _to_the_next(np.less if descending else np.greater, keys, axis).any():
        return False
    if positions is None or not (ties := _to_the_next(np.equal, keys, axis)).any():
        return True
    return not (ties & _to_the_next(np.greater_equal, positions, axis)).any()


def _to_the_next(comparison: np.ufunc, x: Array, axis: int) -> Array:
    """Each element against the next along an axis, and false for the last. Flat views suit short rows."""
    flat, step, mask = x.reshape(-1), math.prod(x.shape[axis + 1 :]), np.empty(x.shape, bool)
    comparison(flat[:-step], flat[step:], out=mask.reshape(-1)[:-step])
    mask.swapaxes(0, axis)[-1] = False
    return mask


def _place(rows: RowBlock, values: Array, positions: Array | None) -> tuple[Array, Array | int]:
    """How many elements sort ahead of each value, and how many tie with it. `positions` break the ties."""
    with_nans, ties, counted_nans = counting.around(rows, values)
    nans = 0 if counted_nans is None else counted_nans
    ahead = np.where(dtypes.is_nan(values), rows.length - nans, with_nans.astype(np.intp) - nans)
    if positions is None:
        return ahead, ties
    return ahead + (counting.around(rows, values, positions).ahead - with_nans), 1
