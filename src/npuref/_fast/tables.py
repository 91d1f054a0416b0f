"""A block of rows as a table of keys, laid out so that numpy works on it in long runs."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from .._base import dtypes
from .._base.dtypes import Array
from . import blocks

Item = TypeVar("Item")


class Piece(NamedTuple):
    """The same stretch of every row of a table, as dense 2-d arrays."""

    start: int
    elements: Array
    keys: Array
    nans: Array | None


class Table:
    """Rows along the last axis, cut into pieces of `width`. Pieces are made when needed, unless there is only one."""

    def __init__(self, rows: Array, in_columns: bool, width: int) -> None:
        self.rows, self.in_columns, self.width = rows, in_columns, width
        self.length = rows.shape[-1]
        self.starts = range(0, self.length, width)
        self.whole = self.piece(0) if self.length <= width else None

    def piece(self, start: int) -> Piece:
        stretch = self.rows[..., start : start + self.width]
        width = stretch.shape[-1]
        if self.in_columns:
            elements = blocks.dense(stretch.transpose(-1, *range(stretch.ndim - 1))).reshape(width, -1).T
        else:
            elements = blocks.dense(stretch).reshape(-1, width)
        return Piece(start, elements, *keys_of(elements))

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


def piece_size(rows: Array) -> int:
    """The most elements in a piece. Their copies, keys and masks take up to three blocks."""
    copies = 3 if dtypes.is_float(rows.dtype) else 2
    return 3 * blocks.capacity(copies * rows.itemsize + 4)


def rows_in_piece(rows: Array) -> int:
    """How many whole rows fit a piece, and at least one. Each row also costs a few int64 numbers."""
    return piece_size(rows) // max(rows.shape[-1], 8) or 1


def take(rows: Array, positions: Array) -> Array:
    """The element at one in-range position of each row, bit for bit, in the shape of `positions`."""
    if blocks.is_plain(rows):
        places = np.arange(0, rows.size, rows.shape[-1]).reshape(positions.shape)
        places += positions.astype(np.intp, copy=False)
        return np.asarray(rows.take(places))
    if rows.ndim == 2 and blocks.is_plain(rows.T):
        places = positions.astype(np.intp)
        places *= len(rows)
        places += np.arange(len(rows))
        return rows.T.take(places)
    return np.asarray(rows[(*np.indices(positions.shape, sparse=True), positions)])


def total(work: Callable[[Item], Array], items: Sequence[Item]) -> Array:
    """The sum of the results for all items, of which each thread keeps only its running sum."""
    threads = min(len(items), blocks.thread_count())

    def share(first: int) -> Array:
        return np.asarray(sum(work(item) for item in items[first::threads]))

    return np.asarray(sum(blocks.each(share, range(threads))))
