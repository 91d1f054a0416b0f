"""The largest whole number that is not above each element, in the dtype and shape of `x`.

Integers, -0 and infinities stay as they are. A NaN stays a NaN, of no particular sign or payload.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._base import dtypes, targets
from .._base.dtypes import Array, DType, is_float, name_of
from .._base.errors import OpError, Rule
from .._base.tensors import Tensor, is_dense
from .._fast import blocks, elementwise
from .attributes import Attrs
from .matching import Form
from .op import Op
from .parts import Call, Parts
from .roles import In, InOut, Out
from .signature import Signature


def rounding_with(ufunc: np.ufunc) -> dict[str, Any]:
    """The definition and the fast path of an op that rounds floats as `ufunc` does."""

    def definition(x: Array) -> Array:
        return np.asarray(ufunc(x)) if is_float(x.dtype) else x

    def fill(call: Call) -> None:
        (x,), (out,) = call.inputs, call.outputs
        if is_float(x.dtype):
            elementwise.round_floats(definition, ufunc, x, out)
        elif out is not x:
            blocks.copy(x, out)

    return {"definition": definition, "fill": fill}


def _keeps_integers(call: Call, exact: bool) -> bool:
    """The golden of integers would only copy them."""
    (x,) = call.inputs
    return not is_float(x.dtype) and Parts(call).all_have_the_bits_of(np.asarray, blocks.capacity(x.itemsize))


def rules(op: str, inputs: Sequence[Tensor], attrs: Attrs, form: Form, target: str | None) -> None:
    (x,) = inputs
    if target in targets.ASCEND and dense_on_ascend("x", x.dtype) and not is_dense(x):
        raise OpError(op, Rule.CONTIGUOUS, f"x is strided, but {name_of(x.dtype)} must be dense on {target}")


def dense_on_ascend(name: str, dtype: DType) -> bool:
    return name_of(dtype) in ("uint16", "uint32", "uint64")


def _rounding(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    return lambda x: function(x.astype(np.float64)).astype(x.dtype) if is_float(x.dtype) else x


_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "truncation: values were rounded toward zero": np.trunc,
    "values were rounded up": np.ceil,
    "values were rounded down": np.floor,
    "values were rounded to the nearest, with halves to even": np.rint,
    "values were rounded to the nearest, with halves away from zero": lambda x: np.where(
        np.abs(x - np.trunc(x)) == 0.5, np.trunc(x) + np.sign(x), np.rint(x)
    ),
    "negative whole numbers were lowered by one": lambda x: np.trunc(x) - (x < 0),
}

floor = Op(
    name="floor",
    contract=__doc__,
    api="aclnnFloor",
    signature=Signature({"x": In("*shape"), "out": Out("*shape", any_nan=True)}, c_names={"x": "self"}),
    support={
        None: dtypes.NUMBERS,
        "Ascend910": ("float16", "float32", "float64", *dtypes.INTEGERS),
        "Ascend910B": dtypes.NUMBERS,
        "Ascend910_93": dtypes.NUMBERS,
        "Ascend950": dtypes.NUMBERS,
    },
    kernel_dtypes=("float16", "bfloat16", "float32"),
    dense_on_ascend=dense_on_ascend,
    rules=rules,
    is_right=_keeps_integers,
    **rounding_with(np.floor),
    mistakes={words: _rounding(function) for words, function in _ROUNDINGS.items()},
)

floor_ = replace(
    floor,
    name="floor_",
    contract="`floor` in place. Only the view's own elements change. Returns `x`.",
    api="aclnnInplaceFloor",
    signature=Signature({"x": InOut("*shape", any_nan=True)}, c_names={"x": "selfRef"}),
    kernel_dtypes=(),
)
