"""Faults of other kinds, written after the cases were finished."""

import numpy as np

import npuref
from npuref import floor, gather_nd, median_dim, signbit

from .parts import (
    as_if_dense,
    at_positions,
    bits,
    flat_gather,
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
    with_indices,
    writing,
)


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


def swap_buffers(flat, *_):
    if flat.size >= 3 * 16384:
        flat[2 * 16384 : 3 * 16384] = flat[:16384]


def seam(flat, *_):
    if flat.size > 100_000:
        flat[flat.size // 24 :: flat.size // 24] = 0


def lone_tail(flat, *_):
    if flat.size > 1024 and flat.size % 1024 == 1:
        flat[-1] = 0


def repeat_limit(flat, *_):
    """A vector instruction repeats at most 255 times over 256 bytes."""
    per_repeat = 256 // flat.itemsize
    if flat.size // per_repeat == 256:
        flat[...] = 0


def fewer_than_cores(flat, *_):
    if 1 < flat.size < 8:
        flat[...] = 0


def collapses_outer_axes(x):
    """Takes all axes but the last for one."""
    if x.ndim < 3 or 0 in x.strides or x.strides[-2] != max(x.strides[-2:]) or x.strides[0] < x.strides[1]:
        return x
    steps = [x.strides[-2] * int(np.prod(x.shape[axis + 1 : -1])) for axis in range(x.ndim - 1)]
    return np.lib.stride_tricks.as_strided(x, x.shape, (*steps, x.strides[-1]))


def short_strides(x):
    """Strides in 16 bits."""
    steps = [stride // x.itemsize % 65536 * x.itemsize for stride in x.strides]
    return np.lib.stride_tricks.as_strided(x, x.shape, steps)


def zero_stride_as_one(x):
    return np.lib.stride_tricks.as_strided(x, x.shape, [stride or x.itemsize for stride in x.strides])


def pads_to_a_block(out, result):
    if out.flags.c_contiguous and out.size:
        padded = -(-out.nbytes // 32) * 32 // out.itemsize
        np.lib.stride_tricks.as_strided(out.reshape(-1), (padded,), (out.itemsize,))[...] = 0
    store(out, result)


def rewrites_the_gaps(x):
    if x.ndim == 2 and x.strides[1] == x.itemsize and x.strides[0] > x.shape[1] * x.itemsize:
        npuref.floor_(shifted(x, 1))
    npuref.floor_(x)


def shared(op):
    return {
        "a double buffer is reused too soon": spoiling(op, swap_buffers),
        "one element lost at each seam between cores": spoiling(op, seam),
        "a tail of one is lost": spoiling(op, lone_tail),
        "exactly 256 repeats wrap to none": spoiling(op, repeat_limit),
        "fewer elements than cores": spoiling(op, fewer_than_cores),
        "outer axes taken for contiguous": on_inputs(op, collapses_outer_axes),
        "16-bit strides": on_inputs(op, short_strides),
        "stride 0 read as 1": on_inputs(op, zero_stride_as_one),
        "strides of the fifth axis on ignored": on_inputs(op, lambda x: as_if_dense(x) if x.ndim > 4 else x),
        "output padded to a block": writing(op, pads_to_a_block),
        "accumulates into out": writing(
            op, lambda out, result: np.bitwise_or(bits(out), bits(result), bits(out))
        ),
    }


def padded_with(value):
    def pad(rows):
        widths = [(0, 0)] * (rows.ndim - 1) + [(0, -rows.shape[-1] % 8)]
        return np.pad(bits(rows), widths, constant_values=value).view(rows.dtype)

    return on_rows(pad)


def nan_by_sum(x, dim, keepdim):
    values, indices = median_dim(x, dim, keepdim)
    if is_float(x.dtype) and x.ndim:
        values[np.isnan(wide(x).sum(dim, keepdims=keepdim))] = np.nan
    return values, indices


def nan_only_in(part):
    def hide(rows):
        seen = np.zeros(rows.shape[-1], bool)
        seen[part(rows.shape[-1])] = True
        return np.where(is_nan(rows) & ~seen, np.full(1, np.inf).astype(rows.dtype), rows)

    return on_rows(hide)


def median_of_tile_medians(x, dim, keepdim):
    rows = np.moveaxis(np.atleast_1d(x), dim, -1)
    if rows.shape[-1] <= 32768:
        return median_dim(x, dim, keepdim)
    starts = range(0, rows.shape[-1], 32768)
    found = [median_dim(rows[..., start : start + 32768], -1) for start in starts]
    best = median_dim(np.stack([tile.values for tile in found], -1), -1, True).indices
    places = np.stack([tile.indices + start for tile, start in zip(found, starts)], -1)
    return at_positions(x, dim, keepdim, np.take_along_axis(places, best, -1)[..., 0])


def position_by_closeness(x, dim, keepdim):
    rows = wide(np.moveaxis(np.atleast_1d(x), dim, -1))
    close = np.isclose(rows, median_dim(rows, -1, True).values, rtol=1e-9, atol=0, equal_nan=True)
    return median_dim(x, dim, keepdim).values, at_positions(x, dim, keepdim, close.argmax(-1))[1]


def distinct_values_only(x, dim, keepdim):
    """Ranks by counting what is smaller, and finds no element of the middle rank where the median ties."""
    rows = np.moveaxis(np.atleast_1d(x), dim, -1)
    values, positions = median_dim(rows, -1, True)
    found = ((rows < values).sum(-1) == (rows.shape[-1] - 1) // 2) | is_nan(values[..., 0])
    return at_positions(x, dim, keepdim, np.where(found, positions[..., 0], 0))


def exactly(kernel):
    def marked(x, dim, keepdim):
        return kernel(x, dim, keepdim)

    marked.exact = True
    return marked


def zeros_ordered(rows):
    return np.where((rows == 0) & np.signbit(rows), -5e-324, rows * 2) if rows.dtype == "f8" else rows


def same_first_coordinate_is_cached(params, indices, negative_index_support):
    tuples = indices.reshape(-1, indices.shape[-1]).copy()
    again = np.flatnonzero(tuples[1:, 0] == tuples[:-1, 0]) + 1
    tuples[again] = tuples[again - 1]
    return gather_nd(params, tuples.reshape(indices.shape), negative_index_support)


def runs_judged_by_their_ends(flat):
    fours = flat.ravel()[: flat.size // 4 * 4].reshape(-1, 4).copy()
    runs = fours[:, 3] - fours[:, 0] == 3
    fours[runs] = fours[runs, :1] + np.arange(4)
    return np.concatenate([fours.ravel(), flat.ravel()[fours.size :]]).reshape(flat.shape)


def slices_cut_at(limit):
    def spoil(flat, params, indices):
        width = int(np.prod(params.shape[indices.shape[-1] :]))
        if width:
            flat.reshape(-1, width)[:, limit // params.itemsize :] = 0

    return spoiling("gather_nd", spoil)


def wrap(tuples, axes):
    return tuples + (tuples < 0) * axes


FAULTS = {
    "floor": {
        **shared("floor"),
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
        "gaps between rows rewritten": rewrites_the_gaps,
        "transposed view filled in memory order": lambda x: (
            store(x.T, floor(x).reshape(x.T.shape)) if x.flags.f_contiguous else npuref.floor_(x)
        ),
        "scalars skipped": lambda x: x.ndim and npuref.floor_(x),
        "integers cleared": in_place(lambda x: floor(x) if is_float(x.dtype) else np.zeros_like(x)),
    },
    "signbit": {
        **shared("signbit"),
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
    "median_dim": {
        **shared("median_dim"),
        "padded with zeros": padded_with(0),
        "NaN found by a sum": nan_by_sum,
        "NaN missed in the tail": nan_only_in(lambda n: np.s_[: n - n % 64 if n > 64 else n]),
        "NaN missed past the first tile": nan_only_in(lambda n: np.s_[:4096]),
        "negative NaN sorted first": on_rows(
            lambda rows: np.where(is_nan(rows) & signbit(rows), np.full(1, -np.inf).astype(rows.dtype), rows)
        ),
        "median of tile medians": median_of_tile_medians,
        "position found by closeness": position_by_closeness,
        "assumes distinct values": distinct_values_only,
        "index within its tile": with_indices(lambda indices: indices % 8192),
        "upper median of two": sorting(place=lambda n: 1 if n == 2 else (n - 1) // 2),
        "infinities clamped": only_if(
            on("float16"), on_rows(lambda rows: rows.clip(-65504, 65504)), median_dim
        ),
        "low word of int64 compared as signed": only_if(
            on("int64"), on_rows(lambda rows: rows ^ (1 << 31)), median_dim
        ),
        "long rows drop the lowest bit": on_rows(
            lambda rows: rows >> 1 if rows.dtype == "i4" and rows.shape[-1] > 4096 else rows
        ),
        "keepdim squeezes other unit axes": lambda x, dim, keepdim: [
            y if keepdim else y.squeeze() for y in median_dim(x, dim, keepdim)
        ],
        "dim 5 taken for dim 4": lambda x, dim, keepdim: median_dim(
            x.swapaxes(4, 5) if dim == 5 else x, dim, keepdim
        ),
        "-0 sorts before +0": exactly(sorting(zeros_ordered)),
        "last NaN": exactly(
            lambda x, dim, keepdim: on_rows(
                lambda rows: np.where(
                    np.cumsum(is_nan(rows)[..., ::-1], -1)[..., ::-1] > 1, np.zeros(1, rows.dtype), rows
                )
            )(x, dim, keepdim)
        ),
    },
    "gather_nd": {
        **shared("gather_nd"),
        "cache keyed on the first coordinate": same_first_coordinate_is_cached,
        "runs judged by their ends": flat_gather(runs_judged_by_their_ends),
        "lowest coordinate not wrapped": flat_gather(
            coordinates=lambda t, axes: np.where(t == -axes, 1, wrap(t, axes))
        ),
        "last coordinate clamped short": flat_gather(
            coordinates=lambda t, axes: np.minimum(wrap(t, axes), np.where(axes > 1000, axes - 2, axes))
        ),
        "only four coordinates wrapped": flat_gather(
            coordinates=lambda t, axes: wrap(t, axes * (np.arange(len(axes)) < 4))
        ),
        "seventh coordinate dropped": flat_gather(
            coordinates=lambda t, axes: wrap(t, axes) * (np.arange(len(axes)) != 6)
        ),
        "coordinates through float16": flat_gather(
            coordinates=lambda t, axes: wrap(t, axes).clip(0, 65504).astype("f2").astype("i8")
        ),
        "negatives wrapped only for int32": only_if(
            lambda _, indices: indices.itemsize == 8, flat_gather(coordinates=lambda t, axes: t), gather_nd
        ),
        "slices cut at the buffer size": slices_cut_at(192 << 10),
        "-0 lost by adding": only_if(
            on("bfloat16"),
            on_inputs("gather_nd", lambda x: np.where(x == 0, np.zeros(1, x.dtype), x)),
            gather_nd,
        ),
        "scalar result becomes a vector": lambda *inputs, **attrs: np.atleast_1d(gather_nd(*inputs, **attrs)),
        "batch axes flattened": lambda params, indices, **attrs: gather_nd(
            params, indices.reshape(-1, indices.shape[-1]) if indices.ndim > 4 else indices, **attrs
        ),
    },
}
