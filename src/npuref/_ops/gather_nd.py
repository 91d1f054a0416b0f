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
from .._base.tensors import Tensor
from .._fast import take
from .attributes import Attrs
from .data_rules import refuse_bad_data
from .matching import Form
from .op import Op
from .parts import Call
from .roles import Flag, In, Index, Option, Out
from .signature import Signature


def definition(params: Array, indices: Array, negative_index_support: bool, out_of_range: str) -> Array:
    depth = indices.shape[-1]
    lengths = np.array(params.shape[:depth])
    inside = ((indices >= (-lengths if negative_index_support else 0)) & (indices < lengths)).all(axis=-1)
    out = np.zeros(indices.shape[:-1] + params.shape[depth:], params.dtype)
    out[inside] = params[tuple(indices[inside].T)]
    return out


def rules(op: str, inputs: Sequence[Tensor], attrs: Attrs, form: Form, target: str | None) -> None:
    if target == "ArmNN":
        if attrs["negative_index_support"]:
            raise OpError(
                op, Rule.NEGATIVE_INDICES, "negative_index_support=True, but ArmNN allows only False"
            )
        validation.require_rank(op, "the result", form.outputs[0].shape, 1, targets.highest_rank(target))


def check_data(op: str, call: Call) -> None:
    if call.attrs["out_of_range"] == "raise":
        refuse_bad_data(op, call)


def fill(call: Call) -> None:
    (params, indices), (out,), attrs = call.inputs, call.outputs, call.attrs
    take.take_slices(params, indices, out, attrs["negative_index_support"], attrs["out_of_range"] == "zero")


_FIRST_DATA = ("float16", "float32", "int8", "int32", "int64", "uint8", "bool")
_A2_DATA = ("float16", "bfloat16", "float32", "int8", "int32", "int64", "uint8", "bool")

gather_nd = Op(
    name="gather_nd",
    contract=__doc__,
    api="aclnnGatherNd",
    signature=Signature(
        {
            "params": In("*table *slice"),
            "indices": Index("*tuples #table", into="table", negative="negative_index_support"),
            "negative_index_support": Flag(False, "allow negative indices"),
            "out": Out("*tuples *slice"),
            "out_of_range": Option(("raise", "zero"), "raise", help="raise (the default), or zero"),
        },
        c_names={"params": "self", "negative_index_support": "negativeIndexSupport"},
    ),
    support={
        None: dtypes.ALL,
        **dict.fromkeys(("Ascend310P", "Ascend910"), _FIRST_DATA),  # in CANN 8
        "Ascend910B": _A2_DATA,
        "Ascend910_93": _A2_DATA,
        "Ascend950": dtypes.ALL,
        "ArmNN": ("float16", "bfloat16", "float32", "int8", "int16", "int32", "uint8"),
    },
    tensor_support={"indices": targets.INDEX_SUPPORT},
    size_words={
        "tuples": ("tuple", ""),
        "slice": ("element", " in a slice"),
        "table": ("slice", " in params"),
    },
    kernel_dtypes=dtypes.ALL,
    rules=rules,
    check_data=check_data,
    definition=definition,
    fill=fill,
)
