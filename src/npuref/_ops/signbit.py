"""The sign bit of each element: true for -0 and negative NaNs, never for unsigned types or bool.

`less_than_zero` gives the formula `x < 0` instead, which is false for -0 and for every NaN.
The result is bool. An `out` may have any dtype that `x` may have, and then holds 0 and 1.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._base import dtypes, targets
from .._base.dtypes import Array
from .._fast import elementwise
from .op import Op
from .parts import Call
from .roles import In, Option, Out
from .signature import Signature


def definition(x: Array, less_than_zero: bool) -> Array:
    return np.asarray(x < 0 if less_than_zero else np.signbit(x))


def fill(call: Call) -> None:
    (x,), (out,) = call.inputs, call.outputs
    if x.dtype.kind in "ub":
        elementwise.below_zero(dtypes.bits(x), out)
    elif call.attrs["less_than_zero"] and dtypes.is_float(x.dtype):
        # As signed integers, -0 is the lowest pattern, and the negative numbers run from there to -inf.
        negative_zero = -dtypes.sign_mask(x.dtype)
        negative_infinity = negative_zero + dtypes.infinity_bits(x.dtype)
        elementwise.between(dtypes.signed_bits(x), negative_zero + 1, negative_infinity, out)
    else:
        elementwise.below_zero(dtypes.signed_bits(x), out)


LESS_THAN_ZERO = "this is x < 0, which misses -0 and negative NaNs; less_than_zero accepts it"
_MISTAKES: dict[str, Callable[..., Array]] = {
    "the result is inverted": lambda x, **option: ~definition(x, **option),
    "this is x <= 0": lambda x, **_: x <= 0,
    "an unsigned type was read as signed": lambda x, **option: definition(
        dtypes.signed_bits(x) if x.dtype.kind == "u" else x, **option
    ),
    LESS_THAN_ZERO: lambda x, **_: x < 0,
    "this is the raw sign bit, which less_than_zero does not accept": lambda x, **_: np.signbit(x),
    "the sign of -0 is lost": lambda x, **option: definition(x, **option) & (x != 0),
    "the sign of NaNs is lost": lambda x, **option: definition(x, **option) & (x == x),
    "this is x < 0 with subnormals flushed to zero": lambda x, **_: dtypes.flushed(x) < 0,
}
_SUPPORT: targets.Support = {
    None: dtypes.ALL,
    "Ascend910": ("float16", "float32", "float64", *dtypes.INTEGERS, "bool"),
    "Ascend910B": dtypes.ALL,
    "Ascend910_93": dtypes.ALL,
    "Ascend950": dtypes.ALL,
}

signbit = Op(
    name="signbit",
    contract=__doc__,
    api="aclnnSignbit",
    signature=Signature(
        {
            "x": In("*shape"),
            "out": Out("*shape", "bool"),
            "less_than_zero": Option((False, True), False, help="take x < 0 as right, not the sign bit"),
        },
        c_names={"x": "self"},
    ),
    support=_SUPPORT,
    tensor_support={"out": _SUPPORT},
    kernel_dtypes=(*dtypes.FLOATS, "int8", "int32", "int64", "uint8", "uint64", "bool"),
    dense_on_ascend=lambda name, dtype: name == "out",  # the vendor's pages disagree on a strided one
    definition=definition,
    fill=fill,
    mistakes=_MISTAKES,
)
