"""median_dim."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .._base import dtypes, targets, validation
from .._base.dtypes import Array, name_of
from .._base.errors import DeviceLimitWarning, OpError, Rule
from .._base.tensors import Spec, Tensor
from .._fast import blocks
from .._fast.selection import medians
from .op import Attrs, Op

_FIRST_CHIPS = ("float16", "float32", "int8", "int16", "int32", "int64", "uint8")
_LATER_CHIPS = ("float16", "bfloat16", *_FIRST_CHIPS[1:])
SUPPORT: targets.Support = {
    None: dtypes.NUMBERS,
    "Ascend310P": _FIRST_CHIPS,
    "Ascend910": _FIRST_CHIPS,
    "Ascend910B": _LATER_CHIPS,
    "Ascend910_93": _LATER_CHIPS,
    "Ascend950": _LATER_CHIPS,
}
_DEVICE_LIMITS = {**dict.fromkeys(dtypes.INTEGERS, 725_000_000), "int64": 150_000_000}
_INT64 = np.dtype(np.int64)


class Median(NamedTuple):
    values: Array
    indices: Array


def median_dim(
    x: Any, dim: int, keepdim: bool = False, *, out: Any = None, target: str | None = None
) -> Median:
    """The element at position (n - 1) // 2 of a stable ascending sort along `dim`, and where it was.

    -0 and +0 tie. A row with a NaN gives its first NaN. The value is the input's element, bit for bit.
    A scalar gives itself at position 0. `out` is a pair, for the values and the int64 indices.
    """
    return Median(*MEDIAN_DIM.call((x,), {"dim": dim, "keepdim": keepdim}, out, target))


def infer(op: str, inputs: Sequence[Tensor], attrs: Attrs, target: str | None) -> tuple[Spec, Spec]:
    (x,) = inputs
    validation.require_dtype(op, "x", x, SUPPORT, target)
    validation.require_rank(op, "x", x.shape)
    axis = validation.require_dim(op, attrs["dim"], x.shape)
    validation.require_flag(op, "keepdim", attrs["keepdim"])
    if target in targets.ASCEND:
        dtype = name_of(x.dtype)
        if dtype == "bfloat16" and (not x.shape or x.shape[axis] == 1):
            raise OpError(
                op,
                Rule.BF16_AXIS,
                f"dim={attrs['dim']} of x of shape {x.shape} has length 1, "
                f"but bfloat16 needs a longer axis on {target}",
            )
        if x.size > _DEVICE_LIMITS.get(dtype, x.size):
            message = f"{op}: {target} may time out on more than {_DEVICE_LIMITS[dtype]:,} {dtype} elements"
            warnings.warn(message, DeviceLimitWarning, stacklevel=4)
    kept = (1,) if attrs["keepdim"] and x.shape else ()
    shape = x.shape[:axis] + kept + x.shape[axis + 1 :]
    return Spec(x.dtype, shape), Spec(_INT64, shape)


def admit(inputs: Sequence[Array], attrs: Attrs) -> None:
    (x,), dim = inputs, attrs["dim"]
    if x.ndim and x.shape[dim] == 0:
        detail = f"dim={dim} of x of shape {x.shape} is empty, but a median needs at least one element"
        raise OpError("median_dim", Rule.EMPTY_AXIS, detail)


def as_rows(x: Array, attrs: Attrs) -> Array:
    """A view of `x` that has the shape of the outputs, and then the reduced axis."""
    if x.ndim == 0:
        return x[None]
    axis = int(attrs["dim"]) % x.ndim
    if attrs["keepdim"]:
        return x[..., None].swapaxes(axis, -1)
    return x.transpose((*range(axis), *range(axis + 1, x.ndim), axis))


def block_size(inputs: Sequence[Array], attrs: Attrs) -> int:
    """Rows in a block. Whatever the dtype, an element costs a few masks, and a row a few int64 numbers."""
    (x,) = inputs
    return blocks.capacity(4 * max(x.shape[attrs["dim"]] if x.ndim else 1, 8))


def compute(inputs: Sequence[Array], outputs: Sequence[Array], attrs: Attrs) -> None:
    rows, (values, indices) = as_rows(inputs[0], attrs), outputs
    if rows.size == 0:
        return
    rows_per_block = block_size(inputs, attrs)
    if values.size <= rows_per_block:
        _fill(rows, values, indices)
    else:
        blocks.each(
            lambda block: _fill(rows[block], values[block], indices[block]),
            blocks.split(values.shape, rows_per_block),
        )


def _fill(rows: Array, values: Array, indices: Array) -> None:
    found, positions = medians(rows)
    values[...] = found.reshape(values.shape)
    indices[...] = positions.reshape(values.shape)


MEDIAN_DIM = Op(
    name="median_dim",
    api="aclnnMedianDim",
    header=("self", "dim", "keepDim", "valuesOut", "indicesOut"),
    has_kernel=False,
    inputs=("x",),
    outputs=("values", "indices"),
    support=SUPPORT,
    infer=infer,
    compute=compute,
    admit=admit,
    attributes={"dim": None, "keepdim": False},
)
