"""More ops, one element at a time, in plain Python. Nothing here comes from npuref."""

import builtins
import math
from fractions import Fraction

import numpy as np
from definitions import bits, is_float, numbers

# The bits of the significand, and the exponents of the smallest and the largest normal numbers.
FORMATS = {
    "float16": (11, -14, 15),
    "bfloat16": (8, -126, 127),
    "float32": (24, -126, 127),
    "float64": (53, -1022, 1023),
}


def _tensor(values, dtype, shape):
    """Python numbers, which the dtype holds exactly, as an array."""
    dtype = np.dtype(dtype)
    with np.errstate(invalid="ignore"):
        return np.array(values, np.float64 if dtype.name in FORMATS else dtype).astype(dtype).reshape(shape)


def _replaced(place, dim, coordinate):
    place = list(place)
    place[dim] = coordinate
    return tuple(place)


def _moved(x, shape, source):
    """The tensor that has at each place the bits of x at `source(place)`."""
    out = np.empty(shape, x.dtype)
    for place in np.ndindex(*shape):
        bits(out)[place] = bits(x)[source(place)]
    return out


def _whole(function, x):
    if not is_float(x):
        return x.copy()
    values = [math.copysign(function(v), v) if math.isfinite(v) else v for v in numbers(x)]
    return _tensor(values, x.dtype, x.shape)


def ceil(x):
    return _whole(math.ceil, x)


def trunc(x):
    return _whole(math.trunc, x)


def round(x):
    return _whole(lambda v: builtins.round(Fraction(v)), x)


def _unbroadcast(x, place):
    """The place in x that a place of the result reads."""
    return tuple(0 if n == 1 else i for n, i in zip(x.shape, place[len(place) - x.ndim :]))


def _pairs(function, x, other, dtype):
    shape = np.broadcast_shapes(x.shape, other.shape)
    a, b = (numbers(_moved(t, shape, lambda place, t=t: _unbroadcast(t, place))) for t in (x, other))
    return _tensor(list(map(function, a, b)), dtype, shape)


def _extreme(choose):
    return lambda a, b: math.nan if a != a or b != b else choose(a, b, key=lambda v: (v, math.copysign(1, v)))


def maximum(x, other):
    return _pairs(_extreme(max), x, other, x.dtype)


def minimum(x, other):
    return _pairs(_extreme(min), x, other, x.dtype)


def eq(x, other):
    return _pairs(lambda a, b: a == b, x, other, bool)


def gt(x, other):
    return _pairs(lambda a, b: a > b, x, other, bool)


def where(condition, x, other):
    out = np.empty(np.broadcast_shapes(condition.shape, x.shape, other.shape), x.dtype)
    for place in np.ndindex(out.shape):
        chosen = x if condition[_unbroadcast(condition, place)] else other
        bits(out)[place] = bits(chosen)[_unbroadcast(chosen, place)]
    return out


def _nearest(v, digits, lowest, highest):
    """The float of that format that is nearest to v. Of two, the even one."""
    if not v or not math.isfinite(v):
        return float(v)
    size = abs(Fraction(v))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()  # the denominator is a power of 2
    step = Fraction(2) ** (max(exponent, lowest) - digits + 1)
    size = builtins.round(size / step) * step
    return math.copysign(size if size < 2 ** (highest + 1) else math.inf, v)


def cast(x, to):
    to = np.dtype(to)
    if to.name in FORMATS:
        values = [_nearest(v, *FORMATS[to.name]) for v in numbers(x)]
    elif to.kind == "b":
        values = [v != 0 for v in numbers(x)]
    else:
        count = 2 ** (8 * to.itemsize)
        lowest = -count // 2 if to.kind == "i" else 0
        values = [(math.trunc(v) - lowest) % count + lowest for v in numbers(x)]
    return _tensor(values, to, x.shape)


def _ranked(x, dim, descending, ranks, keepdim=True):
    """The elements that have these ranks in each row's stable sort, and their positions."""
    rows = np.atleast_1d(x)
    shape = _replaced(rows.shape, dim, len(ranks))
    values, indices = np.empty(shape, x.dtype), np.empty(shape, np.int64)
    for start in np.ndindex(_replaced(shape, dim, 1)):
        keys = [(1, 0) if v != v else (0, v) for v in numbers(rows[_replaced(start, dim, slice(None))])]
        order = sorted(range(len(keys)), key=keys.__getitem__, reverse=descending)  # stable both ways
        for i, rank in enumerate(ranks):
            indices[_replaced(start, dim, i)] = order[rank]
            bits(values)[_replaced(start, dim, i)] = bits(rows)[_replaced(start, dim, order[rank])]
    return (values, indices) if keepdim and x.ndim else (values.squeeze(dim), indices.squeeze(dim))


def sort(x, dim, descending=False, stable=False):
    return _ranked(x, dim, descending, range(np.atleast_1d(x).shape[dim]))


def topk(x, k, dim, largest=True):
    return _ranked(x, dim, largest, range(k))


def kthvalue(x, k, dim, keepdim=False):
    return _ranked(x, dim, False, [k - 1], keepdim)


def _winner(choose, x, dim, keepdim):
    rows = np.atleast_1d(x)
    out = np.empty(_replaced(rows.shape, dim, 1), np.int64)
    for start in np.ndindex(out.shape):
        row = numbers(rows[_replaced(start, dim, slice(None))])
        nans = [position for position, v in enumerate(row) if v != v]
        out[start] = nans[0] if nans else row.index(choose(row))
    return out if keepdim and x.ndim else out.squeeze(dim)


def argmax(x, dim, keepdim=False):
    return _winner(max, x, dim, keepdim)


def argmin(x, dim, keepdim=False):
    return _winner(min, x, dim, keepdim)


def gather(x, index, dim):
    rows, coordinates = np.atleast_1d(x, index)
    out = _moved(rows, coordinates.shape, lambda at: _replaced(at, dim, int(coordinates[at])))
    return out.reshape(index.shape)


def index_select(x, index, dim):
    """A scalar gives a scalar, as in PyTorch."""
    rows = np.atleast_1d(x)
    shape = _replaced(rows.shape, dim, len(index))
    out = _moved(rows, shape, lambda at: _replaced(at, dim, int(index[at[dim]])))
    return out if x.ndim else out.reshape(())


def scatter(x, index, src, dim):
    out, index, src = np.atleast_1d(x.copy(), index, src)
    for place in np.ndindex(index.shape):
        bits(out)[_replaced(place, dim, int(index[place]))] = bits(src)[place]
    return out.reshape(x.shape)


def scatter_nd(x, indices, updates):
    out = x.copy()
    for place in np.ndindex(indices.shape[:-1]):
        for within in np.ndindex(x.shape[indices.shape[-1] :]):
            bits(out)[(*indices[place].tolist(), *within)] = bits(updates)[(*place, *within)]
    return out


def scatter_nd_(x, indices, updates):
    """What x is after the call. x itself is not changed."""
    return scatter_nd(x, indices, updates)


def permute(x, dims):
    dims = [d % x.ndim for d in dims]
    return _moved(x, [x.shape[d] for d in dims], lambda at: tuple(at[dims.index(d)] for d in range(x.ndim)))


def flip(x, dims):
    def source(place):
        return tuple(
            x.shape[d] - 1 - i if d in dims or d - x.ndim in dims else i for d, i in enumerate(place)
        )

    return _moved(x, x.shape, source)


def pad(x, pad, value=0):
    both = [*pad, *[0] * (2 * x.ndim - len(pad))]
    before, after = both[0::2][::-1], both[1::2][::-1]
    out = np.empty([b + n + a for b, n, a in zip(before, x.shape, after)], x.dtype)
    filler = bits(_tensor([value], x.dtype, ()))
    for place in np.ndindex(out.shape):
        source = tuple(i - b for i, b in zip(place, before))
        bits(out)[place] = bits(x)[source] if all(0 <= i < n for i, n in zip(source, x.shape)) else filler
    return out
