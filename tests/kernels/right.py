"""Kernels that differ from the reference only as the contract allows."""

import numpy as np

import npuref

from .parts import (
    at_positions,
    bits,
    flat_gather,
    in_place,
    is_float,
    is_nan,
    rounding,
    sorting,
    store,
    writing,
)


def other_nans(x):
    x = np.array(x)
    if is_float(x.dtype):
        bits(x)[is_nan(x)] = np.iinfo(bits(x).dtype).max
    return x


def other_zero(x):
    x = np.array(x)
    if is_float(x.dtype):
        x[x == 0] = -x[x == 0]
    return x


def tie(last):
    def kernel(x, dim, keepdim):
        rows = np.moveaxis(np.atleast_1d(x), dim, -1)
        holds = (rows == npuref.median_dim(rows, -1, True).values) | is_nan(rows)
        positions = rows.shape[-1] - 1 - holds[..., ::-1].argmax(-1) if last else holds.argmax(-1)
        return at_positions(x, dim, keepdim, positions)

    return kernel


def with_values(change):
    def kernel(x, dim, keepdim):
        values, indices = npuref.median_dim(x, dim, keepdim)
        return [change(values), indices]

    return kernel


def column_major(x):
    return np.array(x, order="F")


RIGHT = {
    "floor": {
        "by float64": rounding(np.floor),
        "other NaNs": lambda x: other_nans(npuref.floor(x)),
        "column-major result": lambda x: column_major(npuref.floor(x)),
        "integers returned as they came": lambda x: npuref.floor(x)[()] if is_float(x.dtype) else x,
        "fills out": writing("floor", store),
    },
    "floor_": {"other NaNs": in_place(lambda x: other_nans(npuref.floor(x)))},
    "signbit": {
        "numpy's": lambda x: np.signbit(x),  # with a strided out, it is wrong on x86 in numpy 1.26 to 2.6
        "0 and 1 as floats": lambda x: npuref.signbit(x).astype(np.float16),
        "fills out": writing("signbit", store),
    },
    "median_dim": {
        "by sorting": sorting(),
        "first tie": tie(last=False),
        "last tie": tie(last=True),
        "other NaNs": with_values(other_nans),
        "other zero": with_values(other_zero),
        "column-major values": with_values(column_major),
        "fills out": writing("median_dim", store),
    },
    "gather_nd": {"by flat offsets": flat_gather(), "fills out": writing("gather_nd", store)},
}
