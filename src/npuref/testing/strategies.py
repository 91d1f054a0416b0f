"""Hypothesis strategies for tensors and for whole valid calls. Only this module needs Hypothesis."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from .._base import dtypes as dtype_names
from .._base import targets
from .._base.dtypes import Array, DType, Shape, bits
from .._base.errors import OpError
from .._base.tensors import Spec
from . import values
from .case import Case, accepts, choose_dtypes
from .families import find_family
from .layouts import BROADCASTS, LAYOUTS, Guarded, as_stored
from .plan import EDGES, Plan
from .stream import Stream

_MOST_ELEMENTS = 5000
_MOST_DRAWN_ONE_BY_ONE = 40


@st.composite
def shapes(draw: st.DrawFn, min_rank: int = 0, max_rank: int = 8, max_size: int = _MOST_ELEMENTS) -> Shape:
    """Mostly short axes, now and then an empty one or one at the edge of a tile."""
    short = st.integers(1, 6)
    length = st.one_of(short, short, st.sampled_from((1, 2, 3, 4, 5, 6, 7, 0)), st.sampled_from(EDGES[:33]))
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
    telling = np.concatenate([plain, bits(values.specials(dtype))])
    element = st.one_of(
        st.sampled_from(telling.tolist()),
        st.integers(0, len(marks) - 1).map(marks.item),
        st.integers(0, 1 if dtype.kind == "b" else int(np.iinfo(unsigned).max)),
    )
    # A seeded background ends in elements drawn one by one. So any size costs
    # Hypothesis the same, and a failure survives the shrinking of its shape.
    pool = draw(st.sampled_from([plain, telling, marks]))
    size = math.prod(shape)
    flat = Stream(draw(st.integers(0, 1 << 16)), "tensor").pick(pool, (size,))
    last = draw(st.lists(element, max_size=_MOST_DRAWN_ONE_BY_ONE))[:size]
    flat[size - len(last) :] = np.array(last[::-1], unsigned)
    return flat.view(dtype).reshape(shape)


@st.composite
def tensors(draw: st.DrawFn, dtype: Any = None, shape: Any = None, *, strided: bool = True) -> Array:
    """Arrays with any bits. `dtype` and `shape` are values, strategies, or None for any."""
    dtype = st.sampled_from(dtype_names.ALL) if dtype is None else dtype
    shape = shapes() if shape is None else shape
    dtype, shape = (draw(it) if isinstance(it, st.SearchStrategy) else it for it in (dtype, shape))
    data = draw(_data(dtype_names.parse(dtype), (shape,) if isinstance(shape, int) else tuple(shape)))
    layout = draw(st.sampled_from(LAYOUTS + BROADCASTS)) if strided else "dense"
    return Guarded.holding(as_stored(data, layout), layout).view


def calls(
    op: str, *, target: str | None = None, dtypes: Iterable[Any] | None = None
) -> st.SearchStrategy[Case]:
    """Valid calls of `op` as cases, with `.inputs`, `.attrs` and `.check(kernel)`."""
    target = targets.resolve(op, target)
    return _calls(op, target, choose_dtypes(find_family(op).op, target, dtypes))


@st.composite
def _calls(draw: st.DrawFn, op: str, target: str | None, choices: Sequence[DType]) -> Case:
    family = find_family(op)
    room = [_MOST_ELEMENTS]

    def shape(lowest: int, highest: int) -> Shape:
        drawn = draw(shapes(lowest, highest, room[0]))
        room[0] = max(8, 20 * room[0] // max(math.prod(drawn), 20))  # the shapes of a call multiply
        return drawn

    floats = [dtype for dtype in choices if dtype_names.is_float(dtype)]
    dtype = draw(st.sampled_from([*choices, *floats * 3]))  # floats have more ways to go wrong
    specs, attrs = family.sketch(dtype, target, lambda low, high: draw(st.integers(low, high)), shape)
    bounds = family.bounds(specs, attrs)
    data = [
        draw(_coordinates(spec, *bounds[n]) if n in bounds else _data(*spec)) for n, spec in enumerate(specs)
    ]
    layouts = [draw(st.sampled_from(LAYOUTS + BROADCASTS)) for _ in specs]
    layouts += [draw(st.sampled_from(LAYOUTS)) for _ in family.op.outputs]
    plan = Plan("drawn", tuple(specs), partial(_drawn, data), attrs, layouts=tuple(layouts))
    plan = family.adapt(plan, target)
    assume(accepts(family.op, plan, target))
    stored = [as_stored(x, plan.layout(position)) for position, x in enumerate(data)]
    try:
        if family.op.admit:
            family.op.admit(stored, family.op.with_defaults(attrs))
    except OpError:
        assume(False)
    return Case(
        op, f"{op}-drawn", plan, source=f"Case({op}, inputs={stored}, {attrs=}, layouts={plan.layouts})"
    )


def _coordinates(spec: Spec, low: Array, high: Array) -> st.SearchStrategy[Array]:
    def fit(numbers: Array) -> Array:
        return np.asarray((numbers - low) % np.maximum(high - low + 1, 1) + low, spec.dtype)

    return _data(np.dtype(np.int16), spec.shape).map(fit)


def _drawn(data: Sequence[Array], stream: Stream, plan: Plan) -> list[Array]:
    return [x.copy() for x in data]
