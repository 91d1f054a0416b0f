"""median_dim: its cases, its tie-aware verdict and its likely faults."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle

import numpy as np

from ..._base import dtypes, targets
from ..._base.dtypes import Array, DType, Shape, bits, order_keys
from ..._base.errors import Rule
from ..._base.tensors import Spec
from ..._fast import blocks
from ..._ops.median_dim import MEDIAN_DIM, as_rows, block_size
from ..._ops.op import Attrs
from .. import plan as sizes
from .. import values
from ..family import Cause, Choose, Family, Piece, Refusal, differs, show, through
from ..plan import FULL, QUICK, STANDARD, Plan, level_of, shape_of_rank
from ..stream import Stream
from . import median_rows

# For x, values and indices. Every rank gets the first six, and higher ranks, which have more dims, go on.
_LAYOUTS = (
    ("stepped", "transposed", "offset"),
    ("offset", "stepped", "transposed"),
    ("broadcast", "offset", "stepped"),
    ("transposed", "dense", "dense"),
    ("dense", "stepped", "dense"),
    ("dense", "dense", "stepped"),
    ("rotated", "rotated", "padded"),
    ("dense", "transposed", "transposed"),
    ("padded", "padded", "spaced"),
    ("stretched", "dense", "dense"),
    ("spaced", "spaced", "rotated"),
    ("scrambled", "scrambled", "scrambled"),
)


def _build(stream: Stream, plan: Plan) -> list[Array]:
    x = np.empty(plan.specs[0].shape, plan.specs[0].dtype)
    rows = as_rows(x, plan.attrs)
    table = median_rows.rows(plan.label, stream, x.dtype, x.size // rows.shape[-1], rows.shape[-1])
    blocks.copy(bits(table.reshape(rows.shape)), bits(rows))
    return [x]


def _build_piece(piece: int, stream: Stream, plan: Plan) -> list[Array]:
    """Each pattern between the two next to it."""
    patterns = bits(values.every_float32(piece, sizes.PIECE))
    return [np.stack([patterns + np.uint32(1), patterns - np.uint32(1), patterns]).view(np.float32)]


def _case(
    kind: str,
    dtype: DType,
    shape: Shape,
    dim: int,
    level: int = STANDARD,
    keepdim: bool = False,
    layouts: tuple[str, ...] = (),
) -> Plan:
    return Plan(kind, (Spec(dtype, shape),), _build, {"dim": dim, "keepdim": keepdim}, level, layouts)


def _plans(choices: Sequence[DType], target: str | None) -> Iterator[Plan]:
    for dtype in choices:
        yield from _for_each_dtype(dtype)
    turn = sizes.in_turn(choices)
    yield from _sizes(turn)
    yield from _dims_and_layouts(turn)

    some_float = max(choices, key=lambda dtype: (dtype == "float32", dtypes.is_float(dtype)))
    yield _case("nan", some_float, (300, 7), 0, QUICK)
    yield _case("nan", some_float, (7, 70_001), 1, QUICK)
    yield _case("nan", some_float, (1,), 0)
    yield _case("nan", some_float, (4099,), 0, QUICK)
    yield _case("anywhere", some_float, ((1 << 20) + 6,), 0)
    for kind in ("mixed", "anywhere"):  # one shape twice, for a kernel that keeps state
        yield _case(kind, some_float, (19, 21), 1, QUICK)
    for kind in ("ascending", "descending", "constant"):
        yield _case(kind, next(turn), (7, 1030), 1, level_of(kind != "ascending"))
    yield _case("binary", next(turn), (1 << 12, 12), 1)

    narrow = sizes.narrowest(choices)
    yield _case("ties", narrow, (3, 140_000), -1, QUICK)
    yield _case("mixed", narrow, (sizes.PAST_FLOAT32,), 0, QUICK)
    yield _case("mixed", narrow, (sizes.PAST_FLOAT32, 2), 1)
    yield _case("mixed", narrow, (sizes.PAST_INT32 // 4096 + 1, 4096), 1, FULL)
    for dtype, piece in sizes.float32_pieces(choices):
        spec, attrs = Spec(dtype, (3, sizes.PIECE)), {"dim": 0, "keepdim": False}
        yield Plan(f"all{piece:03}", (spec,), partial(_build_piece, piece), attrs, FULL)


def _for_each_dtype(dtype: DType) -> Iterator[Plan]:
    yield _case("landmarks", dtype, (median_rows.landmark_rows(dtype), 6), 1, QUICK)
    yield _case("mixed", dtype, (), -(dtype.itemsize > 2), keepdim=dtype.kind == "i")
    yield _case("mixed", dtype, (64, 33), -1)
    yield _case("mixed", dtype, (300, 40), 0)
    yield _case("mixed", dtype, (8, 4100), 1)
    yield _case("mixed", dtype, (3, 66_000), 1, level_of(dtype == "float16"))
    yield _case("ties", dtype, (3, 64, 7), 1, layouts=("scrambled", "stepped", "stepped"))
    if dtypes.is_float(dtype):
        yield _case("nan", dtype, (28, 67), 1)
        yield _case("nan", dtype, (2, 2500, 7), 1)
        yield _case("zeros", dtype, (40, 9), 1)


def _sizes(turn: Iterator[DType]) -> Iterator[Plan]:
    shape: Shape
    lengths = (*range(2, 13), *(n for n in sizes.EDGES if n > 12), 24, 48, 96, 1000, 1536, 12288, 10007)
    for number, length in enumerate(lengths):
        count = 300 if length <= 17 else 24 if length <= 1025 else 6
        shape, dim = (((count, length), 1), ((length, count), 0))[number % 4 == 3]
        yield _case("mixed", next(turn), shape, dim, level_of(length in (2, 3, 17, 64, 257, 4096, 8193)))
    counts = (n for n in sizes.EDGES if 4 < n < 1 << 16 and (n % 4 != 3 or n < 256))
    for count in (*counts, 48, 960, 46080, 65536, 70_001):
        yield _case("mixed", next(turn), (count, 3), 1, level_of(count in (960, 65536, 70_001)))
    for count in (16, 33, 256, 2051, 70_001):
        yield _case("mixed", next(turn), (2, 4, count), 1, level_of(count == 2051))
    yield _case("mixed", next(turn), (), -1, QUICK, keepdim=True)
    yield _case("mixed", next(turn), (), 0)
    for number, shape in enumerate(sizes.UNIT_SHAPES):
        yield _case("mixed", next(turn), shape, shape.index(1), level_of(shape == (5, 1, 7)), number % 2 == 0)
    for keepdim in (False, True):
        yield _case("mixed", next(turn), (1, 6, 1, 5, 1), 1, level_of(not keepdim), keepdim)
    for number, shape in enumerate(sizes.EMPTY_SHAPES[1:]):
        yield _case("mixed", next(turn), shape, shape.index(max(shape)), level_of(not number), number > 1)


def _dims_and_layouts(turn: Iterator[DType]) -> Iterator[Plan]:
    """Every dim of every rank with both keepdims: one dense, the other in the next layout."""
    layouts: tuple[str, ...]
    for rank in range(1, 9):
        shape = shape_of_rank(rank)
        left: dict[bool, list[int]] = {True: [], False: []}
        for dim in range(-rank, rank):
            keepdim = (dim % rank + (dim < 0)) % 2 == 1
            quick = (rank, dim) in ((1, -1), (3, -3), (4, -2), (4, 1), (8, 3), (8, -2))
            yield _case("mixed", next(turn), shape, dim, level_of(quick), keepdim)
            left[not keepdim].append(dim)
        # keepdim comes first, so that the outputs too have each layout at this rank.
        calls = [(dim, keepdim) for keepdim, dims in left.items() for dim in (dims * 3)[: max(3, len(dims))]]
        for layouts, (dim, keepdim) in zip(cycle(_LAYOUTS), calls):
            yield _case("mixed", next(turn), shape, dim, STANDARD, keepdim, layouts)
    for shape, dim, level, layouts in (
        ((257, 263), 1, QUICK, ("transposed", "offset", "offset")),
        ((5, 9, 6), 1, QUICK, ("broadcast", "transposed", "stepped")),
        ((5, 9, 6), 2, QUICK, ("dense", "stepped", "transposed")),
        (shape_of_rank(6), 5, QUICK, ("scrambled",)),
        ((3, 70_001), 1, QUICK, ("padded",)),
        ((6, 11), 1, STANDARD, ("stepped", "stepped", "stepped")),
        ((6, 11), 1, STANDARD, ("stretched",)),
        ((37,), 0, STANDARD, ("offset", "offset", "offset")),
        ((16, 16), 0, STANDARD, ("transposed",)),
        ((7, 4, 9), 0, STANDARD, ("broadcast",)),
        ((), 0, STANDARD, ("offset", "offset", "offset")),
    ):
        yield _case("mixed", next(turn), shape, dim, level, layouts=layouts)


def _sketch(
    dtype: DType, target: str | None, choose: Choose, shapes: Callable[[int, int], Shape]
) -> tuple[list[Spec], Attrs]:
    shape = shapes(0, 8)
    rank = len(shape) or 1
    return [Spec(dtype, shape)], {"dim": choose(-rank, rank - 1), "keepdim": bool(choose(0, 1))}


def _refusals(dtype: DType, target: str | None) -> Iterator[Refusal]:
    def call(rule: Rule, label: str, x: Spec, dim: int, shape: Shape) -> Refusal:
        outputs = [Spec(x.dtype, shape), Spec(np.dtype(np.int64), shape)]
        return Refusal(rule, label, [x], {"dim": dim, "keepdim": False}, outputs)

    yield call(Rule.RANK, "rank9", Spec(dtype, (2, *(1,) * 7, 3)), 8, (2, *(1,) * 7))
    for shape, dim in (((4, 4), 2), ((4, 4), -3), ((4, 4), 2**32), ((), 1), ((), -2)):
        yield call(Rule.DIM, f"dim{dim}-of-rank{len(shape)}", Spec(dtype, shape), dim, shape[1:])
    if target in targets.ASCEND and "bfloat16" in MEDIAN_DIM.support[target]:
        for dim in (1, -1):
            yield call(Rule.BF16_AXIS, f"dim{dim}", Spec(dtypes.parse("bfloat16"), (4, 1)), dim, (4,))


def _narrow(inputs: Sequence[Array], attrs: Attrs, block: blocks.Block) -> tuple[list[Array], Attrs]:
    rows = as_rows(inputs[0], attrs)[block]
    rows = blocks.dense(rows) if rows.size > rows.shape[-1] else rows  # one row may be too long to copy
    return [rows.reshape(-1, rows.shape[-1])], {"dim": 1, "keepdim": False}


def _pointed_at(piece: Piece) -> tuple[Array, Array]:
    """The elements at the kernel's positions, and which of those are outside their rows."""
    (rows,), positions = piece.inputs, piece.actual[1]
    outside = (positions < 0) | (positions >= rows.shape[1])
    return rows[np.arange(len(rows)), np.where(outside, 0, positions)], outside


def _wrong(piece: Piece, exact: bool) -> list[Array]:
    median, stable = piece.expected
    wrong_values = differs(median, piece.actual[0], any_nan=True, any_zero=not exact)
    wrong_positions = piece.actual[1] != stable
    if not exact and wrong_positions.any():
        held, outside = _pointed_at(piece)
        wrong_positions = outside | differs(median, held, any_nan=True, any_zero=True)
    return [wrong_values, wrong_positions]


def _describe(piece: Piece) -> str:
    row, index = piece.inputs[0][0], int(piece.actual[1][0])
    return show(row, index) if 0 <= index < len(row) else f"outside [0, {len(row) - 1}]"


def _nans_last(x: Array) -> Array:
    keys, nans = order_keys(x)
    return keys if nans is None else np.where(nans, np.iinfo(keys.dtype).max, keys)


def _selects(
    keys_of: Callable[[Array], Array] = _nans_last,
    place: Callable[[int], int] = lambda length: (length - 1) // 2,
    nan_step: bool = True,
) -> Cause:
    """The cause that picks `place` in the order of `keys_of`, with or without a step that finds NaNs."""

    def fits(piece: Piece) -> bool:
        (rows,), value = piece.inputs, piece.actual[0]
        rank = place(rows.shape[1])
        chosen = np.partition(keys_of(rows), rank)[:, rank]
        held, outside = _pointed_at(piece)
        fitting = ~outside & (keys_of(held) == chosen) & (keys_of(value) == chosen)
        if nan_step:
            fitting = np.where(
                dtypes.is_nan(piece.expected[0]), ~np.logical_or(*_wrong(piece, False)), fitting
            )
        return bool(fitting.all())

    return fits


def _averages(piece: Piece) -> bool:
    (rows,), value = piece.inputs, piece.actual[0]
    narrow = dtypes.is_float(rows.dtype) and rows.itemsize == 2
    mean = np.median(rows.astype(np.float32) if narrow else rows, axis=1).astype(value.dtype)
    return not differs(mean, value, any_nan=True, any_zero=True).any()


def _positions(model: Callable[[Piece], Array | int]) -> Cause:
    return lambda piece: not _wrong(piece, False)[0].any() and bool(np.all(piece.actual[1] == model(piece)))


def _ties(piece: Piece) -> bool:
    return not np.logical_or(*_wrong(piece, False)).any()


_CAUSES: dict[str, Cause] = {
    "only the sign of zero differs": lambda piece: _ties(piece) and not _wrong(piece, True)[1].any(),
    "only the choice among ties differs from the stable one that exact demands": _ties,
    "the indices are places in the sorted row": _positions(lambda piece: (piece.inputs[0].shape[1] - 1) // 2),
    "the indices count from 1": _positions(lambda piece: piece.expected[1] + 1),
    "the values are right, and only the indices are wrong": lambda piece: not _wrong(piece, False)[0].any(),
    "NaN was sorted last, as the Ascend950 route may do": _selects(nan_step=False),
    "this is the upper median": _selects(place=lambda length: length // 2),
    "values were compared as unsigned bits": _selects(bits),
    "values were compared as signed bits": _selects(dtypes.signed_bits),
    "values were compared as float32": _selects(lambda x: _nans_last(through(x, "float32"))),
    "the two middle values were averaged": _averages,
}

FAMILY = Family(
    op=MEDIAN_DIM,
    plans=_plans,
    sketch=_sketch,
    refusals=_refusals,
    block_size=block_size,
    narrow=_narrow,
    wrong=_wrong,
    describe=_describe,
    heading="x at the kernel's index",
    causes=_CAUSES,
)
