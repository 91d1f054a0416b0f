"""Finding where a stable sort takes each row's k-th key from, without sorting the rows.

The shape decides which of four methods is used. None takes a sample, so no pattern can mislead it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ..._base.dtypes import Array, bits, is_float, order_keys
from .. import blocks
from . import row_blocks, sorting
from .counting import count
from .row_blocks import Piece, RowBlock

# The longest rows for a method, by the size of a key in bytes. Ranking costs n / 2 comparisons an element.
_LONGEST_RANKED = {1: 32, 2: 32, 4: 24, 8: 14}
# Ties stall numpy's vector code for partitioning on long rows, and 64-bit keys can tie.
_LONGEST_PARTITIONED = {1: 1 << 16, 2: 1 << 16, 4: 1 << 16, 8: 256}
# Up to this many elements the number of numpy calls decides, and partitioning makes the fewest.
_SMALL = 1 << 14
# Too few longer rows fit a piece to make long runs as columns. Dense rows are worth turning only if short.
_LONGEST_COLUMN, _LONGEST_TURNED = 3072, 600
# Sorting one element costs as much as finding a digit of this many.
_SORTING_COST = 48
_HISTOGRAM_BITS = 16


def each_row_block(work: Callable[[blocks.Block, RowBlock], object], rows: Array) -> None:
    """Cut the rows into blocks, and call `work` with where each lies and with its rows."""
    length, element_bytes = rows.shape[-1], _element_bytes(rows)
    fits = length <= row_blocks.piece_size(element_bytes)
    width = length if fits else row_blocks.even_share(length, blocks.capacity(8))
    in_columns = fits and length <= (_LONGEST_TURNED if rows.flags.c_contiguous else _LONGEST_COLUMN)

    def run(block: blocks.Block) -> None:
        part = blocks.part(rows, block)
        work(block, RowBlock(part, in_columns and not _suits_partition(part), width))

    if rows.size <= _SMALL:
        return run(())
    parts = blocks.split(rows.shape[:-1], row_blocks.rows_in_piece(rows, element_bytes))
    # All the keys of a longer row are kept, so two such rows are in hand at a time, or one very long one.
    at_once = len(parts) if fits else 2 if length * rows.itemsize <= 8 * blocks.BLOCK_BYTES else 1
    for first in range(0, len(parts), at_once):
        blocks.each(run, parts[first : first + at_once])


def _element_bytes(rows: Array) -> int:
    """A copy of the element, a key if it is a float, and then four masks or a number to partition."""
    key = rows.itemsize * is_float(rows.dtype)
    return rows.itemsize + key + (9 if _suits_partition(rows) else max(key, 4))


def _suits_partition(rows: Array) -> bool:
    is_quick = sorting.HAS_VECTOR_SORT and rows.shape[-1] <= _LONGEST_PARTITIONED[rows.itemsize]
    return rows.size <= _SMALL or (is_quick and not _suits_rank(rows))


def _suits_rank(rows: Array) -> bool:
    return bool(rows.shape[-1] <= _LONGEST_RANKED[rows.itemsize])


def kth_positions(row_block: RowBlock, k: int) -> Array:
    """For each row, the position of its first NaN, or else of the key that a stable sort puts at `k`."""
    if not row_block.whole:
        return _by_histograms(row_block, k)
    keys, nans = _integer_keys(row_block.whole), row_block.whole.nans
    if _suits_partition(keys):
        positions = _by_partition(keys, k)
    else:
        positions = _by_rank(keys, k) if _suits_rank(keys) else _by_digits(keys, k)
    return positions if nans is None else np.where(count(nans), _first_true(nans), positions)


def _integer_keys(piece: Piece) -> Array:
    return order_keys(piece.keys)[0]


def _by_partition(keys: Array, k: int) -> Array:
    """Each key carries its position in its low bits. 64 bits leave no room, so ties are counted off."""
    length = keys.shape[1]
    if keys.itemsize == 8:
        kth = np.partition(keys, k)[:, [k]]
        ties = keys == kth
        return np.asarray(_pick(np.flatnonzero(ties), count(ties), k - count(keys < kth)) % length)
    room = 1 << (length - 1).bit_length()
    packed: Array = keys.astype(np.int64 if keys.itemsize == 4 or room > 1 << 15 else np.int32)
    packed *= room
    packed += np.arange(length, dtype=packed.dtype)
    packed.partition(k)
    return np.asarray(packed[:, k] & (room - 1))


def _by_rank(keys: Array, k: int) -> Array:
    """Each element starts at its own position, and trades one place with each element on its wrong side."""
    ranks = np.empty_like(keys, np.uint8)
    ranks[...] = np.arange(keys.shape[1], dtype=np.uint8)
    for gap in range(1, keys.shape[1]):
        out_of_order = (keys[:, :-gap] > keys[:, gap:]).view(np.uint8)
        ranks[:, :-gap] += out_of_order
        ranks[:, gap:] -= out_of_order
    return _first_true(ranks == k)


def _by_digits(keys: Array, k: int) -> Array:
    """Keep the elements that start with the same digits as the k-th, until few enough are left to sort."""
    rows, length = keys.shape
    kept = np.ones_like(keys, bool)
    rank = np.full(rows, k, np.min_scalar_type(length))  # among the elements that are kept
    left, mostly_ties = keys.size, False
    for digits in _digits(keys):
        digits |= kept.view(np.uint8) - np.uint8(1)  # the others get 255, which is below nothing
        if mostly_ties and np.count_nonzero(kept & (digits == digits.min(axis=1)[:, None])) == left:
            continue  # this digit tells none apart
        found = np.zeros((rows, 1), np.uint8)
        for bit in np.uint8(128) >> np.arange(8, dtype=np.uint8):
            found[:, 0] |= (count(digits < (found | bit)) <= rank).view(np.uint8) * bit
        rank -= count(digits < found)
        kept &= digits == found
        before, left = left, int(np.count_nonzero(kept))
        mostly_ties = left > before // 4
        if left <= rows + keys.size // _SORTING_COST:
            break
    return _by_sorting(keys, kept, rank)


def _by_sorting(keys: Array, kept: Array, rank: Array) -> Array:
    """Sort the elements that are kept, in the rows that have more than one."""
    rows, length = keys.shape
    places, sizes = np.flatnonzero(kept.ravel("K")), count(kept)
    if kept.flags.c_contiguous:
        row = places // length
        position = places - row * length
    else:
        position = places // rows
        row = places - position * rows
    positions = np.empty(rows, np.intp)
    positions[row] = position
    rivals, crowded = np.flatnonzero(sizes.take(row) > 1), np.flatnonzero(sizes > 1)
    rival_rows = row.take(rivals).astype(np.min_scalar_type(rows))  # narrow numbers sort quickest
    by_row_and_key = np.lexsort((keys.ravel("K").take(places.take(rivals)), rival_rows))
    winners = _pick(by_row_and_key, sizes.take(crowded), rank.take(crowded))
    positions[crowded] = position.take(rivals.take(winners))
    return positions


def _digits(keys: Array) -> Iterator[Array]:
    """Each element's key and then its position, a byte at a time, without the bits that they all share."""
    digits, length = np.empty_like(keys, np.uint8), keys.shape[1]
    for numbers in (keys, np.arange(length, dtype=np.min_scalar_type(length))):
        low, high = int(numbers.min()), int(numbers.max())
        if low == high:
            continue
        shift = max((high - low).bit_length() - 8, 0)
        shift += (high >> shift) - (low >> shift) > 255
        np.right_shift(numbers, shift, out=digits, casting="unsafe")
        digits -= np.uint8((low >> shift) % 256)
        yield digits
        while shift:
            shift = max(shift - 8, 0)
            yield np.right_shift(numbers, shift, out=digits, casting="unsafe")


def _by_histograms(row_block: RowBlock, k: int) -> Array:
    """For one long row: each pass narrows the range from `low` to `low + span`, which holds the k-th key."""

    def survey(start: int) -> tuple[Array, int, int, int]:
        piece = row_block.piece(start)
        keys = _integer_keys(piece)[0]
        first_nan = row_block.length if piece.nans is None else start + int(piece.nans.argmax())
        return keys, first_nan, int(keys.min()), int(keys.max())

    def above_low(keys: Array) -> Array:
        """A key below `low` wraps round, so it too lies beyond the span."""
        return bits(keys - keys.dtype.type(low))

    def histogram(keys: Array) -> Array:
        digits, beyond = above_low(keys), (span >> shift) + 1
        digits >>= shift
        if in_range < row_block.length // 16:  # picking out a few keys is quicker than counting all
            digits = digits[digits < beyond]
        elif in_range < row_block.length:
            np.minimum(digits, beyond, out=digits)
        return np.bincount(digits.view(np.intp) if digits.itemsize == 8 else digits, minlength=beyond + 1)

    pieces, first_nans, lows, highs = zip(*blocks.each(survey, row_block.starts))
    if min(first_nans) < row_block.length:
        return np.array([min(first_nans)])
    low, span, in_range = min(lows), max(highs) - min(lows), row_block.length
    while span and in_range > 1:
        shift = max(span.bit_length() - _HISTOGRAM_BITS, 0)
        counts = row_blocks.total(histogram, pieces)
        digit, k = _bin_of(counts, k)
        low += digit << shift
        span, in_range = min(span - (digit << shift), (1 << shift) - 1), counts[digit]
    in_each_piece = blocks.each(lambda keys: np.count_nonzero(above_low(keys) <= span), pieces)
    number, k = _bin_of(np.array(in_each_piece), k)
    return np.asarray(row_block.starts[number] + np.flatnonzero(above_low(pieces[number]) <= span)[[k]])


def _bin_of(counts: Array, k: int) -> tuple[int, int]:
    """Which bin holds the k-th of the counted things, and its rank within that bin."""
    number = int(counts.cumsum().searchsorted(k, "right"))
    return number, k - int(counts[:number].sum())


def _pick(groups: Array, sizes: Array, ranks: Array) -> Array:
    """One item from each of the groups, which lie one after another."""
    return np.asarray(groups.take(sizes.cumsum(dtype=np.intp) - sizes + ranks))


def _first_true(mask: Array) -> Array:
    if mask.flags.c_contiguous:
        return np.asarray(mask.argmax(axis=1))
    # argmax would first turn the columns into rows.
    countdown = ~np.arange(mask.shape[1], dtype=np.min_scalar_type(mask.shape[1]))
    return np.asarray(~(mask.view(np.uint8) * countdown).max(axis=1))
