"""Faulty kernels for floor and floor_."""

import numpy as np

import npuref
from npuref import floor

from .any_op import (
    faults_of,
    other_tail,
    skip_last,
)
from .parts import (
    as_if_dense,
    bits,
    flush_subnormals,
    in_place,
    is_float,
    is_nan,
    on,
    on_inputs,
    only_if,
    rounding,
    shifted,
    spoiling,
    store,
    via,
    wide,
    with_counter,
    zero_from,
)

truncate = rounding(np.trunc)


def reads_by_counter(op, name):
    return on_inputs(op, lambda x: x.reshape(-1)[with_counter(name)(x.size)].reshape(x.shape))


def floors_its_input(x):
    result = floor(x)
    if x.size and 0 not in x.strides:
        store(x, result)
    return result


def magic_number(x):
    """Adds and subtracts 1.5 * 2**23, which only rounds rightly below 2**22."""
    magic = np.float32(1.5 * 2**23)
    near = (x + magic) - magic
    return np.asarray(np.where(np.abs(x) < 2**23, np.copysign(near - (near > x), x), x), x.dtype)


def subtracts_the_fraction(x):
    return np.asarray(np.where(np.isfinite(x), np.copysign(x - np.mod(x, 1), x), x * 0), x.dtype)


def nan_by_high_word(x):
    """A float64 NaN whose payload is all in the low word is taken for infinity."""
    return floor(np.where(is_nan(x), (bits(x) >> np.uint64(32) << np.uint64(32)).view(x.dtype), x))


def int_cast_when_all_are_small(x):
    small = is_float(x.dtype) and bool((np.abs(wide(x)) < 2**15).all())
    return np.asarray(floor(x) + x.dtype.type(0)) if small else floor(x)


def rewrites_the_gaps(x):
    if x.ndim == 2 and x.strides[1] == x.itemsize and x.strides[0] > x.shape[1] * x.itemsize:
        npuref.floor_(shifted(x, 1))
    npuref.floor_(x)


FAULTS = {
    "floor": {
        **faults_of("floor"),
        "saturates": lambda x: floor(np.nan_to_num(x) if x.dtype.kind == "f" else x),
        "int64 narrowed to int32": only_if(on("int64"), lambda x: via(x, "i4"), floor),
        "large integers lose their last block": only_if(
            lambda x: x.dtype.kind in "iu" and x.itemsize == 2 and x.size > 1 << 21,
            spoiling("floor", zero_from(lambda size, _: size - 8)),
            floor,
        ),
        "truncates": truncate,
        "truncates bfloat16": only_if(on("bfloat16"), truncate, floor),
        "truncates in the tail": other_tail("floor", truncate),
        "rounds x - 0.5": rounding(lambda x: np.rint(x - 0.5)),
        "lowers negative whole numbers": rounding(lambda x: np.trunc(x) - (x < 0)),
        "loses -0": rounding(lambda x: np.floor(x) + 0.0),
        "loses -0 in the tail": other_tail("floor", rounding(lambda x: np.floor(x) + 0.0)),
        "through int32": rounding(lambda x: np.copysign(np.floor(x).astype(np.int32), x)),
        "NaN becomes 0": rounding(lambda x: np.where(np.isnan(x), 0, np.floor(x))),
        "infinity saturates": rounding(lambda x: np.floor(x).clip(-1.7e308, 1.7e308)),
        "flushes subnormals": on_inputs("floor", flush_subnormals),
        "float64 through float32": only_if(on("float64"), lambda x: floor(via(x, "f4")), floor),
        "int64 through float64": only_if(on("int64"), lambda x: via(x, "f8"), floor),
        "integers returned as floats": lambda x: floor(x) if is_float(x.dtype) else wide(x),
        "integer short cut ignores strides": lambda x: floor(x if is_float(x.dtype) else as_if_dense(x)),
        "scalar becomes a vector": lambda x: np.atleast_1d(floor(x)),
        "float32 offsets": reads_by_counter("floor", "f4"),
        "changes its input": floors_its_input,
        "magic number": only_if(on("float32"), magic_number, floor),
        "subtracts the fraction": only_if(on("float16"), subtracts_the_fraction, floor),
        "adds an epsilon first": rounding(lambda x: np.copysign(np.floor(x + 1e-17 * (x != 0)), x)),
        "passes through from 2**51": rounding(lambda x: np.where(np.abs(x) >= 2**51, x, np.floor(x))),
        "bfloat16 through float16": only_if(on("bfloat16"), lambda x: floor(via(via(x, "f4"), "f2")), floor),
        "through int64": rounding(
            lambda x: np.where(np.isfinite(x), np.copysign(np.floor(x).astype("i8"), x), x)
        ),
        "NaN by its high word": only_if(on("float64"), nan_by_high_word, floor),
        "short cut when all are small": int_cast_when_all_are_small,
        "uint32 saturates as signed": only_if(
            on("uint32"), lambda x: np.asarray(x.clip(0, 2**31 - 1), "u4"), floor
        ),
        "lowest int16 is clamped": only_if(on("int16"), lambda x: np.asarray(x.clip(-32767), "i2"), floor),
        "unit axes squeezed": lambda x: floor(x.squeeze()),
        "large tensors truncate": only_if(
            lambda x: x.size > 1 << 20 and x.itemsize == 4, rounding(np.trunc), floor
        ),
    },
    "floor_": {
        "does nothing": lambda x: floor(x),
        "truncates": in_place(truncate),
        "strides ignored": lambda x: npuref.floor_(as_if_dense(x)),
        "works on a dense copy": lambda x: npuref.floor_(np.ascontiguousarray(x).reshape(x.shape)),
        "one element too many": lambda x: (npuref.floor_(x), npuref.floor_(shifted(x, 1))),
        "last element skipped": lambda x: skip_last(x, floor(x)),
        "gaps between rows rewritten": rewrites_the_gaps,
        "transposed view filled in memory order": lambda x: (
            store(x.T, floor(x).reshape(x.T.shape)) if x.flags.f_contiguous else npuref.floor_(x)
        ),
        "scalars skipped": lambda x: x.ndim and npuref.floor_(x),
        "integers cleared": in_place(lambda x: floor(x) if is_float(x.dtype) else np.zeros_like(x)),
    },
}
