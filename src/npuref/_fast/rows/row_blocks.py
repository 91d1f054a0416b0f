"""A block of rows with their keys, laid out so that numpy works on it in long runs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array
from .. import blocks

# Shorter rows become columns quickest in one copy, and longer ones strip by strip.
_TURNED_AT_ONCE = 128
# Threads queue for the interpreter lock after every numpy call, so pieces are as large as memory allows.
_BLOCKS_OF_TEMPORARIES = 3
# A few positions and counts.
_BYTES_FOR_A_ROW = 32

Item = TypeVar("Item")


class Piece(NamedTuple):
    """The same stretch of every row of a block, as dense 2-d arrays."""

    elements: Array
    keys: Array
    nans: Array | None


class RowBlock:
    """Rows along the last axis, in pieces of `width`. A piece is made when needed, unless it is the `whole`.

    With `in_columns`, the pieces have the same shape, but each row runs down a column of memory.
    """

    def __init__(self, rows: Array, in_columns: bool, width: int) -> None:
        self.rows, self.in_columns, self.width = rows, in_columns, width
        self.length = rows.shape[-1]
        self.starts = range(0, self.length, width)
        self.whole = self.piece(0) if self.length <= width else None

    def piece(self, start: int) -> Piece:
        stretch = self.rows[..., start : start + self.width]
        width = stretch.shape[-1]
        if self.in_columns:
            columns = stretch.transpose(-1, *range(stretch.ndim - 1))
            columns = np.ascontiguousarray(columns) if width < _TURNED_AT_ONCE else blocks.dense(columns)
            elements = columns.reshape(width, -1).T
        else:
            elements = blocks.dense(stretch).reshape(-1, width)
        return Piece(elements, *keys_of(elements))

    def take(self, positions: Array) -> Array:
        """The element at one in-range position of each row. Both are flat."""
        if self.whole:
            return take(self.whole.elements, positions)
        return take(self.rows, positions.reshape(self.rows.shape[:-1])).reshape(-1)


def keys_of(x: Array) -> tuple[Array, Array | None]:
    """Numbers that order as `x` does and compare quickly, and where the NaNs are if there are any."""
    if x.dtype.kind == "f" and x.itemsize > 2:
        return x, np.isnan(x) if math.isnan(np.maximum.reduce(x, None)) else None
    return dtypes.order_keys(x)


def piece_size(element_bytes: int) -> int:
    """How many elements fit a piece, if each needs this many bytes of temporaries."""
    return _BLOCKS_OF_TEMPORARIES * blocks.capacity(element_bytes)


def rows_in_piece(rows: Array, element_bytes: int) -> int:
    """How many whole rows to put in a piece: at least one."""
    length = rows.shape[-1]
    most = piece_size(element_bytes) // (length + _BYTES_FOR_A_ROW // element_bytes)
    return even_share(rows.size // length, most)


def even_share(count: int, most: int) -> int:
    """A size, from 1 up to `most`, that cuts `count` into one part or into an even number of like parts."""
    if count <= most or not most:
        return most or 1
    return math.ceil(count / (2 * math.ceil(count / (2 * most))))


def take(rows: Array, positions: Array) -> Array:
    """The element at one in-range position of each row, bit for bit, in the shape of `positions`."""
    if blocks.is_plain(rows):
        places = np.arange(0, rows.size, rows.shape[-1]).reshape(positions.shape)
        places += positions.astype(np.intp, copy=False)
        return np.asarray(rows.take(places))
    if rows.ndim == 2 and blocks.is_plain(rows.T):
        places = np.multiply(positions, len(rows), dtype=np.intp, casting="unsafe")
        places += np.arange(len(rows), dtype=np.intp)
        return rows.T.take(places)
    return np.asarray(rows[(*np.indices(positions.shape, sparse=True), positions)])


def total(work: Callable[[Item], Array], items: Sequence[Item]) -> Array:
    """The sum of the results for all items. Each thread keeps only its running sum."""
    threads = min(len(items), blocks.thread_count())

    def share(first: int) -> Array:
        return np.asarray(sum(work(item) for item in items[first::threads]))

    return np.asarray(sum(blocks.each(share, range(threads))))
