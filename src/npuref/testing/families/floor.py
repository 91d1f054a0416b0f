"""floor and floor_: their cases and likely faults."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array, DType
from ..._ops.floor import FLOOR, FLOOR_, floor, needs_dense
from ..family import Cause, Piece, differs, flush_subnormals, through
from ..layouts import BROADCASTS
from ..plan import Plan
from . import elementwise
from .elementwise import gives


def _plans(choices: Sequence[DType], target: str | None) -> Iterator[Plan]:
    return elementwise.plans(choices, [dtype for dtype in choices if dtypes.is_float(dtype)] or choices)


def _adapt(plan: Plan, target: str | None) -> Plan:
    if not needs_dense(plan.specs[0].dtype, target):
        return plan
    return replace(plan, layouts=tuple(way if way == "dense" else "offset" for way in plan.layouts))


def _adapt_in_place(plan: Plan, target: str | None) -> Plan:
    """The one tensor is also the output, so it takes the first layout that an output may have."""
    layouts = ["padded" if way in BROADCASTS else way for way in plan.layouts if way != "dense"]
    return _adapt(replace(plan, layouts=tuple(layouts[:1])), target)


def _rounds(rounding: Callable[[Array], Array]) -> Cause:
    return gives(lambda x: rounding(x.astype(np.float64)) if dtypes.is_float(x.dtype) else x, any_zero=True)


def _through_int32(piece: Piece) -> bool:
    """Chips differ on which end of int32 a float beyond it becomes, and on what a NaN does."""
    (x,), (expected,), (actual,) = piece.inputs, piece.expected, piece.actual
    if not dtypes.is_float(x.dtype):
        return not differs(through(x, "int32"), actual).any()
    low, high = np.array([-(2.0**31), 2.0**31 - 1]).astype(x.dtype)
    beyond, at_an_end = np.abs(x.astype(np.float64)) >= 2.0**31, (actual == low) | (actual == high)
    fitting = np.where(beyond, at_an_end, ~differs(expected, actual, any_zero=True))
    return bool((fitting | dtypes.is_nan(x)).all())


_CAUSES = {
    "only the sign of zero differs": gives(floor, any_zero=True),
    "subnormal inputs were flushed to zero": gives(lambda x: floor(flush_subnormals(x)), any_zero=True),
    "the output is the input, unchanged": gives(lambda x: x),
    "truncation: values were rounded toward zero": _rounds(np.trunc),
    "values were rounded up": _rounds(np.ceil),
    "values were rounded to the nearest": _rounds(np.rint),
    "negative whole numbers were lowered by one": _rounds(lambda x: np.trunc(x) - (x < 0)),
    "values passed through float32": gives(lambda x: floor(through(x, "float32"))),
    "values passed through float64": gives(lambda x: floor(through(x, "float64"))),
    "values passed through float16": gives(lambda x: floor(through(x, "float16"))),
    "values passed through int32": _through_int32,
}

FAMILY = elementwise.family(FLOOR, _plans, _adapt, _CAUSES)
IN_PLACE = elementwise.family(FLOOR_, _plans, _adapt_in_place, _CAUSES)
