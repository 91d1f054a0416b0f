"""Goldens for each layer of Arm NN's ClGatherNdWorkload."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._base import validation
from ._base.dtypes import Array
from ._base.errors import OpError, Rule
from ._base.tensors import as_array
from ._ops.gather_nd import gather_nd

_INT32 = np.iinfo(np.int32)


@dataclass(frozen=True, eq=False)
class GatherNdStages:
    """The workload's key sizes, under its own names, and what each of its four layers gives."""

    N: int  #: batches, always 1
    ND: int  #: coordinates in a tuple
    K: int  #: slices in params
    W: int  #: tuples
    C: int  #: elements in a slice
    coefficients: Array  #: (ND,) int32
    products: Array  #: (W, ND) int32, from the multiplication
    flat_indices: Array  #: (W,) int32, from the sum
    gathered: Array  #: (W, C), from the gather
    output: Array  #: from the reshape


def gather_nd_stages(params: Any, indices: Any, checked: bool = True) -> GatherNdStages:
    """Run gather_nd as the workload does, within the limits of the ArmNN target.

    The workload checks no coordinate, wraps in int32, and writes zeros for a flat index outside [0, K).
    That is refused unless `checked` is false.
    """
    op = gather_nd.name
    params, tuples = as_array(op, "params", params), as_array(op, "indices", indices)
    if isinstance(indices, (list, tuple)) and tuples.dtype.kind == "i":
        narrow = tuples.astype(np.int32)  # a list has no dtype of its own to refuse
        tuples = narrow if np.array_equal(narrow, tuples) else tuples
    validation.require_flag(op, "checked", checked)
    call = gather_nd.bind((params, tuples), {}, "ArmNN")

    ND = tuples.shape[-1]
    W, K, C = math.prod(tuples.shape[:-1]), math.prod(params.shape[:ND]), math.prod(params.shape[ND:])
    if checked:
        gather_nd.check_data(op, call)
        if _INT32.max + 1 < K:
            detail = f"params of shape {params.shape} has {K} slices, but int32 reaches only {_INT32.max + 1}"
            raise OpError(op, Rule.INDEX, detail)
    coefficients = np.array([math.prod(params.shape[axis + 1 : ND]) for axis in range(ND)]).astype(np.int32)
    products = tuples.reshape(W, ND) * coefficients
    flat_indices = np.einsum("ij->i", products)  # an int32 sum, and quick along a short axis
    rule = "raise" if checked else "zero"
    gathered = gather_nd(params.reshape(K, C), flat_indices[:, None], out_of_range=rule)
    output = gathered.reshape(call.form.outputs[0].shape)
    return GatherNdStages(1, ND, K, W, C, coefficients, products, flat_indices, gathered, output)
