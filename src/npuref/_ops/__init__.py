"""The ops, one module each."""

from __future__ import annotations

from .._base.validation import require_choice
from .floor import FLOOR, FLOOR_
from .gather_nd import GATHER_ND
from .median_dim import MEDIAN_DIM
from .op import Op, plain_name
from .signbit import SIGNBIT

OPS = {op.name: op for op in (FLOOR, FLOOR_, SIGNBIT, MEDIAN_DIM, GATHER_ND)}


def find_op(name: str) -> Op:
    require_choice("npuref", "op", name, list(OPS))
    return OPS[name]


def op_spelled(spelling: str) -> Op | None:
    """The op for its own name, its kernel's or its API's, as in gather_nd, GatherNd or aclnnGatherNd."""
    key = plain_name(spelling).removeprefix("aclnn")
    by_api = (op for op in OPS.values() if plain_name(op.api) == f"aclnn{key}")
    return OPS.get(spelling.strip().lower()) or next(by_api, None)
