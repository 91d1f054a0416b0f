"""Values as text. Each number is printed exactly, and in the same way on every numpy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array, bits, name_of
from ..._base.float_mode import in_default_float_mode
from ..._ops.attributes import Attrs, as_text
from ..._ops.signature import Signature
from .._cases.case import Case
from .._report import Report

# An input with more elements is not printed.
_MOST_PRINTED = 32


def element(x: Array, index: tuple[int, ...]) -> str:
    """One element, and its bits."""
    return f"{_number(x, index)} (0x{int(bits(x)[index]):0{2 * x.itemsize}x})"


def with_small_inputs(report: Report, case: Case) -> Report:
    """For a failure that the judge has not seen, such as a crash. The data of a large call is not built."""
    if report.ok or report.inputs or max(spec.size for spec in case.specs) > _MOST_PRINTED:
        return report
    return replace(report, inputs=small_inputs(case.op.signature, case.data(), case.attrs))


@in_default_float_mode
def small_inputs(signature: Signature, inputs: Sequence[Array], attrs: Attrs) -> tuple[str, ...]:
    """A line for each input that is small enough, and one for the attributes."""
    lines = [
        f"{name} = {_nested(x, ()) if x.size else f'empty, of shape {x.shape}'} ({name_of(x.dtype)})"
        for name, x in zip(signature.inputs, inputs)
        if x.size <= _MOST_PRINTED
    ]
    said = [
        f"{name} = {value if isinstance(value, bool) else as_text(value)}"
        for name, value in attrs.items()
        if name in signature.attributes
    ]
    return (*lines, ", ".join(said)) if lines and said else tuple(lines)


def _nested(x: Array, index: tuple[int, ...]) -> str:
    if len(index) == x.ndim:
        return (element if dtypes.is_nan(x)[index] else _number)(x, index)
    return f"[{', '.join(_nested(x, (*index, place)) for place in range(x.shape[len(index)]))}]"


def _number(x: Array, index: tuple[int, ...]) -> str:
    one = np.array([bits(x)[index]]).view(x.dtype)
    if dtypes.is_nan(one)[0]:
        return "-nan" if dtypes.signed_bits(one)[0] < 0 else "nan"
    return repr((one.astype(np.float64) if dtypes.is_float(x.dtype) else one).item())
