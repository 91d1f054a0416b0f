"""The inputs of a shrunk case: those of its origin, cropped along each name."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..._base.dtypes import Array, Shape, bits
from ..._ops.matching import shape_of
from ..._ops.parts import Call, first_repeated_tuple
from ..._ops.signature import bare
from . import coordinates, values
from .case import Case
from .layouts import as_expanded
from .stream import Stream


def shrunk_from(case: Case) -> Case:
    """The same call, ready to be made smaller."""
    return case if case.origin else replace(case, origin=case, name="", follows=False, build=_build)


def names_with_a_start(origin: Case) -> list[str]:
    """Those along which `Case.start` counts."""
    names = dict.fromkeys(name for name, _ in origin.form.free)
    return [name for name in names if math.prod(origin.form.lengths[name]) > 1]


def _build(case: Case, stream: Stream) -> list[Array]:
    assert case.origin
    signature, inputs = case.op.signature, []
    starts = dict(zip(names_with_a_start(case.origin), case.start))
    for name, x in zip(signature.inputs, case.origin.data()):
        words, spec = signature.words[name], case.tensors[name]
        flat = _as_named(case.origin, name, bits(x)).reshape(_sizes(case.origin, words))
        for axis, (word, size) in enumerate(zip(words, _sizes(case, words))):
            start = starts.get(bare(word), 0) * (word[0] != "#")
            rest = flat.swapaxes(0, axis)
            rest = (
                rest[start : start + size]
                if start + size <= len(rest)
                else values.repeated(np.roll(rest, -start, 0), size)
            )
            flat = rest.swapaxes(0, axis)
        full = flat.reshape(shape_of(words, case.form.lengths)).view(x.dtype)
        if name in signature.indexes:
            inputs.append(_wrapped(stream, case, name, full).reshape(spec.shape))
        elif signature.tensor_roles[name].longer:
            inputs.append(np.resize(x.flat[: spec.size], spec.shape))
            inputs[-1][tuple(map(slice, full.shape))] = full
        else:
            inputs.append(full[_broadcast_part(case, name)].reshape(spec.shape))
    return inputs


def _sizes(case: Case, words: Sequence[str]) -> Shape:
    """A shape with one axis for each word."""
    return tuple(math.prod(shape_of([word], case.form.lengths)) for word in words)


def _missing_axes(case: Case, name: str) -> tuple[int, int]:
    """Where an input that is broadcast lacks axes, and how many."""
    words = case.op.signature.words[name]
    first = next((place for place, word in enumerate(words) if word[0] == "*"), 0)
    return first, len(shape_of(words, case.form.lengths)) - len(case.tensors[name].shape)


def _as_named(case: Case, name: str, x: Array) -> Array:
    """An input with the lengths of its names, also if it is broadcast or longer."""
    first, count = _missing_axes(case, name)
    full = shape_of(case.op.signature.words[name], case.form.lengths)
    if case.op.signature.tensor_roles[name].longer:
        return x[tuple(map(slice, full))]
    return np.broadcast_to(x.reshape(x.shape[:first] + (1,) * count + x.shape[first:]), full)


def _broadcast_part(case: Case, name: str) -> tuple[slice, ...]:
    (first, count), shape = _missing_axes(case, name), case.tensors[name].shape
    return tuple(map(slice, shape[:first] + (1,) * count + shape[first:]))


def _wrapped(stream: Stream, case: Case, name: str, x: Array) -> Array:
    """Coordinates within their shorter axes. If that repeats one that must be unique, all are drawn anew."""
    signature, role = case.op.signature, case.op.signature.indexes[name]
    axes, wide = np.maximum(coordinates.bounds(case, name)[1] + 1, 1), x.astype(np.int64)
    wrapped = np.asarray(wide % axes - axes * (wide < 0), x.dtype).reshape(x.shape)
    if role.unique:
        wrapped = as_expanded(wrapped, case.layout(name))
    call = Call(signature, case.form, [wrapped] * len(case.specs), {})
    if role.unique and first_repeated_tuple(call, name) is not None:
        return coordinates.build("mixed", stream, case, name)
    return wrapped
