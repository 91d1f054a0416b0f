"""Checking tuples of coordinates, and taking or writing the slices that they name, in blocks."""

from __future__ import annotations

import math

import numpy as np

from .._base.dtypes import Array, Shape, bits
from . import blocks

# Tuples that are laid side by side to be checked. numpy is slow along an axis as short as one tuple.
_SIDE_BY_SIDE = 1024


def outside(tuples: Array, axes: Shape, negative: bool) -> Array:
    """Which coordinates are outside [0, s - 1] for their axis of length s, or outside [-s, s - 1]."""
    lengths = np.array(axes)
    if tuples.dtype.kind == "u":
        return np.asarray(tuples >= lengths.astype(np.uint64))
    # Counted from the lowest value allowed, and read as unsigned, a value that is too low is too high.
    shifted = tuples + lengths if negative else tuples.astype(np.int64, copy=False)
    return np.asarray(bits(shifted) >= bits(2 * lengths if negative else lengths))


def first_outside(tuples: Array, axes: Shape, negative: bool) -> tuple[int, ...] | None:
    """The position of the first coordinate that is `outside`, if there is one."""
    parts = blocks.split(tuples.shape[:-1], blocks.capacity(len(axes) * tuples.itemsize))
    fits = blocks.each(lambda block: _all_inside(tuples[block], axes, negative), parts)
    if all(fits):
        return None
    block = parts[fits.index(False)]
    wrong = outside(tuples[block], axes, negative)
    *within, axis = map(int, np.unravel_index(wrong.argmax(), wrong.shape))
    return (*(cut.start + offset for cut, offset in zip(block, within)), axis)


def _all_inside(tuples: Array, axes: Shape, negative: bool) -> bool:
    tuples = blocks.dense(tuples).reshape(-1, len(axes))
    if len(tuples) > 4 * _SIDE_BY_SIDE:
        # The extremes of each coordinate stand for all the others.
        whole = len(tuples) // _SIDE_BY_SIDE * _SIDE_BY_SIDE
        folded = tuples[:whole].reshape(-1, _SIDE_BY_SIDE * len(axes))
        if negative:
            extremes = [folded.min(axis=0), folded.max(axis=0)]
        else:  # read as unsigned, any negative value is the largest
            extremes = [bits(folded).max(axis=0).view(tuples.dtype)]
        tuples = np.concatenate([*extremes, tuples[whole:].ravel()])
    return not outside(tuples.reshape(-1, len(axes)), axes, negative).any()


def _narrow(table: Array, tuples: Array, block: blocks.Block) -> tuple[Array, Array]:
    """The views that give one block of the result."""
    batch = tuples.ndim - 1
    return table[(slice(None),) * tuples.shape[-1] + block[batch:]], tuples[block[:batch]]


def _block_size(table: Array, tuples: Array) -> int:
    """Elements of the result in a block, such that neither they nor their tuples outgrow one."""
    depth = tuples.shape[-1]
    return min(blocks.capacity(table.itemsize), blocks.capacity(8 * depth) * math.prod(table.shape[depth:]))


def take_slices(table: Array, tuples: Array, out: Array, negative: bool, zero_outside: bool) -> None:
    """Fill `out`. Unless `zero_outside`, no coordinate may be outside its axis."""
    table, out = bits(table), bits(out)
    if table.size == 0:
        out[...] = 0  # every tuple is outside, or there is nothing to fill
    elif out.size <= (size := _block_size(table, tuples)):
        _take(table, tuples, out, negative, zero_outside)
    else:
        blocks.each(
            lambda block: _take(*_narrow(table, tuples, block), out[block], negative, zero_outside),
            blocks.split(out.shape, size),
        )


def put_slices(table: Array, tuples: Array, slices: Array) -> None:
    """The tuples are distinct, and count from 0."""
    table, slices = bits(table), bits(slices)

    def put(block: blocks.Block) -> None:
        view, own = _narrow(table, tuples, block)
        depth = own.shape[-1]
        if view.flags.c_contiguous:
            view.reshape(-1, *view.shape[depth:])[flatten(own, view.shape[:depth], False)] = slices[block]
        else:
            view[tuple(np.moveaxis(own, -1, 0))] = slices[block]

    if slices.size:
        blocks.each(put, blocks.split(slices.shape, _block_size(table, tuples)))


def has_only_these_changes(before: Array, after: Array, tuples: Array, slices: Array) -> bool:
    """Whether the tuples are valid and distinct, and `after` is `before` with `slices` at their places."""
    depth = tuples.shape[-1]
    is_named = np.zeros(after.shape[:depth], bool)

    def holds_its_slices(block: blocks.Block) -> bool:
        table, own = _narrow(bits(after), tuples, block)
        if not _all_inside(own, is_named.shape, False):
            return False
        rows, given = flatten(own, is_named.shape, False), blocks.part(bits(slices), block)
        is_named.reshape(-1)[rows] = True
        held = np.empty(given.shape, given.dtype)
        if blocks.is_plain(table):
            _take(table.reshape(-1, *table.shape[depth:]), rows[..., None], held, False, False)
        else:
            _take(table, own, held, False, False)
        return blocks.are_the_same(held, given)

    def is_kept(block: blocks.Block) -> bool:
        same, named = bits(before)[block] == bits(after)[block], is_named[block[:depth]]
        return bool((same | named.reshape(named.shape + (1,) * (same.ndim - depth))).all())

    return (
        blocks.every(holds_its_slices, blocks.split(slices.shape, _block_size(after, tuples)))
        and np.count_nonzero(is_named) == tuples.size // depth
        and blocks.every(is_kept, blocks.split(after.shape, blocks.capacity(2)))
    )


def _take(table: Array, tuples: Array, out: Array, negative: bool, zero_outside: bool) -> None:
    depth = tuples.shape[-1]
    axes, slice_shape = table.shape[:depth], table.shape[depth:]
    if zero_outside:
        missing = np.asarray(outside(tuples, axes, negative).any(axis=-1))
        tuples = np.where(missing[..., None], np.zeros(1, tuples.dtype), tuples)

    if blocks.is_plain(table):
        rows = flatten(tuples, axes, negative)
        table.reshape(-1, *slice_shape).take(rows, 0, out, "wrap")  # the default mode would buffer `out`
    else:
        out[...] = table[tuple(tuples.reshape(-1, depth).T)].reshape(out.shape)
    if zero_outside:
        out[missing] = 0


def from_the_front(coordinates: Array, length: int) -> Array:
    """With those that are negative counted from the end of their axis."""
    wide = coordinates.astype(np.intp, copy=False)
    return wide + ((wide >> 63) & length) if wide.size and wide.min() < 0 else wide


def flatten(tuples: Array, axes: Shape, negative: bool) -> Array:
    """The row that each tuple names, with the indexed axes of the table seen as one."""

    def coordinates(axis: int) -> Array:
        column = tuples[..., axis].astype(np.intp, copy=False)
        return from_the_front(column, axes[axis]) if negative else column

    rows = coordinates(0)
    for axis in range(1, len(axes)):
        rows = rows * axes[axis]
        rows += coordinates(axis)
    return np.asarray(rows)
