"""What may happen to a value or a coordinate on its way through a kernel."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import product

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array, DType, Shape, bits, is_float, is_nan, magnitude, name_of

Change = Callable[[Array], Array]
_Cast = Callable[[Array, DType], Array]

_FLUSHED = "subnormals were flushed to zero"
_FLUSHED_WITH_ZEROS = f"{_FLUSHED}, and -0 to +0"
_SATURATED = "saturation: values past some limit became that limit"
_NARROWED = "64 bits were narrowed to 32: the upper half is lost"
_REVERSED = "the coordinates of each tuple were reversed"
_NO_NANS, _INT32 = "NaNs became 0", "values passed through int32"
_SATURATED_WITHOUT_NANS = f"{_SATURATED}, and {_NO_NANS}"  # as on the first Ascend chips
#: A mistake that includes another is no rival to it.
SAYS_MORE = {
    _FLUSHED: [_FLUSHED_WITH_ZEROS],
    _SATURATED: [_SATURATED_WITHOUT_NANS],
    _NO_NANS: [_SATURATED_WITHOUT_NANS, _INT32],
}


def of_values(dtype: DType) -> Iterator[tuple[str, Change]]:
    if is_float(dtype):
        yield _FLUSHED, dtypes.flushed
        yield _FLUSHED_WITH_ZEROS, lambda x: _zero_where(magnitude(dtypes.flushed(x)) == 0, x)
        yield _NO_NANS, lambda x: _zero_where(is_nan(x), x)
        yield _SATURATED, _finite
        yield _SATURATED_WITHOUT_NANS, lambda x: _finite(_zero_where(is_nan(x), x))
        for way in product((_as_on_x86, as_on_arm), (False, True)):
            yield _INT32, partial(_through_int32, *way)
    elif dtype.itemsize == 8:
        yield from ((_NARROWED, partial(_through, name, _plain)) for name in ("int32", "uint32"))
    casts: Sequence[_Cast] = [_plain] if is_float(dtype) else [_as_on_x86, as_on_arm]
    for name, cast in product(("float64", "float32", "float16", "bfloat16"), casts):
        if dtypes.parse(name).itemsize <= dtype.itemsize and name != name_of(dtype):
            yield f"values passed through {name}", partial(_through, name, cast)
    for ends in ((-65504, 65504), (-(2**31), 2**31 - 1)) if dtype.itemsize > 2 else ():
        low, high = (dtype.type(max(end, 0) if dtype.kind == "u" else end) for end in ends)
        yield _SATURATED, partial(_clipped, low, high)


def of_tuples(every: Array, axes: Shape) -> Iterator[tuple[str, Change]]:
    def unchecked(tuples: Array) -> Array:
        """A coordinate outside its axis reaches into the next one."""
        steps = np.cumprod((1, *axes[:0:-1]))[::-1]
        return np.asarray((tuples @ steps)[..., None] // steps)

    if every.size and 0 not in axes:
        first = every[(0,) * (every.ndim - 1)].astype(np.int64)
        yield "every slice comes from the first tuple", lambda tuples: tuples * 0 + first
        yield _REVERSED, lambda tuples: tuples[..., ::-1]
        yield _REVERSED, lambda tuples: (tuples % axes)[..., ::-1]
        yield _REVERSED, lambda tuples: unchecked((tuples % axes)[..., ::-1])
        yield "negative coordinates were clamped to 0", lambda tuples: tuples.clip(0)
        yield "negative coordinates were used as they are", unchecked


def as_on_arm(x: Array, integer: DType) -> Array:
    """A float that does not fit becomes the nearest integer, and a NaN becomes 0."""
    ends, wide = np.iinfo(integer), np.nan_to_num(x.astype(np.float64))
    return np.where(
        wide >= float(ends.max), integer.type(ends.max), np.maximum(wide, ends.min).astype(integer)
    )


def _as_on_x86(x: Array, integer: DType) -> Array:
    """A float that does not fit becomes the lowest integer."""
    ends, wide = np.iinfo(integer), x.astype(np.float64)
    return np.where((wide >= ends.min) & (wide < float(ends.max + 1)), wide, ends.min).astype(integer)


def _plain(x: Array, dtype: DType) -> Array:
    return x.astype(dtype)


def _zero_where(mask: Array, x: Array) -> Array:
    return np.where(mask, np.zeros((), bits(x).dtype), bits(x)).view(x.dtype)


def _finite(x: Array) -> Array:
    is_infinite = magnitude(x) == dtypes.infinity_bits(x.dtype)
    return np.asarray(bits(x) - is_infinite).view(x.dtype)


def _clipped(low: np.generic, high: np.generic, x: Array) -> Array:
    return np.asarray(np.clip(x, low, high))


def _through(name: str, cast_back: _Cast, x: Array) -> Array:
    if "bfloat16" in (name, name_of(x.dtype)):  # for which ml_dtypes lacks some casts
        return cast_back(x.astype(np.float32).astype(dtypes.parse(name)).astype(np.float32), x.dtype)
    return cast_back(x.astype(name), x.dtype)


def _through_int32(cast: _Cast, keeps_sign: bool, x: Array) -> Array:
    whole = cast(x, np.dtype(np.int32)).astype(np.float64)
    return np.asarray(np.copysign(whole, x.astype(np.float64)) if keeps_sign else whole).astype(x.dtype)
