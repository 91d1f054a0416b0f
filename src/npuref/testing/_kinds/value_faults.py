"""What kernels of any kind do to values on their way, and how a report shows a value."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array, DType, bits, differs, is_float, is_nan, magnitude, name_of, order_keys
from .kind import Fault, Sample

Change = Callable[[Array], Array]

_SATURATED = "saturation: values past some limit became that limit"


def flushed(x: Array) -> Array:
    subnormal = magnitude(x) < dtypes.smallest_normal_bits(x.dtype)
    return np.where(subnormal, bits(x) ^ bits(magnitude(x)), bits(x)).view(x.dtype)


def through(*steps: str) -> Change:
    """A round trip through other dtypes."""

    def change(x: Array) -> Array:
        there = x
        for step in steps:
            there = there.astype(step)
        return there.astype(x.dtype)

    return change


def _saturated(x: Array) -> Array:
    """As on the first Ascend chips, which also turn a NaN into 0."""
    infinite = magnitude(x) == dtypes.infinity_bits(x.dtype)
    return np.asarray(bits(_nans_as_zero(x)) - infinite).view(x.dtype)


def _nans_as_zero(x: Array) -> Array:
    return np.where(is_nan(x), np.zeros(1, bits(x).dtype), bits(x)).view(x.dtype)


def changes(dtype: DType) -> Iterator[tuple[str, Change, str]]:
    """What may happen to a value of this dtype: its name, the change, and the limit that allows it."""
    narrowed = "64 bits were narrowed to 32"
    if is_float(dtype):
        yield "subnormals were flushed to zero", flushed, "subnormal"
        yield _SATURATED, _saturated, "inf,nan"
        yield "NaNs became 0", _nans_as_zero, "nan"
        if dtype.itemsize == 8:
            yield f"{narrowed}: values passed through float32", through("float32"), ""
    elif dtype.itemsize == 8:
        for name in ("int32", "uint32"):
            yield f"{narrowed}: the upper half is lost", through(name), ""
        yield "values passed through float64", through("float64"), ""
    if dtype.kind in "iu" and dtype.itemsize >= 4:
        yield "values passed through float32", through("float32"), ""
    if dtype.itemsize > 1 and name_of(dtype) != "float16":
        yield "values passed through float16", through("float32", "float16", "float32"), ""


def matches(model: Array, sample: Sample) -> Array:
    """Where the output is what `model` says. A lost -0 is a fault of its own, so no model may hide one."""
    expected, actual = sample.expected[0], sample.actual[0]
    model = model.astype(actual.dtype, copy=False)
    same = ~differs(model, actual, any_nan=True)
    if is_float(actual.dtype):
        same |= (magnitude(model) | magnitude(actual) == 0) & (magnitude(expected) != 0)
    return same


def _other_zero(sample: Sample) -> Array:
    return ~differs(sample.expected[0], sample.actual[0], any_zero=True)


def _other_nan(sample: Sample) -> Array:
    return ~differs(sample.expected[0], sample.actual[0], any_nan=True) & ~_quieted(sample)


def _quieted(sample: Sample) -> Array:
    expected, actual = sample.expected[0], sample.actual[0]
    quiet = dtypes.unsigned(expected.dtype).type(dtypes.quiet_bit(expected.dtype))
    return np.asarray(is_nan(expected) & (bits(actual) == bits(expected) | quiet))


def _clipped(sample: Sample) -> Array:
    """The limits are the lowest and the highest number that the kernel gave."""
    (expected,), (actual,) = sample.expected, sample.actual
    fits: Array = ~differs(expected, actual, any_nan=True)
    numbers: Array = ~(is_nan(expected) | is_nan(actual))
    right, given = order_keys(expected)[0], order_keys(actual)[0]
    # With few values, or one wrong element, any wrong element may happen to be the highest.
    if len(np.unique(given[numbers][:256])) > 5:
        clipped: Array = right.clip(given[numbers].min(), given[numbers].max())
        beyond: Array = numbers & (clipped != right) & (given != 0)
        if np.count_nonzero(beyond) > 1 or (is_float(expected.dtype) and np.isinf(expected[beyond]).any()):
            fits[beyond] = clipped[beyond] == given[beyond]
    return fits


CLIPPED = Fault(_SATURATED, _clipped)
OTHER_ZERO = Fault("only the sign of zero differs", _other_zero, True, "negative-zero")
NAN_FAULTS = (
    Fault("signalling NaNs were quieted", _quieted, True, "signalling-nan"),
    Fault("the bits of NaNs were changed", _other_nan, True, "nan"),
)


def show(x: Array, position: int = 0) -> str:
    """One element of a flat tensor, and its bits."""
    element = x[position : position + 1]
    pattern = int(bits(element)[0])
    if is_nan(element)[0]:
        text = "-nan" if pattern >= dtypes.sign_mask(x.dtype) else "nan"
    elif name_of(x.dtype) == "bfloat16":
        text = str(element.astype(np.float32)[0])
    else:
        text = str(element[0])
    return f"{text} (0x{pattern:0{2 * x.itemsize}x})"
