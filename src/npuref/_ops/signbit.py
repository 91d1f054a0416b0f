"""The sign bit of each element: true for -0 and negative NaNs, never for unsigned types or bool.

`less_than_zero` gives the formula `x < 0` instead, which is false for -0 and for every NaN.
The result is bool. An `out` may have any dtype that `x` may have, and then holds 0 and 1.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._base import dtypes, validation
from .._base.dtypes import Array
from .._base.tensors import Spec, Tensor
from .._fast import elementwise
from .op import Op
from .signature import Attrs, Parameter, Role, Signature

_BOOL = np.dtype(bool)


def definition(x: Array, less_than_zero: bool) -> Array:
    return np.asarray(x < 0 if less_than_zero else np.signbit(x))


def rules(op: Op, inputs: Sequence[Tensor], attrs: Attrs, target: str | None) -> tuple[Spec]:
    (x,) = inputs
    validation.require_rank(op.name, "x", x.shape)
    return (Spec(_BOOL, x.shape),)


def fast(inputs: Sequence[Array], outputs: Sequence[Array], attrs: Attrs) -> None:
    (x,), (out,) = inputs, outputs
    if x.dtype.kind in "ub":
        elementwise.below_zero(dtypes.bits(x), out)
    elif attrs["less_than_zero"] and dtypes.is_float(x.dtype):
        # As signed integers, -0 is the lowest pattern, and the negative numbers run from there to -inf.
        negative_zero = -dtypes.sign_mask(x.dtype)
        negative_infinity = negative_zero + dtypes.infinity_bits(x.dtype)
        elementwise.between(dtypes.signed_bits(x), negative_zero + 1, negative_infinity, out)
    else:
        elementwise.below_zero(dtypes.signed_bits(x), out)


signbit = Op(
    name="signbit",
    contract=__doc__,
    kind="elementwise",
    api="aclnnSignbit",
    signature=Signature(
        Parameter(Role.INPUT, "x", "self"),
        Parameter(Role.CAST_OUTPUT, "out", "out"),
        Parameter(Role.OPTION, "less_than_zero", default=False, help="take x < 0 as right, not the sign bit"),
    ),
    support={
        None: dtypes.ALL,
        "Ascend910": ("float16", "float32", "float64", *dtypes.INTEGERS, "bool"),
        "Ascend910B": dtypes.ALL,
        "Ascend910_93": dtypes.ALL,
        "Ascend950": dtypes.ALL,
    },
    kernel_dtypes=(*dtypes.FLOATS, "int8", "int32", "int64", "uint8", "uint64", "bool"),
    dense_on_ascend=lambda name, dtype: name == "out",  # the vendor's pages disagree on a strided one
    rules=rules,
    definition=definition,
    fast=fast,
)
