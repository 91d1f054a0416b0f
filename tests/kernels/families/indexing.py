"""gather, index_select, scatter, scatter_nd and scatter_nd_."""

import math

import numpy as np
from ml_dtypes import bfloat16

from .parts import Faults, bits, index_as_if_dense, is_nan, select


def places(index, dim):
    """The place in x that each element of the index names."""
    grid = list(np.indices(index.shape, sparse=True))
    grid[dim] = index
    return tuple(grid)


def gather(x, index, dim, places=places):
    return bits(np.atleast_1d(x))[places(np.atleast_1d(index), dim)].view(x.dtype).reshape(index.shape)


def index_select(x, index, dim):
    out = np.take(bits(np.atleast_1d(x)), index, dim).view(x.dtype)
    return out if x.ndim else out.reshape(())


def scatter(x, index, src, dim, places=places):
    out, index, src = np.atleast_1d(x.copy(), index, src)
    bits(out)[places(index, dim)] = bits(src)[tuple(map(slice, index.shape))]
    return out.reshape(x.shape)


def scatter_nd_(x, indices, updates):
    if updates.size:
        bits(x)[(*np.moveaxis(indices, -1, 0), ...)] = bits(updates)


def scatter_nd(x, indices, updates):
    out = x.copy()
    scatter_nd_(out, indices, updates)
    return out


PLAIN = {kernel.__name__: kernel for kernel in (gather, index_select, scatter, scatter_nd, scatter_nd_)}
RIGHT = {op: {"plain": kernel} for op, kernel in PLAIN.items()}
FAULTY = Faults()


@FAULTY.of("scatter", "index_select")
def holds_the_index_in_16_bits(op, x, index, *src, dim):
    """A coordinate from 65,536 up wraps, as in the scatter of tenstorrent/tt-metal 56398."""
    return PLAIN[op](x, np.where(index < 0, index, index & 0xFFFF), *src, dim)


@FAULTY.of("index_select")
def looks_up_in_bfloat16(x, index, dim):
    """The numbers of a float32 table are rounded to bfloat16 first (tenstorrent/tt-xla 5321)."""
    if x.dtype == np.float32:
        x = select(is_nan(x), x, x.astype(bfloat16).astype(x.dtype))
    return index_select(x, index, dim)


@FAULTY.of("index_select")
def reads_only_32_coordinates(x, index, dim):
    """Along axis 0, it stops after 128 bytes of an int32 index (torch-spyre/torch-spyre 3851)."""
    if index.dtype == np.int32 and dim in (0, -x.ndim):
        index = np.where(np.arange(index.size) < 32, index, 0)
    return index_select(x, index, dim)


@FAULTY.of("gather")
def clamps_a_negative_index(x, index, dim):
    """A coordinate that counts from the end reads the first element, as in the take of jax-ml/jax 5766."""
    return gather(x, np.asarray(np.maximum(index, 0)), dim)


@FAULTY.of("gather", "scatter")
def takes_an_expanded_index_for_dense(op, x, index, *src, dim):
    """Only an index with a stride of 0 is misread (flagos-ai/FlagGems 5746; 6017 for scatter_add_)."""
    return PLAIN[op](x, index_as_if_dense(index) if 0 in index.strides else index, *src, dim)


@FAULTY.of("gather", "scatter")
def folds_each_tensor_to_rank_4(op, x, index, *src, dim):
    """Above rank 4, an index that is shorter than x gets out of step with it (tenstorrent/tt-metal 56875)."""

    def folded_places(index, dim):
        grid = list(places(index, dim))
        fused = [axis for axis in range(x.ndim) if axis != dim % x.ndim][:-2]
        if len(fused) > 1 and index.size:
            number = np.ravel_multi_index(
                [grid[axis] for axis in fused], [index.shape[axis] for axis in fused]
            )
            for axis in reversed(fused):
                number, grid[axis] = divmod(number, x.shape[axis])
        return tuple(grid)

    return PLAIN[op](x, index, *src, dim, places=folded_places)


@FAULTY.of("scatter_nd", "scatter_nd_")
def steps_along_the_first_batch_axis(op, x, indices, updates):
    """Tuples that lie along several axes get the wrong updates (tracel-ai/burn 5195)."""
    batch = indices.shape[:-1]
    if len(batch) > 1 and updates.size:
        count = math.prod(batch)
        read = np.arange(count) * (count // batch[0]) % count
        updates = bits(updates).reshape(count, -1)[read].reshape(updates.shape).view(x.dtype)
    return PLAIN[op](x, indices, updates)


@FAULTY.of("scatter_nd")
def overwrites_a_dense_input(x, indices, updates):
    """It updates x and then copies it, as the host code seems to (hicann/ops-nn, aclnn_scatter_nd.cpp)."""
    if x.flags.c_contiguous and x.flags.writeable:
        scatter_nd_(x, indices, updates)
    return scatter_nd(x, indices, updates)


@FAULTY.of("scatter_nd")
def writes_nothing_without_updates(x, indices, updates):
    """With no tuples it returns before it has copied x (hicann/ops-nn, aclnn_scatter_nd.cpp)."""
    return scatter_nd(x, indices, updates) if updates.size else np.zeros(x.shape, x.dtype)
