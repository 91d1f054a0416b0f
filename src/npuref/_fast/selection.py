"""Finding where each row's k-th key is, in the order of a stable sort, without sorting whole rows.

No method takes a sample, so no pattern of values can mislead one.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from .._base import dtypes
from .._base.dtypes import Array
from . import blocks, tables
from .counting import count
from .tables import Piece, Table

# Ranking costs n / 2 comparisons an element.
_LONGEST_RANKED = 24
# Longer rows make long runs as they are, and too few of them fit a piece to make long runs as columns.
_LONGEST_COLUMN = 2048
# Up to this many elements the number of numpy calls decides, and partitioning makes the fewest.
_SMALL = 1 << 14
_LONGEST_PARTITIONED = 1 << 16 if np.lib.NumpyVersion(np.__version__) >= "2.0.0" else 0
_HISTOGRAM_BITS = 16
_FEW = 128


def table(rows: Array) -> Table:
    """The table that suits the method for these rows: as many as fit a piece, or one longer row."""
    length = rows.shape[-1]
    if length > tables.piece_size(rows):
        return Table(blocks.dense(rows), False, blocks.capacity(10))
    return Table(rows, length <= _LONGEST_COLUMN and not _suits_partition(rows), length)


def _suits_partition(rows: Array) -> bool:
    return rows.itemsize < 8 and (
        rows.size <= _SMALL or _LONGEST_RANKED < rows.shape[-1] <= _LONGEST_PARTITIONED
    )


def kth_positions(table: Table, k: int) -> Array:
    """For each row, the position of its first NaN, or else of the key that a stable sort puts at `k`."""
    if not table.whole:
        return _by_histograms(table, k)
    keys, nans = _integer_keys(table.whole), table.whole.nans
    if _suits_partition(keys):
        positions = _by_partition(keys, k)
    elif table.length <= _LONGEST_RANKED and keys.size > _SMALL:
        positions = _by_rank(keys, k)
    else:
        positions = _by_digits(keys, k)
    if nans is None:
        return positions
    return np.where(count(nans), _first_true(nans), positions)


def _integer_keys(piece: Piece) -> Array:
    return dtypes.order_keys(piece.keys)[0]


def _by_partition(keys: Array, k: int) -> Array:
    """Each key carries its position in its low bits, so no two tie."""
    room = 1 << (keys.shape[1] - 1).bit_length()
    packed: Array = keys.astype(np.int64 if keys.itemsize == 4 or room > 1 << 15 else np.int32)
    packed *= room
    packed += np.arange(keys.shape[1], dtype=packed.dtype)
    packed.partition(k)
    return packed[:, k] & (room - 1)


def _by_rank(keys: Array, k: int) -> Array:
    """Each element starts at its own position, and trades a place with each one on its wrong side."""
    ranks = np.empty_like(keys, np.uint8)
    ranks[...] = np.arange(keys.shape[1], dtype=np.uint8)
    for gap in range(1, keys.shape[1]):
        out_of_order = (keys[:, :-gap] > keys[:, gap:]).view(np.uint8)
        ranks[:, :-gap] += out_of_order
        ranks[:, gap:] -= out_of_order
    return _first_true(ranks == k)


def _by_digits(keys: Array, k: int) -> Array:
    """Keep only the elements that start with the same digits as the k-th, until few enough are left to sort."""
    rows, length = keys.shape
    kept = np.ones_like(keys, bool)
    rank = np.full(rows, k, np.min_scalar_type(length))  # among the elements that are kept
    for digits in _digits(keys) if keys.size > 2048 else ():
        digits |= kept.view(np.uint8) - np.uint8(1)  # the others get 255, which is below nothing
        found = np.zeros((rows, 1), np.uint8)
        for bit in np.uint8(128) >> np.arange(8, dtype=np.uint8):
            found[:, 0] |= (count(digits < (found | bit)) <= rank).view(np.uint8) * bit
        rank -= count(digits < found)
        kept &= digits == found
        if np.count_nonzero(kept) <= rows + keys.size // _FEW:
            break
    if kept.flags.c_contiguous:
        row, position = np.divmod(np.flatnonzero(kept), length)
    else:
        position, row = np.divmod(np.flatnonzero(kept.T), rows)
    positions = np.empty(rows, np.intp)
    positions[row] = position
    sizes = count(kept)
    unsettled = np.flatnonzero(sizes.take(row) > 1)
    row, position = row.take(unsettled), position.take(unsettled)
    order = np.lexsort((keys[row, position], row.astype(np.min_scalar_type(rows))))
    many = np.flatnonzero(sizes > 1)
    sizes = sizes.take(many).astype(np.intp)
    positions[many] = position.take(order.take(sizes.cumsum() - sizes + rank.take(many)))
    return positions


def _digits(keys: Array) -> Iterator[Array]:
    """Each element's key and then its position, a byte at a time, from the highest bit in which any two differ."""
    digits = np.empty_like(keys, np.uint8)
    for numbers in (keys, np.arange(keys.shape[1], dtype=np.min_scalar_type(keys.shape[1]))):
        low, high = int(numbers.min()), int(numbers.max())
        if low == high:
            continue
        shift = next(shift for shift in range(64) if (high >> shift) - (low >> shift) < 256)
        np.right_shift(numbers, shift, out=digits, casting="unsafe")
        digits -= np.uint8((low >> shift) % 256)
        yield digits
        while shift:
            shift = max(shift - 8, 0)
            yield np.right_shift(numbers, shift, out=digits, casting="unsafe")


def _by_histograms(table: Table, k: int) -> Array:
    """For one long row: each pass over its pieces finds the next 16 bits of the k-th key."""
    key_bits = 8 * table.rows.itemsize
    bins = 1 << min(key_bits, _HISTOGRAM_BITS)
    lowest = 0 if table.rows.dtype.kind == "u" else -(1 << key_bits - 1)  # of the keys still in question

    def histogram(piece: Piece) -> Array:
        keys = _integer_keys(piece)[0]
        digits = dtypes.bits(keys - keys.dtype.type(lowest))
        digits >>= shift
        if shift + _HISTOGRAM_BITS < key_bits:
            inside = digits < bins
            few = np.count_nonzero(inside) < len(inside) // 16
            digits = digits[inside] if few else np.minimum(digits, bins, out=digits)
        return np.bincount(digits.view(np.intp) if digits.itemsize == 8 else digits, minlength=bins + 1)

    for shift in reversed(range(0, key_bits, _HISTOGRAM_BITS)):  # noqa: B007
        digit, k = _bin_of(table.total(histogram), k)
        lowest += digit << shift

    def ties(piece: Piece) -> Array:
        keys = _integer_keys(piece)
        return np.asarray(keys == keys.dtype.type(lowest))

    found = table.each(lambda piece: (piece.nans is not None, np.count_nonzero(ties(piece))))
    has_nans, tie_counts = np.array(found).T
    number, k = (int(has_nans.argmax()), 0) if has_nans.any() else _bin_of(tie_counts, k)
    piece = table.piece(number * table.width)
    return piece.start + np.flatnonzero(ties(piece) if piece.nans is None else piece.nans)[k : k + 1]


def _bin_of(counts: Array, k: int) -> tuple[int, int]:
    """Which bin holds the k-th of the counted things, and its rank within that bin."""
    number = int(counts.cumsum().searchsorted(k, "right"))
    return number, k - int(counts[:number].sum())


def _first_true(mask: Array) -> Array:
    if mask.shape[1] > _LONGEST_RANKED:
        return np.asarray(mask.argmax(axis=1))
    # argmax would pay numpy's fixed cost for each short row.
    countdown = ~np.arange(mask.shape[1], dtype=np.uint8)
    return np.asarray(~(mask.view(np.uint8) * countdown).max(axis=1))
