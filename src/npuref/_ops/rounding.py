"""ceil, trunc and round. Each is described as floor is."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from .._base.dtypes import FLOATS, NUMBERS
from .._base.targets import USUAL_FLOATS, Support, support
from .floor import floor, rounding_with
from .op import Op

_KEPT = (
    "\n\nIntegers, -0 and infinities stay as they are. A NaN stays a NaN, of no particular sign or payload."
)


def _rounding(name: str, contract: str, ufunc: np.ufunc, on_targets: Support) -> Op:
    return replace(
        floor,
        name=name,
        contract=contract + _KEPT,
        api=f"aclnn{name.title()}",
        support=on_targets,
        rules=None,
        dense_on_ascend=lambda name, dtype: False,
        **rounding_with(ufunc),
    )


ceil = _rounding(
    "ceil", "The smallest whole number that is not below each element.", np.ceil, support(NUMBERS, FLOATS)
)
trunc = _rounding(
    "trunc",
    "Each element without its fraction.",
    np.trunc,
    support(NUMBERS, USUAL_FLOATS, Ascend950=(*USUAL_FLOATS, "int8", "uint8", "int32")),
)
round = _rounding(
    "round",
    "The whole number that is nearest to each element. A half goes to the even one.",
    np.rint,
    support(NUMBERS, (*FLOATS, "int32", "int64"), Ascend310P=()),
)
