"""Cases whose values are drawn from the user's own ranges."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Union

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array, DType, order_keys
from ..._fast import blocks
from .._cases import coordinates, inputs, values
from .._cases.case import Case
from .._cases.stream import Stream

_CHUNK = 1 << 18  # part of what a seed means, so it does not follow the block size

#: For an end that a range leaves open, if the tensor does not hold indices.
DEFAULT_ENDS = (-2, 2)


class Range(NamedTuple):
    """A closed range. Its ends and its extras are planted among the drawn values. None: not stated."""

    low: float | None
    high: float | None
    extras: tuple[float, ...] = ()


class Normal(NamedTuple):
    """A normal distribution, whose mean and standard deviation are each drawn from (low, high)."""

    mean: tuple[float, float]
    deviation: tuple[float, float]


#: What a row says about the values of one tensor. None: nothing.
Values = Union[Range, Normal, None]


def build(ranges: Sequence[Values], case: Case, stream: Stream) -> list[Array]:
    signature, tensors = case.op.signature, []
    for position, (name, spec, wanted) in enumerate(zip(signature.inputs, case.specs, ranges)):
        x = np.empty(spec.shape, spec.dtype)
        is_unique = name in signature.indexes and signature.indexes[name].unique
        if is_unique or (wanted is None and inputs.has_rows(signature, name)):  # no even draw suits these
            x = inputs.build(case, stream)[position]
        elif name in signature.indexes:  # each coordinate is drawn by itself, within its own axis
            lows, highs = coordinates.bounds(case, name)
            for column, low, high in zip(x.reshape(-1, len(lows)).T, lows, highs):
                _fill(stream, column, wanted, (int(low), int(high)))
        else:
            _fill(stream, x.reshape(-1), wanted, None)
        tensors.append(x)
    return tensors


def _fill(stream: Stream, x: Array, wanted: Values, limits: tuple[int, int] | None) -> None:
    """`limits` are those of the axis, if `x` holds indices."""
    if isinstance(wanted, Normal):
        _fill_normal(stream, x, wanted, limits)
    elif wanted is not None:
        default_low, default_high = limits or DEFAULT_ENDS
        low = default_low if wanted.low is None else wanted.low
        high = default_high if wanted.high is None else wanted.high
        _fill_evenly(stream, x, (low, high, *wanted.extras), limits)
    elif limits:
        # A lone index is the last of its axis, since a kernel that ignores its indices reads the first.
        _fill_evenly(stream, x, limits if x.size > 1 else (limits[1], limits[1]), limits)
    else:
        x[...] = values.mixed(stream, x.dtype, x.size)
        specials = values.specials(x.dtype)[: (x.size + 1) // 2]
        x[x.size - len(specials) :] = specials[::-1]


def _fill_normal(stream: Stream, x: Array, wanted: Normal, limits: tuple[int, int] | None) -> None:
    mean, deviation = (float(_floats(stream, np.array(ends, np.float64), (1,))[0]) for ends in wanted)
    for block in blocks.split(x.shape, _CHUNK):
        # Twelve uniform numbers add up to nearly a normal one, with deviation 1. The exact methods need
        # log or cos, whose last bits differ between CPUs.
        sums = stream.patterns(np.dtype(np.uint32), (12, x[block].size)).sum(0, np.int64)
        drawn = mean + deviation * (sums * 2.0**-32 - 6)
        if dtypes.is_float(x.dtype):
            x[block] = _rounded(drawn.clip(-_largest(x.dtype), _largest(x.dtype)), x.dtype)
        else:
            lowest, highest = _integer_limits(x.dtype, limits)
            # As a float, the largest 64-bit integer rounds up, to a number that the dtype cannot hold.
            x[block] = np.floor(drawn + 0.5).clip(float(lowest), float(highest - (highest >> 53)))


def _fill_evenly(stream: Stream, x: Array, numbers: Sequence[float], limits: tuple[int, int] | None) -> None:
    """`numbers` are the two ends, and then the extras."""
    if dtypes.is_float(x.dtype):
        planted = _as_floats(numbers, x.dtype)
        draw = partial(_floats, stream, planted[:2])
    else:
        planted = _as_integers(numbers, x.dtype, limits)
        draw = partial(_integers, stream, int(planted[0]), int(planted[1]))
    for block in blocks.split(x.shape, _CHUNK):
        x[block] = draw(x[block].shape)
    # One place in each of as many stretches, so that no planted value covers another.
    planted = np.roll(planted, -2)[: x.size]
    if planted.size:
        stretch = x.size // planted.size
        x[stretch * stream.orders(planted.shape) + stream.below(stretch, planted.shape)] = planted


def _largest(dtype: DType) -> float:
    return float(np.array(dtypes.infinity_bits(dtype) - 1, dtypes.unsigned(dtype)).view(dtype))


def _rounded(wide: Array, dtype: DType) -> Array:
    # Releases of ml_dtypes differ on whether float64 rounds once or twice on its way to bfloat16.
    return wide.astype(np.float32 if dtypes.name_of(dtype) == "bfloat16" else dtype).astype(dtype)


def _as_floats(numbers: Sequence[float], dtype: DType) -> Array:
    """The nearest values of the dtype. A finite number stays finite."""
    top = _largest(dtype)
    clipped = [math.copysign(top, 1 if n > 0 else -1) if top < abs(n) < math.inf else n for n in numbers]
    return _rounded(np.array(clipped, np.float64), dtype)


def _floats(stream: Stream, ends: Array, shape: tuple[int, ...]) -> Array:
    low, high = ends.astype(np.float64).tolist()
    if not low < high:
        return np.broadcast_to(ends[:1], shape)
    if math.isinf(low) or math.isinf(high):
        # Even steps in value would give nothing but huge numbers, so take even steps in the bits.
        first, last = order_keys(ends)[0].tolist()
        keys = _integers(stream, first, last, shape).view(np.int64)
        sign = dtypes.unsigned(ends.dtype).type(dtypes.sign_mask(ends.dtype))
        return np.asarray(np.abs(keys).astype(sign.dtype) | (keys < 0) * sign).view(ends.dtype)
    share = stream.below(1 << 53, shape) * 2.0**-53
    return _rounded((low * (1 - share) + high * share).clip(low, high), ends.dtype)


def _integer_limits(dtype: DType, limits: tuple[int, int] | None) -> tuple[int, int]:
    lowest, highest = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return (max(lowest, limits[0]), min(highest, max(limits))) if limits else (lowest, highest)


def _as_integers(numbers: Sequence[float], dtype: DType, limits: tuple[int, int] | None) -> Array:
    """The ends, rounded inward, and the extras, all clipped to what the tensor can hold."""
    lowest, highest = _integer_limits(dtype, limits)
    low, high, *extras = (min(max(0 if number != number else number, lowest), highest) for number in numbers)
    ends = [math.ceil(low), math.floor(high)]
    return np.array([*(ends if ends[0] <= ends[1] else [int(low)] * 2), *map(int, extras)], dtype)


def _integers(stream: Stream, low: int, high: int, shape: tuple[int, ...]) -> Array:
    """As uint64, which wraps to the right value in any integer type."""
    drawn = stream.patterns(np.dtype(np.uint64), shape)
    if high - low < 2**64 - 1:
        drawn %= np.uint64(high - low + 1)
    return drawn + np.uint64(low % 2**64)
