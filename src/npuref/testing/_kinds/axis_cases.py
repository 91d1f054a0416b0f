"""Cases for ops such as median_dim. The first size is the reduced axis, and the second is the rows."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import Array, DType, bits
from ..._base.tensors import Spec, as_rows
from ..._fast import blocks
from .. import _values as values
from .._case import Case
from .._limits import highest_index
from .._stream import Stream
from . import axis_rows
from .kind import SPECIALS, Cases, Sizes

# Where the reduced axis stands, by `variant`.
_LAST, _FIRST, _MIDDLE = range(3)


class AxisCases(Cases):
    values = ("mixed", "anywhere", "ties", "nan", "crowded", "ascending", "descending", "constant")
    other_values = ("landmarks", "zeros", "binary", *SPECIALS)
    size_names = (("element", " along the axis"), ("row", ""))

    def build(self, case: Case, stream: Stream) -> list[Array]:
        length, count, _ = self.sizes(case)
        if case.values.startswith("all"):  # each pattern between the two next to it
            patterns = bits(values.repeated(values.float32_part(case.values), count))
            steps = (np.arange(length) - (length - 1) // 2).astype(np.uint32)
            return _along_the_axis(case, (patterns[:, None] + np.roll(steps, 1)).view(np.float32))
        kind = "mixed" if case.values == "again" else case.values
        return _along_the_axis(case, axis_rows.rows(kind, stream, case.dtype, count, length))

    def sized(self, base: Case, dtype: DType, sizes: Sizes, rank: int = 1, variant: int = 0) -> Case:
        limits, (wanted, rows, _) = base.limits, sizes
        rank = min(max(rank, 1 + (rows > 1)), limits.max_rank)
        place = _LAST if "outer-axis" in limits.without or rank < 2 else variant % 3
        place = _LAST if place == _MIDDLE and rank < 3 else place
        block = limits.block(dtype)
        step, others_step = (block, 1) if place == _LAST else (1, block)
        longest = (highest_index(limits.index_dtype) + 1) // step * step
        length = limits.fit(min(wanted, longest), step)
        rows = limits.rows_for(rows, wanted, length)
        others = limits.spread(
            rows, max(rank - 1, rows > 1 and limits.max_rank > 1), limits.max_rank - 1, others_step
        )
        if variant % 4 == 3 and others_step == 1:
            others = others[::-1]
        axis = {_LAST: len(others), _FIRST: 0, _MIDDLE: (len(others) + variant % 2) // 2}[place]
        shape = (*others[:axis], length, *others[axis:]) if rank else ()
        dim = axis - len(shape) * (variant // 6 % 2 != variant % 2)
        return _call(base, Spec(dtype, shape), dim, keepdim=variant // 3 % 2 == 1)

    def variants(self, base: Case, x: Spec) -> list[Case]:
        """Each axis twice: counted from the front and from the back, once with keepdim and once without."""
        rank = len(x.shape) or 1
        dims = [dim for axis in reversed(range(rank)) for dim in (axis, axis - rank)]
        return [_call(base, x, dim, (dim % rank + rank + (dim < 0)) % 2 == 0) for dim in dims]

    def sizes(self, case: Case) -> Sizes:
        shape = list(case.shape or (1,))
        return Sizes(shape.pop(case.attributes["dim"]), math.prod(shape))

    def tiled(self, length: int) -> list[Sizes]:
        return [Sizes(length, 300 if length <= 17 else 24 if length <= 1025 else 6), Sizes(3, length)]

    def hard_values(self, base: Case, dtype: DType) -> Iterator[Case]:
        def case(kind: str, length: int, rows: int, variant: int = _LAST) -> Case:
            return self.sized(replace(base, values=kind), dtype, Sizes(length, rows), 1, variant)

        yield case("landmarks", 6, axis_rows.landmark_rows(dtype))
        yield case("mixed", 4100, 8)
        if dtypes.is_float(dtype):
            yield from (case("nan", 67, 28), case("nan", 4500, 14, _FIRST), case("zeros", 9, 40))
        if dtype == base.limits.dtypes[0]:
            yield from (case("binary", 12, 1 << 12), case("nan", 70_001, 7))

    def huge(self, base: Case, dtype: DType, length: int) -> Iterator[Case]:
        yield self.sized(base, dtype, Sizes(length))
        yield self.sized(
            base, dtype, Sizes(2, length) if length < 1 << 31 else Sizes(4096, length // 4096 + 1)
        )

    def float32_part(self, base: Case) -> Case:
        dtype = np.dtype(np.float32)
        length = base.limits.fit(3, base.limits.block(dtype))
        return self.sized(base, dtype, Sizes(length, values.FLOAT32_PART), 1, _FIRST)

    def resized(self, case: Case, sizes: Sizes, rank: int) -> Case:
        axes, dim = len(case.shape), case.attributes["dim"]
        place = _LAST if dim in (-1, axes - 1) else _FIRST if dim in (0, -axes) else _MIDDLE
        smaller = self.sized(case, case.dtype, sizes, rank, place)
        axis = smaller.attributes["dim"] % max(len(smaller.shape), 1)
        dim = axis - max(len(smaller.shape), 1) * (dim < 0)
        return replace(smaller, attributes={**case.attributes, "dim": dim})

    def cut(self, case: Case, stream: Stream) -> list[Array]:
        assert case.origin
        rows = as_rows(case.origin.data()[0], case.origin.attributes["dim"])
        length, count, _ = self.sizes(case)
        table = values.repeated(values.starting_at(rows.reshape(-1, rows.shape[-1]), case.start), count)
        return _along_the_axis(case, values.repeated(table.T, length).T)

    def locate(self, case: Case, place: int) -> tuple[int, int]:
        return 1, place

    def traits(self, case: Case) -> set[str]:
        return set() if case.attributes["dim"] in (-1, max(len(case.shape) - 1, 0)) else {"outer-axis"}

    def allows(self, case: Case) -> bool:
        return 0 < self.sizes(case).first <= highest_index(case.limits.index_dtype) + 1


def _call(base: Case, x: Spec, dim: int, keepdim: bool) -> Case:
    return replace(base, specs=(x,), attributes={"dim": dim, "keepdim": keepdim})


def _along_the_axis(case: Case, table: Array) -> list[Array]:
    """The input whose rows are those of `table`."""
    x = np.empty(case.shape, case.dtype)
    rows = as_rows(x, case.attributes["dim"])
    if rows.flags.c_contiguous:
        return [table.reshape(case.shape)]
    blocks.copy(bits(table.reshape(rows.shape)), bits(rows))
    return [x]
