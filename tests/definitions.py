"""Each op one element at a time, in plain Python. Nothing here comes from npuref."""

import math

import numpy as np


def is_float(x):
    return "float" in x.dtype.name


def bits(x):
    return x.view(f"u{x.itemsize}")


def numbers(x):
    """The elements as Python numbers, in C order."""
    with np.errstate(invalid="ignore"):
        return (x.astype(np.float64) if is_float(x) else x).ravel().tolist()


def floor(x):
    whole = [math.floor(v) if v and math.isfinite(v) else v for v in numbers(x)]
    return np.array(whole, np.float64 if is_float(x) else x.dtype).astype(x.dtype).reshape(x.shape)


def signbit(x, less_than_zero=False):
    if less_than_zero or not is_float(x):
        return np.array([v < 0 for v in numbers(x)], bool).reshape(x.shape)
    return np.array([v >> 8 * x.itemsize - 1 for v in bits(x).ravel().tolist()], bool).reshape(x.shape)


def median_position(row):
    nans = [position for position, v in enumerate(row) if v != v]
    return nans[0] if nans else sorted(range(len(row)), key=row.__getitem__)[(len(row) - 1) // 2]


def median_dim(x, dim, keepdim=False):
    rows = np.moveaxis(np.atleast_1d(x), dim, -1)
    values, indices = np.empty(rows.shape[:-1], x.dtype), np.empty(rows.shape[:-1], np.int64)
    for where in np.ndindex(indices.shape):
        indices[where] = median_position(numbers(rows[where]))
        bits(values)[where] = bits(rows)[where][indices[where]]
    if keepdim and x.ndim:
        return np.expand_dims(values, dim), np.expand_dims(indices, dim)
    return values, indices


def gather_nd(params, indices, negative_index_support=False):
    """A slice whose tuple is out of range is zero."""
    out = np.zeros(indices.shape[:-1] + params.shape[indices.shape[-1] :], params.dtype)
    for where in np.ndindex(indices.shape[:-1]):
        point = tuple(indices[where].tolist())
        if all((-s if negative_index_support else 0) <= i < s for i, s in zip(point, params.shape)):
            bits(out)[where] = bits(params)[point]
    return out


def assert_same(actual, expected, any_nan=False):
    assert isinstance(actual, np.ndarray)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    same = bits(actual) == bits(expected)
    if any_nan and not np.all(same):
        same |= (np.isnan(numbers(actual)) & np.isnan(numbers(expected))).reshape(actual.shape)
    assert np.all(same), f"first difference at {np.argwhere(~same)[0]}"
