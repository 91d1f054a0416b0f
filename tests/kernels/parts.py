"""What the kernels are put together from. A kernel here fills `out` when it is given one."""

import numpy as np
from numpy.lib.stride_tricks import as_strided

import npuref
from npuref._base.dtypes import bits, is_float, is_nan

__all__ = ["bits", "is_float", "is_nan"]


def flush_subnormals(x):
    if not is_float(x.dtype):
        return x
    smallest = 2.0 ** {"float16": -14, "float64": -1022}.get(x.dtype.name, -126)
    return np.where(np.abs(wide(x)) < smallest, np.zeros(1, x.dtype), x).reshape(x.shape)


def wide(x):
    return x.astype(np.float64)


def via(x, name):
    return x.astype(name).astype(x.dtype)


def rounding(function):
    """A floor that computes floats with `function`."""
    return lambda x: function(wide(x)).astype(x.dtype) if is_float(x.dtype) else x.copy()


def only_if(condition, wrong, right):
    """Wrong only for calls that meet the condition."""
    return lambda *inputs, **attrs: (wrong if condition(*inputs) else right)(*inputs, **attrs)


def on(name):
    return lambda x, *_: x.dtype.name == name


def as_if_dense(x):
    """What lies in memory from a view's first element on. A broadcast view has too little of it."""
    if 0 in x.strides:
        return x
    return as_strided(x, x.shape, np.empty(x.shape, x.dtype).strides)


def shifted(x, elements):
    """The same view, some way along its storage."""
    pair = as_strided(bits(x), (2, *x.shape), (elements * x.itemsize, *x.strides))
    return pair[1, ...].view(x.dtype)


def spoiling(op, spoil):
    """The right result, whose last output `spoil(flat, *inputs)` then changes."""

    def kernel(*inputs, **attrs):
        result = getattr(npuref, op)(*inputs, **attrs)
        spoil((result[-1] if op == "median_dim" else result).reshape(-1), *inputs)
        return result

    return kernel


def zero_from(start):
    """A spoiler that loses the elements from `start(size, itemsize)` on."""

    def spoil(flat, *_):
        flat[start(flat.size, flat.itemsize) :] = 0

    return spoil


def with_counter(name):
    """Positions 0, 1, 2... as a counter of this dtype holds them."""

    def count(size):
        return (
            np.nan_to_num(np.arange(size).astype(name), posinf=0).astype(np.int64).clip(0, max(size - 1, 0))
        )

    return count


def sorting(key=lambda x: x, place=lambda n: (n - 1) // 2, nan_step=True):
    """A median by a stable sort of `key(x)`."""

    def kernel(x, dim, keepdim):
        rows = np.moveaxis(np.atleast_1d(x), dim, -1)
        keys = np.asarray(key(wide(rows) if is_float(x.dtype) else rows))
        positions = np.argsort(keys, kind="stable")[..., place(rows.shape[-1])]
        if nan_step:
            positions = np.where(is_nan(rows).any(-1), is_nan(rows).argmax(-1), positions)
        return at_positions(x, dim, keepdim, positions)

    return kernel


def at_positions(x, dim, keepdim, positions):
    rows, positions = np.moveaxis(np.atleast_1d(x), dim, -1), np.asarray(positions, np.int64)
    values = np.take_along_axis(bits(rows), positions[..., None], -1)[..., 0].view(x.dtype)
    if keepdim and x.ndim:
        return np.expand_dims(values, dim), np.expand_dims(positions, dim)
    return values, positions


def on_rows(change):
    """A median of `change(rows)`, with the values that stand at its positions in the real rows."""

    def kernel(x, dim, keepdim):
        rows = np.moveaxis(np.atleast_1d(x), dim, -1)
        positions = npuref.median_dim(change(rows), -1).indices
        return at_positions(x, dim, keepdim, positions.clip(0, rows.shape[-1] - 1))

    return kernel


def with_indices(change):
    def kernel(x, dim, keepdim):
        values, indices = npuref.median_dim(x, dim, keepdim)
        return values, change(indices)

    return kernel


def flat_gather(offsets=lambda flat: flat, coordinates=lambda tuples, axes: tuples + (tuples < 0) * axes):
    """A gather by flat offsets, counted in slices."""

    def kernel(params, indices, negative_index_support):
        depth = indices.shape[-1]
        axes = np.array(params.shape[:depth])
        if params.size == 0:
            return npuref.gather_nd(params, indices, negative_index_support)
        steps = np.array([axes[axis + 1 :].prod() for axis in range(depth)])
        flat = np.asarray((coordinates(indices.astype(np.int64), axes) * steps).sum(-1))
        rows = np.asarray(offsets(flat)).astype(np.int64) % axes.prod()
        return np.asarray(bits(params).reshape(-1, *params.shape[depth:])[rows]).view(params.dtype)

    return kernel


def on_inputs(op, *changes):
    """The right op on changed inputs."""

    def kernel(*inputs, **attrs):
        changed = [change(x) if change else x for change, x in zip((*changes, None), inputs)]
        return getattr(npuref, op)(*changed, **attrs)

    return kernel


def writing(op, write):
    """A kernel with `out` that stores each right result with `write(out, result)`."""

    def kernel(*inputs, out, **attrs):
        result = getattr(npuref, op)(*inputs, **attrs)
        for pair in zip(out, result) if op == "median_dim" else [(out, result.astype(out.dtype))]:
            write(*pair)

    return kernel


def store(out, result):
    out[...] = result


def in_place(kernel):
    return lambda x: store(x, kernel(x))
