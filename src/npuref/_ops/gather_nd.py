"""The slices of `params` that the tuples along the last axis of `indices` name, bit for bit.

The result has shape `indices.shape[:-1] + params.shape[indices.shape[-1]:]`. Each coordinate must lie in
[0, s - 1] for its own axis of length s, or in [-s, s - 1] with `negative_index_support`. If one does not,
the call raises before it writes anything. `out_of_range="zero"` fills that slice with zeros instead.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .._base import dtypes, targets, validation
from .._base.dtypes import Array
from .._base.errors import OpError, Rule
from .._base.tensors import Spec, Tensor
from .._fast import take
from .op import Op
from .signature import Attrs, Parameter, Role, Signature


def definition(params: Array, indices: Array, negative_index_support: bool, out_of_range: str) -> Array:
    depth = indices.shape[-1]
    lengths = np.array(params.shape[:depth])
    inside = ((indices >= (-lengths if negative_index_support else 0)) & (indices < lengths)).all(axis=-1)
    out = np.zeros(indices.shape[:-1] + params.shape[depth:], params.dtype)
    out[inside] = params[tuple(indices[inside].T)]
    return out


def rules(op: Op, inputs: Sequence[Tensor], attrs: Attrs, target: str | None) -> tuple[Spec]:
    params, indices = inputs
    validation.require_dtype(op.name, "indices", indices, op.index_support, target)
    armnn, highest = target == "ArmNN", targets.highest_rank(target)
    validation.require_rank(op.name, "params", params.shape, 1, highest)
    validation.require_rank(op.name, "indices", indices.shape, 1, highest)
    validation.require_choice(op.name, "out_of_range", attrs.get("out_of_range", "raise"), ("raise", "zero"))
    if armnn and attrs["negative_index_support"]:
        detail = "negative_index_support=True, but ArmNN allows only False"
        raise OpError(op.name, Rule.NEGATIVE_INDICES, detail)
    depth = indices.shape[-1]
    if not 1 <= depth <= len(params.shape):
        raise OpError(
            op.name,
            Rule.TUPLE_LENGTH,
            f"indices of shape {indices.shape} has tuples of length {depth}, "
            f"outside [1, {len(params.shape)}] for params of shape {params.shape}",
        )
    shape = indices.shape[:-1] + params.shape[depth:]
    validation.require_rank(op.name, "the result", shape, int(armnn), highest)
    return (Spec(params.dtype, shape),)


def check_data(op: Op, inputs: Sequence[Array], attrs: Attrs) -> None:
    params, indices = inputs
    axes, negative = params.shape[: indices.shape[-1]], attrs["negative_index_support"]
    if attrs.get("out_of_range") != "zero" and (place := take.first_outside(indices, axes, negative)):
        *position, axis = place
        raise OpError(
            op.name,
            Rule.INDEX,
            f"the tuple at indices[{', '.join(map(str, position)) or ':'}] has {indices[place]} for "
            f"axis {axis}, outside [{-axes[axis] if negative else 0}, {axes[axis] - 1}] "
            f"for params of shape {params.shape}",
        )


def fast(inputs: Sequence[Array], outputs: Sequence[Array], attrs: Attrs) -> None:
    (params, indices), (out,) = inputs, outputs
    take.take_slices(params, indices, out, attrs["negative_index_support"], attrs["out_of_range"] == "zero")


_FIRST_DATA = ("float16", "float32", "int8", "int32", "int64", "uint8", "bool")
_A2_DATA = ("float16", "bfloat16", "float32", "int8", "int32", "int64", "uint8", "bool")

gather_nd = Op(
    name="gather_nd",
    contract=__doc__,
    kind="indexed",
    api="aclnnGatherNd",
    signature=Signature(
        Parameter(Role.INPUT, "params", "self"),
        Parameter(Role.INDICES, "indices", "indices"),
        Parameter(
            Role.ATTRIBUTE, "negative_index_support", "negativeIndexSupport", False, "allow negative indices"
        ),
        Parameter(Role.OUTPUT, "out", "out"),
        Parameter(Role.OPTION, "out_of_range", default="raise", help="raise (the default), or zero"),
    ),
    support={
        None: dtypes.ALL,
        **dict.fromkeys(("Ascend310P", "Ascend910"), _FIRST_DATA),  # in CANN 8
        "Ascend910B": _A2_DATA,
        "Ascend910_93": _A2_DATA,
        "Ascend950": dtypes.ALL,
        "ArmNN": ("float16", "bfloat16", "float32", "int8", "int16", "int32", "uint8"),
    },
    index_support={
        None: dtypes.INTEGERS,
        **dict.fromkeys(
            ("Ascend310P", "Ascend910", "Ascend910B", "Ascend910_93", "Ascend950"), ("int32", "int64")
        ),
        "ArmNN": ("int32",),
    },
    kernel_dtypes=dtypes.ALL,
    rules=rules,
    check_data=check_data,
    definition=definition,
    fast=fast,
)
