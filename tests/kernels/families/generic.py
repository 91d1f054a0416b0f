"""Faults that a kernel of any op may have."""

import numpy as np

from .parts import as_if_dense, bits, finished, index_as_if_dense

BLOCK_BYTES = 32
TILE = 4096

# Any other op has the one input x.
INPUTS = {
    **dict.fromkeys(["maximum", "minimum", "eq", "gt"], ("x", "other")),
    **dict.fromkeys(["gather", "index_select"], ("x", "index")),
    **dict.fromkeys(["scatter_nd", "scatter_nd_"], ("x", "indices", "updates")),
    "where": ("condition", "x", "other"),
    "scatter": ("x", "index", "src"),
}


def drop_the_tail(flat, before):
    """After one whole block or more, the last part of a block is not written."""
    block = BLOCK_BYTES // flat.itemsize
    if flat.size > block:
        end = flat.size - flat.size % block
        flat[end:] = before[end:]


def repeat_at_the_edge(flat, before):
    """Each tile but the first starts with the last element of the tile before it."""
    flat[TILE::TILE] = flat[TILE - 1 : -1 : TILE]


def spoiling(op, right, spoil):
    """`spoil(flat, before)` changes the first output's bits. A new tensor held zeros before the call."""

    def spoiled(out, before):
        flat = bits(out).flatten()
        spoil(flat, before.reshape(-1))
        return flat.reshape(out.shape)

    def in_place(x, *others, **attrs):
        before = bits(x).copy()
        right(x, *others, **attrs)
        bits(x)[...] = spoiled(x, before)

    def returning(*inputs, **attrs):
        result = right(*inputs, **attrs)
        first, *others = result if isinstance(result, tuple) else [result]
        first = spoiled(first, np.zeros_like(bits(first))).view(first.dtype)
        return (first, *others) if others else first

    kernel = in_place if op.endswith("_") else returning
    kernel.__doc__ = spoil.__doc__
    return kernel


def ignoring_strides(right, position, name):
    def kernel(*inputs, **attrs):
        """One input is taken for dense."""
        inputs = list(inputs)
        if name in ("index", "indices"):
            inputs[position] = index_as_if_dense(inputs[position], tuples=name == "indices")
        else:
            inputs[position] = as_if_dense(inputs[position])
        return right(*inputs, **attrs)

    return kernel


def generic_faults(op, right):
    """Faulty kernels by name, each made from a right kernel of the op."""
    faults = {
        "drops the tail": spoiling(op, right, drop_the_tail),
        "is wrong at a tile's edge": spoiling(op, right, repeat_at_the_edge),
    }
    for position, name in enumerate(INPUTS.get(op, ["x"])):
        faults[f"ignores the strides of {name}"] = ignoring_strides(right, position, name)
    return {name: finished(kernel) for name, kernel in faults.items()}
