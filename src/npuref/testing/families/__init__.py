"""One module for each op: its cases, its verdict and its likely faults."""

from __future__ import annotations

from ..._ops import find_op
from ..family import Family
from . import floor, gather_nd, median_dim, signbit

_FAMILIES = {
    family.op.name: family
    for family in (floor.FAMILY, floor.IN_PLACE, signbit.FAMILY, median_dim.FAMILY, gather_nd.FAMILY)
}


def find_family(op: str) -> Family:
    return _FAMILIES[find_op(op).name]
