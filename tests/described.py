"""Ops as a user would define them, with each role. Many have a built-in twin, and do not use its code."""

from itertools import permutations, product

import numpy as np

from npuref import Attr, Axis, Fixed, Flag, In, Index, InOut, Out, Positions, define

maximum = define(
    "maximum",
    np.maximum,
    {
        "x": In("*shape", broadcasts=True),
        "other": In("*shape", broadcasts=True),
        "out": Out("*shape", any_nan=True, either_zero=True),
    },
    mistakes={"a NaN was ignored": np.fmax},
)


def _topk(x, k, dim, largest=True):
    order = np.argsort(x, dim, kind="stable")  # NaNs come last, so they are the largest
    indices = (np.flip(order, dim) if largest else order).take(np.arange(k), dim)
    return np.take_along_axis(x, indices, dim), indices


topk = define(
    "topk",
    _topk,
    {
        "x": In("*outer n *inner"),
        "k": Attr(lambda n: range(n + 1)),
        "dim": Axis("n"),
        "largest": Flag(),
        "sorted": Fixed(True),
        "values": Out("*outer k *inner"),
        "indices": Positions("*outer k *inner", along="n"),
    },
)


def _scatter_nd(x, indices, updates):
    x[tuple(np.moveaxis(indices, -1, 0))] = updates


scatter_nd_ = define(
    "scatter_nd_",
    _scatter_nd,
    {
        "x": InOut("*table *slice"),
        "indices": Index("*tuples #table", into="table", unique=True),
        "updates": In("*tuples *slice"),
    },
    api="aclnnScatterNdUpdate",
)

CAST_DTYPES = ["float16", "bfloat16", "float32", "int8", "uint8", "int32", "int64", "bool"]


def _fits(x, to):
    """A float past an integer type's range has no result. An integer may round twice, by way of float32."""
    may_overflow = to.kind in "iu" and x.dtype.kind not in "iub"
    may_round_twice = to.name == "bfloat16" and x.dtype.kind in "iu"
    if not (may_overflow or may_round_twice):
        return True
    wide = x.astype(np.float64)
    if may_round_twice:
        return (wide == wide.astype(np.float32)) & (abs(wide) <= 2**53)  # past that, wide is not exact
    return (np.trunc(wide) >= np.iinfo(to).min) & (wide < np.iinfo(to).max + 1.0)


cast = define(
    "cast",
    lambda x, to: x.astype(to),
    {"x": In("*shape", defined=_fits), "to": Attr(CAST_DTYPES), "out": Out("*shape", "to", any_nan=True)},
    dtypes=CAST_DTYPES,
)


def _kthvalue(x, k, dim, keepdim):
    indices = np.argsort(x, dim, kind="stable").take([k - 1], dim)
    values = np.take_along_axis(x, indices, dim)
    return (values, indices) if keepdim else (values.squeeze(dim), indices.squeeze(dim))


def _values_of_k(x, dim, keepdim):
    return range(1, x.shape[dim] + 1)


kthvalue = define("kthvalue", _kthvalue, like="median_dim", attributes={"k": _values_of_k})
ceil, trunc, round = (
    define(name, function, like="floor", dtypes=["f16", "bf16", "f32", "f64"])
    for name, function in (("ceil", np.ceil), ("trunc", np.trunc), ("round", np.rint))
)
ROWS = "*outer n *inner"


def _sort(x, dim, stable):
    order = np.argsort(x, dim, kind="stable")
    return np.take_along_axis(x, order, dim), order


def _scatter(x, index, src, dim):
    out = x.copy()
    np.put_along_axis(out, index, src, dim)
    return out


def _pad(x, pad, value=0):
    widths = list(zip(pad[::2], pad[1::2])) + [(0, 0)] * (x.ndim - len(pad) // 2)
    return np.pad(x, widths[::-1], constant_values=value) if x.ndim else x


def _padded(shape, pad):
    more = [*map(sum, zip(pad[::2], pad[1::2])), *[0] * len(shape)]
    return [length + extra for length, extra in zip(shape[::-1], more)][::-1]


def _clear(x, mask):
    before = np.asarray(x.max(-1, initial=0))
    x[mask] = 0
    return x, before


def _reduced(keepdim):
    return "*outer 1 *inner" if keepdim else "*outer *inner"


wide = {"broadcasts": True}
where = define(
    "where",
    np.where,
    {
        "condition": In("*s", "bool", **wide),
        "x": In("*s", **wide),
        "other": In("*s", **wide),
        "out": Out("*s"),
    },
)
sort = define(
    "sort",
    _sort,
    {
        "x": In(ROWS),
        "dim": Axis("n", scalar=True),
        "stable": Flag(),
        "values": Out(ROWS),
        "indices": Positions(ROWS, "n", "stable"),
    },
)
argmax = define(
    "argmax",
    lambda x, dim, keepdim: x.argmax(dim, keepdims=keepdim),
    {"x": In(ROWS), "dim": Axis("n"), "keepdim": Flag(), "out": Positions(_reduced, "n")},
)
index_select = define(
    "index_select",
    lambda x, index, dim: x.take(index, dim),
    {"x": In(ROWS), "index": Index("m", "n", negative=True), "dim": Axis("n"), "out": Out("*outer m *inner")},
)
scatter = define(
    "scatter",
    _scatter,
    {
        "x": In(ROWS),
        "index": Index("*outer m *inner", "n", unique=True),
        "src": In("*outer m *inner"),
        "dim": Axis("n"),
        "out": Out(ROWS),
    },
)
permute = define(
    "permute",
    lambda x, dims: x.transpose(dims),
    {
        "x": In("*shape"),
        "dims": Attr(lambda shape: permutations(range(len(shape))), type=list),
        "out": Out(lambda shape, dims: [shape[dim] for dim in dims]),
    },
)
pad = define(
    "pad",
    _pad,
    {
        "x": In("*shape"),
        "pad": Attr(lambda shape: product((0, 3), repeat=2 * min(len(shape), 2)), type=list, any_value=True),
        "value": Attr([0, -2.5, 1e6], any_value=True),
        "out": Out(_padded),
    },
    dtypes=["f32", "i32"],
    api="aclnnConstantPadNd",
)
transpose = define(
    "transpose", lambda x: x.swapaxes(-1, -2), {"x": In("*batch m n"), "out": Out("*batch n m")}
)
clear_ = define(
    "clear_",
    _clear,
    {"x": InOut("*rows n"), "mask": In("*rows n", "bool"), "before": Out("*rows")},
    dtypes=["i8", "i32"],
    whole="n",
)

OPS = {
    op.name: op
    for op in (
        maximum,
        topk,
        scatter_nd_,
        cast,
        where,
        sort,
        argmax,
        index_select,
        scatter,
        permute,
        pad,
        transpose,
        clear_,
    )
}
