"""Four ops of your own. Try one: npuref test examples/described_ops.py:topk --torch torch:topk"""

import numpy as np

from npuref import Attr, Axis, Flag, In, Index, InOut, Out, Positions, define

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
