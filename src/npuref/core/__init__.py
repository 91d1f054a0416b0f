"""The ops, one module each."""

from __future__ import annotations

from ..validation import require_choice
from .floor import FLOOR, FLOOR_
from .gather_nd import GATHER_ND
from .median_dim import MEDIAN_DIM
from .op import Op
from .signbit import SIGNBIT

OPS = {op.name: op for op in (FLOOR, FLOOR_, SIGNBIT, MEDIAN_DIM, GATHER_ND)}


def find_op(name: str) -> Op:
    require_choice("npuref", "op", name, list(OPS))
    return OPS[name]
