"""signbit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base import dtypes, targets, validation
from .._base.dtypes import Array, bits, signed_bits
from .._base.tensors import Spec, Tensor
from .._fast import blocks
from .op import Attrs, Op

SUPPORT: targets.Support = {
    None: dtypes.ALL,
    "Ascend910": tuple(name for name in dtypes.ALL if name != "bfloat16"),
    "Ascend910B": dtypes.ALL,
    "Ascend910_93": dtypes.ALL,
    "Ascend950": dtypes.ALL,
}
_BOOL = np.dtype(bool)


def signbit(x: Any, *, less_than_zero: bool = False, out: Any = None, target: str | None = None) -> Array:
    """The sign bit of each element: true for -0 and negative NaNs, never for unsigned types or bool.

    `less_than_zero` gives the formula `x < 0` instead, which is false for -0 and for every NaN.
    The result is bool. An `out` may have any dtype that `x` may have, and then holds 0 and 1.
    """
    return SIGNBIT.call((x,), {"less_than_zero": less_than_zero}, out, target)[0]


def infer(op: str, inputs: Sequence[Tensor], attrs: Attrs, target: str | None) -> tuple[Spec]:
    (x,) = inputs
    validation.require_dtype(op, "x", x, SUPPORT, target)
    validation.require_rank(op, "x", x.shape)
    validation.require_flag(op, "less_than_zero", attrs["less_than_zero"])
    return (Spec(_BOOL, x.shape),)


def compute(inputs: Sequence[Array], outputs: Sequence[Array], attrs: Attrs) -> None:
    (x,), (out,) = inputs, outputs
    if x.dtype.kind in "ub":
        test = _never
    elif attrs["less_than_zero"] and dtypes.is_float(x.dtype):
        test = _below_zero
    else:
        test = _sign_set
    if out.dtype == _BOOL:
        blocks.map_elements(test, x, out)
    else:
        one = bits(np.ones(1, out.dtype))
        blocks.map_elements(lambda block, to: np.multiply(test(block, None), one, bits(to)), x, out)


def _never(x: Array, out: Any) -> Any:
    return np.less(bits(x), 0, out)


def _sign_set(x: Array, out: Any) -> Any:
    return np.less(signed_bits(x), 0, out)


def _below_zero(x: Array, out: Any) -> Any:
    # As signed integers, -0 is the lowest pattern, and the negative numbers run from there to -inf.
    negative_zero = -dtypes.sign_mask(x.dtype)
    negative_infinity = negative_zero + dtypes.infinity_bits(x.dtype)
    return np.logical_and(signed_bits(x) > negative_zero, signed_bits(x) <= negative_infinity, out)


SIGNBIT = Op(
    name="signbit",
    api="aclnnSignbit",
    header=("self", "out"),
    has_kernel=True,
    inputs=("x",),
    outputs=("out",),
    support=SUPPORT,
    infer=infer,
    compute=compute,
    options={"less_than_zero": False},
    elementwise=True,
    any_out_dtype=True,
)
