"""What kernels get wrong: what an output shows, what any op may do to values, and an op's own mistakes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array, DType, bits, differs, is_float, is_nan, magnitude, name_of, order_keys
from ..._base.errors import OpError
from ..._ops.own_definition import OwnDefinition
from ..._ops.parts import Call, as_tuples, positions_of
from .answer import wrong_elements
from .sample import MOST_ELEMENTS, Sample, joined

Change = Callable[[Array], Array]
Model = Callable[[Call], Sequence[Array]]

OTHER_ZERO = "only the sign of zero differs"
ONLY_POSITIONS = "the values are right, and only the indices are wrong"
_SATURATED = "saturation: values past some limit became that limit"
_ROUNDINGS: dict[str, Change] = {
    "the output is the input, unchanged": lambda x: x,
    "truncation: values were rounded toward zero": np.trunc,
    "values were rounded down": np.floor,
    "values were rounded up": np.ceil,
    "values were rounded to the nearest, with halves to even": np.rint,
    "values were rounded to the nearest, with halves away from zero": lambda x: np.where(
        np.abs(x) % 1 == 0.5, np.trunc(x) + np.sign(x), np.rint(x)
    ),
    "negative whole numbers were lowered by one": lambda x: np.trunc(x) - (x < 0),
}


class Fault(NamedTuple):
    name: str
    #: (sample) -> which of its actual elements are just what this fault would give.
    fits: Callable[[Sample], Array]
    #: Whether the name only says what can be seen in each element, and so is no guess.
    is_visible: bool = False
    #: The words of `without` for a kernel that is meant to behave so.
    limit: str = ""
    #: What to say whenever the whole output fits, even if that is too little to name the cause.
    hint: str = ""
    #: False if the sample is such that it may fit by chance, however many elements are wrong.
    can_be_named: bool = True


def likely_faults(sample: Sample) -> Iterator[Fault]:
    op, call = sample.answer.op, sample.parts[0]
    signature, dtype = call.signature, call.input(call.signature.data[0]).dtype
    output = signature.outputs[sample.slots[0]]
    has_positions = any(signature.outputs[slot] in signature.positions for slot in sample.slots)
    yield from (
        _seen_in_positions(sample)
        if has_positions
        else _seen_in_values(sample, signature.tensor_roles[output].any_nan)
    )
    for name, change, limit in _changes(dtype):
        yield from _on_changed_values(sample, name, change, limit)
    for name, (definition, limit, hint) in op.mistakes.items():
        yield from _gives(sample, name, OwnDefinition(op.name, definition).results, limit=limit, hint=hint)
    for index in signature.indexes:
        yield from _with_other_tuples(sample, index)
    (x, *other_inputs), (out, *other_outputs) = call.inputs, call.outputs
    if is_float(dtype) and (x.dtype, x.shape) == (out.dtype, out.shape) and not other_inputs + other_outputs:
        for name, rounding in _ROUNDINGS.items():
            yield from _gives(sample, name, partial(_rounded, rounding))
        if name_of(dtype) != "float16":  # which has no number beyond int32
            yield Fault("values passed through int32", _through_int32)


def _rounded(rounding: Change, part: Call) -> list[Array]:
    return [rounding(x.astype(np.float64 if x.itemsize == 8 else np.float32)) for x in part.inputs]


def _seen_in_values(sample: Sample, any_nan: bool) -> Iterator[Fault]:
    if sample.actual[0].dtype.kind == "b":
        yield Fault(
            "true is stored as another byte than 1",
            lambda sample: (bits(sample.actual[0]) != 0) == sample.expected[0],
            True,
        )
    elif sample.parts[0].form.outputs[sample.slots[0]].dtype.kind != "b":
        yield Fault(_SATURATED, _clipped)
    if is_float(sample.actual[0].dtype):
        # Leaving out -0 helps only if that is where the wrong zeros come from.
        yield Fault(OTHER_ZERO, _other_zero, True, "negative-zero" * _come_from_negative_zeros(sample))
        if not any_nan:
            yield Fault("signalling NaNs were quieted", _quieted, True, "signalling-nan")
            yield Fault("the bits of NaNs were changed", _other_nan, True, "nan")


def _come_from_negative_zeros(sample: Sample) -> bool:
    """Where the first input lies as the output does, it tells. Otherwise the golden does."""
    is_aligned = all(part.inputs[0].shape == part.outputs[sample.slots[0]].shape for part in sample.parts)
    has_indexes = sample.parts[0].signature.indexes
    sources = (
        joined(part.inputs[0] for part in sample.parts)
        if is_aligned and not has_indexes
        else sample.expected[0]
    )
    return bool((bits(sources)[sample.wrong & _other_zero(sample)] == dtypes.sign_mask(sources.dtype)).all())


def _seen_in_positions(sample: Sample) -> Iterator[Fault]:
    signature = sample.parts[0].signature
    is_positions = [name in signature.positions for name in signature.outputs]
    at = next(place for place, slot in enumerate(sample.slots) if is_positions[slot])

    def has_right(sample: Sample, positions: bool) -> Array:
        """The values alone, or also the positions, if ties are open."""
        return ~sample.in_any_output(
            lambda _, part: [
                wrong & (positions or not is_so)
                for wrong, is_so in zip(wrong_elements(part, False), is_positions)
            ]
        )

    def moved_by(sample: Sample, step: int) -> Array:
        return np.asarray(sample.actual[at] == sample.expected[at] + step)

    yield Fault(OTHER_ZERO, lambda sample: has_right(sample, True) & moved_by(sample, 0), True)
    yield Fault(
        "only the choice among ties differs from the stable one that exact demands",
        lambda sample: has_right(sample, True) & ~moved_by(sample, 0),
        True,
    )
    if len(sample.slots) > 1:
        yield Fault(ONLY_POSITIONS, lambda sample: has_right(sample, False) & ~has_right(sample, True), True)
    yield Fault("the indices count from 1", lambda sample: has_right(sample, False) & moved_by(sample, 1))


def _gives(
    sample: Sample, name: str, model: Model, change: Change | None = None, **more: Any
) -> Iterator[Fault]:
    """The fault of which `model(part)` is the result. With `change`, the kernel saw changed values."""
    if not sample.parts[0].signature.indexes and max(x.size for x in sample.parts[0].inputs) > MOST_ELEMENTS:
        yield Fault(name, lambda sample: np.ones_like(sample.wrong), can_be_named=False)  # too long to try
        return

    def fits(sample: Sample) -> Array:
        return ~sample.in_any_output(lambda number, part: _departs(part, results[number], change))

    with suppress(OpError):  # a user's definition need not take changed inputs, and a folder has none
        results = [
            [x.astype(out.dtype, copy=False) for x, out in zip(model(part), part.outputs)]
            for part in sample.parts
        ]
        yield Fault(name, fits, **more)


def _departs(part: Call, model: Sequence[Array], change: Change | None) -> Sequence[Array]:
    signature = part.signature
    if signature.positions:
        if change:
            outputs = [
                change(x) if positions_of(part, name) else x
                for name, x in zip(signature.outputs, part.outputs)
            ]
            part = _changed(part, change)._replace(outputs=outputs)
        return wrong_elements(part._replace(goldens=model), False)
    masks = []
    for name, predicted, golden, out in zip(signature.outputs, model, part.goldens, part.outputs):
        wrong = differs(predicted, out, any_nan=True)
        if not signature.tensor_roles[name].any_nan:  # where the model leaves a NaN alone, its bits must stay
            wrong |= ~differs(predicted, golden) & differs(golden, out)
        if is_float(out.dtype):  # a lost -0 is a fault of its own, so no model may hide one
            wrong &= (magnitude(predicted) | magnitude(out) != 0) | (magnitude(golden) == 0)
        masks.append(wrong)
    return masks


def _changed(part: Call, change: Change) -> Call:
    return part._replace(
        inputs=[
            change(x) if name in part.signature.data else x
            for name, x in zip(part.signature.inputs, part.inputs)
        ]
    )


def _on_changed_values(sample: Sample, name: str, change: Change, limit: str) -> Iterator[Fault]:
    op, signature = sample.answer.op, sample.parts[0].signature
    x = sample.parts[0].input(signature.data[0]).flat[:4096]

    def model(part: Call) -> Sequence[Array]:
        if signature.indexes:  # such an op only moves values, and its table may be too large to change
            return [change(golden) if golden.dtype == x.dtype else golden for golden in part.goldens]
        return op.computed(_changed(part, change), part.outputs)

    def keeps_variety() -> bool:
        """Where the change makes most values of a row tie, any wrong answer would fit."""
        return 2 * len(np.unique(bits(change(x)))) > len(np.unique(bits(x)))

    is_enough = not signature.positions or (sample.wrong.sum() >= 8 and keeps_variety())
    yield from _gives(sample, name, model, change, limit=limit, can_be_named=is_enough)


def _with_other_tuples(sample: Sample, index: str) -> Iterator[Fault]:
    op, call = sample.answer.op, sample.answer.parts.call
    every, axes = as_tuples(call, index)
    if not every.size or 0 in axes or sample.answer.parts.axes != call.form.free:
        return
    steps = np.cumprod((1, *axes[:0:-1]))[::-1]
    changes: list[tuple[str, Change, str]] = [
        (
            "every slice comes from the first tuple",
            lambda tuples: tuples * 0 + every[(0,) * (every.ndim - 1)],
            "",
        ),
        ("the coordinates of each tuple were reversed", lambda tuples: tuples[..., ::-1], ""),
        ("negative coordinates were clamped to 0", lambda tuples: tuples.clip(0), "negative-indices"),
        (
            "negative coordinates were used as they are",
            lambda tuples: (tuples @ steps)[..., None] // steps,
            "negative-indices",
        ),
    ]

    def computed(change: Change, part: Call) -> Sequence[Array]:
        tuples = (change(as_tuples(part, index)[0].astype(np.int64)).astype(np.int64) % axes).reshape(
            part.input(index).shape
        )
        inputs = [tuples if name == index else x for name, x in zip(call.signature.inputs, part.inputs)]
        return op.computed(part._replace(inputs=inputs), part.outputs)

    # A few tuples fit many faults by chance, however wide their slices are.
    is_enough = len(np.unique(bits(sample.expected[0][sample.wrong][:: elements_at_once(call)][:4096]))) >= 12
    for name, change, limit in changes:
        yield from _gives(sample, name, partial(computed, change), limit=limit, can_be_named=is_enough)


def elements_at_once(call: Call) -> int:
    """How many neighbouring elements one wrong coordinate spoils. Together they are one piece of evidence."""
    signature, count = call.signature, 1
    counted = [label for index in signature.indexes for label in call.form.labels[index]]
    for label, length in zip(call.form.labels[signature.outputs[0]][::-1], call.outputs[0].shape[::-1]):
        if not counted or label in counted or label not in call.form.free:
            break
        count *= length
    return count


def _through_int32(sample: Sample) -> Array:
    """Chips differ on which end of int32 a float beyond it becomes, and on what a NaN does."""
    expected, actual = sample.expected[0], sample.actual[0]
    low, high = np.array([-(2.0**31), 2.0**31 - 1]).astype(expected.dtype)
    beyond, at_an_end = np.abs(expected.astype(np.float64)) >= 2.0**31, (actual == low) | (actual == high)
    fitting = np.where(beyond, at_an_end, ~differs(expected, actual, any_nan=True, any_zero=True))
    return np.asarray(fitting | is_nan(expected) & (at_an_end | (actual == 0)))


def _through(*steps: str) -> Change:
    """A round trip through other dtypes."""

    def change(x: Array) -> Array:
        there = x
        for step in steps:
            there = there.astype(step)
        return there.astype(x.dtype)

    return change


def _saturated(x: Array) -> Array:
    """As on the first Ascend chips, which also turn a NaN into 0."""
    infinite = magnitude(x) == dtypes.infinity_bits(x.dtype)
    return np.asarray(bits(_nans_as_zero(x)) - infinite).view(x.dtype)


def _nans_as_zero(x: Array) -> Array:
    return np.where(is_nan(x), np.zeros((), bits(x).dtype), bits(x)).view(x.dtype)


def _changes(dtype: DType) -> Iterator[tuple[str, Change, str]]:
    """What may happen to a value of this dtype: its name, the change, and the limit that allows it."""
    narrowed = "64 bits were narrowed to 32"
    if is_float(dtype):
        yield "subnormals were flushed to zero", dtypes.flushed, "subnormal"
        yield _SATURATED, _saturated, "inf,nan"
        yield "NaNs became 0", _nans_as_zero, "nan"
        if dtype.itemsize == 8:
            yield f"{narrowed}: values passed through float32", _through("float32"), ""
    elif dtype.itemsize == 8:
        for name in ("int32", "uint32"):
            yield f"{narrowed}: the upper half is lost", _through(name), ""
        yield "values passed through float64", _through("float64"), ""
    if dtype.kind in "iu" and dtype.itemsize >= 4:
        yield "values passed through float32", _through("float32"), ""
    if dtype.itemsize > 1 and name_of(dtype) != "float16":
        yield "values passed through float16", _through("float32", "float16", "float32"), ""


def _other_zero(sample: Sample) -> Array:
    return ~differs(sample.expected[0], sample.actual[0], any_zero=True)


def _other_nan(sample: Sample) -> Array:
    return ~differs(sample.expected[0], sample.actual[0], any_nan=True) & ~_quieted(sample)


def _quieted(sample: Sample) -> Array:
    expected, actual = sample.expected[0], sample.actual[0]
    quiet = dtypes.unsigned(expected.dtype).type(dtypes.quiet_bit(expected.dtype))
    return np.asarray(is_nan(expected) & (bits(actual) == bits(expected) | quiet))


def _clipped(sample: Sample) -> Array:
    """The limits are the lowest and the highest number that the kernel gave."""
    expected, actual = sample.expected[0], sample.actual[0]
    fits: Array = ~differs(expected, actual, any_nan=True)
    numbers: Array = ~(is_nan(expected) | is_nan(actual))
    right, given = order_keys(expected)[0], order_keys(actual)[0]
    # With few values, or one wrong element, any wrong element may happen to be the highest.
    if len(np.unique(given[numbers][:256])) > 5:
        clipped: Array = right.clip(given[numbers].min(), given[numbers].max())
        beyond: Array = numbers & (clipped != right) & (given != 0)
        if np.count_nonzero(beyond) > 1 or (is_float(expected.dtype) and np.isinf(expected[beyond]).any()):
            fits[beyond] = clipped[beyond] == given[beyond]
    return fits
