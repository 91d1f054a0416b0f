"""What the families share."""

from functools import partial

import numpy as np
from numpy.lib.stride_tricks import as_strided


class Faults(dict):
    """A family's faulty kernels, by op and by name."""

    def of(self, *ops):
        """Adds a function under its own name. One that serves several ops gets the op's name first."""

        def add(function):
            for op in ops:
                kernel = partial(function, op) if len(ops) > 1 else function
                kernel.__doc__ = function.__doc__
                self.setdefault(op, {})[function.__name__.replace("_", " ")] = kernel
            return function

        return add


def finished(function):
    """The kernel without numpy's warnings about floats, and with arrays in place of numpy's scalars."""

    def kernel(*inputs, **attrs):
        with np.errstate(all="ignore"):
            result = function(*inputs, **attrs)
        if isinstance(result, tuple):
            return tuple(map(np.asarray, result))
        return None if result is None else np.asarray(result)

    kernel.__doc__ = function.__doc__
    return kernel


def is_float(x):
    return "float" in x.dtype.name


def bits(x):
    return np.asarray(x).view(f"u{x.itemsize}")


def native(x):
    """The same numbers, in a dtype that numpy computes well with."""
    return x.astype(np.float32) if is_float(x) and x.itemsize == 2 else x


def is_nan(x):
    return native(x) != native(x)


def select(condition, x, other):
    """`where` on the bits."""
    return np.where(condition, bits(x), bits(other)).view(x.dtype)


def masked(x, mask):
    return np.asarray(bits(x) & bits(x).dtype.type(mask)).view(x.dtype)


def other_nans(x):
    """Each NaN becomes the one that has all its bits set."""
    return select(is_nan(x), np.full((), -1, f"i{x.itemsize}").view(x.dtype), x)


def flushed(x):
    """Subnormals of float32 become zeros, and keep their signs."""
    return select(np.abs(x) < np.float32(2.0**-126), masked(x, 1 << 31), x) if x.dtype == np.float32 else x


def short_mantissa(x, dropped):
    return masked(x, 2**32 - 2**dropped) if x.dtype == np.float32 else x


def through_int32(x):
    return x.astype(np.int32).astype(x.dtype) if x.dtype == np.int64 else x


def total_order(x):
    """Unsigned keys that rise with the numbers. -0 is below +0, and a NaN lies beyond its sign's infinity."""
    raw = bits(x).reshape(-1)
    top = raw.dtype.type(1 << 8 * x.itemsize - 1)
    if is_float(x):
        return np.where(raw >= top, ~raw, raw | top).reshape(x.shape)
    return (raw ^ top if x.dtype.kind == "i" else raw).reshape(x.shape)


def as_if_dense(x):
    """The memory that x spans, taken in C order. It is a view, or is repeated if it is too short."""
    if x.size < 2:
        return x
    lowest = bits(x)[tuple(slice(None, None, -1 if stride < 0 else 1) for stride in x.strides)]
    span = 1 + sum((n - 1) * stride for n, stride in zip(x.shape, lowest.strides)) // x.itemsize
    memory = as_strided(lowest, (span,), (x.itemsize,))
    return (memory[: x.size] if span >= x.size else np.resize(memory, x.size)).reshape(x.shape).view(x.dtype)


def index_as_if_dense(index, tuples=False):
    """`as_if_dense` for coordinates, which stay within the range of the true ones."""
    if not index.size:
        return index
    axes = tuple(range(index.ndim - tuples))
    return np.asarray(np.clip(as_if_dense(index), index.min(axes), index.max(axes)))
