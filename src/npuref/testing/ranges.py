"""Cases whose values are drawn from the user's own ranges."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from .._base import dtypes
from .._base.dtypes import Array, DType, order_keys
from .._base.tensors import Spec
from .._fast import blocks
from .._ops.op import Attrs
from .case import Case
from .families import find_family
from .plan import Plan
from .stream import Stream

_CHUNK = 1 << 18  # part of what a seed means, so it does not follow the block size


class Range(NamedTuple):
    """A closed range. Its ends and its extras are planted among the drawn values."""

    low: float = -2
    high: float = 2
    extras: tuple[float, ...] = ()


def case_from_ranges(
    op: str,
    name: str,
    specs: Sequence[Spec],
    attrs: Attrs,
    ranges: Sequence[Range],
    seed: int,
    out_dtype: DType | None,
) -> Case:
    build = partial(_build, ranges, find_family(op).bounds(specs, attrs))
    return Case(op, name, Plan("ranges", tuple(specs), build, attrs, out_dtype=out_dtype), seed)


def _build(
    ranges: Sequence[Range], bounds: Mapping[int, tuple[Array, Array]], stream: Stream, plan: Plan
) -> list[Array]:
    tensors = []
    for position, (spec, wanted) in enumerate(zip(plan.specs, ranges)):
        x = np.empty(spec.shape, spec.dtype)
        if position in bounds:  # each coordinate of each tuple is drawn by itself, within its own axis
            for column, low, high in zip(x.reshape(-1, spec.shape[-1]).T, *bounds[position]):
                _fill(stream, column, wanted, (int(low), int(high)))
        else:
            _fill(stream, x.reshape(-1), wanted, None)
        tensors.append(x)
    return tensors


def _fill(stream: Stream, x: Array, wanted: Range, limits: tuple[int, int] | None) -> None:
    if dtypes.is_float(x.dtype):
        planted = _as_floats([wanted.low, wanted.high, *wanted.extras], x.dtype)
        draw = partial(_floats, stream, planted[:2])
    else:
        planted = _as_integers(wanted, x.dtype, limits)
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


def _as_integers(wanted: Range, dtype: DType, limits: tuple[int, int] | None) -> Array:
    """The ends, rounded inward, and the extras, all clipped to what the tensor can hold."""
    lowest, highest = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    if limits:
        lowest, highest = max(lowest, limits[0]), min(highest, max(limits))
    low, high, *extras = (
        min(max(0 if number != number else number, lowest), highest)
        for number in (wanted.low, wanted.high, *wanted.extras)
    )
    ends = [math.ceil(low), math.floor(high)]
    return np.array([*(ends if ends[0] <= ends[1] else [int(low)] * 2), *map(int, extras)], dtype)


def _integers(stream: Stream, low: int, high: int, shape: tuple[int, ...]) -> Array:
    """As uint64, which wraps to the right value in any integer type."""
    drawn = stream.patterns(np.dtype(np.uint64), shape)
    if high - low < 2**64 - 1:
        drawn %= np.uint64(high - low + 1)
    return drawn + np.uint64(low % 2**64)
