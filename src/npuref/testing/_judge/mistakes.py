"""Wrong definitions: an op's own, and those that any op has, which are its definition on changed tensors."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from functools import partial

import numpy as np

from ..._base.dtypes import Array, bits, differs
from ..._base.errors import OpError
from ..._base.tensors import span
from ..._ops.op import Op
from ..._ops.own_definition import OwnDefinition
from ..._ops.parts import Call, as_tuples, elements_at, positions_of
from .._cases.layouts import geometry
from .._cases.memory import GUARD_BYTES, guarded_copy
from .._clues import Variant
from . import changes
from .answer import wrong_elements
from .changes import Change
from .facts import poison
from .sample import MOST_ELEMENTS, Sample

#: (part) -> that part as the mistake has it, with the mistake's results as its goldens.
Prediction = Callable[[Call], Call]

STRIDES = "strides were ignored"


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


def _of_the_op(sample: Sample) -> Iterator[tuple[str, Prediction]]:
    op, call = sample.answer.op, sample.answer.parts.call
    signature, x = op.signature, call.input(op.signature.data[0])
    for name, definitions in op.mistakes.items():
        for definition in definitions if isinstance(definitions, tuple) else [definitions]:
            yield name, partial(_by_definition, OwnDefinition(op.name, definition))
    values = {
        name: out.dtype
        for name, out in zip(signature.outputs, call.outputs)
        if name not in signature.positions
    }
    for dtype in dict.fromkeys(values.values()):
        for name, change in changes.of_values(dtype):
            yield name, partial(_on_results, [each for each in values if values[each] == dtype], change)
    for name, change in changes.of_values(x.dtype):
        # An op with indices only moves values, and its table may be too large to change.
        if not signature.indexes and values:
            yield name, partial(_on_inputs, op, change)
        if signature.positions:
            yield name, partial(_when_comparing, op, change)
    if signature.positions:
        yield "the indices count from 1", _counting_from_1
    for index in signature.indexes if sample.answer.parts.axes == call.form.free else ():
        for name, change in changes.of_tuples(*as_tuples(call, index)):
            yield name, partial(_on_tuples, op, index, change)


def _by_definition(definition: OwnDefinition, part: Call) -> Call:
    return part._replace(
        goldens=[x.astype(out.dtype) for x, out in zip(definition.results(part), part.outputs)]
    )


def _on_results(outputs: Collection[str], change: Change, part: Call) -> Call:
    named = zip(part.signature.outputs, part.goldens)
    return part._replace(goldens=[change(x) if name in outputs else x for name, x in named])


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


def _with_other_strides(
    sample: Sample, layouts: Mapping[str, str]
) -> Iterator[tuple[str, Prediction | None]]:
    call, signature = sample.answer.parts.call, sample.answer.op.signature
    tensors = dict(zip(signature.inputs + signature.outputs, [*call.inputs, *call.outputs]))
    strides = {name: geometry(layouts.get(name, "dense"), x.shape)[0] for name, x in tensors.items()}
    spans = {name: span(x.shape, strides[name]) for name, x in tensors.items()}
    strided = [name for name in tensors if strides[name] != geometry("dense", tensors[name].shape)[0]]
    is_small = sample.is_whole and max(spans.values()) <= 4 * MOST_ELEMENTS
    choices = (*([name] for name in strided), signature.inputs, signature.outputs, strided)
    for ignored in filter(
        None, dict.fromkeys(tuple(name for name in strided if name in each) for each in choices)
    ):
        # What lies past a tensor's guard is unknown.
        overrun = max((tensors[name].size - spans[name]) * tensors[name].itemsize for name in ignored)
        can_be_tried = is_small and overrun <= GUARD_BYTES
        yield STRIDES, partial(_as_if_dense, sample.answer.op, layouts, ignored) if can_be_tried else None


def _as_if_dense(op: Op, layouts: Mapping[str, str], ignored: tuple[str, ...], part: Call) -> Call:
    """The definition on the kernel's memory, with these tensors read or written in C order."""
    signature = op.signature
    before = dict(zip(signature.outputs + signature.inputs, [*map(poison, part.goldens), *part.inputs]))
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
