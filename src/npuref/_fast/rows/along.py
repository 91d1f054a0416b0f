"""numpy's take_along_axis and put_along_axis, by flat positions, which are several times quicker.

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
_SHORT_ROW = 256


def take(x: Array, index: Array, axis: int) -> Array:
    if x.size <= 4 * index.size:  # a larger table is not worth its copy
        x = blocks.dense(x)
    if blocks.is_plain(x):
        return np.asarray(bits(x).take(_places(x.shape, index, axis), mode="wrap")).view(x.dtype)
    return np.take_along_axis(bits(x)[_corner(index, axis)], index, axis).view(x.dtype)


def put(x: Array, index: Array, values: Array, axis: int) -> None:
    """`x` is in C order. `values` may be longer than the index."""
    bits(x).reshape(-1)[_places(x.shape, index, axis)] = blocks.dense(
        bits(values)[tuple(map(slice, index.shape))]
    )


def inside(index: Array, length: int) -> Array | None:
    """As dense int64, unless a position is negative or past this length."""
    wide = blocks.dense(index).astype(np.int64, copy=False)
    return wide if bits(wide).max(initial=0) < length else None


def are_distinct(index: Array, length: int, axis: int) -> bool:
    """Whether no position comes twice along an axis of this length."""
    if length > _MARKS_FOR_A_POSITION * index.shape[axis]:
        return bool(np.diff(np.sort(index, axis), axis=axis).all())
    shape = list(index.shape)
    shape[axis] = length
    marks = np.zeros(shape, bool)
    marks.reshape(-1)[_places(marks.shape, index, axis)] = True
    return bool(np.count_nonzero(marks) == index.size)


def _corner(index: Array, axis: int) -> blocks.Block:
    return tuple(slice(None if each == axis % index.ndim else n) for each, n in enumerate(index.shape))


def _places(shape: Shape, index: Array, axis: int) -> Array:
    """In a tensor of this shape and C order."""
    axis %= len(shape)
    places, step = index.astype(np.intp, copy=False), math.prod(shape[axis + 1 :])
    if step > 1:
        places = places * step
    return places if index.size == index.shape[axis] else places + _starts(shape, index.shape, axis)


@lru_cache(maxsize=4)  # the blocks of a call have few shapes
def _starts(shape: Shape, index_shape: Shape, axis: int) -> Array:
    """Where the row of each element of an index starts."""
    grids = np.indices([1 if each == axis else n for each, n in enumerate(index_shape)], sparse=True)
    starts = np.asarray(sum(grid * math.prod(shape[each + 1 :]) for each, grid in enumerate(grids)))
    # numpy is slow to spread them along short rows.
    is_a_block = math.prod(index_shape) <= blocks.capacity(8)
    return (
        np.broadcast_to(starts, index_shape).copy() if is_a_block and index_shape[-1] < _SHORT_ROW else starts
    )
