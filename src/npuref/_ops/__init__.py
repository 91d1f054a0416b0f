"""The built-in ops: the five of the core, one module each, and the further ones by family."""

from __future__ import annotations

from functools import cache

from .._base.validation import require_choice
from . import floor, gather_nd, median_dim, signbit
from .op import Op
from .signature import plain_name

CORE = {
    op.name: op
    for op in (floor.floor, floor.floor_, signbit.signbit, median_dim.median_dim, gather_nd.gather_nd)
}


@cache
def built_in() -> dict[str, Op]:
    """All of them. The families load only now, so that `import npuref` stays light."""
    from . import casting, comparing, indexing, moving, ordering, rounding

    found = (
        each
        for family in (rounding, comparing, casting, ordering, indexing, moving)
        for each in vars(family).values()
    )
    return CORE | {op.name: op for op in found if isinstance(op, Op)}


def find_op(op: str | Op) -> Op:
    if isinstance(op, Op):
        return op
    if isinstance(op, str) and op in CORE:
        return CORE[op]
    require_choice("npuref", "op", op, list(built_in()))
    return built_in()[op]


def is_spelled(op: Op, spelling: str) -> bool:
    """Whether this is the op's own name, its kernel's or its API's: gather_nd, GatherNd or aclnnGatherNd."""
    if spelling.strip().lower() == op.name.lower():
        return True
    key = plain_name(spelling).removeprefix("aclnn")
    return not spelling.strip().endswith("_") and key == plain_name(op.api).removeprefix("aclnn")
