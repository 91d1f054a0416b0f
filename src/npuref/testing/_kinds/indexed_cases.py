"""Cases for ops such as gather_nd. The sizes are the tuples, the width of a slice, and the table's slices."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..._base.dtypes import Array, DType, Shape
from ..._base.tensors import Spec
from .. import _values as values
from .._case import Case
from .._layouts import shares_memory
from .._limits import highest_index
from .._stream import Stream
from .kind import SPECIALS, Cases, Sizes, shape_of_rank

_NEGATIVE = "negative_index_support"
# Variants: bit 0 allows negative indices, the remainder of 3 gives the tuples' length, and 3 to 5 are int64.
_ONE_INT32, _TWO_NEGATIVE, _ONE_INT64_NEGATIVE = 0, 1, 3


class IndexedCases(Cases):
    values = ("mixed", "distinct", "runs", "repeated", "ascending", "descending", "constant", "negative")
    other_values = ("landmarks", "positive", "last", *SPECIALS)
    size_names = (("tuple", ""), ("element", " in a slice"), ("slice", " in params"))

    def build(self, case: Case, stream: Stream) -> list[Array]:
        params, indices = case.specs
        low, high = self.index_bounds(case)
        count = self.sizes(case).first
        tuples = _tuples(case.values, stream, high + 1, min(count, values.POOL), bool(low.any()))
        if case.values.startswith("all"):
            data = values.repeated(values.float32_part(case.values), params.size)
        elif case.values in SPECIALS:
            data = values.specials_from(case.values, params.dtype, params.size)
        else:
            data = stream.patterns(params.dtype, (params.size,))
            values.sprinkle(stream, data[: values.POOL], values.specials(params.dtype), 16)
        if case.values == "landmarks":
            marks = values.shuffled_landmarks(stream, params.dtype)[: len(data)]
            data[: len(marks)] = marks
        tuples = values.repeated(tuples.astype(indices.dtype), count)
        return [data.reshape(params.shape), tuples.reshape(indices.shape)]

    def index_bounds(self, case: Case) -> tuple[Array, Array]:
        axes = np.array(case.shape[: case.specs[1].shape[-1]])
        if shares_memory(case.layout("indices"), case.specs[1].shape):
            axes[:] = axes.min()  # one stored coordinate may serve several axes
        return -axes * bool(case.attributes[_NEGATIVE]), axes - 1

    def sized(self, base: Case, dtype: DType, sizes: Sizes, rank: int = 1, variant: int = 0) -> Case:
        return self._sized(base, dtype, sizes, rank, variant, 1 + variant % 3)

    def _sized(self, base: Case, dtype: DType, sizes: Sizes, rank: int, variant: int, depth: int) -> Case:
        limits, (count, width, slices) = base.limits, sizes
        room, block = limits.max_rank, limits.block(dtype)
        depth = max(min(depth, room - (width > 1), limits.max_axis), 1)
        slice_axes = min(max(rank - depth, 1), room - depth) if width > 1 else 0
        slice_shape = limits.spread(width, slice_axes, room - depth, block)
        # The table's axes are as long as the indices can count, and there are more of them if need be.
        longest = min(limits.max_axis, highest_index(_index_dtype(base, variant)) + 1)
        table_room = min(room - len(slice_shape), limits.max_axis)
        axes = replace(limits, max_axis=longest).spread(
            slices, depth, table_room, 1 if slice_shape else block
        )
        batch_room = room - max(len(slice_shape), 1)
        batch = limits.spread(count, min(1 + rank % 3 * (rank > 1), batch_room), batch_room)
        return _call(base, Spec(dtype, axes + slice_shape), batch, len(axes), variant)

    def variants(self, base: Case, x: Spec) -> list[Case]:
        """Each length of a tuple. The index dtype, the sign and the rank of the indices change with it."""
        limits, rank, found = base.limits, len(x.shape), []
        for turn in range(max(rank, 4) if rank else 0):
            depth = turn % rank + 1
            room = limits.max_rank - max(rank - depth, 1)
            batch = shape_of_rank(min(max(depth - 1, 1), room)) if (rank, turn) != (2, 3) else ()
            variant = (0, 3, 1, 4)[(turn + rank) % 4]
            found.append(_call(base, x, tuple(map(limits.fit, batch)), depth, variant))
            if 0 in x.shape:
                found.append(_call(base, x, (0,), depth, variant))
        return found

    def sizes(self, case: Case) -> Sizes:
        *batch, depth = case.specs[1].shape
        return Sizes(math.prod(batch), math.prod(case.shape[depth:]), math.prod(case.shape[:depth]))

    def tiled(self, length: int) -> list[Sizes]:
        return [Sizes(length, 1, 437), Sizes(3, length, 4)]

    def hard_values(self, base: Case, dtype: DType) -> Iterator[Case]:
        marks, whole = len(values.landmarks(dtype)) + 36, replace(base, values="landmarks")
        width = base.limits.fit(3, base.limits.block(dtype))
        yield self.sized(whole, dtype, Sizes(marks // width + 1, width, marks // width + 1))
        yield self.sized(whole, dtype, Sizes(marks // 6 * 6, 1, marks // 6 * 6), 1, _TWO_NEGATIVE)
        block = 32 // dtype.itemsize
        for turn, width in enumerate((block - 1, block + 1, 2051)):
            yield self.sized(base, dtype, Sizes(11, width, 35), 1, turn + block)
        if dtype == base.limits.dtypes[0]:
            yield self.sized(replace(base, values="positive"), dtype, Sizes(40, 2, 315), 1, 5)
            for batch in ((0,), (2, 0)):
                yield _call(base, Spec(dtype, base.limits.fit_shape((4, 3), dtype)), batch, len(batch), 0)

    def huge(self, base: Case, dtype: DType, length: int) -> Iterator[Case]:
        # The tables are larger still, so that many of their slices lie past `length`.
        yield self.sized(base, dtype, Sizes(2000, 1, length + length // 8), 1, _ONE_INT64_NEGATIVE)
        yield self.sized(base, dtype, Sizes(2000, 1, 4096 * (length * 3 // 8192)), 1, _TWO_NEGATIVE)
        if length < 1 << 31:
            yield self.sized(replace(base, values="last"), dtype, Sizes(1, length, 2))
            yield self.sized(base, dtype, Sizes(length, 1, 251))
        else:
            yield self.sized(base, dtype, Sizes(64, 64, length // 64 + 99))
            yield self.sized(base, dtype, Sizes(length // 4096, 4099, 61))

    def float32_part(self, base: Case) -> Case:
        rows = values.FLOAT32_PART // 256
        return self.sized(base, np.dtype(np.float32), Sizes(rows, 256, rows), 1, _ONE_INT32)

    def resized(self, case: Case, sizes: Sizes, rank: int) -> Case:
        indices = case.specs[1]
        smaller = self._sized(case, case.dtype, sizes, rank, _ONE_INT64_NEGATIVE, indices.shape[-1])
        params, shape = smaller.specs[0], smaller.specs[1].shape
        if sizes.third == self.sizes(case).third and shape[-1] == indices.shape[-1]:
            params = Spec(case.dtype, case.shape[: shape[-1]] + params.shape[shape[-1] :])
        return replace(case, specs=(params, Spec(indices.dtype, shape)))

    def cut(self, case: Case, stream: Stream) -> list[Array]:
        assert case.origin
        params, indices = case.origin.data()
        (count, width, slices), depth = self.sizes(case), case.specs[1].shape[-1]
        table = values.repeated(params.reshape(self.sizes(case.origin).third, -1), slices)
        tuples = values.repeated(
            values.starting_at(indices.reshape(-1, indices.shape[-1]), case.start), count
        )
        tuples = values.repeated(tuples.T, depth).T.astype(np.int64)
        lengths = self.index_bounds(case)[1] + 1
        tuples = tuples % lengths - lengths * (tuples < 0)
        return [
            values.repeated(table.T, width).T.reshape(case.shape),
            tuples.astype(indices.dtype).reshape(case.specs[1].shape),
        ]

    def room_for_values(self, case: Case) -> int:
        return min(case.specs[0].size, case.output_specs[0].size)

    def locate(self, case: Case, place: int) -> tuple[int, int]:
        return 0, place // self.sizes(case).second

    def traits(self, case: Case) -> set[str]:
        return {"negative-indices"} if case.attributes[_NEGATIVE] else set()

    def allows(self, case: Case) -> bool:
        indices, (count, _, slices) = case.specs[1], self.sizes(case)
        if case.limits.index_dtype is not None and indices.dtype != case.limits.index_dtype:
            return False
        if case.limits.target == "ArmNN" and slices > 1 << 31:  # it flattens each tuple in int32
            return False
        if case.attributes[_NEGATIVE] and indices.dtype.kind == "u":
            return False
        longest = max(case.shape[: indices.shape[-1]])
        return longest <= highest_index(indices.dtype) + 1 and (slices > 0 or count == 0)


def _index_dtype(base: Case, variant: int) -> DType:
    if base.limits.index_dtype is not None:
        return base.limits.index_dtype
    wide = variant // 3 % 2 and "int64" in base.op.index_support[base.limits.target]
    return np.dtype(np.int64 if wide else np.int32)


def _call(base: Case, params: Spec, batch: Shape, depth: int, variant: int) -> Case:
    indices = Spec(_index_dtype(base, variant), (*batch, depth))
    negative = (
        variant % 2 == 1 and indices.dtype.kind == "i" and "negative-indices" not in base.limits.without
    )
    return replace(base, specs=(params, indices), attributes={_NEGATIVE: negative})


def _tuples(kind: str, stream: Stream, axes: Array, count: int, negative: bool) -> Array:
    """`count` tuples of one kind. docs/cases.md describes the kinds."""
    shape, slices = (count, len(axes)), int(axes.prod())
    if count == 0:
        return np.empty(shape, np.int64)
    shuffled = kind in ("landmarks", "distinct") or kind.startswith("all")
    if shuffled or kind in ("ascending", "descending", "runs", *SPECIALS):
        flat = np.arange(count)
        if shuffled:
            flat = stream.orders((count,)) * max(slices // count, 1)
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
