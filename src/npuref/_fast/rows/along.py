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
#: Rows that run down the columns of memory are read quickly only if so many go together.
ROWS_TOGETHER = 16


def block_size(x: Array) -> int:
    """Elements in a part. Each needs an int64 place, and a few copies of itself."""
    return blocks.capacity(max(8, 2 * x.itemsize))


def take(x: Array, index: Array, axis: int) -> Array:
    if x.size <= 4 * index.size:  # a larger table is not worth its copy
        x = blocks.dense(x)
    if not blocks.is_plain(x):
        return np.take_along_axis(bits(x)[_corner(index, axis)], index, axis).view(x.dtype)
    out = np.empty(index.shape, x.dtype)
    places = _places(x.shape, index, axis)
    # The default mode would buffer `out`.
    blocks.map_elements(lambda block, to: bits(x).take(block, None, to, "wrap"), places, bits(out), scratch=8)
    return out


def put(x: Array, index: Array, values: Array, axis: int) -> None:
    """`x` is in C order. `values` may be longer than the index."""
    used = blocks.dense(bits(values)[tuple(map(slice, index.shape))])
    bits(x).reshape(-1)[_places(x.shape, index, axis)] = used


def put_back(x: Array, index: Array, values: Array, axis: int) -> Array:
    """The bits of `values` at the places of the index, and the opposite bits of `x` elsewhere.

    As many elements equal those of `x` as the index has only if its places are distinct and hold the values.
    """
    result = np.invert(bits(x), order="C")
    put(result, index, values, axis)
    return np.asarray(result)


def inside(index: Array, length: int) -> Array | None:
    """As dense int64, unless a position is negative or past this length."""
    wide = blocks.dense(index).astype(np.int64, copy=False)
    return wide if bits(wide).max(initial=0) < length else None


def are_distinct(index: Array, length: int, axis: int) -> bool:
    """Whether no position comes twice along an axis of this length."""
    if not suits_marks(length, index.shape[axis]):
        return bool(np.diff(np.sort(index, axis), axis=axis).all())
    shape = list(index.shape)
    shape[axis] = length
    marks = np.zeros(shape, bool)
    marks.reshape(-1)[_places(marks.shape, index, axis)] = True
    return bool(np.count_nonzero(marks) == index.size)


def suits_marks(length: int, positions: int) -> bool:
    return length <= _MARKS_FOR_A_POSITION * positions


def _corner(index: Array, axis: int) -> blocks.Block:
    return tuple(slice(None if each == axis % index.ndim else n) for each, n in enumerate(index.shape))


def _places(shape: Shape, index: Array, axis: int) -> Array:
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
