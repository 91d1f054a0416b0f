"""Cases for ops such as floor and signbit. The first size is the last axis, and the second is the rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array, DType
from ..._base.tensors import Spec
from .. import _values as values
from .._case import Case
from .._stream import Stream
from .kind import SPECIALS, Cases, Sizes


def _landmarks(stream: Stream, dtype: DType, count: int) -> Array:
    marks = values.shuffled_landmarks(stream, dtype)[:count]
    return np.concatenate([marks, values.mixed(stream, dtype, count - len(marks))])


def _modest(stream: Stream, dtype: DType, count: int) -> Array:
    """Small and finite, for a kernel that takes a short cut when all values are."""
    pool = np.append(np.arange(-24, 25) / 8, [-0.0] * 4) if dtypes.is_float(dtype) else np.arange(-6, 7)
    return values.repeated(pool.astype(dtype)[stream.orders(pool.shape)], count)


def _one_sign(stream: Stream, dtype: DType, count: int, negative: bool) -> Array:
    return values.with_sign(values.mixed(stream, dtype, count), negative)


def _lone(stream: Stream, dtype: DType, count: int, first: int) -> Array:
    """Positive values but for one special, which a test of the whole tensor or of a tile may overlook."""
    x = values.with_sign(values.fractions(stream, dtype, (count,)), negative=False)
    x[count // 2 :][:1] = values.specials(dtype)[first]
    return x


_FILLS: dict[str, Callable[[Stream, DType, int], Array]] = {
    "mixed": values.mixed,
    "modest": _modest,
    "positive": partial(_one_sign, negative=False),
    "negative": partial(_one_sign, negative=True),
    "constant": lambda stream, dtype, count: values.repeated(values.mixed(stream, dtype, 1), count),
    "crowded": lambda stream, dtype, count: values.crowded(stream, dtype, 1, count),
    "landmarks": _landmarks,
    "lonezero": partial(_lone, first=0),
    "lonetiny": partial(_lone, first=1),
}


class ElementwiseCases(Cases):
    values = ("mixed", "specials", "modest", "positive", "negative", "constant", "crowded")
    other_values = ("landmarks", "lonezero", "lonetiny", *SPECIALS)
    size_names = (("element", ""), ("row", ""))

    def build(self, case: Case, stream: Stream) -> list[Array]:
        if case.values.startswith("all"):
            x = values.repeated(values.float32_part(case.values), case.specs[0].size)
        elif case.values in SPECIALS:
            # The hardest values come last, where a kernel often has a separate loop for the tail.
            x = values.specials_from(case.values, case.dtype, case.specs[0].size)[::-1].copy()
        else:
            x = _FILLS.get(case.values, values.mixed)(stream, case.dtype, case.specs[0].size)
        return [x.reshape(case.shape)]

    def sized(self, base: Case, dtype: DType, sizes: Sizes, rank: int = 1, variant: int = 0) -> Case:
        limits, (length, rows, _) = base.limits, sizes
        room, block = limits.max_rank, limits.block(dtype)
        rank = min(max(rank, 1 + (rows > 1)), room)
        if rank <= 1 or length > limits.max_axis:
            shape = limits.spread(length * rows, min(rank, 1), room, block)
        else:
            last = limits.fit(length, block)
            shape = (*limits.spread(limits.rows_for(rows, length, last), rank - 1, room - 1), last)
        return replace(base, specs=(Spec(dtype, shape),))

    def variants(self, base: Case, x: Spec) -> list[Case]:
        return [replace(base, specs=(x,))]

    def sizes(self, case: Case) -> Sizes:
        return Sizes(math.prod(case.shape[-1:]), math.prod(case.shape[:-1]))

    def tiled(self, length: int) -> list[Sizes]:
        return [
            Sizes(length),
            Sizes(length),
            Sizes(3, length),
        ]  # rows seldom matter, so two dtypes come first

    def hard_values(self, base: Case, dtype: DType) -> Iterator[Case]:
        def case(kind: str, length: int) -> Case:
            return self.sized(replace(base, values=kind), dtype, Sizes(length))

        yield case("landmarks", len(values.landmarks(dtype)) + 37)
        yield case("specials", 127)
        yield replace(base, values="specials", specs=(Spec(dtype, ()),))
        if dtypes.is_float(dtype):
            yield from (case("specials", 3), case("specials3", 63), case("specials6", 31), case("modest", 61))
            yield from (case(kind, 300) for kind in ("positive", "negative", "lonezero", "lonetiny"))

    def huge(self, base: Case, dtype: DType, length: int) -> Iterator[Case]:
        yield self.sized(base, dtype, Sizes(length))
        yield self.sized(base, dtype, Sizes(1, length))

    def float32_part(self, base: Case) -> Case:
        return self.sized(base, np.dtype(np.float32), Sizes(values.FLOAT32_PART))

    def resized(self, case: Case, sizes: Sizes, rank: int) -> Case:
        return self.sized(case, case.dtype, sizes if rank > 1 else Sizes(sizes.first * sizes.second), rank)

    def cut(self, case: Case, stream: Stream) -> list[Array]:
        assert case.origin
        flat = values.starting_at(case.origin.data()[0].reshape(-1), case.start)
        return [values.repeated(flat, case.specs[0].size).reshape(case.shape)]

    def locate(self, case: Case, place: int) -> tuple[int, int]:
        return 0, place

    def revealing(self, choices: Sequence[DType]) -> Sequence[DType]:
        floats = [dtype for dtype in choices if dtypes.is_float(dtype)]
        return floats * 3 + [dtype for dtype in choices if dtype.kind == "i"] or choices
