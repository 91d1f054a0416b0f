"""Each element of `x` in the dtype `to`.

A float is rounded to the nearest, with halves to even, or is cut toward zero for an integer type. An integer
wraps. For bool, all but zero is true. A NaN stays a NaN, of no particular sign or payload.
A float that its integer type cannot hold has no result, and is refused. On its way to a 16-bit float,
a kernel may first round a wider value to float32. The golden rounds once.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from .._base import dtypes, targets, validation
from .._base.dtypes import Array, DType, bits, differs, is_float, name_of
from .._base.errors import Rule
from .._base.tensors import Spec, Tensor
from .._fast import blocks, elementwise
from .._fast.floats import converted, farthest
from .attributes import Attrs
from .data_rules import refuse_bad_data
from .matching import Form
from .op import TAKES_COMPLEX, Op
from .parts import Call, Parts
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
    return converted(_off_the_halves(x) if name_of(to) == "bfloat16" and _is_wide(x.dtype) else x, to)


def _is_wide(dtype: DType) -> bool:
    """Whether it has values that float32 lacks."""
    return dtype.itemsize >= 4 and dtype != np.float32


def _off_the_halves(x: Array) -> Array:
    """As float32. What only that rounding has put halfway between two bfloat16 is moved one step back."""
    nearest = x.astype(np.float32, order="C")
    patterns = bits(nearest).reshape(-1)
    halves = np.flatnonzero(patterns & np.uint32(0xFFFF) == 0x8000)
    exact, rounded = x.flat[halves], nearest.flat[halves].astype(x.dtype)
    patterns[halves] += np.abs(exact) > np.abs(rounded)
    patterns[halves] -= np.abs(exact) < np.abs(rounded)
    return nearest


def _rounded_twice(x: Array, to: DType) -> Array:
    may_do_so = is_float(to) and to.itemsize == 2 and _is_wide(x.dtype)
    return definition(x.astype(np.float32) if may_do_so else x, to)


@cache
def _casting_to(to: DType) -> Callable[[Array], Array]:
    """Always the same function, so that its table is kept."""
    return partial(definition, to=to)


def fill(call: Call) -> None:
    elementwise.apply(_casting_to(call.attrs["to"]), call.inputs[0], call.outputs[0])


def has_a_result(x: Array, to: DType, target: str | None, for_a_case: bool) -> Array | bool:
    chips, low, high = _PROMISED.get((name_of(x.dtype), name_of(to)), ((), 0, 0))
    if target in chips:
        return np.asarray((low < x) & (x < high))
    if _is_float_to_integer(x, to):
        whole, ends = np.trunc(_wide(x)), np.iinfo(to)
        return np.asarray((whole >= float(ends.min)) & (whole < float(ends.max + 1)))
    if for_a_case and is_float(to):
        right = definition(x, to)
        saturates = target in targets.FIRST_CHIPS and ~np.isfinite(right)
        return np.asarray(~(differs(right, _rounded_twice(x, to), any_nan=True) | saturates))
    return True


def _wide(x: Array) -> Array:
    return converted(x, np.dtype(np.float64))


def _all_have_a_result(x: Array, to: DType) -> bool:
    """If the farthest values have a result, all have."""
    with np.errstate(all="ignore"):
        return not _is_float_to_integer(x, to) or bool(np.all(has_a_result(farthest(x), to, None, False)))


def _is_float_to_integer(x: Array, to: DType) -> bool:
    return is_float(x.dtype) and to.kind in "iu"


def check_data(op: str, call: Call) -> None:
    (x,), to = call.inputs, call.attrs["to"]
    parts = blocks.split(x.shape, blocks.capacity(2)) if _is_float_to_integer(x, to) else []
    if not blocks.every(lambda block: _all_have_a_result(blocks.part(x, block), to), parts):
        refuse_bad_data(op, call)


def _is_as_in_torch(call: Call, exact: bool) -> bool:
    """Rounding twice is right too, and is quicker. So is checking the values while they are in the cache."""
    (x,), to = call.inputs, call.attrs["to"]
    elements = blocks.capacity(max(4, x.itemsize, to.itemsize))

    def result(part: Array) -> Array | None:
        return _rounded_twice(part, to) if _all_have_a_result(part, to) else None

    return not elementwise.is_looked_up(x, to) and Parts(call).all_have_the_bits_of(result, elements)


def as_element(value: float, dtype: DType) -> Array:
    """A number that an op is given, in the op's dtype."""
    with np.errstate(all="ignore"):
        return definition(np.array([value]), dtype).reshape(())


def not_held(dtype: DType, value: float) -> str | None:
    """Why such a number is refused. As in PyTorch it may be rounded or cut, but must not overflow."""
    number = np.array([value])
    with np.errstate(all="ignore"):
        is_held = number.dtype != object and bool(np.all(has_a_result(number, dtype, None, False)))
    if is_held and is_float(dtype):
        is_held = math.isinf(value) == math.isinf(as_element(value, dtype))
    elif is_held and dtype.kind != "b":
        is_held = int(as_element(value, dtype)) == int(value)
    return None if is_held else f"has no one right value in {name_of(dtype)}"


def rules(op: str, inputs: Sequence[Tensor], attrs: Attrs, form: Form, target: str | None) -> None:
    validation.require_dtype(op, "to", Spec(attrs["to"], ()), cast.support, target)


def _to_nearest(x: Array, to: DType) -> Array:
    return definition(np.rint(_wide(x)) if _is_float_to_integer(x, to) else x, to)


def _rounded_down(x: Array, to: DType) -> Array:
    return definition(np.floor(_wide(x)) if _is_float_to_integer(x, to) else x, to)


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
        also_right=_rounded_twice,
    ),
    support=targets.support(dtypes.ALL, dtypes.ALL),
    dense_on_ascend=lambda name, dtype: name == "x" and dtype.kind == "b",
    unchecked={**TAKES_COMPLEX, Rule.OUT_DTYPE: ("out",)},
    rules=rules,
    check_data=check_data,
    definition=definition,
    fill=fill,
    is_right=_is_as_in_torch,
    mistakes={
        "floats were rounded to the nearest integer, and not cut toward zero": _to_nearest,
        "floats were rounded down, and not cut toward zero": _rounded_down,
        "the low bits were cut off, and not rounded": _toward_zero,
        "integers were saturated, and did not wrap": _saturated,
    },
)
