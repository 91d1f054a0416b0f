"""The thirteen dtypes: their names, their spellings and views of their bits."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]
Shape = tuple[int, ...]

FLOATS = ("float16", "bfloat16", "float32", "float64")
SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGERS = SIGNED + UNSIGNED
NUMBERS = FLOATS + INTEGERS
ALL = (*NUMBERS, "bool")

MANTISSA_BITS = {"float16": 10, "bfloat16": 7, "float32": 23, "float64": 52}

#: The vendor's aclDataType numbers. Only invalid calls have the last.
ACL_DATA_TYPES = {
    "float32": 0, "float16": 1, "int8": 2, "int32": 3, "uint8": 4, "int16": 6, "uint16": 7, "uint32": 8,
    "int64": 9, "uint64": 10, "float64": 11, "bool": 12, "bfloat16": 27, "complex64": 16,
}  # fmt: skip
ACL_FORMAT_ND = 2

_SPELLINGS = {
    **{name: name for name in ALL},
    **{name.replace("float", short): name for name in FLOATS for short in ("f", "fp")},
    **{name.replace("uint", "u").replace("int", "i"): name for name in INTEGERS},
    "half": "float16",
    "float": "float32",  # as in C and CANN, not as in numpy
    "double": "float64",
}
_UNSIGNED_BY_SIZE = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}
_SIGNED_BY_SIZE = {size: np.dtype(f"i{size}") for size in (1, 2, 4, 8)}


@cache
def name_of(dtype: DType) -> str:
    """numpy's name, cached because numpy takes microseconds over it. Only native dtypes get a bare name."""
    return dtype.name if dtype.isnative else f"byte-swapped {dtype.name}"


def parse(spelling: Any) -> DType:
    """The dtype for a numpy or torch dtype, or for a name such as fp16, half, ACL_FLOAT16 or DT_BF16."""
    try:
        text = name_of(np.dtype(spelling)) if isinstance(spelling, (type, np.dtype)) else str(spelling)
    except TypeError:
        text = str(spelling)
    key = text.strip().lower().removesuffix("_t")
    for prefix in ("acl_", "dt_", "torch.", "numpy.", "np."):
        key = key.removeprefix(prefix)
    if key not in _SPELLINGS:
        raise ValueError(f"{text!r} is not one of the dtypes {', '.join(ALL)}")
    if _SPELLINGS[key] == "bfloat16":
        import ml_dtypes  # here, so that calls without bfloat16 never wait for it

        bfloat16: DType = np.dtype(ml_dtypes.bfloat16)
        return bfloat16
    return np.dtype(_SPELLINGS[key])


def parse_acl(spelling: Any) -> DType:
    """`parse` that takes an aclDataType number too."""
    by_number = {str(number): name for name, number in ACL_DATA_TYPES.items()}
    return parse(by_number.get(str(spelling), spelling))


def is_float(dtype: DType) -> bool:
    return name_of(dtype) in MANTISSA_BITS


def unsigned(dtype: DType) -> DType:
    """The unsigned integer type of the same size."""
    return _UNSIGNED_BY_SIZE[dtype.itemsize]


def bits(x: Array) -> Array:
    return x.view(_UNSIGNED_BY_SIZE[x.itemsize])


def signed_bits(x: Array) -> Array:
    return x.view(_SIGNED_BY_SIZE[x.itemsize])


def sign_mask(dtype: DType) -> int:
    return 1 << (8 * dtype.itemsize - 1)


def smallest_normal_bits(dtype: DType) -> int:
    """A smaller magnitude is a subnormal or a zero."""
    return 1 << MANTISSA_BITS[name_of(dtype)]


@cache
def infinity_bits(dtype: DType) -> int:
    """The bits of +inf. A larger magnitude is a NaN."""
    return sign_mask(dtype) - smallest_normal_bits(dtype)


def quiet_bit(dtype: DType) -> int:
    """A NaN without this bit is a signalling one."""
    return smallest_normal_bits(dtype) >> 1


def magnitude(x: Array) -> Array:
    """The bits of a float without its sign, which order as its absolute value does."""
    signed = signed_bits(x)
    return np.asarray(signed & signed.dtype.type(sign_mask(x.dtype) - 1))  # numpy 1 would widen a scalar


def is_nan(x: Array) -> Array:
    """Like np.isnan, but fast for 16-bit floats and silent for signalling NaNs."""
    if not is_float(x.dtype):
        return np.zeros(x.shape, bool)
    return np.asarray(magnitude(x) > infinity_bits(x.dtype))


def flushed(x: Array) -> Array:
    """With each subnormal made a zero of its sign."""
    if not is_float(x.dtype):
        return x
    subnormal = magnitude(x) < smallest_normal_bits(x.dtype)
    return np.where(subnormal, bits(x) ^ bits(magnitude(x)), bits(x)).view(x.dtype)


def differs(expected: Array, actual: Array, *, any_nan: bool = False, any_zero: bool = False) -> Array:
    """Where the bits differ, except between two NaNs or two zeros if those count as the same."""
    wrong = np.asarray(bits(expected) != bits(actual))
    if (any_nan or any_zero) and is_float(expected.dtype) and wrong.any():
        left, right = magnitude(expected), magnitude(actual)
        if any_nan:
            wrong &= np.minimum(left, right) <= infinity_bits(expected.dtype)
        if any_zero:
            wrong &= (left | right) != 0
    return wrong


def order_keys(x: Array) -> tuple[Array, Array | None]:
    """Integers that order as `x` does, with both zeros at 0, and where the NaNs are if there are any."""
    if not is_float(x.dtype):
        return x, None
    signed, infinity = signed_bits(x), infinity_bits(x.dtype)
    keys = signed & (sign_mask(x.dtype) - 1)
    nans = keys > infinity if np.maximum.reduce(keys, None) > infinity else None
    keys *= np.sign(signed)
    return keys, nans


def nans_last(x: Array) -> Array:
    """Integers that order as `x` does, with both zeros at 0 and every NaN at the top."""
    keys, nans = order_keys(bits(x) if x.dtype.kind == "b" else x)
    return keys if nans is None else np.where(nans, np.iinfo(keys.dtype).max, keys)


def nans_first(x: Array) -> Array:
    keys, nans = order_keys(x)
    return keys if nans is None else np.where(nans, np.iinfo(keys.dtype).min, keys)
