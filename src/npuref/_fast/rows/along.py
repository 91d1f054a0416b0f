"""numpy's take_along_axis and put_along_axis, by flat places, which are several times quicker.

An index holds positions from 0 up, all within their axis. On its other axes it may be shorter than `x`.
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np

from ..._base.dtypes import Array, Shape, bits
from .. import blocks

# Sorting a position costs as much as clearing and counting this many marks.
_MARKS_FOR_A_POSITION = 64


def block_size(x: Array) -> int:
    """Elements in a part whose places, and a few copies of whose elements, make a few blocks."""
    return blocks.capacity(max(8, 2 * x.itemsize))


def take(x: Array, index: Array, axis: int) -> Array:
    if x.size <= 4 * index.size:  # a larger table is not worth its copy
        x = blocks.dense(x)
    if blocks.is_plain(x):
        return take_flat(x, places(x.shape, index, axis))
    return np.take_along_axis(bits(x)[_corner(index, axis)], index, axis).view(x.dtype)


def take_flat(x: Array, flat_places: Array) -> Array:
    out = np.empty(flat_places.shape, x.dtype)
    # The default mode would buffer `out`.
    blocks.map_elements(lambda block, to: bits(x).take(block, None, to, "wrap"), flat_places, bits(out), 8)
    return out


def put(x: Array, index: Array, values: Array, axis: int) -> None:
    """`x` is in C order. `values` may be longer than the index."""
    bits(x).reshape(-1)[places(x.shape, index, axis)] = cut_to(index, bits(values))


def cut_to(index: Array, values: Array) -> Array:
    """The values that an index has a position for."""
    return blocks.dense(values[tuple(map(slice, index.shape))])


def inside(index: Array, length: int) -> Array | None:
    """As dense int64, unless a position is negative or past this length."""
    wide = blocks.dense(index).astype(np.int64, copy=False)
    return wide if bits(wide).max(initial=0) < length else None


def are_distinct(index: Array, length: int, axis: int) -> bool:
    """Whether no position comes twice along an axis of this length."""
    if not suits_marks(length, index.shape[axis]):
        return bool(np.diff(np.sort(index, axis), axis=axis).all())
    if index.shape[axis] == length <= 64:
        # So many powers of two add up to a number with that many bits set only if they all differ.
        powers = np.left_shift(np.uint64(1), bits(index.astype(np.int64, copy=False)))
        return bool((np.einsum("...i->...", powers.swapaxes(axis, -1)) == np.uint64(2**length - 1)).all())
    shape = list(index.shape)
    shape[axis] = length
    return bool(np.count_nonzero(marked(tuple(shape), places(tuple(shape), index, axis))) == index.size)


def suits_marks(length: int, positions: int) -> bool:
    return length <= _MARKS_FOR_A_POSITION * positions


def marked(shape: Shape, flat_places: Array) -> Array:
    """A mask that is true at these places."""
    marks = np.zeros(shape, bool)
    marks.reshape(-1)[flat_places] = True
    return marks


def _corner(index: Array, axis: int) -> blocks.Block:
    return tuple(slice(None if each == axis % index.ndim else n) for each, n in enumerate(index.shape))


def places(shape: Shape, index: Array, axis: int) -> Array:
    """Where an index points in a tensor of this shape and C order."""
    axis %= len(shape)
    found, step = index.astype(np.intp, copy=False), math.prod(shape[axis + 1 :])
    if step > 1:
        found = found * step
    if index.size == index.shape[axis]:
        return found
    return np.asarray(np.add(found, _starts(shape, index.shape, axis), out=found if step > 1 else None))


@lru_cache(maxsize=4)  # the blocks of a call have few shapes
def _starts(shape: Shape, index_shape: Shape, axis: int) -> Array:
    """Where the row of each element of an index starts."""
    grids = np.indices([1 if each == axis else n for each, n in enumerate(index_shape)], sparse=True)
    starts = np.asarray(sum(grid * math.prod(shape[each + 1 :]) for each, grid in enumerate(grids)))
    # numpy would spread them again for each block, which takes as long as adding them.
    is_a_block = math.prod(index_shape) <= blocks.capacity(8)
    return np.broadcast_to(starts, index_shape).copy() if is_a_block else starts
