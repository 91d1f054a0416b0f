"""Hypothesis strategies for tensors and for whole valid calls. Only this module needs Hypothesis."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from .._base import dtypes as dtype_names
from .._base.dtypes import Array, DType, Shape, bits
from .._ops import find_op
from .._ops.op import Op
from ._cases import coordinates, inputs, values
from ._cases.case import Case
from ._cases.drawing import MOST_DRAWN, Dealer, Drawing
from ._cases.layouts import ALL_LAYOUTS, as_stored
from ._cases.limits import Limits
from ._cases.memory import guarded_copy
from ._cases.rules import EDGES
from ._cases.stream import Stream
from ._kernels.kernels import run_one
from ._options import refuse_the_rest, taken_from

T = TypeVar("T")

_MOST_ELEMENTS = 5000
_MOST_DRAWN_ONE_BY_ONE = 40


@st.composite
def shapes(draw: st.DrawFn, min_rank: int = 0, max_rank: int = 8, max_size: int = _MOST_ELEMENTS) -> Shape:
    """Mostly short axes, now and then an empty one or one at the edge of a tile."""
    short = st.integers(1, 6)
    length = st.one_of(short, short, st.sampled_from((1, 2, 3, 4, 5, 6, 7, 0)), st.sampled_from(EDGES[:29]))
    shape: list[int] = []
    for wanted in draw(st.lists(length, min_size=min_rank, max_size=max_rank)):
        shape.append(min(wanted, max_size // math.prod(filter(None, shape))))
    return tuple(shape)


@st.composite
def _data(draw: st.DrawFn, dtype: DType, shape: Shape) -> Array:
    """Drawn as bits, since Hypothesis knows neither bfloat16 nor NaN payloads."""
    unsigned = dtype_names.unsigned(dtype)
    marks = bits(values.landmarks(dtype))
    halves = np.array([0, 2, -1, 1, -2, 3, -3, 4, -5])
    plain = bits((halves / 2 if dtype_names.is_float(dtype) else halves).astype(dtype))
    hard = np.concatenate([plain, bits(values.specials(dtype))])
    element = st.one_of(
        st.sampled_from(hard.tolist()),
        st.integers(0, len(marks) - 1).map(marks.item),
        st.integers(0, 1 if dtype.kind == "b" else int(np.iinfo(unsigned).max)),
    )
    # A seeded background ends in elements drawn one by one. So any size costs
    # Hypothesis the same, and a failure survives the shrinking of its shape.
    pool = draw(st.sampled_from([plain, hard, marks]))
    size = math.prod(shape)
    flat = Stream(draw(st.integers(0, 1 << 16)), "tensor").pick(pool, (size,))
    last = draw(st.lists(element, max_size=_MOST_DRAWN_ONE_BY_ONE))[:size]
    flat[size - len(last) :] = np.array(last[::-1], unsigned)
    return flat.view(dtype).reshape(shape)


@st.composite
def tensors(draw: st.DrawFn, dtype: Any = None, shape: Any = None, *, strided: bool = True) -> Array:
    """Arrays with any bits. `dtype` and `shape` are values, strategies, or None for any."""
    dtype = st.sampled_from(dtype_names.ALL) if dtype is None else dtype
    large = st.sampled_from(EDGES).map(lambda length: (MOST_DRAWN // length, length))
    shape = _now_and_then(large, shapes()) if shape is None else shape
    dtype, shape = (draw(it) if isinstance(it, st.SearchStrategy) else it for it in (dtype, shape))
    data = draw(_data(dtype_names.parse(dtype), (shape,) if isinstance(shape, int) else tuple(shape)))
    layout = draw(st.sampled_from(ALL_LAYOUTS)) if strided else "dense"
    return guarded_copy(as_stored(data, layout), layout)


def _now_and_then(large: st.SearchStrategy[Any], small: st.SearchStrategy[Any]) -> st.SearchStrategy[Any]:
    """Both are drawn, so that Hypothesis has a small one at hand when it shrinks a large one."""
    return st.builds(lambda turn, *both: both[turn in (3, 7)], st.integers(0, 11), small, large)


def calls(op: str | Op, **limits: Any) -> st.SearchStrategy[Case]:
    """Valid calls of `op` as cases, with `.inputs`, `.attrs` and `.check(kernel)`. Now and then one is large.

    `limits` are those of docs/cases.md.
    """
    op = find_op(op)
    stated = taken_from(limits, Limits, op.name)
    refuse_the_rest(limits, op.name)
    return _calls(Case(op, inputs.build, stated.in_force(op), runner=run_one))


class _HypothesisDealer(Dealer):
    """Leaves each choice to Hypothesis, which shrinks it towards the first option."""

    def __init__(self, draw: st.DrawFn) -> None:
        self._draw = draw

    def one_of(self, options: Sequence[T], *deck_name: object) -> T:
        return options[self.below(len(options))]

    def below(self, limit: int) -> int:
        return self._draw(st.integers(0, limit - 1))


@st.composite
def _calls(draw: st.DrawFn, template: Case) -> Case:
    drawing = Drawing(template, _HypothesisDealer(draw))
    volumes = draw(_now_and_then(st.just((MOST_DRAWN // 16, MOST_DRAWN)), st.just((2, _MOST_ELEMENTS))))
    wish, lengths = drawing.any_wish(*volumes), {}
    for name, axes in wish.lengths.items():  # the rules list scalars and empty tensors, and do not draw them
        others = [axes[:1], *[axes] * 9, axes[1:], (0, *axes[1:])] if name in drawing.stars else [axes]
        lengths[name] = draw(st.sampled_from(others))
    case = drawing.call(wish._replace(lengths=lengths)) or drawing.call(wish)
    assume(case)
    assert case
    stream = Stream(draw(st.integers(0, 1 << 16)), "coordinates")
    data = [
        coordinates.build(case.values, stream, case, name)
        if name in drawing.signature.indexes
        else draw(_data(*spec))
        for name, spec in zip(drawing.signature.inputs, case.specs)
    ]
    return replace(case, build=partial(_drawn, data), values="drawn", name=f"{case.op}-drawn")


def _drawn(data: Sequence[Array], case: Case, stream: Stream) -> list[Array]:
    return [x.copy() for x in data]
