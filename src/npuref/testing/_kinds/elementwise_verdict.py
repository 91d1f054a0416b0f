"""The verdict on ops such as floor and signbit, and their likely faults."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array, bits, differs, is_float, is_nan
from ..._fast import blocks
from .kind import Answer, Fault, Sample, Verdict, at
from .value_faults import CLIPPED, OTHER_ZERO, Change, changes, flushed, matches, show

_FORMULA = "x < 0, which misses -0 and negative NaNs; less_than_zero accepts it"
LESS_THAN_ZERO = f"this is {_FORMULA}"

_ROUNDINGS: dict[str, Change] = {
    "truncation: values were rounded toward zero": np.trunc,
    "values were rounded down": np.floor,
    "values were rounded up": np.ceil,
    "values were rounded to the nearest, with halves to even": np.rint,
    "values were rounded to the nearest, with halves away from zero": lambda x: np.where(
        np.abs(x) % 1 == 0.5, np.trunc(x) + np.sign(x), np.rint(x)
    ),
    "negative whole numbers were lowered by one": lambda x: np.trunc(x) - (x < 0),
}


class ElementwiseVerdict(Verdict):
    heading = "x"
    has_local_faults = True

    def block_size(self, answer: Answer) -> int:
        return blocks.capacity(max(8, 2 * answer.inputs[0].itemsize))

    def expected(self, answer: Answer, block: blocks.Block) -> Array:
        if answer.goldens:
            return blocks.part(answer.goldens[0], block)
        return _computed(answer, blocks.dense(blocks.part(answer.inputs[0], block)))

    def wrong(self, answer: Answer, block: blocks.Block) -> list[Array]:
        actual = blocks.dense(blocks.part(answer.outputs[0], block))
        return [differs(self.expected(answer, block), actual, any_nan=True)]

    def sample(self, answer: Answer, places: Array) -> Sample:
        x = at(answer.inputs[0], places)
        expected = at(answer.goldens[0], places) if answer.goldens else _computed(answer, x)
        return Sample(answer, [x], [expected], [at(answer.outputs[0], places)])

    def wrong_in(self, sample: Sample) -> Array:
        return differs(sample.expected[0], sample.actual[0], any_nan=True)

    def describe(self, sample: Sample) -> str:
        return show(sample.sources[0])

    def faults(self, sample: Sample) -> Iterator[Fault]:
        (x,), answer = sample.sources, sample.answer
        if answer.op.signature.casts_output:
            yield from _faults_of_signs(x, answer)
            return
        for name, change, limit in changes(x.dtype):
            yield _gives(name, partial(_after, change, answer), limit)
        yield CLIPPED
        if is_float(x.dtype):
            # Leaving out -0 helps only if that is where the wrong zeros come from.
            sources = x[self.wrong_in(sample) & OTHER_ZERO.fits(sample)]
            yield (
                OTHER_ZERO
                if (bits(sources) == dtypes.sign_mask(x.dtype)).all()
                else OTHER_ZERO._replace(limit="")
            )
            yield _gives("the output is the input, unchanged", lambda x: x)
            if dtypes.name_of(x.dtype) != "float16":  # which has no number beyond int32
                yield Fault("values passed through int32", _through_int32)
            for name, rounding in _ROUNDINGS.items():
                yield _gives(name, partial(_rounded, rounding))


def _after(change: Change, answer: Answer, x: Array) -> Array:
    return _computed(answer, change(x))


def _rounded(rounding: Change, x: Array) -> Array:
    return rounding(x.astype(np.float64 if x.itemsize == 8 else np.float32))


def _computed(answer: Answer, x: Array) -> Array:
    expected = np.empty(x.shape, answer.outputs[0].dtype)
    answer.op.compute([x], [expected], answer.attrs)
    return expected


def _gives(name: str, model: Change, limit: str = "", hint: str = "") -> Fault:
    """The fault of which `model(x)` is the result."""
    return Fault(name, lambda sample: matches(model(sample.sources[0]), sample), False, limit, hint)


def _through_int32(sample: Sample) -> Array:
    """Chips differ on which end of int32 a float beyond it becomes, and on what a NaN does."""
    (x,), (expected,), (actual,) = sample.sources, sample.expected, sample.actual
    low, high = np.array([-(2.0**31), 2.0**31 - 1]).astype(x.dtype)
    beyond, at_an_end = np.abs(x.astype(np.float64)) >= 2.0**31, (actual == low) | (actual == high)
    fitting = np.where(beyond, at_an_end, ~differs(expected, actual, any_nan=True, any_zero=True))
    return np.asarray(fitting | is_nan(x) & (at_an_end | (actual == 0)))


def _other_byte(sample: Sample) -> Array:
    return np.asarray((bits(sample.actual[0]) != 0) == sample.expected[0])


def _faults_of_signs(x: Array, answer: Answer) -> Iterator[Fault]:
    def right(x: Array) -> Array:
        return np.asarray(_computed(answer, x) != 0)

    if answer.outputs[0].dtype.kind == "b":
        yield Fault("true is stored as another byte than 1", _other_byte, is_visible=True)
    yield _gives("the result is inverted", lambda x: ~right(x))
    yield _gives("this is x <= 0", lambda x: x <= 0)
    if x.dtype.kind == "u":
        yield _gives("an unsigned type was read as signed", lambda x: dtypes.signed_bits(x) < 0)
    if x.dtype.kind == "i" and x.itemsize == 8:
        yield _gives("64 bits were narrowed to 32: the upper half is lost", lambda x: x.astype(np.int32) < 0)
    if is_float(x.dtype):
        accepted = "less_than_zero" in answer.attrs
        yield _gives(LESS_THAN_ZERO, lambda x: x < 0, hint=f"the output fits {_FORMULA}" * accepted)
        yield _gives(
            "this is the raw sign bit" + ", which less_than_zero does not accept" * accepted, np.signbit
        )
        yield _gives("the sign of -0 is lost", lambda x: right(x) & (x != 0), "negative-zero")
        yield _gives("the sign of NaNs is lost", lambda x: right(x) & ~is_nan(x), "negative-nan")
        yield _gives("this is x < 0 with subnormals flushed to zero", lambda x: flushed(x) < 0, "subnormal")
