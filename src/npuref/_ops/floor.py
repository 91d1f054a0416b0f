"""floor, out of place and in place."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

import numpy as np

from .._base import dtypes, targets, validation
from .._base.dtypes import Array, DType, bits, name_of
from .._base.errors import OpError, Rule
from .._base.tensors import Spec, Tensor, as_output, is_dense
from .._fast import blocks
from .op import Attrs, Op

T = TypeVar("T")

SUPPORT: targets.Support = {
    None: dtypes.NUMBERS,
    "Ascend910": tuple(name for name in dtypes.NUMBERS if name != "bfloat16"),
    "Ascend910B": dtypes.NUMBERS,
    "Ascend910_93": dtypes.NUMBERS,
    "Ascend950": dtypes.NUMBERS,
}
_SMALLEST_SUBNORMAL = 5e-324


def floor(x: Any, *, out: Any = None, target: str | None = None) -> Array:
    """The largest whole number that is not above each element, in the dtype and shape of `x`.

    Integers, -0 and infinities stay as they are. A NaN stays a NaN, of no particular sign or payload.
    """
    return FLOOR.call((x,), {}, out, target)[0]


def floor_(x: T, *, target: str | None = None) -> T:
    """`floor` in place. Only the view's own elements change. Returns `x`."""
    view = (as_output("floor_", "x", x),)
    FLOOR_.validate(view, view, {}, target)
    compute(view, view, {})
    return x


def needs_dense(dtype: DType, target: str | None) -> bool:
    return target in targets.ASCEND and name_of(dtype) in ("uint16", "uint32", "uint64")


def infer(op: str, inputs: Sequence[Tensor], attrs: Attrs, target: str | None) -> tuple[Spec]:
    (x,) = inputs
    validation.require_dtype(op, "x", x, SUPPORT, target)
    validation.require_rank(op, "x", x.shape)
    if target and needs_dense(x.dtype, target) and not is_dense(x):
        raise OpError(op, Rule.CONTIGUOUS, f"x is strided, but {name_of(x.dtype)} must be dense on {target}")
    return (Spec(x.dtype, x.shape),)


def compute(inputs: Sequence[Array], outputs: Sequence[Array], attrs: Attrs) -> None:
    (x,), (out,) = inputs, outputs
    method = _METHODS.get(name_of(x.dtype))
    if method:
        blocks.map_elements(method, x, out, 8 if x.itemsize == 2 else 1)
    elif out is not x:
        blocks.copy(x, out)


def _round_down(x: Array, out: Array) -> None:
    # A kernel built with fast-math can leave this thread reading subnormals as zero. The golden must
    # not inherit that very fault, so it then finds the negative subnormals by their bits.
    flushed = None
    if _SMALLEST_SUBNORMAL == 0:
        size = dtypes.magnitude(x)
        flushed = (dtypes.signed_bits(x) < 0) & (size > 0) & (size < dtypes.smallest_normal_bits(x.dtype))
    with np.errstate(invalid="ignore"):  # signalling NaNs
        np.floor(x, out)
    if flushed is not None:
        out[flushed] = -1


def _look_up(x: Array, out: Array) -> None:
    _table(x.dtype).take(bits(x), None, bits(out), "wrap")  # the default mode would buffer `out`


def _by_pairs(x: Array, out: Array) -> None:
    """A bfloat16 is the upper half of a float32, and so is its floor. Each 32-bit word holds two."""
    if x.size < 4096 or x.size % 2 or not (x.flags.c_contiguous and out.flags.c_contiguous):
        _look_up(x, out)
        return
    words = x.reshape(-1).view(np.uint32)
    low, high = words << 16, words & 0xFFFF0000
    for half in (low.view(np.float32), high.view(np.float32)):
        _round_down(half, half)
    low >>= 16
    np.bitwise_or(low, high, out.reshape(-1).view(np.uint32))


@cache
def _table(dtype: DType) -> Array:
    """The floor of all 65,536 patterns. numpy has no fast arithmetic for 16-bit floats."""
    patterns = np.arange(1 << 16, dtype=np.uint16)
    quiet = 1 << (dtypes.MANTISSA_BITS[name_of(dtype)] - 1)  # as np.floor leaves a NaN
    with np.errstate(invalid="ignore"):
        wide = patterns.view(dtype).astype(np.float32)
        _round_down(wide, wide)
        return np.where(dtypes.is_nan(wide), patterns | quiet, bits(wide.astype(dtype)))


_METHODS = {"float16": _look_up, "bfloat16": _by_pairs, "float32": _round_down, "float64": _round_down}

FLOOR = Op(
    name="floor",
    api="aclnnFloor",
    header=("self", "out"),
    has_kernel=True,
    inputs=("x",),
    outputs=("out",),
    support=SUPPORT,
    infer=infer,
    compute=compute,
    elementwise=True,
)
FLOOR_ = replace(
    FLOOR,
    name="floor_",
    api="aclnnInplaceFloor",
    header=("selfRef",),
    has_kernel=False,
    outputs=("x",),
    in_place=True,
)
