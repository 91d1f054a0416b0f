"""The largest whole number that is not above each element, in the dtype and shape of `x`.

Integers, -0 and infinities stay as they are. A NaN stays a NaN, of no particular sign or payload.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .._base import dtypes, targets, validation
from .._base.dtypes import Array, DType, is_float, name_of
from .._base.errors import OpError, Rule
from .._base.tensors import Spec, Tensor, is_dense
from .._fast import blocks, elementwise
from .op import Op
from .signature import Attrs, Parameter, Role, Signature


def definition(x: Array) -> Array:
    return np.floor(x) if is_float(x.dtype) else x


def rules(op: Op, inputs: Sequence[Tensor], attrs: Attrs, target: str | None) -> tuple[Spec]:
    (x,) = inputs
    validation.require_rank(op.name, "x", x.shape)
    if target in targets.ASCEND and dense_on_ascend("x", x.dtype) and not is_dense(x):
        detail = f"x is strided, but {name_of(x.dtype)} must be dense on {target}"
        raise OpError(op.name, Rule.CONTIGUOUS, detail)
    return (Spec(x.dtype, x.shape),)


def dense_on_ascend(name: str, dtype: DType) -> bool:
    return name_of(dtype) in ("uint16", "uint32", "uint64")


def fast(inputs: Sequence[Array], outputs: Sequence[Array], attrs: Attrs) -> None:
    (x,), (out,) = inputs, outputs
    if is_float(x.dtype):
        elementwise.round_floats(definition, np.floor, x, out)
    elif out is not x:
        blocks.copy(x, out)


floor = Op(
    name="floor",
    contract=__doc__,
    kind="elementwise",
    api="aclnnFloor",
    signature=Signature(Parameter(Role.INPUT, "x", "self"), Parameter(Role.OUTPUT, "out", "out")),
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
    definition=definition,
    fast=fast,
)

floor_ = replace(
    floor,
    name="floor_",
    contract="`floor` in place. Only the view's own elements change. Returns `x`.",
    api="aclnnInplaceFloor",
    signature=Signature(Parameter(Role.IN_PLACE, "x", "selfRef")),
    kernel_dtypes=(),
)
