"""Rows that the vendor's op takes, but that have no answer here, or no single right one."""

from __future__ import annotations

from collections.abc import Sequence

from ..._base import targets
from ..._base.dtypes import name_of
from ..._base.errors import OpError, Rule
from ..._base.tensors import Spec
from ..._ops.casting import not_held
from ..._ops.op import Op
from ..._ops.roles import Attr
from .._cases.case import Case
from .rows import AnotherCall, Row


def skip_by_inputs(op: Op, row: Row) -> None:
    signature, dtypes = op.signature, dict(zip(op.signature.inputs, (x.dtype for x in row.inputs)))
    main = dtypes[signature.data[0]]
    if any(dtypes[name] != main for name in signature.data if name in op.unchecked.get(Rule.DTYPE, ())):
        raise AnotherCall("with inputs of two dtypes")
    for name, dtype in dtypes.items():
        if op.is_built_in and (signature.tensor_roles[name].dtype, name_of(dtype)) == ("bool", "uint8"):
            raise AnotherCall(f"whose {name} is uint8")
    for name, role in signature.having(Attr).items():
        if role.refuses is not_held and not_held(main, row.attrs.get(name, 0)):
            raise AnotherCall(f"whose {name} does not fit the dtype")


def skip_by_error(op: Op, row: Row, error: OpError) -> None:
    most = targets.highest_rank(None)
    if error.rule == Rule.RANK and Rule.RANK in op.unchecked and any(len(x.shape) > most for x in row.inputs):
        raise AnotherCall(f"with more than {most} axes")
    if error.rule in (Rule.DIM, Rule.ARGUMENT) and row.has_a_ranged_attribute:
        raise AnotherCall("with a range for an attribute, whose end is not valid")


def skip_by_outputs(op: Op, row: Row, declared: Sequence[Spec], usual: Sequence[Spec]) -> None:
    for name, own, spec in zip(op.signature.outputs, declared, usual):
        if own.dtype == spec.dtype or name in op.tensor_support:
            continue
        is_cast, dtype = name in op.unchecked.get(Rule.OUT_DTYPE, ()), name_of(own.dtype)
        if name in op.signature.positions:
            if (is_cast or row.is_of_a_kernel) and dtype in ("int32", "int64"):
                raise AnotherCall(f"with positions that need --index-dtype {dtype}")
        # An output whose dtype is an attribute must agree with that.
        elif is_cast and op.signature.tensor_roles[name].dtype not in op.signature.types:
            raise AnotherCall("whose output is cast to another dtype")


def skip_repeated_places(case: Case) -> None:
    """For a case that has no result."""
    for role in case.op.signature.indexes.values():
        if role.unique and 0 not in case.form.lengths[role.into]:
            raise AnotherCall("with more indices than places")
