"""gather_nd: its cases and likely faults."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array, DType, Shape
from ..._base.errors import Rule
from ..._base.tensors import Spec
from ..._fast import blocks
from ..._ops.gather_nd import GATHER_ND, INDEX_SUPPORT, block_size, gather_nd, highest_rank, narrow
from ..._ops.op import Attrs
from .. import plan as sizes
from .. import values
from ..family import Cause, Choose, Family, Piece, Refusal, differs, flush_subnormals, through
from ..plan import FULL, QUICK, STANDARD, Plan, level_of, shape_of_rank
from ..stream import Stream

_NEGATIVE = "negative_index_support"
_INT32 = np.dtype(np.int32)

# For params, indices and out.
_LAYOUTS = (
    ("transposed", "dense", "dense"),
    ("dense", "transposed", "dense"),
    ("dense", "dense", "transposed"),
    ("stepped", "offset", "offset"),
    ("offset", "stepped", "dense"),
    ("broadcast", "dense", "stepped"),
    ("dense", "broadcast", "dense"),
)


def _build(stream: Stream, plan: Plan) -> list[Array]:
    params, indices = plan.specs
    axes = np.array(params.shape[: indices.shape[-1]])
    if plan.layout(1) == "stretched" or (plan.layout(1), len(indices.shape)) == ("broadcast", 1):
        axes[:] = axes.min()  # one stored coordinate serves every axis
    count = indices.size // len(axes)
    tuples = _tuples(plan.label, stream, axes, min(count, sizes.POOL), plan.attrs[_NEGATIVE])
    data = stream.patterns(params.dtype, (params.size,))
    if plan.label == "landmarks":
        marks = values.landmarks(params.dtype)
        data[: len(marks)] = marks
    else:
        sample = data[: sizes.POOL]
        chosen = stream.chance(16, sample.shape)
        sample[chosen] = stream.pick(values.specials(params.dtype), (int(chosen.sum()),))
    return [
        data.reshape(params.shape),
        values.repeated(tuples.astype(indices.dtype), count).reshape(indices.shape),
    ]


def _tuples(kind: str, stream: Stream, axes: Array, count: int, negative: bool) -> Array:
    """`count` tuples of one kind. docs/testing.md describes the kinds."""
    shape, slices = (count, len(axes)), int(axes.prod())
    if count == 0:
        return np.empty(shape, np.int64)
    if kind in ("landmarks", "distinct", "ascending", "descending", "runs"):
        flat = stream.orders((slices,))[:count] if kind in ("landmarks", "distinct") else np.arange(count)
        if kind == "runs":  # neighbours that may be copied as one, broken where the ends would not tell
            flat = flat + np.cumsum(stream.chance(8, (count,)))
            flat[1:-1:9], flat[2:-1:9] = flat[1:-1:9] + 1, flat[2:-1:9] - 1
        tuples = np.stack(np.unravel_index((~flat if kind == "descending" else flat) % slices, axes), 1)
    else:
        tuples = stream.below(axes, shape)
    if kind == "repeated":
        tuples = tuples[np.cumsum(stream.chance(3, (count,))) % min(count, 5)]
    if kind == "constant":
        tuples[:] = tuples[0]
    if negative and kind != "positive":
        tuples -= axes * (True if kind == "negative" else stream.chance(2, shape))
    if kind in ("mixed", "again"):
        ends = [axes - 1, 0 * axes, *([-axes, 0 * axes - 1] if negative else [])]
        for place, end in zip(range(count - 1, 0, -2), ends):
            tuples[place] = end
    if kind == "last":
        tuples[:] = axes - 1
    return tuples


def _build_piece(piece: int, stream: Stream, plan: Plan) -> list[Array]:
    params, indices = plan.specs
    rows = stream.orders(indices.shape[:1]).astype(indices.dtype)
    return [values.every_float32(piece, sizes.PIECE).reshape(params.shape), rows[:, None]]


def _index_dtypes(target: str | None) -> list[DType]:
    return [np.dtype(name) for name in ("int32", "int64") if name in INDEX_SUPPORT[target]]


class _Maker:
    """Makes cases, and varies what the caller leaves open."""

    def __init__(self, choices: Sequence[DType], target: str | None) -> None:
        self.dtypes = sizes.in_turn([dtype for dtype in choices if dtype.kind != "b"] or choices)
        # A cycle of 9, so that it falls in with no other.
        self.ways = cycle([(0, 0), (1, 1), (0, 1), (1, 0), (0, 1), (1, 1), (1, 0), (0, 0), (1, 1)])
        self.index_dtypes = _index_dtypes(target)
        self.allows_negative = target != "ArmNN"

    def __call__(
        self,
        params: Shape,
        indices: Shape,
        level: int = STANDARD,
        *,
        kind: str = "mixed",
        dtype: DType | None = None,
        way: tuple[int, int] | None = None,
        layouts: tuple[str, ...] = (),
    ) -> Plan:
        wide, negative = way or next(self.ways)
        data = Spec(next(self.dtypes) if dtype is None else dtype, params)
        attrs = {_NEGATIVE: bool(negative) and self.allows_negative}
        return Plan(kind, (data, Spec(self.index_dtypes[-wide], indices)), _build, attrs, level, layouts)


def _plans(choices: Sequence[DType], target: str | None) -> Iterator[Plan]:
    case = _Maker(choices, target)
    for dtype in choices:
        rows, block = len(values.landmarks(dtype)) // 3 + 12, 32 // dtype.itemsize
        yield case((rows, 3), (rows, 1), QUICK, kind="landmarks", dtype=dtype)
        yield case((3, rows), (3 * rows, 2), kind="landmarks", dtype=dtype)
        for width in (block - 1, block + 1, 8 * block, 2051):
            yield case((5, 7, width), (11, 2), dtype=dtype)
        yield case((3, 32768), (2, 1), dtype=dtype)
        yield case((7, 5, 6), (4, 5, 2), dtype=dtype, layouts=("scrambled", "padded", "scrambled"))
    yield from _sizes(case)
    yield from _ranks_and_layouts(case, highest_rank(target))
    for kind in ("distinct", "ascending", "descending", "runs", "repeated", "constant"):
        yield case((13, 11, 6), (100, 2), level_of(kind in ("runs", "repeated")), kind=kind, way=(0, 0))
        yield case((300,), (300, 1), kind=kind)
    for kind in ("negative", "positive"):
        for wide in (0, 1):
            yield case((5, 9, 7, 2), (40, 3), kind=kind, way=(wide, 1))
    for kind in ("mixed", "again"):  # one shape twice, for a kernel that keeps state
        yield case((6, 9, 5), (21, 2), QUICK, kind=kind, dtype=choices[0], way=(0, 1))

    huge = partial(case, dtype=sizes.narrowest(choices), way=(0, 0))
    yield huge((9 << 21,), (2000, 1), QUICK, way=(0, 1))
    yield huge((4999, 4201), (2000, 2))
    yield huge((2, sizes.PAST_FLOAT32), (1, 1), QUICK, kind="last")
    yield huge((251,), (sizes.PAST_FLOAT32, 1))
    yield huge((3, 1 << 30), (64, 2), FULL)
    yield huge((sizes.PAST_INT32 // 64 + 99, 64), (64, 1), FULL, way=(0, 1))
    if target != "ArmNN":
        yield huge((sizes.PAST_INT32,), (64, 1), FULL, way=(1, 1))
    yield huge((61, 4099), (sizes.PAST_INT32 // 4096, 1), FULL)
    for dtype, piece in sizes.float32_pieces(choices):
        specs = Spec(dtype, (sizes.PIECE // 256, 256)), Spec(_INT32, (sizes.PIECE // 256, 1))
        yield Plan(f"all{piece:03}", specs, partial(_build_piece, piece), {_NEGATIVE: False}, FULL)


def _sizes(case: _Maker) -> Iterator[Plan]:
    params: Shape
    for number, size in enumerate((*sizes.EDGES, *sizes.MULTIPLES, *sizes.PRIMES)):
        if size > 5 or size == 1:
            params, depth = (((23, 19), 2), ((311, 3), 1))[number % 2]
            yield case(params, (size, depth), level_of(size in (1, 257, 4096, 100_003)))
        if size > 33:
            yield case((4, size), (3, 1), level_of(size in (64, 1025, 8192, 98304, 100_003)))
    for count, width in ((64, 64), (960, 1024), (4000, 126), (301, 263)):
        yield case((97, width), (count, 1), level_of(count == 960))
    for length in (129, 300, 2500, 40_000, 70_001):
        yield case((length, 2), (200, 1), level_of(length == 70_001), way=(1, 1))
        yield case((3, length), (200, 2), level_of(length == 40_000), way=(0, length < 1000))
    yield case((301, 263, 5), (500, 2), QUICK)
    for params, indices in (
        ((4, 3), (0, 1)), ((4, 3), (0, 2)), ((4, 0), (3, 1)), ((0, 3), (0, 1)), ((4, 3, 2), (2, 0, 2)),
        ((1,), (1, 1)), ((1, 5, 1), (6, 3)), ((5, 1, 7), (6, 2)), ((5, 1, 3, 1), (1, 6, 1, 1)),
        ((7,), (1,)), ((5, 6), (2,)), ((5, 6, 3), (2,)), ((4, 4, 4), (4, 4, 2)), ((6, 5, 3), (6, 1)),
    ):  # fmt: skip
        yield case(params, indices, level_of(indices in ((0, 2), (1, 6, 1, 1)) or indices == (2,)))


def _ranks_and_layouts(case: _Maker, highest: int) -> Iterator[Plan]:
    layouts: tuple[str, ...]
    for rank in range(1, highest + 1):
        shape = shape_of_rank(rank)
        for depth in range(1, rank + 1):
            quick = (rank, depth) in ((3, 3), (5, 4), (highest, highest), (highest, 1))
            yield case(shape, (17, depth), level_of(quick))
        yield case((5, 7, 3), (*shape[1:], 2), level_of(rank in (3, highest)))
        # Depth is such that params, indices and out have this rank, or as near to it as there is.
        depth = max(rank - 1, 1)
        for layouts in _LAYOUTS:
            yield case(shape, (*shape[1:], depth), layouts=layouts)
    for params, indices, level, layouts in (
        ((257, 263), (300, 1), QUICK, ("transposed", "offset", "offset")),
        ((5, 7, 6), (9, 4, 2), QUICK, ("dense", "transposed", "stepped")),
        ((5, 7, 6), (9, 4, 2), QUICK, ("scrambled", "stepped", "transposed")),
        ((5, 7, 6), (9, 4, 2), QUICK, ("broadcast", "broadcast", "dense")),
        (shape_of_rank(highest), (3, 4, 2), QUICK, ("scrambled", "dense", "rotated")),
        ((5, 7, 32), (9, 2), QUICK, ("padded", "dense", "dense")),
        ((5, 7, 32), (9, 2), STANDARD, ("dense", "padded", "padded")),
        ((5, 7, 6), (9, 2), STANDARD, ("spaced", "spaced", "spaced")),
        ((5, 7, 6), (9, 2), STANDARD, ("stretched", "stretched", "dense")),
        ((6, 6, 6), (2, 2, 2), STANDARD, ("rotated", "rotated", "rotated")),
        ((3, 70_001), (40, 2), STANDARD, ("padded",)),
        ((37,), (21, 1), STANDARD, ("stepped", "stepped", "stepped")),
        ((37,), (21, 1), STANDARD, ("offset", "offset", "offset")),
    ):
        yield case(params, indices, level, layouts=layouts)


def _sketch(
    dtype: DType, target: str | None, choose: Choose, shapes: Callable[[int, int], Shape]
) -> tuple[list[Spec], Attrs]:
    shape, index_dtypes = shapes(1, highest_rank(target)), _index_dtypes(target)
    depth = choose(1, len(shape))
    batch = shapes(0, highest_rank(target) - max(len(shape) - depth, 1))
    indices = Spec(index_dtypes[choose(0, len(index_dtypes) - 1)], (*batch, depth))
    return [Spec(dtype, shape), indices], {_NEGATIVE: bool(choose(0, target != "ArmNN"))}


def _bounds(specs: Sequence[Spec], attrs: Attrs) -> dict[int, tuple[Array, Array]]:
    axes = np.array(specs[0].shape[: specs[1].shape[-1]])
    return {1: (-axes * bool(attrs[_NEGATIVE]), axes - 1)}


def _refusals(dtype: DType, target: str | None) -> Iterator[Refusal]:
    def call(rule: Rule, label: str, params: Shape, indices: Spec, out: Shape) -> Refusal:
        return Refusal(rule, label, [Spec(dtype, params), indices], {_NEGATIVE: False}, [Spec(dtype, out)])

    ones = (1,) * (highest_rank(target) - 1)
    yield call(Rule.RANK, "params", (2, 3, *ones), Spec(_INT32, (4, 2)), (4, *ones))
    yield call(Rule.RANK, "indices", (2, 3), Spec(_INT32, (4, *ones, 2)), (4, *ones))
    yield call(Rule.RANK, "scalar-indices", (2, 3), Spec(_INT32, ()), (3,))
    yield call(Rule.TUPLE_LENGTH, "0", (2, 3), Spec(_INT32, (4, 0)), (4, 2, 3))
    yield call(Rule.TUPLE_LENGTH, "3", (2, 3), Spec(_INT32, (4, 3)), (4,))
    for name in dtypes.ALL:
        if name not in INDEX_SUPPORT[target]:
            yield call(Rule.DTYPE, f"indices-{name}", (2, 3), Spec(dtypes.parse(name), (4, 2)), (4,))


def _narrow(inputs: Sequence[Array], attrs: Attrs, block: blocks.Block) -> tuple[list[Array], Attrs]:
    params, indices = narrow(inputs, block)
    return [params, indices.reshape(-1, indices.shape[-1])], attrs


def _converts(model: Callable[[Array], Array], **leeway: bool) -> Cause:
    return lambda piece: not differs(model(piece.expected[0]), piece.actual[0], **leeway).any()


def _reads(model: Callable[[Piece], Array]) -> Cause:
    """The cause that gathers `model`'s tuples instead, and zeros where those are out of range."""

    def fits(piece: Piece) -> bool:
        gathered = gather_nd(piece.inputs[0], model(piece), True, out_of_range="zero")
        return not differs(gathered.reshape(-1), piece.actual[0]).any()

    return fits


def _first_tuple(piece: Piece) -> Array:
    indices = piece.whole[1]
    return np.broadcast_to(indices[(0,) * (indices.ndim - 1)], piece.inputs[1].shape)


def _as_they_are(piece: Piece) -> Array:
    """The tuples that coordinates reach when they are flattened with their signs."""
    params, indices = piece.inputs
    axes = params.shape[: indices.shape[1]]
    flat = indices.astype(np.int64) @ [math.prod(axes[axis + 1 :]) for axis in range(len(axes))]
    return np.stack(np.unravel_index(flat % math.prod(axes), axes), 1)


_CAUSES = {
    "only the sign of zero differs": _converts(lambda x: x, any_zero=True),
    "only the bits of NaNs differ, which gather_nd must keep": _converts(lambda x: x, any_nan=True),
    "subnormals were flushed to zero": _converts(flush_subnormals, any_zero=True),
    "values passed through float32": _converts(lambda x: through(x, "float32"), any_nan=True),
    "values passed through float64": _converts(lambda x: through(x, "float64"), any_nan=True),
    "every slice comes from the first tuple": _reads(_first_tuple),
    "negative coordinates were clamped to 0": _reads(lambda piece: piece.inputs[1].clip(0)),
    "negative coordinates were used as they are": _reads(_as_they_are),
    "the coordinates of each tuple were reversed": _reads(lambda piece: piece.inputs[1][:, ::-1]),
}

FAMILY = Family(
    op=GATHER_ND,
    plans=_plans,
    sketch=_sketch,
    refusals=_refusals,
    block_size=block_size,
    narrow=_narrow,
    wrong=lambda piece, exact: [differs(piece.expected[0], piece.actual[0])],
    describe=lambda piece: str(tuple(piece.inputs[1][0].tolist())),
    heading="tuple",
    causes=_CAUSES,
    bounds=_bounds,
)
