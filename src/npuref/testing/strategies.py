"""Hypothesis strategies for tensors and for whole valid calls. Only this module needs Hypothesis."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from hypothesis import assume
from hypothesis import strategies as st

from .._base import dtypes as dtype_names
from .._base.dtypes import Array, DType, Shape, bits
from .._base.tensors import Spec
from .._ops import find_op
from .._ops.op import Op
from . import _values as values
from ._case import Case
from ._design import ALL_LAYOUTS, EDGES
from ._fitting import fitted
from ._kinds import cases_of
from ._kinds.kind import Sizes
from ._layouts import as_stored
from ._limits import make_limits
from ._memory import guarded_copy
from ._stream import Stream

_MOST_ELEMENTS = 5000
_MOST_LARGE_ELEMENTS = 1 << 21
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
    shape = (
        _now_and_then(_large_sizes().map(lambda sizes: sizes[1::-1]), shapes()) if shape is None else shape
    )
    dtype, shape = (draw(it) if isinstance(it, st.SearchStrategy) else it for it in (dtype, shape))
    data = draw(_data(dtype_names.parse(dtype), (shape,) if isinstance(shape, int) else tuple(shape)))
    layout = draw(st.sampled_from(ALL_LAYOUTS)) if strided else "dense"
    return guarded_copy(as_stored(data, layout), layout)


def _now_and_then(large: st.SearchStrategy[Any], small: st.SearchStrategy[Any]) -> st.SearchStrategy[Any]:
    return st.integers(0, 11).flatmap(lambda turn: large if turn in (3, 7) else small)


@st.composite
def _large_sizes(draw: st.DrawFn) -> Sizes:
    def size(most: int) -> int:
        near = 1 << draw(st.integers(0, max(most.bit_length() - 1, 0)))
        return max(min(near + draw(st.sampled_from((0, 1, -1, near // 2, near // 3))), most), 1)

    total = draw(st.sampled_from((1 << 17, 1 << 14, 1 << 19, _MOST_LARGE_ELEMENTS)))
    one = size(total)
    first, second = draw(st.permutations([one, total // one + draw(st.integers(0, 1))]))
    return Sizes(first, second, size(_MOST_LARGE_ELEMENTS // second))


def calls(op: str | Op, **limits: Any) -> st.SearchStrategy[Case]:
    """Valid calls of `op` as cases, with `.inputs`, `.attrs` and `.check(kernel)`. Now and then one is large.

    `limits` are `target`, `dtypes`, `without`, `max_rank`, `max_axis`, `index_dtype` and `padding`.
    """
    op = find_op(op)
    return _calls(Case(op, cases_of(op).build, make_limits(op, **limits), values="drawn"))


@st.composite
def _calls(draw: st.DrawFn, base: Case) -> Case:
    kind, limits, tensors = cases_of(base.op), base.limits, base.op.signature.tensors
    floats = [dtype for dtype in limits.dtypes if dtype_names.is_float(dtype)]
    dtype = draw(st.sampled_from([*limits.dtypes, *floats * 3]))  # floats have more ways to go wrong
    lowest = int(base.op.kind == "indexed" or bool(limits.without & {"scalar", "partial-block"}))
    drawn = draw(_now_and_then(_large_sizes(), shapes(lowest, limits.max_rank)))
    if isinstance(drawn, Sizes):
        draft = kind.sized(base, dtype, drawn, draw(st.integers(1, 4)), draw(st.integers(0, 11)))
    else:
        shape = tuple(max(length, "empty" in limits.without) for length in drawn)
        drafts = kind.variants(base, Spec(dtype, limits.fit_shape(shape, dtype)))
        drafts = [each for each in drafts if not kind.traits(each) & limits.without and kind.allows(each)]
        assume(drafts)
        draft = draw(st.sampled_from(drafts))
    # The variants do not pair each flag with everything else.
    flags = {name: draw(st.booleans()) for name, value in draft.attributes.items() if isinstance(value, bool)}
    layouts = {name: draw(st.sampled_from(ALL_LAYOUTS)) for name in tensors}
    case = fitted(replace(draft, layouts=layouts, attributes={**draft.attributes, **flags}))
    case = case or fitted(replace(draft, layouts=layouts))
    assume(case)
    assert case
    data = [draw(_data(*case.specs[0]))]
    data += [draw(_coordinates(spec, *kind.index_bounds(case))) for spec in case.specs[1:]]
    return replace(case, build=partial(_drawn, data), name=f"{base.op}-drawn")


def _coordinates(spec: Spec, low: Array, high: Array) -> st.SearchStrategy[Array]:
    def fit(numbers: Array) -> Array:
        return np.asarray((numbers - low) % np.maximum(high - low + 1, 1) + low, spec.dtype)

    return _data(np.dtype(np.int16 if high.max() < 1 << 15 else np.int32), spec.shape).map(fit)


def _drawn(data: Sequence[Array], case: Case, stream: Stream) -> list[Array]:
    return [x.copy() for x in data]
