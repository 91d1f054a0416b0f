"""Holding a case to its limits."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..._base import targets
from ..._base.errors import OpError, Rule
from ..._ops.data_rules import empty_row, may_be_negative
from .case import Case
from .layouts import geometry, shares_memory, suits
from .limits import DEVICE_BLOCK_BYTES
from .values import FLOAT32_PARTS

# For a tensor whose elements must all differ, in place of a layout in which they share memory.
_INSTEAD = {"broadcast": "padded", "stretched": "stepped", "uniform": "transposed", "windows": "dense"}


def fitted(wanted: Case) -> Case | None:
    """The case with only such layouts as the kernel must take.

    None if it is outside the limits even so, or is no valid call.
    """
    try:
        case = with_allowed_layouts(wanted)
        return case if is_within_limits(case) and has_a_result(case) else None
    except OpError as error:
        if error.rule == Rule.DEFINITION:
            raise
        return None


def with_allowed_layouts(case: Case) -> Case:
    layouts = {name: _allowed_layout(case, name) for name in case.layouts}
    allowed = {name: layout for name, layout in layouts.items() if layout != "dense"}
    return case if allowed == case.layouts else replace(case, layouts=allowed)


def _allowed_layout(case: Case, name: str) -> str:
    signature, limits, layout, shape = (
        case.op.signature,
        case.limits,
        case.layout(name),
        case.tensors[name].shape,
    )
    if "strided" in limits.without or not suits(layout, shape):
        return "dense"
    if (name in signature.outputs and "strided-output" in limits.without) or (
        name in signature.outs and not limits.takes_outputs
    ):
        return "dense"
    if name in signature.outputs or (name in signature.indexes and signature.indexes[name].unique):
        layout = _INSTEAD.get(layout, "dense") if shares_memory(layout, shape) else layout
    if geometry(layout, shape) == geometry("dense", shape):
        return "dense"
    return (
        "offset" if limits.target in targets.ASCEND and case.op.dense_on_ascend(name, case.dtype) else layout
    )


def traits(case: Case) -> set[str]:
    """The words of `without` that rule out this case's tensors or attributes."""
    signature, labels = case.op.signature, case.form.labels
    last_axes = {name: (labels[name] or [None])[-1] for name in signature.inputs}
    found = {
        "empty": any(spec.size == 0 for spec in case.tensors.values()),
        "scalar": any(spec.shape == () for spec in case.specs),
        "strided": bool(case.layouts),
        "strided-output": any(name in case.layouts for name in signature.outputs),
        "partial-block": not case.shape or case.shape[-1] * case.dtype.itemsize % DEVICE_BLOCK_BYTES,
        "negative-indices": any(
            isinstance(role.negative, str) and may_be_negative(role, case.attributes)
            for role in signature.indexes.values()
        ),
        "outer-axis": any(
            last_axes[signature.input_with(role.name)] not in (None, (role.name, 0))
            for role in signature.axes.values()
        ),
    }
    return {word for word, is_so in found.items() if is_so}


def highest_rank(case: Case) -> int:
    return max(len(spec.shape) for spec in case.tensors.values())


def longest_axis(case: Case) -> int:
    return max(max(spec.shape, default=0) for spec in case.tensors.values())


def longest_counted(case: Case) -> dict[str, int]:
    """For each name along which indices or positions count: the longest axis that their dtype reaches."""
    signature, specs = case.op.signature, dict(zip(case.op.signature.inputs, case.specs))
    dtypes = {role.along: case.limits.index_dtype or np.int64 for role in signature.positions.values()}
    dtypes |= {role.into: specs[name].dtype for name, role in signature.indexes.items()}
    return {name: int(np.iinfo(dtype).max) + 1 for name, dtype in dtypes.items()}


def counting_names(case: Case, index: str) -> list[str]:
    """The names of an input of coordinates along which they must differ, if they are unique."""
    signature = case.op.signature
    in_the_table = signature.names_in(signature.input_with(signature.indexes[index].into))
    return [name for name in signature.names_in(index) if name not in in_the_table]


def has_a_result(case: Case) -> bool:
    """Whether any data of these shapes has one."""
    signature, lengths = case.op.signature, case.form.lengths
    for name, role in signature.indexes.items():
        needed = (
            math.prod(math.prod(lengths[each]) for each in counting_names(case, name)) if role.unique else 1
        )
        if case.tensors[name].size and math.prod(lengths[role.into]) < needed:
            return False
    return not empty_row(signature, case.form)


def is_within_limits(case: Case) -> bool:
    limits, lengths, found = case.limits, case.form.lengths, traits(case)
    indexes = {case.tensors[name].dtype: role for name, role in case.op.signature.indexes.items()}
    may_cast = limits.takes_other_dtypes and limits.takes_outputs
    return (
        case.dtype in limits.dtypes
        and not found.intersection(limits.without)
        and highest_rank(case) <= limits.max_rank
        and longest_axis(case) <= limits.max_axis
        and case.size <= limits.max_elements
        and all(may_cast and name in case.op.tensor_support for name in case.out_dtypes)
        and (case.values not in FLOAT32_PARTS or case.dtype == "float32")
        and not case.op.may_time_out(case.specs[0], limits.target)
        and all(max(lengths[name], default=0) <= longest for name, longest in longest_counted(case).items())
        and all(limits.index_dtype is None or dtype == limits.index_dtype for dtype in indexes)
        and not ("negative-indices" in found and any(dtype.kind == "u" for dtype in indexes))
        # Arm NN flattens each tuple in int32.
        and not (
            limits.target == "ArmNN"
            and any(math.prod(lengths[role.into]) > 1 << 31 for role in indexes.values())
        )
    )
