"""Holding a case to its limits."""

from __future__ import annotations

from dataclasses import replace

from .._base import targets
from .._base.errors import OpError, Rule
from .._base.tensors import Spec
from ._case import Case, scatter
from ._kinds import cases_of
from ._kinds.kind import FLOAT32_PARTS
from ._layouts import geometry, shares_memory, suits
from ._limits import BLOCK_BYTES

# For an output, in place of a layout whose elements share memory.
_INSTEAD = {"broadcast": "padded", "stretched": "stepped", "uniform": "transposed", "windows": "dense"}


def fitted(draft: Case) -> Case | None:
    """The draft with the attributes that its op adds, and only such layouts as the kernel must take.

    None if it is outside the limits even so, or is no valid call.
    """
    op, limits = draft.op, draft.limits
    try:
        case = _with_added_attributes(draft)
        op.specs(case.specs, case.attributes, limits.target)
    except OpError as error:
        if error.rule == Rule.DEFINITION:
            raise
        return None
    case = with_allowed_layouts(case)
    return case if is_within_limits(case) else None


def with_allowed_layouts(case: Case) -> Case:
    signature = case.op.signature
    tensors = dict(zip(signature.outputs + signature.inputs, case.output_specs + case.specs))
    layouts = {name: _allowed_layout(case, name, tensors[name]) for name in case.layouts}
    allowed = {name: layout for name, layout in layouts.items() if layout != "dense"}
    return case if allowed == case.layouts else replace(case, layouts=allowed)


def _with_added_attributes(case: Case) -> Case:
    """Each is the lowest or the highest of its values, or one between, unless the case has a valid one."""
    attributes = dict(case.attributes)
    for name, choices in case.op.choices.items():
        allowed = choices(case.specs, attributes)
        if allowed and (name not in attributes or attributes[name] not in allowed):
            number = scatter(name, case.shape, case.values, case.dtype.itemsize, *case.layouts.values())
            value = allowed[(0, -1, number // 4 % len(allowed))[min(number % 4, 2)]]
            attributes[name] = bool(value) if name in case.op.signature.flags else value
    return replace(case, attributes=attributes) if case.op.choices else case


def _allowed_layout(case: Case, name: str, spec: Spec) -> str:
    signature, limits, layout = case.op.signature, case.limits, case.layout(name)
    if "strided" in limits.without or not suits(layout, spec.shape):
        return "dense"
    if name in signature.outputs:
        if "strided-output" in limits.without or not (limits.takes_outputs or signature.in_place):
            return "dense"
        layout = _INSTEAD.get(layout, "dense") if shares_memory(layout, spec.shape) else layout
    if geometry(layout, spec.shape) == geometry("dense", spec.shape):
        return "dense"
    return (
        "offset" if limits.target in targets.ASCEND and case.op.dense_on_ascend(name, case.dtype) else layout
    )


def traits(case: Case) -> set[str]:
    """The words of `without` that rule out this case's tensors or attributes."""
    found = {
        "empty": any(spec.size == 0 for spec in case.specs),
        "scalar": case.shape == (),
        "strided": bool(case.layouts),
        "strided-output": any(name in case.layouts for name in case.op.signature.outputs),
        "partial-block": not case.shape or case.shape[-1] * case.dtype.itemsize % BLOCK_BYTES,
    }
    return {word for word, is_so in found.items() if is_so} | cases_of(case.op).traits(case)


def highest_rank(case: Case) -> int:
    return max(len(spec.shape) for spec in case.specs + case.output_specs)


def longest_axis(case: Case) -> int:
    return max(max(spec.shape, default=0) for spec in case.specs + case.output_specs)


def _may_cast(case: Case) -> bool:
    return case.op.signature.casts_output and case.limits.casts_outputs and case.limits.takes_outputs


def is_within_limits(case: Case) -> bool:
    limits = case.limits
    return (
        case.dtype in limits.dtypes
        and not traits(case) & limits.without
        and highest_rank(case) <= limits.max_rank
        and longest_axis(case) <= limits.max_axis
        and (case.out_dtype is None or _may_cast(case))
        and (case.values not in FLOAT32_PARTS or case.dtype == "float32")
        and not case.op.may_time_out(case.specs[0], limits.target)
        and cases_of(case.op).allows(case)
    )
