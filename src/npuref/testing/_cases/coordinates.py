"""The values of an input of coordinates. docs/cases.md describes the kinds."""

from __future__ import annotations

import math

import numpy as np

from ..._base.dtypes import Array
from ..._ops.data_rules import may_be_negative
from ..._ops.parts import Rows
from . import values
from .case import Case
from .layouts import as_expanded, shares_memory
from .stream import Stream

KINDS = (
    "mixed", "distinct", "runs", "repeated", "ascending", "descending", "constant", "negative", "positive",
    "last",
)  # fmt: skip


def bounds(case: Case, name: str) -> tuple[Array, Array]:
    """The lowest and the highest value of each coordinate of a tuple."""
    role, spec = case.op.signature.indexes[name], case.tensors[name]
    axes = np.array(case.form.lengths[role.into] or (1,))
    if shares_memory(case.layout(name), spec.shape):
        axes[:] = axes.min()  # one stored coordinate may serve several axes
    is_signed = spec.dtype.kind == "i" and "negative-indices" not in case.limits.without
    return -axes * (is_signed and may_be_negative(role, case.attributes)), axes - 1


def build(kind: str, stream: Stream, case: Case, name: str) -> Array:
    spec, (low, high) = case.tensors[name], bounds(case, name)
    count = spec.size // len(high)
    if count == 0:
        return np.empty(spec.shape, spec.dtype)
    if case.op.signature.indexes[name].unique:
        tuples = _with_signs(kind, stream, _unique(kind, stream, case, name), low)
        return as_expanded(tuples.astype(spec.dtype).reshape(spec.shape), case.layout(name))
    tuples = _tuples(kind, stream, low, high + 1, min(count, values.POOL))
    return values.repeated(tuples.astype(spec.dtype), count).reshape(spec.shape)


def _tuples(kind: str, stream: Stream, low: Array, axes: Array, count: int) -> Array:
    places = int(axes.prod())
    shuffled = kind in ("landmarks", "distinct", *values.FLOAT32_PARTS)
    if shuffled or kind in ("ascending", "descending", "runs", *values.SPECIALS):
        flat = stream.orders((count,)) * max(places // count, 1) if shuffled else np.arange(count)
        if kind == "runs":  # neighbours that may be copied as one, broken where the ends would not tell
            flat = flat + np.cumsum(stream.chance(8, (count,)))
            flat[1:-1:9], flat[2:-1:9] = flat[1:-1:9] + 1, flat[2:-1:9] - 1
        tuples = np.stack(np.unravel_index((~flat if kind == "descending" else flat) % places, axes), 1)
    else:
        tuples = stream.below(axes, (count, len(axes)))
    if kind == "repeated":
        tuples = tuples[np.cumsum(stream.chance(3, (count,))) % min(count, 5)]
    if kind == "constant":
        tuples[:] = tuples[0]
    tuples = _with_signs(kind, stream, tuples, low)
    if kind == "mixed":
        ends = [axes - 1, 0 * axes, *([-axes, 0 * axes - 1] if low.any() else [])]
        for place, end in zip(range(count - 1, 0, -2), ends):
            tuples[place] = end
    if kind == "last":
        tuples[:] = axes - 1
    return tuples


def _with_signs(kind: str, stream: Stream, tuples: Array, low: Array) -> Array:
    if low.any() and kind != "positive":
        tuples += low * (True if kind == "negative" else stream.chance(2, tuples.shape))
    return tuples


def _unique(kind: str, stream: Stream, case: Case, name: str) -> Array:
    """In each row, one place from each of as many stretches, with the first and the last among them."""
    signature, spec = case.op.signature, case.tensors[name]
    into, axes = signature.indexes[name].into, bounds(case, name)[1] + 1
    shape = spec.shape[:-1] if into in signature.stars else spec.shape
    rows = Rows(case.form.labels[name][: len(shape)], case.form.labels[signature.input_with(into)])
    *_, count = in_rows = rows.of(np.broadcast_to(False, shape)).shape
    places = math.prod(axes.tolist())
    stretch = 1 if kind == "runs" else places // count
    flat = places - count * stretch + np.arange(count) * stretch + stream.below(stretch, in_rows)
    flat[..., 0], flat[..., -1] = 0, places - 1
    if kind not in ("ascending", "runs"):
        flat = (
            flat[..., ::-1] if kind == "descending" else np.take_along_axis(flat, stream.orders(in_rows), -1)
        )
    return np.stack(np.unravel_index(rows.back(flat, shape).reshape(-1), axes), 1)
