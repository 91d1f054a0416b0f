"""Each element of `x` in the dtype `to`.

A float is rounded to the nearest, with halves to even, or is cut toward zero for an integer type. An integer
wraps. For bool, all but zero is true. A NaN stays a NaN, of no particular sign or payload.
Two kinds of value have no one right result, and are refused: a float that its integer type cannot hold, and
a value for which it matters whether it is rounded to float32 on its way to a 16-bit float.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from .._base import dtypes, targets, validation
from .._base.dtypes import Array, DType, bits, is_float, is_nan, name_of
from .._base.errors import Rule
from .._base.tensors import Spec, Tensor
from .._fast.elementwise import widened
from .attributes import Attrs
from .matching import Form
from .op import TAKES_COMPLEX, Op
from .roles import Attr, In, Out
from .signature import Signature

_BEFORE_THE_950 = targets.ASCEND - {"Ascend950"}
#: For some pairs of dtypes: the chips on which the vendor promises a result only between these two numbers.
_PROMISED = {
    ("int32", "int8"): (_BEFORE_THE_950, -2048, 1920),
    ("float64", "uint8"): (_BEFORE_THE_950, -math.ulp(0), 256),
    ("float32", "int64"): ({"Ascend310P"}, -(2**31), 2**31 - 128),
    ("int64", "float32"): ({"Ascend310P"}, -(2**31), 2**31 - 1),
}


def definition(x: Array, to: DType) -> Array:
    if x.dtype == to:
        return x
    return (x.astype(np.float32) if _may_round_twice(x.dtype, to) else widened(x)).astype(to)


def _may_round_twice(dtype: DType, to: DType) -> bool:
    """An integer that float32 cannot hold is too large for float16 in any case."""
    is_wider = dtype.itemsize >= 4 and dtype != np.float32
    return is_wider and (name_of(to) == "bfloat16" or (to == np.float16 and dtype.kind == "f"))


def has_a_result(x: Array, to: DType, target: str | None) -> Array | bool:
    chips, low, high = _PROMISED.get((name_of(x.dtype), name_of(to)), ((), 0, 0))
    if target in chips:
        return np.asarray((low < x) & (x < high))
    if target in targets.FIRST_CHIPS and is_float(to):  # they saturate
        return np.isfinite(definition(x, to)) & has_a_result(x, to, None)
    if is_float(x.dtype) and to.kind in "iu":
        whole = np.trunc(widened(x))
        return np.asarray((whole >= float(np.iinfo(to).min)) & (whole < float(np.iinfo(to).max + 1)))
    if _may_round_twice(x.dtype, to):
        return np.asarray((bits(_rounded_to_odd(x).astype(to)) == bits(definition(x, to))) | is_nan(x))
    return True


def _rounded_to_odd(x: Array) -> Array:
    """As float32, with the last bit set unless that is exact. Rounding this again is rounding `x` once."""
    nearest = x.astype(np.float32)
    back = nearest.astype(x.dtype)
    is_inexact = back != x
    is_too_far = is_inexact & ((back > x) == (x > 0))
    return np.asarray((bits(nearest) - is_too_far) | is_inexact).view(np.float32)


def as_element(value: float, dtype: DType) -> Array:
    """A number that an op is given, in the op's dtype."""
    with np.errstate(all="ignore"):
        return definition(np.array([value]), dtype).reshape(())


def not_held(dtype: DType, value: float) -> str | None:
    """Why such a number is refused. As in PyTorch it may be rounded or cut, but must not overflow."""
    number = np.array([value])
    with np.errstate(all="ignore"):
        is_held = number.dtype != object and bool(np.all(has_a_result(number, dtype, None)))
    if is_held and is_float(dtype):
        is_held = math.isinf(value) == math.isinf(as_element(value, dtype))
    elif is_held and dtype.kind != "b":
        is_held = int(as_element(value, dtype)) == int(value)
    return None if is_held else f"has no one right value in {name_of(dtype)}"


def rules(op: str, inputs: Sequence[Tensor], attrs: Attrs, form: Form, target: str | None) -> None:
    validation.require_dtype(op, "to", Spec(attrs["to"], ()), cast.support, target)


def _to_nearest(x: Array, to: DType) -> Array:
    return definition(np.rint(widened(x)) if is_float(x.dtype) and to.kind in "iu" else x, to)


def _rounded_down(x: Array, to: DType) -> Array:
    return definition(np.floor(widened(x)) if is_float(x.dtype) and to.kind in "iu" else x, to)


def _toward_zero(x: Array, to: DType) -> Array:
    right = definition(x, to)
    is_too_far = is_float(to) and np.abs(right.astype(np.float64)) > np.abs(x.astype(np.float64))
    return np.asarray(bits(right) - is_too_far).view(to)


def _saturated(x: Array, to: DType) -> Array:
    if x.dtype.kind not in "iu" or to.kind not in "iu":
        return definition(x, to)
    ours, theirs = np.iinfo(x.dtype), np.iinfo(to)
    low, high = x.dtype.type(max(ours.min, theirs.min)), x.dtype.type(min(ours.max, theirs.max))
    return np.asarray(x.clip(low, high)).astype(to)


cast = Op(
    name="cast",
    contract=__doc__,
    api="aclnnCast",
    signature=Signature(
        {
            "x": In("*shape", defined=has_a_result),
            "to": Attr(dtypes.ALL, type=np.dtype, help="the dtype of the result"),
            "out": Out("*shape", "to", any_nan=True),
        },
        c_names={"x": "self", "to": "dtype"},
    ),
    support=targets.support(dtypes.ALL, dtypes.ALL),
    dense_on_ascend=lambda name, dtype: name == "x" and dtype.kind == "b",
    unchecked={**TAKES_COMPLEX, Rule.OUT_DTYPE: ("out",)},
    rules=rules,
    definition=definition,
    mistakes={
        "floats were rounded to the nearest integer, and not cut toward zero": _to_nearest,
        "floats were rounded down, and not cut toward zero": _rounded_down,
        "the low bits were cut off, and not rounded": _toward_zero,
        "integers were saturated, and did not wrap": _saturated,
    },
)
