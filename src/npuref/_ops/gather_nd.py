"""gather_nd."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base import dtypes, targets, validation
from .._base.dtypes import Array, Shape, bits
from .._base.errors import OpError, Rule
from .._base.tensors import Spec, Tensor
from .._fast import blocks
from .op import Attrs, Op

_A2_DATA = ("float16", "bfloat16", "float32", "int8", "int32", "int64", "uint8", "bool")
SUPPORT: targets.Support = {
    None: dtypes.ALL,
    "Ascend910B": _A2_DATA,
    "Ascend910_93": _A2_DATA,
    "Ascend950": dtypes.ALL,
    "ArmNN": ("float16", "bfloat16", "float32", "int8", "int16", "int32", "uint8"),
}
INDEX_SUPPORT: targets.Support = {
    **dict.fromkeys(SUPPORT, ("int32", "int64")),
    None: dtypes.INTEGERS,
    "ArmNN": ("int32",),
}
# Tuples that are laid side by side to be checked. numpy is slow along an axis as short as one tuple.
_FOLD = 1024


def gather_nd(
    params: Any,
    indices: Any,
    negative_index_support: bool = False,
    *,
    out_of_range: str = "raise",
    out: Any = None,
    target: str | None = None,
) -> Array:
    """The slices of `params` that the tuples along the last axis of `indices` name, bit for bit.

    The result has shape `indices.shape[:-1] + params.shape[indices.shape[-1]:]`. Each coordinate must lie
    in [0, s - 1] for its own axis of length s, or in [-s, s - 1] with `negative_index_support`. If one
    does not, the call raises before it writes anything; `out_of_range="zero"` zero-fills that slice instead.
    """
    attrs = {"negative_index_support": negative_index_support, "out_of_range": out_of_range}
    return GATHER_ND.call((params, indices), attrs, out, target)[0]


def highest_rank(target: str | None) -> int:
    return 5 if target == "ArmNN" else validation.MAX_RANK


def infer(op: str, inputs: Sequence[Tensor], attrs: Attrs, target: str | None) -> tuple[Spec]:
    params, indices = inputs
    validation.require_dtype(op, "params", params, SUPPORT, target)
    validation.require_dtype(op, "indices", indices, INDEX_SUPPORT, target)
    armnn = target == "ArmNN"
    highest = highest_rank(target)
    validation.require_rank(op, "params", params.shape, 1, highest)
    validation.require_rank(op, "indices", indices.shape, 1, highest)
    validation.require_flag(op, "negative_index_support", attrs["negative_index_support"])
    validation.require_choice(op, "out_of_range", attrs["out_of_range"], ("raise", "zero"))
    if armnn and attrs["negative_index_support"]:
        raise OpError(op, Rule.NEGATIVE_INDICES, "negative_index_support=True, but ArmNN allows only False")
    depth = indices.shape[-1]
    if not 1 <= depth <= len(params.shape):
        raise OpError(
            op,
            Rule.TUPLE_LENGTH,
            f"indices of shape {indices.shape} has tuples of length {depth}, "
            f"outside [1, {len(params.shape)}] for params of shape {params.shape}",
        )
    shape = indices.shape[:-1] + params.shape[depth:]
    validation.require_rank(op, "the result", shape, int(armnn), highest)
    return (Spec(params.dtype, shape),)


def admit(inputs: Sequence[Array], attrs: Attrs) -> None:
    if attrs["out_of_range"] == "zero":
        return
    params, indices = inputs
    axes, negative = params.shape[: indices.shape[-1]], attrs["negative_index_support"]
    parts = blocks.split(indices.shape[:-1], blocks.capacity(len(axes) * indices.itemsize))
    fits = blocks.each(lambda block: _all_in_range(indices[block], axes, negative), parts)
    if all(fits):
        return
    block = parts[fits.index(False)]
    *within, axis = np.argwhere(_outside(indices[block], axes, negative))[0].tolist()
    position = tuple(cut.start + offset for cut, offset in zip(block, within))
    raise OpError(
        "gather_nd",
        Rule.INDEX,
        f"the tuple at indices[{', '.join(map(str, position)) or ':'}] has {indices[position][axis]} for "
        f"axis {axis}, outside [{-axes[axis] if negative else 0}, {axes[axis] - 1}] "
        f"for params of shape {params.shape}",
    )


def _all_in_range(tuples: Array, axes: Shape, negative: bool) -> bool:
    tuples = blocks.dense(tuples).reshape(-1, len(axes))
    if len(tuples) > 4 * _FOLD:
        # The extremes of each coordinate stand for all the others.
        whole = len(tuples) // _FOLD * _FOLD
        folded = tuples[:whole].reshape(-1, _FOLD * len(axes))
        if negative:
            extremes = [folded.min(axis=0), folded.max(axis=0)]
        else:  # read as unsigned, any negative value is the largest
            extremes = [bits(folded).max(axis=0).view(tuples.dtype)]
        tuples = np.concatenate([*extremes, tuples[whole:].ravel()])
    return not _outside(tuples.reshape(-1, len(axes)), axes, negative).any()


def _outside(tuples: Array, axes: Shape, negative: bool) -> Array:
    """Which coordinates are outside their own axis."""
    lengths = np.array(axes)
    if tuples.dtype.kind == "u":
        return np.asarray(tuples >= lengths.astype(np.uint64))
    # Counted from the lowest value allowed, and read as unsigned, a value that is too low is too high.
    shifted = tuples + lengths if negative else tuples.astype(np.int64, copy=False)
    return np.asarray(bits(shifted) >= bits(2 * lengths if negative else lengths))


def narrow(inputs: Sequence[Array], block: blocks.Block) -> tuple[Array, Array]:
    """Views of the inputs that give one block of the result."""
    params, indices = inputs
    batch = indices.ndim - 1
    return params[(slice(None),) * indices.shape[-1] + block[batch:]], indices[block[:batch]]


def block_size(inputs: Sequence[Array], attrs: Attrs) -> int:
    """Elements of the result in a block, such that neither they nor their tuples outgrow one."""
    params, depth = inputs[0], inputs[1].shape[-1]
    return min(blocks.capacity(params.itemsize), blocks.capacity(8 * depth) * math.prod(params.shape[depth:]))


def compute(inputs: Sequence[Array], outputs: Sequence[Array], attrs: Attrs) -> None:
    params, indices, out = bits(inputs[0]), inputs[1], bits(outputs[0])
    if params.size == 0:
        out[...] = 0  # every tuple is out of range, or there is nothing to fill
        return
    size = block_size(inputs, attrs)
    if out.size <= size:
        _gather(params, indices, out, attrs)
    else:
        blocks.each(
            lambda block: _gather(*narrow((params, indices), block), out[block], attrs),
            blocks.split(out.shape, size),
        )


def _gather(params: Array, indices: Array, out: Array, attrs: Attrs) -> None:
    depth, negative = indices.shape[-1], attrs["negative_index_support"]
    axes, slice_shape = params.shape[:depth], params.shape[depth:]
    missing = None
    if attrs["out_of_range"] == "zero":
        missing = _outside(indices, axes, negative).any(axis=-1)
        indices = np.where(missing[..., None], np.zeros(1, indices.dtype), indices)

    columns = indices.reshape(-1, depth).T
    if blocks.is_plain(params):
        rows = _flatten(columns, axes, negative).reshape(indices.shape[:-1])
        params.reshape(-1, *slice_shape).take(rows, 0, out, "wrap")  # the default mode would buffer `out`
    else:
        out[...] = params[tuple(columns)].reshape(out.shape)
    if missing is not None:
        out[missing] = 0


def _flatten(columns: Array, axes: Shape, negative: bool) -> Array:
    """The row that each tuple names, with the indexed axes of params seen as one."""

    def coordinates(axis: int) -> Array:
        column: Array = columns[axis].astype(np.intp, copy=False)
        return column + ((column >> 63) & axes[axis]) if negative else column

    rows = coordinates(0)
    for axis in range(1, len(axes)):
        rows = rows * axes[axis]
        rows += coordinates(axis)
    return rows


GATHER_ND = Op(
    name="gather_nd",
    api="aclnnGatherNd",
    header=("self", "indices", "negativeIndexSupport", "out"),
    has_kernel=True,
    inputs=("params", "indices"),
    outputs=("out",),
    support=SUPPORT,
    infer=infer,
    compute=compute,
    admit=admit,
    attributes={"negative_index_support": False},
    options={"out_of_range": "raise"},
)
