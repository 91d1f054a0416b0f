"""Counting the keys of each row around one key. Nothing here sorts or selects."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._base.dtypes import Array, bits
from . import row_blocks
from .row_blocks import Piece, RowBlock

# numpy has a fixed cost for each run of neighbouring elements. It rules short runs, and is lost in long ones.
_SHORT_RUN, _LONG_RUN = 32, 1024
# A block of long columns is between these widths, if the tensor is wide enough.
_NARROWEST_BLOCK, _WIDEST_BLOCK = 256, 4096
# Up to this many rows, one call for each row is quickest.
_FEW_ROWS = 4
_MOST_IN_A_BYTE = 255


class Counts(NamedTuple):
    """For each row, how many elements sort ahead of a value, how many tie with it, and how many are NaN.

    NaNs sort ahead of every number, and tie with each other. `nans` may be None if no row has any.
    """

    ahead: Array
    ties: Array | int
    nans: Array | None


def block_size(rows: Array) -> int:
    """Rows in a block. Long columns stay together, so memory is read once. Threads share their pieces."""
    fitting = row_blocks.rows_in_piece(rows, _element_bytes(rows))
    if fitting < _NARROWEST_BLOCK and _lie_in_columns(rows):
        return row_blocks.even_share(rows.size // rows.shape[-1], _WIDEST_BLOCK)
    return fitting


def row_block(rows: Array) -> RowBlock:
    """The block that is quickest to make and to count. Where it can, it keeps the layout of the rows."""
    length = rows.shape[-1]
    width = row_blocks.even_share(
        length, row_blocks.piece_size(_element_bytes(rows)) // (rows.size // length)
    )
    return RowBlock(rows, length < _SHORT_RUN or _lie_in_columns(rows), width)


def _element_bytes(rows: Array) -> int:
    """A copy of the element, a key if it has 16 bits, and four masks."""
    return rows.itemsize + 2 * (rows.itemsize == 2) + 4


def _lie_in_columns(rows: Array) -> bool:
    step = abs(rows.strides[-1])
    return any(size >= _SHORT_RUN and abs(stride) < step for size, stride in zip(rows.shape, rows.strides))


def around(row_block: RowBlock, values: Array, positions: Array | None = None) -> Counts:
    """Count around one value for each row.

    Given the values' own positions, ties are broken as a stable sort does: the earlier ones are ahead,
    and each value ties with itself alone.
    """
    pivots, nan_pivots = row_blocks.keys_of(values[:, None])

    def count_piece(piece: Piece, start: int) -> Counts:
        ahead, ties = piece.keys < pivots, piece.keys == pivots
        if piece.nans is not None:
            ahead |= piece.nans
        if nan_pivots is not None:  # as bytes, because numpy is slow to spread a bool along a row
            bits(ahead)[...] &= bits(~nan_pivots)
            if piece.nans is not None:
                bits(ties)[...] |= bits(piece.nans) & bits(nan_pivots)
        nans = None if piece.nans is None else count(piece.nans)
        if positions is None:
            return Counts(count(ahead), count(ties), nans)
        _keep_before(ties, positions if row_block.whole else (positions - start).clip(0, ties.shape[1]))
        ahead |= ties
        return Counts(count(ahead), 1, nans)

    if row_block.whole:
        return count_piece(row_block.whole, 0)

    def stacked(start: int) -> Array:
        counts = np.zeros((3, len(values)), np.intp)
        counts[0], counts[1], nans = count_piece(row_block.piece(start), start)
        counts[2] = 0 if nans is None else nans
        return counts

    ahead, ties, nans = row_blocks.total(stacked, row_block.starts)
    return Counts(ahead, ties if positions is None else 1, nans)


def _keep_before(mask: Array, ends: Array) -> None:
    """Clear each row of a mask from one position on."""
    if len(mask) <= _FEW_ROWS:
        for row, end in enumerate(ends.tolist()):
            mask[row, end:] = False
    else:
        positions = np.arange(mask.shape[1], dtype=np.min_scalar_type(mask.shape[1]))
        mask &= np.less(positions, ends.astype(positions.dtype)[:, None], out=np.empty_like(mask))


def count(mask: Array) -> Array:
    """The true elements in each row of a 2-d mask, in the narrowest type that holds the rows' length."""
    rows, length = mask.shape
    ones, narrow = mask.view(np.uint8), np.min_scalar_type(length)
    if rows <= _FEW_ROWS:
        return np.array([np.count_nonzero(mask[row]) for row in range(rows)], narrow)
    in_rows = mask.flags.c_contiguous
    if length <= _MOST_IN_A_BYTE:
        # einsum has a third of the fixed cost for each run.
        return np.asarray(np.einsum("ij->i", ones) if in_rows else np.add.reduce(ones, 1, narrow))
    if in_rows and length < 8 * _LONG_RUN:
        return np.asarray(np.add.reduce(ones, 1, narrow))
    # Adding in 8 bits is quickest, so the rows are cut into parts, which are first added to each other.
    part = max(length // _MOST_IN_A_BYTE + 1, _LONG_RUN if in_rows else 0)
    rest = length % part
    sums = np.add.reduce(ones[:, rest:].reshape(rows, -1, part), 1, np.uint8)
    sums[:, :rest] += ones[:, :rest]
    return np.asarray(np.add.reduce(sums, 1, narrow))
