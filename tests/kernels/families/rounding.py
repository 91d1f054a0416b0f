"""ceil, trunc and round. No fault lies in the sign of a zero, which some chips leave open."""

import numpy as np

from .parts import Faults, flushed, is_float, native, other_nans

FUNCTIONS = {"ceil": np.ceil, "trunc": np.trunc, "round": np.rint}


def rounded(function, x):
    if not is_float(x):
        return x.copy()
    return np.asarray(np.copysign(function(native(x)), native(x))).astype(x.dtype)


def right(function):
    return {
        "plain": lambda x: rounded(function, x),
        "another NaN": lambda x: other_nans(rounded(function, x)),
    }


RIGHT = {op: right(function) for op, function in FUNCTIONS.items()}
FAULTY = Faults()


@FAULTY.of("round")
def rounds_halves_away_from_zero(x):
    """2.5 gives 3, as C's round does (pytorch/pytorch 16498)."""
    return rounded(lambda v: np.where(np.abs(v - np.trunc(v)) == 0.5, np.ceil(np.abs(v)), np.rint(v)), x)


@FAULTY.of("ceil", "trunc", "round")
def goes_through_int32(op, x):
    """A finite float that int32 cannot hold is lost (tinygrad/tinygrad 11655)."""
    whole = FUNCTIONS[op]
    return rounded(lambda v: np.where(np.isfinite(v), np.clip(whole(v), -(2.0**31), 2.0**31), v), x)


@FAULTY.of("ceil")
def rounds_only_what_int16_holds(x):
    """It converts to int16, so it rounds nothing beyond 32,767 (in review of tenstorrent/tt-metal 9098)."""
    return rounded(lambda v: np.where(np.abs(v) > 32767, v, np.ceil(v)), x)


@FAULTY.of("ceil")
def flushes_subnormals(x):
    """A positive float32 subnormal gives 0. It mirrors the floor of tensorflow/tensorflow 124151."""
    return rounded(np.ceil, flushed(x))


@FAULTY.of("ceil")
def moves_every_second_whole_number(x):
    """In float32 it adds a half and rounds to even, so 105 gives 106 (microsoft/DirectXMath 17)."""
    if x.dtype != np.float32:
        return rounded(np.ceil, x)
    return rounded(lambda v: np.where((v % 1 == 0) & (np.abs(v) < 2**23), np.rint(v + 0.5), np.ceil(v)), x)
