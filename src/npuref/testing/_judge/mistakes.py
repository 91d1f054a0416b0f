"""Wrong definitions: an op's own, and those that any op has, which are its definition on changed tensors."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import combinations, product

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array, DType, bits, differs, is_float, is_nan, magnitude, name_of
from ..._base.errors import OpError
from ..._base.tensors import span
from ..._ops.op import Op
from ..._ops.own_definition import OwnDefinition
from ..._ops.parts import Call, as_tuples, elements_at, positions_of
from .._cases.layouts import geometry
from .._cases.memory import GUARD_BYTES, guarded_copy
from .._clues import Variant
from .answer import wrong_elements
from .facts import poison, saturating
from .sample import MOST_ELEMENTS, Sample

Change = Callable[[Array], Array]
Cast = Callable[[Array, DType], Array]
#: (part) -> that part as the mistake has it, with the mistake's results as its goldens.
Prediction = Callable[[Call], Call]

STRIDES = "strides were ignored"
FLUSHED = "subnormals were flushed to zero"
FLUSHED_WITH_ZEROS = f"{FLUSHED}, and -0 to +0"
_SATURATED = "saturation: values past some limit became that limit"


def agreement(
    sample: Sample, layouts: Mapping[str, str], only: Collection[Variant] = ()
) -> Iterator[tuple[Variant, Array | None]]:
    """For each mistake that changes anything, the elements that it predicts. None if it cannot be tried."""
    part, counts = sample.parts[0], Counter[str]()
    is_small = bool(part.signature.indexes) or max(x.size for x in part.inputs) <= MOST_ELEMENTS
    for name, predict in (*_of_the_op(sample), *_with_other_strides(sample, layouts)):
        counts[name] += 1
        if (variant := Variant(name, counts[name])) not in (only or [variant]):
            continue
        if not (predict and is_small):
            yield variant, None
            continue
        with suppress(OpError):  # a user's definition need not take changed inputs, and a folder has none
            pairs = [(part, predict(part)) for part in sample.parts]
            if any(_is_another(*pair) for pair in pairs):
                yield variant, ~sample.flat(_departs(*pair, sample.answer.exact) for pair in pairs)


def _is_another(part: Call, predicted: Call) -> bool:
    """On most data most mistakes change nothing."""
    before, after = ((*each.goldens, *each.inputs, *each.outputs) for each in (part, predicted))
    return any(x is not y and (x.dtype != y.dtype or differs(x, y).any()) for x, y in zip(before, after))


def _departs(part: Call, predicted: Call, exact: bool) -> list[Array]:
    masks = wrong_elements(predicted, exact)
    for slot, (guess, out, right) in enumerate(zip(predicted.goldens, predicted.outputs, part.goldens)):
        if masks[slot].any():
            # Where a mistake gives a NaN or a zero of its own, chips differ on which one.
            is_open = differs(guess, right, any_zero=True) & ~differs(guess, out, any_nan=True, any_zero=True)
            masks[slot] = masks[slot] & differs(guess, out) & ~is_open
    return masks


def _of_the_op(sample: Sample) -> Iterator[tuple[str, Prediction | None]]:
    op, call = sample.answer.op, sample.answer.parts.call
    signature, x = op.signature, call.input(op.signature.data[0])
    for name, definitions in op.mistakes.items():
        for definition in definitions if isinstance(definitions, tuple) else [definitions]:
            yield name, partial(_by_definition, OwnDefinition(op.name, definition))
    for name, change in _changes(x.dtype):
        yield name, partial(_on_results, change)
        # An op with indices only moves values, and its table may be too large to change.
        if not signature.indexes and len(signature.positions) < len(signature.outputs):
            yield name, partial(_on_inputs, op, change)
        if signature.positions:
            yield name, partial(_when_comparing, op, change)
    if signature.positions:
        yield "the indices count from 1", _counting_from_1
    for index in signature.indexes if sample.answer.parts.axes == call.form.free else ():
        for name, change in _changes_of_tuples(*as_tuples(call, index)):
            yield name, partial(_on_tuples, op, index, change)


def _giving(part: Call, results: list[Array]) -> Call:
    shaped = [np.broadcast_to(x, out.shape).astype(out.dtype) for x, out in zip(results, part.outputs)]
    return part._replace(goldens=shaped)


def _by_definition(definition: OwnDefinition, part: Call) -> Call:
    return _giving(part, definition.results(part))


def _on_results(change: Change, part: Call) -> Call:
    roles, dtype = part.signature.tensor_roles, part.input(part.signature.data[0]).dtype
    changed = [
        change(x)
        if x.dtype == dtype and name not in part.signature.positions and not roles[name].dtype
        else x
        for name, x in zip(part.signature.outputs, part.goldens)
    ]
    return part._replace(goldens=changed)


def _computed(op: Op, part: Call, changed: Mapping[str, Array]) -> Call:
    part = part._replace(inputs=[changed.get(name, part.input(name)) for name in op.signature.inputs])
    return part._replace(goldens=op.computed(part, part.outputs))


def _on_inputs(op: Op, change: Change, part: Call) -> Call:
    changed = {name: change(part.input(name)) for name in op.signature.data}
    is_the_same = not any(differs(x, part.input(name)).any() for name, x in changed.items())
    return part if is_the_same else _computed(op, part, changed)


def _when_comparing(op: Op, change: Change, part: Call) -> Call:
    """Only the positions come from changed values. If ties were open here, almost any answer would fit."""
    results = dict(zip(op.signature.outputs, _on_inputs(op, change, part).goldens))
    for name in op.signature.outputs:
        if positions := positions_of(part, name):
            results[name] = elements_at(part, positions, results[positions])[0]
    return part._replace(goldens=list(results.values()))


def _counting_from_1(part: Call) -> Call:
    names, positions = part.signature.outputs, part.signature.positions
    lowered = [
        np.asarray(x - x.dtype.type(1)) if name in positions else x for name, x in zip(names, part.outputs)
    ]
    return part._replace(outputs=lowered)


def _on_tuples(op: Op, index: str, change: Change, part: Call) -> Call:
    tuples, axes = as_tuples(part, index)
    changed = change(tuples.astype(np.int64)) % np.maximum(axes, 1)
    return _computed(op, part, {index: changed.reshape(part.input(index).shape)})


def _changes_of_tuples(every: Array, axes: tuple[int, ...]) -> Iterator[tuple[str, Change]]:
    def unchecked(tuples: Array) -> Array:
        """A coordinate outside its axis reaches into the next one."""
        steps = np.cumprod((1, *axes[:0:-1]))[::-1]
        return np.asarray((tuples @ steps)[..., None] // steps)

    if every.size and 0 not in axes:
        first = every[(0,) * (every.ndim - 1)].astype(np.int64)
        yield "every slice comes from the first tuple", lambda tuples: tuples * 0 + first
        for change in (
            lambda tuples: tuples[..., ::-1],
            lambda tuples: unchecked((tuples % axes)[..., ::-1]),
        ):
            yield "the coordinates of each tuple were reversed", change
        yield "negative coordinates were clamped to 0", lambda tuples: tuples.clip(0)
        yield "negative coordinates were used as they are", unchecked


def _with_other_strides(
    sample: Sample, layouts: Mapping[str, str]
) -> Iterator[tuple[str, Prediction | None]]:
    call = sample.answer.parts.call
    tensors = dict(zip(call.signature.inputs + call.signature.outputs, [*call.inputs, *call.outputs]))
    strides = {name: geometry(layout, tensors[name].shape)[0] for name, layout in layouts.items()}
    strided = [name for name in strides if strides[name] != geometry("dense", tensors[name].shape)[0]]
    for ignored in (each for count in range(len(strided)) for each in combinations(strided, count + 1)):
        # What lies past a tensor's guard is unknown.
        overruns = [
            (tensors[name].size - span(tensors[name].shape, strides[name])) * tensors[name].itemsize
            for name in ignored
        ]
        can_be_tried = sample.is_whole and max(overruns) <= GUARD_BYTES
        yield STRIDES, partial(_as_if_dense, sample.answer.op, layouts, ignored) if can_be_tried else None


def _as_if_dense(op: Op, layouts: Mapping[str, str], ignored: tuple[str, ...], part: Call) -> Call:
    """The definition on the kernel's memory, with these tensors read or written in C order."""
    signature = op.signature
    before = dict(zip(signature.outputs, map(poison, part.goldens))) | dict(
        zip(signature.inputs, part.inputs)
    )
    views = {name: guarded_copy(x, layouts.get(name, "dense")) for name, x in before.items()}
    seen = dict(views)
    for name in ignored:
        steps = np.empty_like(before[name], order="C").strides
        seen[name] = np.lib.stride_tricks.as_strided(bits(views[name]), strides=steps).view(views[name].dtype)
    part = part._replace(inputs=[seen[name].copy() for name in signature.inputs])
    for index in signature.indexes:
        part = _on_tuples(op, index, lambda tuples: tuples, part)
    for name, result in zip(signature.outputs, op.computed(part, part.outputs)):
        bits(seen[name])[...] = bits(result)
    return part._replace(goldens=[views[name] for name in signature.outputs])


def _changes(dtype: DType) -> Iterator[tuple[str, Change]]:
    """What may happen to a value of this dtype on its way through a kernel."""
    if is_float(dtype):
        yield FLUSHED, dtypes.flushed
        yield FLUSHED_WITH_ZEROS, lambda x: _zero_where(magnitude(dtypes.flushed(x)) == 0, x)
        yield "NaNs became 0", lambda x: _zero_where(is_nan(x), x)
        yield _SATURATED, _finite
        yield _SATURATED, lambda x: _finite(_zero_where(is_nan(x), x))  # as on the first Ascend chips
        for way in product((_as_on_x86, saturating), (False, True)):
            yield "values passed through int32", partial(_through_int32, *way)
    elif dtype.itemsize == 8:
        for name in ("int32", "uint32"):
            yield (
                "64 bits were narrowed to 32: the upper half is lost",
                partial(_through, name, _plain),
            )
    casts: Sequence[Cast] = [_plain] if is_float(dtype) else [_as_on_x86, saturating]
    for name in ("float64", "float32", "float16", "bfloat16"):
        if 1 < dtype.itemsize >= dtypes.parse(name).itemsize and name != name_of(dtype):
            for cast in casts:
                yield f"values passed through {name}", partial(_through, name, cast)
    for limit in (65504, 2**31 - 1) if dtype.itemsize > 2 else ():
        yield _SATURATED, partial(_clipped, limit)


def _zero_where(mask: Array, x: Array) -> Array:
    return np.where(mask, np.zeros((), bits(x).dtype), bits(x)).view(x.dtype)


def _finite(x: Array) -> Array:
    return np.asarray(bits(x) - (magnitude(x) == dtypes.infinity_bits(x.dtype))).view(x.dtype)


def _clipped(limit: int, x: Array) -> Array:
    lowest = 0 if x.dtype.kind == "u" else -limit - (limit > 65504)
    return np.asarray(np.clip(x, x.dtype.type(lowest), x.dtype.type(limit)))


def _plain(x: Array, dtype: DType) -> Array:
    return x.astype(dtype)


def _as_on_x86(x: Array, integer: DType) -> Array:
    """A float that does not fit becomes the lowest integer."""
    ends, wide = np.iinfo(integer), x.astype(np.float64)
    return np.where((wide >= ends.min) & (wide < float(ends.max + 1)), wide, ends.min).astype(integer)


def _through(name: str, cast_back: Cast, x: Array) -> Array:
    if "bfloat16" in (name, name_of(x.dtype)):  # for which ml_dtypes lacks some casts
        return cast_back(x.astype(np.float32).astype(dtypes.parse(name)).astype(np.float32), x.dtype)
    return cast_back(x.astype(name), x.dtype)


def _through_int32(cast: Cast, keeps_sign: bool, x: Array) -> Array:
    whole = cast(x, np.dtype(np.int32)).astype(np.float64)
    return np.asarray(np.copysign(whole, x.astype(np.float64)) if keeps_sign else whole).astype(x.dtype)
