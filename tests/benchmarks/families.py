"""The calls on which the further ops are timed: about 4M elements each."""

import numpy as np

from npuref._base import dtypes

rng = np.random.default_rng(0)

DTYPES = ["float32", "float16", "bfloat16", "int8", "int32"]
ROWS = [((2048, 2048), 1), ((2048, 2048), 0), ((100_000, 40), 1), ((128, 32_000), 1), ((1 << 22,), 0)]
SQUARE = (2048, 2048)


def random(shape, name):
    dtype = dtypes.parse(name)
    if name in dtypes.FLOATS:
        return (100 * rng.standard_normal(shape, np.float32)).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def _distinct_tuples(axes, count):
    return np.stack(np.unravel_index(rng.permutation(np.prod(axes))[:count], axes), -1)


def calls(op, name):
    """Triples of a label, the inputs and the attributes."""
    x, other = random(SQUARE, name), random(SQUARE, name)
    if op in ("ceil", "trunc", "round"):
        yield "square", [x], {}
    elif op in ("maximum", "minimum", "eq", "gt", "where"):
        condition = [rng.random(SQUARE) < 0.5] * (op == "where")
        yield "one shape", [*condition, x, other], {}
        yield "against a row", [*condition, x, other[0]], {}
    elif op == "cast":
        for to in ("float32", "float16", "bfloat16", "int32"):
            if to != name:
                yield f"to {to}", [x], {"to": dtypes.parse(to)}
    elif op in ("sort", "topk", "kthvalue", "argmax", "argmin"):
        for shape, dim in ROWS:
            k = {"topk": {"k": min(50, shape[dim] // 5)}, "kthvalue": {"k": shape[dim] // 3}}.get(op, {})
            yield f"{shape}, {dim}", [random(shape, name)], {**k, "dim": dim}
    elif op in ("gather", "index_select", "scatter"):
        for dim in (1, 0):
            index = rng.permutation(2048) if op == "index_select" else rng.random(SQUARE).argsort(dim)
            yield f"dim {dim}", [x, index, *[other] * (op == "scatter")], {"dim": dim}
    elif op in ("scatter_nd", "scatter_nd_"):
        yield "1M elements", [x, _distinct_tuples(SQUARE, 1 << 20), other.reshape(-1)[: 1 << 20]], {}
        yield (
            "20,000 rows",
            [x.reshape(-1, 64), _distinct_tuples((65_536,), 20_000), random((20_000, 64), name)],
            {},
        )
    elif op == "permute":
        yield "transpose", [x], {"dims": (1, 0)}
        yield "heads", [x.reshape(8, 512, 16, 64)], {"dims": (0, 2, 1, 3)}
    elif op == "flip":
        yield from ((f"dim {dim}", [x], {"dims": (dim,)}) for dim in (1, 0))
    else:
        yield "images", [x.reshape(16, 16, 128, 128)], {"pad": (1, 1, 1, 1)}
        yield "rows", [x], {"pad": (0, 64)}
