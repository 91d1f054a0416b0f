"""Faults that the cases were designed against."""

import numpy as np

import npuref
from npuref import floor, gather_nd, median_dim, signbit

from .parts import (
    as_if_dense,
    bits,
    flat_gather,
    flush_subnormals,
    in_place,
    is_float,
    is_nan,
    on,
    on_inputs,
    on_rows,
    only_if,
    rounding,
    shifted,
    sorting,
    spoiling,
    store,
    via,
    wide,
    with_counter,
    with_indices,
    writing,
    zero_from,
)

truncate = rounding(np.trunc)


def below_zero(x):
    return np.asarray(wide(x) < 0)


def block_tail(size, itemsize):
    return size - size % (32 // itemsize)


def last_chunk_at_a_multiple(size, itemsize):
    return size - 4096 if size and size % 4096 == 0 else size


def core_remainder(size, itemsize):
    return size - size % 40 if size > 8192 else size


def reads_by_counter(op, name):
    return on_inputs(op, lambda x: x.reshape(-1)[with_counter(name)(x.size)].reshape(x.shape))


def other_tail(op, tail_kernel):
    def spoil(flat, x):
        start = block_tail(x.size, x.itemsize)
        flat[start:] = tail_kernel(x.reshape(-1)[start:])

    return spoiling(op, spoil)


def skip_last(out, result):
    last = (-1,) * out.ndim
    kept = bits(out)[last].copy() if out.size else None
    store(out, result)
    if out.size:
        bits(out)[last] = kept


def overrun(out, result):
    store(shifted(out, 1), result)
    store(out, result)


def underrun(out, result):
    store(shifted(out, -1), result)
    store(out, result)


def ignore_strides(out, result):
    store(as_if_dense(out), result)


def floors_its_input(x):
    result = floor(x)
    if x.size and 0 not in x.strides:
        store(x, result)
    return result


def sorts_its_input(x, dim, keepdim):
    result = median_dim(x, dim, keepdim)
    np.atleast_1d(bits(x)).sort(dim)
    return result


def wraps_indices_in_place(params, indices, negative_index_support):
    indices %= np.maximum(params.shape[: indices.shape[-1]], 1).astype(indices.dtype)
    return gather_nd(params, indices)


def stale(op):
    seen = {}

    def kernel(*inputs, **attrs):
        key = repr([(x.shape, x.dtype) for x in inputs]), repr(attrs)
        result = seen.get(key, getattr(npuref, op)(*inputs, **attrs))
        seen.clear()
        seen[key] = result
        return result

    return kernel


def refuses(condition, op):
    return only_if(condition, lambda *_, **__: 1 / 0, getattr(npuref, op))


def shared(op):
    """Faults that any op may have."""
    return {
        "tail block lost": spoiling(op, zero_from(block_tail)),
        "last chunk lost at an exact multiple": spoiling(op, zero_from(last_chunk_at_a_multiple)),
        "remainder of a core split lost": spoiling(op, zero_from(core_remainder)),
        "16-bit element count": spoiling(op, zero_from(lambda size, _: size % 65536)),
        "input strides ignored": on_inputs(op, as_if_dense),
        "input offset ignored": on_inputs(op, lambda x: shifted(x, -(x.ctypes.data % 32 // x.itemsize))),
        "output strides ignored": writing(op, ignore_strides),
        "last element unwritten": writing(op, skip_last),
        "writes past the end": writing(op, overrun),
        "writes before the start": writing(op, underrun),
        "stale result for a repeated shape": stale(op),
        "rank 8 refused": refuses(lambda x, *_: x.ndim == 8, op),
        "empty refused": refuses(lambda *inputs: inputs[-1].size == 0, op),
    }


FAULTS = {
    "floor": {
        **shared("floor"),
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
    },
    "floor_": {
        "does nothing": lambda x: floor(x),
        "truncates": in_place(truncate),
        "strides ignored": lambda x: npuref.floor_(as_if_dense(x)),
        "works on a dense copy": lambda x: npuref.floor_(np.ascontiguousarray(x).reshape(x.shape)),
        "one element too many": lambda x: (npuref.floor_(x), npuref.floor_(shifted(x, 1))),
        "last element skipped": lambda x: skip_last(x, floor(x)),
    },
    "signbit": {
        **shared("signbit"),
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
    },
    "median_dim": {
        **shared("median_dim"),
        "upper median": sorting(place=lambda n: n // 2),
        "NaN sorted last": sorting(nan_step=False),
        "compares as float32": sorting(lambda x: x.astype(np.float32)),
        "compares int64 as float64": only_if(on("int64"), sorting(wide), median_dim),
        "compares floats as signed bits": on_rows(
            lambda rows: rows.view(f"i{rows.itemsize}") if is_float(rows.dtype) else rows
        ),
        "uint8 read as int8": only_if(on("uint8"), on_rows(lambda rows: rows.view(np.int8)), median_dim),
        "flushes subnormals": on_rows(flush_subnormals),
        "only the first 2048": on_rows(lambda rows: rows[..., :2048]),
        "8-bit indices": with_indices(lambda indices: via(indices, "u1")),
        "16-bit indices": with_indices(lambda indices: via(indices, "u2")),
        "float16 indices": with_indices(lambda indices: via(indices, "f2")),
        "float32 indices": with_indices(lambda indices: via(indices, "f4")),
        "int32 indices": with_indices(lambda indices: indices.astype(np.int32)),
        "keepdim ignored": lambda x, dim, keepdim: median_dim(x, dim),
        "negative dim means last": lambda x, dim, keepdim: median_dim(x, max(dim, -1), keepdim),
        "scalar refused": refuses(lambda x: x.ndim == 0, "median_dim"),
        "sorts its input": sorts_its_input,
    },
    "gather_nd": {
        **shared("gather_nd"),
        "first tuple only": flat_gather(lambda flat: flat * 0 + flat.ravel()[:1].sum()),
        "negative used as is": flat_gather(coordinates=lambda tuples, axes: tuples),
        "negative clamped": flat_gather(coordinates=lambda tuples, axes: tuples.clip(0)),
        "negative wrapped by the first axis": flat_gather(coordinates=lambda t, axes: t + (t < 0) * axes[0]),
        "16-bit offsets": flat_gather(lambda flat: flat.astype(np.uint16)),
        "float32 offsets": flat_gather(lambda flat: flat.astype(np.float32)),
        "tuples sorted": flat_gather(lambda flat: np.sort(flat, axis=None).reshape(flat.shape)),
        "index strides ignored": on_inputs("gather_nd", None, as_if_dense),
        "int32 through float32": only_if(
            on("int32"), on_inputs("gather_nd", lambda x: via(x, "f4")), gather_nd
        ),
        "NaNs quieted": only_if(on("float32"), on_inputs("gather_nd", lambda x: via(x, "f8")), gather_nd),
        "flushes subnormals": on_inputs("gather_nd", flush_subnormals),
        "wraps indices in place": wraps_indices_in_place,
    },
}
