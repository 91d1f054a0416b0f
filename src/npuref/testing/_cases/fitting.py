"""Holding a case to its limits."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..._base import targets
from ..._base.errors import OpError, Rule
from ..._ops.data_rules import empty_row
from ..._ops.matching import shape_of
from .case import Case
from .layouts import geometry, shares_memory, suits
from .limits import DEVICE_BLOCK_BYTES, has_negative_entries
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
    signature, limits = case.op.signature, case.limits
    layout, shape = case.layout(name), case.tensors[name].shape
    if "strided" in limits.without or not suits(layout, shape):
        return "dense"
    if name in signature.outputs and "strided-output" in limits.without:
        return "dense"
    if name in signature.outs and not limits.takes_outputs:
        return "dense"
    if name in signature.outputs or _would_repeat_a_place(case, name):
        layout = _INSTEAD.get(layout, "dense") if shares_memory(layout, shape) else layout
    if geometry(layout, shape) == geometry("dense", shape):
        return "dense"
    must_be_dense = limits.target in targets.ASCEND and case.op.dense_on_ascend(name, case.dtype)
    return "offset" if must_be_dense else layout


def _would_repeat_a_place(case: Case, name: str) -> bool:
    """Unique coordinates may share memory only between the rows of their table, as an expanded index does."""
    role, layout = case.op.signature.indexes.get(name), case.layout(name)
    if role is None or not role.unique:
        return False
    repeated = {"broadcast": case.form.labels[name][:1], "stretched": case.form.labels[name][-1:]}.get(layout)
    return not (repeated and repeated[0] and repeated[0][0] not in counting_names(case, name))


def traits(case: Case) -> set[str]:
    """The words of `without` that rule out this case's tensors or attributes."""
    signature, attrs = case.op.signature, case.attributes
    ranks = {
        dim: len(case.tensors[signature.input_with(role.name)].shape) for dim, role in signature.axes.items()
    }
    unlike = with_other_lengths(case)
    found = {
        "empty": any(spec.size == 0 for spec in case.tensors.values()),
        "scalar": any(spec.shape == () for spec in case.specs),
        "strided": bool(case.layouts),
        "strided-output": any(name in case.layouts for name in signature.outputs),
        "partial-block": not case.shape or case.shape[-1] * case.dtype.itemsize % DEVICE_BLOCK_BYTES,
        "negative-indices": any(attrs.get(str(role.negative)) for role in signature.indexes.values()),
        "broadcasting": any(signature.tensor_roles[name].broadcasts for name in unlike),
        "longer-input": any(signature.tensor_roles[name].longer for name in unlike),
        "negative-entries": any(map(has_negative_entries, attrs.values())),
        "outer-axis": any(attrs[dim] not in (-1, max(rank - 1, 0)) for dim, rank in ranks.items()),
    }
    return {word for word, is_so in found.items() if is_so}


def with_other_lengths(case: Case) -> list[str]:
    """The inputs that are broadcast, or are longer than their names."""
    signature = case.op.signature
    return [
        name
        for name, role in signature.tensor_roles.items()
        if (role.broadcasts or role.longer)
        and case.tensors[name].shape != shape_of(signature.words[name], case.form.lengths)
    ]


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
        count = math.prod(length for each in counting_names(case, name) for length in lengths[each])
        if case.tensors[name].size and math.prod(lengths[role.into]) < (count if role.unique else 1):
            return False
    return not empty_row(signature, case.form)


def is_within_limits(case: Case) -> bool:
    limits = case.limits
    return (
        case.dtype in limits.dtypes
        and not traits(case).intersection(limits.without)
        and all(limits.allows(case.op, *each) for each in case.attrs.items())
        and highest_rank(case) <= limits.max_rank
        and longest_axis(case) <= limits.max_axis
        and case.size <= limits.max_elements
        and all(limits.takes_other_dtypes and name in case.op.tensor_support for name in case.out_dtypes)
        and (case.values not in FLOAT32_PARTS or case.dtype == "float32")
        and not case.op.may_time_out(case.specs[0], limits.target)
        and all(
            max(case.form.lengths[name], default=0) <= most for name, most in longest_counted(case).items()
        )
        and all(_allows_the_index(case, name) for name in case.op.signature.indexes)
    )


def _allows_the_index(case: Case, name: str) -> bool:
    limits, role, dtype = case.limits, case.op.signature.indexes[name], case.tensors[name].dtype
    if limits.target == "ArmNN" and math.prod(case.form.lengths[role.into]) > 1 << 31:
        return False  # it flattens each tuple in int32
    if dtype.kind == "u" and case.attributes.get(str(role.negative)):
        return False
    return limits.index_dtype is None or dtype == limits.index_dtype
