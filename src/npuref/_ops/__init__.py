"""The built-in ops, one module each."""

from __future__ import annotations

from .._base.validation import require_choice
from . import floor, gather_nd, median_dim, signbit
from .op import Op
from .signature import plain_name

BUILT_IN = {
    op.name: op
    for op in (floor.floor, floor.floor_, signbit.signbit, median_dim.median_dim, gather_nd.gather_nd)
}


def find_op(op: str | Op) -> Op:
    if isinstance(op, Op):
        return op
    require_choice("npuref", "op", op, list(BUILT_IN))
    return BUILT_IN[op]


def is_spelled(op: Op, spelling: str) -> bool:
    """Whether this is the op's own name, its kernel's or its API's: gather_nd, GatherNd or aclnnGatherNd."""
    if spelling.strip().lower() == op.name.lower():
        return True
    key = plain_name(spelling).removeprefix("aclnn")
    return not spelling.strip().endswith("_") and key == plain_name(op.api).removeprefix("aclnn")
