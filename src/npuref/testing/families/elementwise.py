"""The cases and the judging that floor and signbit share."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array, DType, Shape
from ..._base.errors import Rule
from ..._base.tensors import Spec
from ..._fast import blocks
from ..._ops.op import Attrs, Op
from .. import plan as sizes
from .. import values
from ..family import Cause, Family, Piece, Refusal, differs, show
from ..plan import FULL, QUICK, STANDARD, Plan, level_of, shape_of_rank
from ..stream import Stream


def _mixed(stream: Stream, dtype: DType, count: int) -> Array:
    """Mostly values that the op changes, so that a skipped element shows, among hard ones."""
    shape = (min(count, sizes.POOL),)
    pool = values.fractions(stream, dtype, shape)
    for hard in (values.landmarks(dtype), values.specials(dtype)):
        chosen = stream.chance(12, shape)
        pool[chosen] = stream.pick(hard, (int(chosen.sum()),))
    x = values.repeated(pool, count)
    for end in (x[:1], x[-1:]):
        end[...] = values.with_sign(values.fractions(stream, dtype, end.shape), negative=True)
    return x


def _landmarks(stream: Stream, dtype: DType, count: int) -> Array:
    marks = values.landmarks(dtype)
    return np.concatenate([marks[stream.orders(marks.shape)], _mixed(stream, dtype, count - len(marks))])


def _specials(stream: Stream, dtype: DType, count: int, first: int = 0) -> Array:
    """The most telling values last, where a kernel's scalar tail gets them."""
    return values.repeated(np.roll(values.specials(dtype), -first), count)[::-1].copy()


def _modest(stream: Stream, dtype: DType, count: int) -> Array:
    """Small and finite, for a kernel that takes a short cut when all values are."""
    pool = (
        np.concatenate([np.arange(-24, 25) / 8, [-0.0] * 4]) if dtypes.is_float(dtype) else np.arange(-6, 7)
    )
    return values.repeated(pool.astype(dtype)[stream.orders(pool.shape)], count)


def _lone(stream: Stream, dtype: DType, count: int, first: int) -> Array:
    """Positive values but for one special, which a test of the whole tensor or of a tile may overlook."""
    x = values.with_sign(values.fractions(stream, dtype, (count,)), negative=False)
    x[count // 2] = values.specials(dtype)[first]
    return x


_FILLS: dict[str, Callable[[Stream, DType, int], Array]] = {
    "mixed": _mixed,
    "again": _mixed,  # the same shape with other values, for a kernel that keeps state
    "landmarks": _landmarks,
    "specials": _specials,
    "specials3": partial(_specials, first=3),
    "specials6": partial(_specials, first=6),
    "modest": _modest,
    "positive": lambda stream, dtype, count: values.with_sign(_mixed(stream, dtype, count), negative=False),
    "negative": lambda stream, dtype, count: values.with_sign(_mixed(stream, dtype, count), negative=True),
    "constant": lambda stream, dtype, count: values.repeated(_mixed(stream, dtype, 1), count),
    "lonezero": partial(_lone, first=0),
    "lonetiny": partial(_lone, first=1),
}


def _build(stream: Stream, plan: Plan) -> list[Array]:
    (spec,) = plan.specs
    return [_FILLS[plan.label](stream, spec.dtype, spec.size).reshape(spec.shape)]


def _build_piece(piece: int, stream: Stream, plan: Plan) -> list[Array]:
    return [values.every_float32(piece, sizes.PIECE)]


def case(label: str, dtype: DType, shape: Shape, level: int = STANDARD, *layouts: str) -> Plan:
    return Plan(label, (Spec(dtype, shape),), _build, level=level, layouts=layouts)


def plans(choices: Sequence[DType], telling: Sequence[DType]) -> Iterator[Plan]:
    """Cases for `choices`. Those that vary the size and layout use the dtypes on which faults show."""
    for dtype in choices:
        yield from _for_each_dtype(dtype)
    turn = sizes.in_turn(telling)
    for size in (*sizes.EDGES, *sizes.MULTIPLES, *sizes.PRIMES, 504_000, 983_040, 1 << 20):
        yield case("mixed", next(turn), (size,), level_of(size in (5, 33, 64, 257, 4096, 8193, 983_040)))
    for power in range(8, 19):  # tiles are cut in bytes, and the sweep above gives each size only one width
        dtype = next(turn)
        yield case("mixed", dtype, (2, (1 << power - 1) // dtype.itemsize))
    for shape in ((), *sizes.EMPTY_SHAPES, *sizes.UNIT_SHAPES, (70_001, 3), (3, 70_001), (300, 256)):
        yield case("mixed", next(turn), shape, level_of(shape in ((), (2, 0, 3), (5, 1, 7), (70_001, 3))))
    dtype = next(turn)
    yield case("mixed", dtype, (19, 21), QUICK)
    yield case("again", dtype, (19, 21), QUICK)
    yield case("modest", telling[0], (61,), QUICK)
    yield case("specials", next(turn), (), QUICK)
    for rank in range(2, 9):
        yield case("mixed", next(turn), shape_of_rank(rank), level_of(rank in (5, 8)))
    yield from _layouts(turn)
    yield case("mixed", choices[len(choices) // 2], (4, 5, 3), QUICK, "transposed")
    yield case("mixed", sizes.narrowest(telling), (sizes.PAST_FLOAT32,), QUICK)
    yield case("mixed", sizes.narrowest(telling), (sizes.PAST_FLOAT32, 1))
    yield case("mixed", sizes.narrowest(telling), (sizes.PAST_INT32,), FULL)
    for dtype, piece in sizes.float32_pieces(choices):
        yield Plan(f"all{piece:03}", (Spec(dtype, (sizes.PIECE,)),), partial(_build_piece, piece), level=FULL)


def _for_each_dtype(dtype: DType) -> Iterator[Plan]:
    block, is_float = 32 // dtype.itemsize, dtypes.is_float(dtype)
    yield case("landmarks", dtype, (len(values.landmarks(dtype)) + 37,), QUICK)
    yield case("specials", dtype, (127,), level_of(is_float))
    yield case("specials", dtype, ())
    for shape in ((0,), (block - 1,), (block,), (block + 1,), (256, 512), (140_001,)):
        yield case("mixed", dtype, shape)
    yield case("mixed", dtype, (9, 13), STANDARD, "transposed")
    yield case("mixed", dtype, (5, 14), STANDARD, "stepped")
    yield case("mixed", dtype, (4, 9), STANDARD, "broadcast")
    yield case("mixed", dtype, (7, 10), STANDARD, "offset", "scrambled")
    if is_float:
        yield case("mixed", dtype, ())
        yield case("mixed", dtype, ((1 << 20) + 77,))
        for label, size in (("specials", 3), ("specials3", 63), ("specials6", 31), ("modest", 61)):
            yield case(label, dtype, (size,))
        for label in ("positive", "negative", "constant", "lonezero", "lonetiny"):
            yield case(label, dtype, (300,))


def _layouts(turn: Iterator[DType]) -> Iterator[Plan]:
    for rank in range(1, 9):
        pairs = [(layout, "dense") for layout in ("transposed", "stepped", "offset", "broadcast")]
        pairs += [("dense", layout) for layout in ("transposed", "stepped", "offset")]
        for pair in pairs:
            quick = (rank, *pair) in (
                (1, "stepped", "dense"), (3, "broadcast", "dense"), (2, "dense", "transposed"),
                (1, "dense", "stepped"), (1, "offset", "dense"),
            )  # fmt: skip
            if rank > 1 or "transposed" not in pair:
                yield case("mixed", next(turn), shape_of_rank(rank), level_of(quick), *pair)
    for shape, level, *layouts in (
        ((257, 263), QUICK, "transposed", "dense"),
        ((3, 70_001), QUICK, "padded", "padded"),
        (shape_of_rank(8), QUICK, "scrambled", "offset"),
        ((4, 3, 5), QUICK, "spaced", "rotated"),
        ((16, 16), STANDARD, "transposed", "dense"),
        ((6, 6, 6), STANDARD, "rotated", "dense"),
        ((9, 14), STANDARD, "transposed", "transposed"),
        ((9, 32), QUICK, "padded", "dense"),
        ((9, 32), QUICK, "dense", "padded"),
        ((5, 4, 8), STANDARD, "dense", "spaced"),
        ((7, 19), STANDARD, "stretched", "dense"),
        ((11, 1), STANDARD, "padded", "padded"),
        ((70_001, 3), STANDARD, "transposed", "dense"),
        ((70_001,), STANDARD, "stepped", "stepped"),
        ((4096,), STANDARD, "offset", "offset"),
        ((), STANDARD, "offset", "offset"),
    ):
        yield case("mixed", next(turn), shape, level, *layouts)


def _narrow(inputs: Sequence[Array], attrs: Attrs, block: blocks.Block) -> tuple[list[Array], Attrs]:
    return [blocks.dense(blocks.part(inputs[0], block)).reshape(-1)], attrs


def _refusals(op: Op, dtype: DType, target: str | None) -> Iterator[Refusal]:
    (result,) = op.specs([Spec(dtype, ())], {})
    shape = (2, *(1,) * 7, 3)
    yield Refusal(Rule.RANK, "rank9", [Spec(dtype, shape)], {}, [Spec(result.dtype, shape)])


def gives(model: Callable[[Array], Array], *, any_zero: bool = False) -> Cause:
    """The cause of which `model(x)` is the result."""

    def fits(piece: Piece) -> bool:
        (x,), (actual,) = piece.inputs, piece.actual
        return not differs(model(x).astype(actual.dtype), actual, any_nan=True, any_zero=any_zero).any()

    return fits


def family(
    op: Op,
    op_plans: Callable[[Sequence[DType], str | None], Iterable[Plan]],
    adapt: Callable[[Plan, str | None], Plan],
    causes: Mapping[str, Cause],
) -> Family:
    return Family(
        op=op,
        plans=op_plans,
        sketch=lambda dtype, target, choose, shapes: ([Spec(dtype, shapes(0, 8))], {}),
        refusals=partial(_refusals, op),
        block_size=lambda inputs, attrs: blocks.capacity(max(8, 2 * inputs[0].itemsize)),
        narrow=_narrow,
        wrong=lambda piece, exact: [differs(piece.expected[0], piece.actual[0], any_nan=True)],
        describe=lambda piece: show(piece.inputs[0], 0),
        heading="x",
        causes=causes,
        adapt=adapt,
    )
