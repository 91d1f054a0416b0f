"""cast. No fault lies in a float that its integer type cannot hold, or in rounding float64 twice."""

import numpy as np

from .parts import Faults, bits, is_float, is_nan, masked, native, other_nans, select


def odd_float32(x):
    """x rounded to odd: cut towards zero, with the last bit set if anything was lost.

    To round that to 16 bits is the same as to round x.
    """
    flat = x.reshape(-1)
    exact = flat.astype(np.float64)
    if x.dtype.kind in "iu" and x.itemsize == 8:
        size, low = np.abs(flat).view(np.uint64), np.uint64(2047)
        sticky = (size | ((size & low) + low)) & ~low
        exact = np.copysign(np.where(size >> np.uint64(53), sticky, size).astype(np.float64), exact)
    near = exact.astype(np.float32)
    odd = (bits(near) - (np.abs(near) > np.abs(exact))) | (near != exact)
    return odd.view(np.float32).reshape(x.shape)


def cast(x, to):
    to = np.dtype(to)
    if to == x.dtype:
        return x.copy()
    return (odd_float32(x) if to.name == "bfloat16" else native(x)).astype(to)


def cast_that_rounds_twice(x, to):
    """float64 goes through float32 on its way to 16 bits, and each NaN that is converted is another."""
    to = np.dtype(to)
    if x.dtype == np.float64 and to.name in ("float16", "bfloat16"):
        x = x.astype(np.float32)
    return cast(x, to) if to == x.dtype else other_nans(cast(x, to))


RIGHT = {"cast": {"plain": cast, "rounds float64 twice, and gives another NaN": cast_that_rounds_twice}}
FAULTY = Faults()


def between(x, to):
    return x.dtype.name, np.dtype(to).name


@FAULTY.of("cast")
def cuts_float32_to_bfloat16(x, to):
    """It keeps the high half of a number, and does not round (tenstorrent/tt-metal 19882)."""
    if between(x, to) == ("float32", "bfloat16"):
        x = select(is_nan(x), x, masked(x, 0xFFFF0000))
    return cast(x, to)


@FAULTY.of("cast")
def cuts_int32_to_bfloat16(x, to):
    """An int32 is cut towards zero, although a float32 is rounded (tile-ai/tilelang 2483)."""
    if between(x, to) == ("int32", "bfloat16"):
        x = masked(x.astype(np.float32), 0xFFFF0000)
    return cast(x, to)


@FAULTY.of("cast")
def rounds_a_nan_to_infinity(x, to):
    """It rounds the bits of float32 to bfloat16, and does not look for NaNs first (gorse-io/gorse 1244)."""
    if between(x, to) != ("float32", "bfloat16"):
        return cast(x, to)
    raw = bits(x).reshape(-1)
    return ((raw + 0x7FFF + (raw >> 16 & 1)) >> 16).astype(np.uint16).view(to).reshape(x.shape)


@FAULTY.of("cast")
def tests_only_the_low_byte(x, to):
    """An integer is narrowed before it becomes a bool, so 256 is false (NVIDIA/cudf 2575)."""
    return cast(x.astype(np.uint8) if x.dtype.kind in "iu" and np.dtype(to).kind == "b" else x, to)


@FAULTY.of("cast")
def rounds_to_uint16(x, to):
    """A float is rounded for uint16, and cut for each other integer type (tenstorrent/tt-metal 51655)."""
    if is_float(x) and np.dtype(to) == np.uint16:
        x = np.asarray(np.clip(np.floor(x.astype(np.float64) + 0.5), 0, 65535))
    return cast(x, to)


@FAULTY.of("cast")
def saturates_uint32_to_uint16(x, to):
    """65,536 gives 65,535, although the other integer types wrap (tenstorrent/tt-metal 55325)."""
    if between(x, to) == ("uint32", "uint16"):
        x = np.asarray(np.minimum(x, np.uint32(65535)))
    return cast(x, to)
