"""signbit: its cases and likely faults."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..._base import dtypes, targets
from ..._base.dtypes import Array, DType, bits
from ..._ops.signbit import SIGNBIT, signbit
from ..family import Piece, flush_subnormals
from ..plan import Plan, level_of
from . import elementwise
from .elementwise import gives


def _plans(choices: Sequence[DType], target: str | None) -> Iterator[Plan]:
    signed = [dtype for dtype in choices if dtype.kind not in "ub"] or choices
    yield from elementwise.plans(choices, signed)
    for dtype in choices:
        if dtype.kind != "b":
            plan = elementwise.case("mixed", signed[0], (5, 13), level_of(dtype == "float32"))
            yield replace(plan, out_dtype=dtype)


def _adapt(plan: Plan, target: str | None) -> Plan:
    """The vendor's pages disagree on whether `out` may be strided."""
    strided = plan.layout(1) not in ("dense", "offset")
    return replace(plan, layouts=plan.layouts[:1]) if strided and target in targets.ASCEND else plan


def _below_zero(x: Array) -> Array:
    return signbit(x, less_than_zero=True)


def _other_byte(piece: Piece) -> bool:
    (expected,), (actual,) = piece.expected, piece.actual
    return actual.dtype.kind == "b" and np.array_equal(bits(actual) != 0, expected)


_CAUSES = {
    "this is x < 0, which misses -0 and negative NaNs; less_than_zero accepts it": gives(_below_zero),
    "this is the raw sign bit, which less_than_zero does not accept": gives(signbit),
    "true is stored as another byte than 1": _other_byte,
    "the sign of -0 is lost": gives(lambda x: signbit(x) & (_below_zero(x) | dtypes.is_nan(x))),
    "the sign of NaNs is lost": gives(lambda x: signbit(x) & ~dtypes.is_nan(x)),
    "this is x <= 0": gives(lambda x: x.astype(np.float64) <= 0),
    "this is x < 0 with subnormals flushed to zero": gives(lambda x: _below_zero(flush_subnormals(x))),
    "an unsigned type was read as signed": gives(lambda x: dtypes.signed_bits(x) < 0),
    "the result is inverted": gives(lambda x: ~signbit(x)),
}

FAMILY = elementwise.family(SIGNBIT, _plans, _adapt, _CAUSES)
