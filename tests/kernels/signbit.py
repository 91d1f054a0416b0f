"""Faulty kernels for signbit."""

import numpy as np

from npuref import signbit

from .any_op import (
    faults_of,
    other_tail,
)
from .parts import (
    as_if_dense,
    bits,
    is_float,
    is_nan,
    on,
    only_if,
    store,
    wide,
    writing,
)


def below_zero(x):
    return np.asarray(wide(x) < 0)


FAULTS = {
    "signbit": {
        **faults_of("signbit"),
        "strides of an out that is not bool ignored": writing(
            "signbit", lambda out, result: store(out if out.dtype == bool else as_if_dense(out), result)
        ),
        "x < 0": below_zero,
        "x < 0 for float64": only_if(on("float64"), below_zero, signbit),
        "x < 0 in the tail": other_tail("signbit", below_zero),
        "x <= 0": lambda x: np.asarray(wide(x) <= 0),
        "NaN is never negative": lambda x: np.asarray(signbit(x) & ~is_nan(x)),
        "unsigned read as signed": lambda x: np.asarray(x.view(f"i{x.itemsize}") < 0),
        "low word of int64": only_if(on("int64"), lambda x: signbit(x.astype(np.int32)), signbit),
        "true is 0xFF": lambda x: np.asarray(signbit(x) * np.uint8(255)).view(bool),
        "bool copied": only_if(on("bool"), np.copy, signbit),
        "only sets the true ones": writing(
            "signbit", lambda out, result: np.copyto(out, result, where=result > 0)
        ),
        "1 / x < 0": lambda x: np.asarray(
            ((1 / wide(x) < 0) | (signbit(x) & is_nan(x))) if is_float(x.dtype) else x < 0
        ),
        "signalling NaN loses its sign": only_if(
            on("bfloat16"), lambda x: np.asarray(signbit(x) & ~(is_nan(x) & (bits(x) & 64 == 0))), signbit
        ),
        "x != abs(x)": lambda x: (
            signbit(x) if is_float(x.dtype) or x.dtype == bool else np.asarray(x != np.abs(x))
        ),
        "int32 through float16 wraps": only_if(on("int32"), lambda x: signbit(x.astype(np.int16)), signbit),
        "short cut without negative values": lambda x: (
            signbit(x) if (~(wide(x) >= 0)).any() else np.zeros(x.shape, bool)
        ),
        "a float out gets the integer 1": writing(
            "signbit", lambda out, result: store(bits(out), result != 0)
        ),
    },
}
