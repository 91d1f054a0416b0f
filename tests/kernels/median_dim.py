"""Faulty kernels for median_dim."""

import numpy as np

from npuref import median_dim, signbit

from .any_op import (
    faults_of,
    refuses,
)
from .parts import (
    at_positions,
    bits,
    flush_subnormals,
    is_float,
    is_nan,
    on,
    on_rows,
    only_if,
    sorting,
    spoiling,
    via,
    wide,
    with_indices,
    zero_from,
)


def sorts_its_input(x, dim, keepdim):
    result = median_dim(x, dim, keepdim)
    np.atleast_1d(bits(x)).sort(dim)
    return result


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


FAULTS = {
    "median_dim": {
        **faults_of("median_dim"),
        "long rows lost after 32 of them": only_if(
            lambda x: x.ndim == 2 and x.shape[0] > 32 and x.shape[1] > 8000,
            spoiling("median_dim", zero_from(lambda size, _: 32)),
            median_dim,
        ),
        "a bucket overflows on crowded values": only_if(
            lambda x: (
                x.itemsize == 4
                and x.size > 500
                and len(np.unique(bits(x) >> 16)) < 40 < len(np.unique(bits(x)))
            ),
            on_rows(lambda rows: (bits(rows) >> 16 << 16).view(rows.dtype)),
            median_dim,
        ),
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
}
