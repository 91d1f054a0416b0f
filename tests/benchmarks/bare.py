"""What numpy leaves room for. These validate nothing, and make only the calls that they need."""

import numpy as np

from npuref._base.dtypes import nans_last
from npuref._base.tensors import as_rows
from npuref._fast import blocks
from npuref._fast.blocks import are_the_same
from npuref._fast.rows import along, sorting

#: Elements in a block. The quickest of these counts.
SIZES = (1 << 16, 1 << 18, 1 << 20)


def judge_a_scatter(x, index, src, out, size):
    """The range of the index, one write through it, and one comparison."""

    def is_right(cut):
        inside = along.inside(index[cut], x.shape[1])
        return are_the_same(along.put_back(out[cut], inside, src[cut], 1), out[cut])

    assert blocks.every(is_right, blocks.split(x.shape, size))


def judge_a_sorted_row(x, values, indices, size):
    """The range of the indices, one read through them, and the order. It looks for no repeated position."""

    def is_right(cut):
        held = x.take(along.inside(indices[cut], x.size), mode="wrap")
        return are_the_same(held, values[cut]) and not (held[1:] < held[:-1]).any()

    assert blocks.every(is_right, blocks.split(x.shape, size))


def packed_keys(x, dim):
    rows = np.ascontiguousarray(as_rows(x, dim))
    return sorting._with_positions(nans_last(rows), (rows.shape[-1] - 1).bit_length())


def sort(packed):
    """numpy's sort of keys that are ready, and the writing of one result."""
    out = np.empty(packed.shape, np.int64)

    def in_block(cut):
        keys = packed[cut].copy()
        sorting._sort_in_place(keys)
        blocks.copy(keys, out[cut])

    blocks.each(in_block, blocks.split(packed.shape[:-1], max(blocks.capacity(8) // packed.shape[-1], 1)))
