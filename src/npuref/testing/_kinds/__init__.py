"""The kinds of op: elementwise, along an axis, and indexed. Each has its cases and its verdict."""

from __future__ import annotations

from ..._ops.op import Op
from .axis_cases import AxisCases
from .axis_verdict import AxisVerdict
from .elementwise_cases import ElementwiseCases
from .elementwise_verdict import ElementwiseVerdict
from .indexed_cases import IndexedCases
from .indexed_verdict import IndexedVerdict
from .kind import Cases, Verdict

_KINDS = {
    "elementwise": (ElementwiseCases(), ElementwiseVerdict()),
    "axis": (AxisCases(), AxisVerdict()),
    "indexed": (IndexedCases(), IndexedVerdict()),
}


def cases_of(op: Op) -> Cases:
    return _KINDS[op.kind][0]


def verdict_of(op: Op) -> Verdict:
    return _KINDS[op.kind][1]
