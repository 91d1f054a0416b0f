"""The described ops of the examples, and further ones for the roles that those lack."""

import runpy
from itertools import permutations, product
from pathlib import Path

import numpy as np

from npuref import Attr, Axis, Flag, In, Index, InOut, Out, Positions, define

EXAMPLE = Path(__file__).parents[1] / "examples" / "described_ops.py"
maximum, topk, scatter_nd_, cast = map(
    runpy.run_path(str(EXAMPLE)).get, ("maximum", "topk", "scatter_nd_", "cast")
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
