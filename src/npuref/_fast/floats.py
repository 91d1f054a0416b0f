"""Comparing and converting floats where numpy is slow, or gives other bits on another CPU."""

from __future__ import annotations

import numpy as np

from .._base.dtypes import (
    Array,
    DType,
    bits,
    infinity_bits,
    is_float,
    is_nan,
    magnitude,
    name_of,
    order_keys,
    sign_mask,
    signed_bits,
)

# The least that rounds to an infinite float16.
_PAST_FLOAT16 = 65520


def farthest(x: Array) -> Array:
    """The element farthest from zero for each sign, counting NaNs as farther than infinities."""
    if not x.size:
        return x.reshape(0)
    signed = signed_bits(x)
    return np.array([signed.max(), bits(x).max().view(signed.dtype)]).view(x.dtype)


def candidates(ufunc: np.ufunc, x: Array, axis: int) -> Array:
    """A few elements of each row. Its `np.maximum` or `np.minimum` is among them, or else a NaN is."""
    if not (is_float(x.dtype) and x.itemsize == 2):
        with np.errstate(invalid="ignore"):
            return np.asarray(ufunc.reduce(x, axis, keepdims=True))
    # As integers, these are the farthest from zero of each sign, and the nearest if all have one sign.
    ends = (signed_bits(x).max(axis, keepdims=True), bits(x).max(axis, keepdims=True))
    nearest = signed_bits(x).min(axis, keepdims=True)
    return np.concatenate([bits(each) for each in (*ends, nearest)], axis).view(x.dtype)


def keys_tell_all(x: Array) -> bool:
    """Whether `from_keys` gives back each element. The keys of -0 and of a NaN do not tell their bits."""
    if not is_float(x.dtype):
        return True
    return not is_nan(farthest(x)).any() and signed_bits(x).min() != -sign_mask(x.dtype)


def from_keys(keys: Array, dtype: DType) -> Array:
    """The reverse of `order_keys`."""
    if not is_float(dtype):
        return keys.view(dtype)
    return np.asarray(np.abs(keys) | (keys & keys.dtype.type(-sign_mask(dtype)))).view(dtype)


def choose(condition: Array, x: Array, other: Array) -> Array:
    """`np.where`, which is slow for its branch on each element."""
    return np.asarray(((bits(x) ^ bits(other)) * condition) ^ bits(other)).view(x.dtype)


def compare(ufunc: np.ufunc, x: Array, other: Array) -> Array:
    """`ufunc(x, other)`, for a comparison that is false for a NaN."""
    if not (is_float(x.dtype) and x.itemsize == 2):
        return np.asarray(ufunc(x, other))
    (keys, nans), (other_keys, other_nans) = order_keys(x), order_keys(other)
    result = np.asarray(ufunc(keys, other_keys))
    for each in (nans, other_nans):
        if each is not None:
            result &= ~each
    return result


def extreme(ufunc: np.ufunc, x: Array, other: Array) -> Array:
    """`np.maximum` or `np.minimum`, with -0 below +0, and with the first NaN of the two."""
    if not is_float(x.dtype):
        return np.asarray(ufunc(x, other))
    ours, theirs = signed_bits(x), signed_bits(other)
    chosen = np.asarray(ufunc(ours, theirs))
    # As integers, two negative floats are in the reverse order, so the other one is right.
    both_negative = (ours & theirs) >> ours.dtype.type(8 * x.itemsize - 1)
    both_negative &= ours ^ theirs
    chosen ^= both_negative
    result = chosen.view(x.dtype)
    for each in (other, x):
        if is_nan(farthest(each)).any():
            result = choose(is_nan(each), each, result)
    return result


def converted(x: Array, to: DType) -> Array:
    """`x.astype(to)`. Unless `x` is float32, it may round twice on its way to bfloat16."""
    if name_of(x.dtype) == "bfloat16":  # by its bits, which also keeps a NaN as it is
        x = np.asarray(np.left_shift(bits(x), np.uint32(16), dtype=np.uint32)).view(np.float32)
    if x.dtype == np.float16:
        x = _from_float16(x)
    if name_of(to) == "bfloat16":
        return _as_bfloat16(x.astype(np.float32, copy=False), to)
    if to == np.float16 and x.itemsize > 2:
        return _as_float16(x if is_float(x.dtype) else x.astype(np.float32))
    return x.astype(to, copy=False)


def _as_bfloat16(x: Array, bfloat16: DType) -> Array:
    """Just under half a step is added, and a little more to an odd number. Then the low half is cut off."""
    if is_nan(farthest(x)).any():
        return x.astype(bfloat16)
    rounded = bits(x) >> np.uint32(16)
    rounded &= np.uint32(1)
    rounded += np.uint32(0x7FFF)
    rounded += bits(x)
    rounded >>= np.uint32(16)
    return np.asarray(rounded).astype(np.uint16).view(bfloat16)


def _as_float16(x: Array) -> Array:
    """numpy takes thirty times as long for an element that overflows. An infinity does not."""
    if (np.abs(farthest(x)) < _PAST_FLOAT16).all():
        return x.astype(np.float16)
    # Scaled up and down again, a number from 2**16 on becomes infinite, and any other stays as it is.
    scale = x.dtype.type(2.0 ** (np.finfo(x.dtype).maxexp - 16))
    with np.errstate(all="ignore"):
        return np.asarray(x * scale * np.reciprocal(scale)).astype(np.float16)


def _from_float16(x: Array) -> Array:
    """As float32. Moved to their new places, the bits of a finite number are it divided by 2**112."""
    moved = signed_bits(x).astype(np.int32)
    moved <<= np.int32(13)
    moved &= np.int32(~0x70000000)  # the copies of the sign
    result = moved.view(np.float32)
    result *= np.float32(2.0**112)
    if (is_not_finite := magnitude(x) >= infinity_bits(x.dtype)).any():
        moved |= is_not_finite * np.int32(infinity_bits(result.dtype))
    return result
