"""The built-in cases, as drafts that are still to be fitted to the limits. docs/cases.md gives the design.

Every choice depends on the case itself, never on how many came before it, so a new case renames no other.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from .._base.dtypes import DType, Shape
from .._base.tensors import Spec
from ._case import Case, scatter
from ._fitting import fitted
from ._kinds import cases_of
from ._kinds.kind import FLOAT32_PARTS, PAST_FLOAT32, PAST_INT32, SPECIALS, Sizes, shape_of_rank
from ._layouts import LAYOUTS, OVERLAPPING
from ._limits import NO_LONGEST_AXIS
from ._values import specials

#: Each class of sizes starts at one of these, and the last ends at the last.
SIZE_CLASSES = (1, 2, 8, 64, 512, 4096, 32768, 262144)
#: Two sizes of a pair give at most this many elements. Larger pairs are in `_large`.
PAIR_ELEMENTS = 1 << 20
ALL_LAYOUTS = LAYOUTS + OVERLAPPING
# There is room for 13. The one that is left out needs an axis of length 1, and has cases of its own.
_PAIRED_LAYOUTS = tuple(layout for layout in ALL_LAYOUTS if layout != "oddunit")

#: At and above each power of two that a block, a tile or a narrow counter may be, and below every second one.
EDGES = tuple(sorted({(1 << power) + step for power in range(1, 17) for step in range(power % 2 - 1, 2)}))
#: Tiles that are no power of two, and splits over 20, 24, 40 or 48 cores, divide some of these.
_MULTIPLES = (*(3 << power for power in range(1, 16)), 40, 1000, 6000, 46080)
# There is room for fewer of them in a second length. A large one has the remainders of the smaller ones.
_SECOND_EDGES = (*(1 << power for power in range(3, 17)), 17, 257, 1025, 4097, 65537, 192, 3072, 49152)
_ODD_SHAPES = (
    (), (1,), (0,), (0, 3), (3, 0), (2, 0, 3), (1, 2, 1, 2, 0, 2, 1, 2), (1, 37), (37, 1), (5, 1, 7),
    (1, 6, 1, 5, 1), (1,) * 8,
)  # fmt: skip
_WIDTHS = (2, 4, 1, 8, 2, 4)  # most kernels are for 2 and 4 bytes
_RANKS = (1, 2, 3, 2, 4, 3, 5, 2, 6, 3, 7, 4, 8)
# Over four times the 32-byte blocks that 16 bits count, and over 2 MB also in an output of bools.
_LARGE_BYTES, _LARGE_ELEMENTS = 9_000_000, 2_300_000


def standard(base: Case) -> Iterator[Case]:
    yield from _one_change_at_a_time(base)
    for dtype in base.limits.dtypes:
        yield from _with_all_specials(cases_of(base.op).hard_values(base, dtype))
    yield from _ranks(base)
    yield from _odd_shapes(base)
    yield from _cast_outputs(base)
    yield from _edges(base)
    yield from _pairs(base, 13, strided=True)
    yield from _pairs(base, 7, strided=False)
    yield from _long_and_strided(base)
    yield from _longest_axes(base, 2 * PAST_FLOAT32)
    yield from _large(base)


def full(base: Case) -> Iterator[Case]:
    kind = cases_of(base.op)
    first, *others = kind.huge(base, _narrowest(base), PAST_INT32)
    yield from (first, *others, _laid_out(first, "stepped"), _laid_out(first, "broadcast"))
    yield from _longest_axes(base, PAST_INT32)
    yield from (kind.float32_part(replace(base, values=part)) for part in FLOAT32_PARTS)


def _dtype(base: Case, turn: int, *key: object) -> DType:
    """The width follows from `turn`, and the dtype of that width from `key`."""
    choices = cases_of(base.op).revealing(base.limits.dtypes)
    widths = [width for width in _WIDTHS if any(dtype.itemsize == width for dtype in choices)]
    of_width = [dtype for dtype in choices if dtype.itemsize == widths[turn % len(widths)]]
    return of_width[scatter(turn, *key) % len(of_width)]


def _narrowest(base: Case) -> DType:
    return min(cases_of(base.op).revealing(base.limits.dtypes), key=lambda dtype: dtype.itemsize)


def _laid_out(case: Case, *layouts: str) -> Case:
    return replace(case, layouts=dict(zip(case.op.signature.tensors, layouts)))


def _variants(base: Case, dtype: DType, shape: Shape) -> list[Case]:
    return cases_of(base.op).variants(base, Spec(dtype, base.limits.fit_shape(shape, dtype)))


def _with_all_specials(drafts: Iterable[Case]) -> Iterator[Case]:
    """Where the limits leave a case too small for its landmarks, several cases share the specials."""
    for draft in drafts:
        yield draft
        if draft.values == "landmarks" and (case := fitted(draft)):
            room, count = cases_of(case.op).room_for_values(case), len(specials(case.dtype))
            if 0 < room < 4 * count:
                yield from (replace(draft, values=values) for values in SPECIALS[:count:room])


def _one_change_at_a_time(base: Case) -> Iterator[Case]:
    """Calls in a row, each unlike the last in one thing, for a plan that is cached under too short a key."""
    limits, dtype, tensors = base.limits, _dtype(base, 0), base.op.signature.tensors
    if limits.max_rank == 0:
        return

    def shaped(*shape: int) -> Spec:
        return Spec(dtype, limits.fit_shape(shape[-limits.max_rank :], dtype))

    variants = cases_of(base.op).variants(base, shaped(4, 6, 32))
    # Only tuples of two coordinates depend on the shape of the table.
    case = variants[1] if len(variants[0].specs) > 1 else variants[0]
    yield case

    def changed(**one_thing: Any) -> Case:
        nonlocal case
        case = replace(case, follows=True, **one_thing)
        return case

    first = case
    yield changed(values="again")
    # In a cube, another `dim` changes no shape.
    for x in (shaped(6, 4, 32), shaped(32, 32, 32)):
        yield changed(specs=(x, *case.specs[1:]))
    yield changed(layouts={tensors[0]: "padded"})
    for name, value in case.attributes.items():
        yield changed(attributes={**case.attributes, name: type(value)(not value)})
    for name in tensors[1:]:
        yield changed(layouts={**case.layouts, name: "stepped"})
    for x in (shaped(32, 16, 64), shaped(5, 2, 64)):
        yield changed(specs=(x, *case.specs[1:]))
    same_width = [each for each in limits.dtypes if each.itemsize == dtype.itemsize and each != dtype]
    others = [*same_width[-1:], _dtype(base, 1)]
    for other in others:
        yield changed(specs=(Spec(other, case.shape), *case.specs[1:]))
    for indices in case.specs[1:]:
        other = np.dtype(np.int32 if indices.dtype.itemsize == 8 else np.int64)
        yield changed(specs=(case.specs[0], Spec(indices.dtype, (9, *indices.shape[1:]))))
        yield changed(specs=(case.specs[0], Spec(other, case.specs[1].shape)))
    # And back, since a key may notice a change in one direction only.
    for name, value in first.attributes.items():
        yield changed(attributes={**case.attributes, name: value})
    for name in tensors:
        yield changed(layouts={each: layout for each, layout in case.layouts.items() if each != name})
    for other in (*others[:-1], dtype):
        yield changed(specs=(Spec(other, case.shape), *case.specs[1:]))
    for other in dict.fromkeys((dtype, *same_width[:1], *others)) if base.op.signature.casts_output else ():
        yield changed(out_dtype=other if other.kind != "b" else None)


def _ranks(base: Case) -> Iterator[Case]:
    """Each rank with each choice of attributes, dense and strided."""
    tensors = base.op.signature.tensors
    for rank in range(1, base.limits.max_rank + 1):
        count = len(_variants(base, _narrowest(base), shape_of_rank(rank)))
        for turn in range(max(count, 4)):
            variants = _variants(base, _dtype(base, rank + turn, "rank"), shape_of_rank(rank))
            # Each tensor in turn is the only one that is not dense.
            layout = ("transposed", "stepped", "swapped", "scrambled", "broadcast")[(turn // 2 + rank) % 5]
            layouts = {tensors[(turn // 2) % len(tensors)]: layout} if turn % 2 else {}
            yield replace(variants[turn % count], layouts=layouts)
    for dtype in base.limits.dtypes:  # a dtype may have a route of its own, which forgets the strides
        for case in _variants(base, dtype, (9, 13))[:1]:
            yield _laid_out(case, "transposed")
    for turn in range(4):
        for case in _variants(base, _dtype(base, turn), (5, 4, 7))[:1]:
            yield _laid_out(case, *["swapped" if turn % 2 == side % 2 else "dense" for side in range(3)])


def _odd_shapes(base: Case) -> Iterator[Case]:
    for shape in _ODD_SHAPES:
        variants = _variants(base, _dtype(base, scatter(shape)), shape)
        valid = [case for case in variants if cases_of(base.op).allows(case)]
        yield from valid[:1] if len(shape) > 3 else valid[:1] + valid[-1:]
        if shape in ((), (37, 1), (1, 6, 1, 5, 1)):
            layout = "oddunit" if shape else "offset"
            yield from (_laid_out(case, layout, layout, layout) for case in valid[len(valid) // 4 :][:1])


def _cast_outputs(base: Case) -> Iterator[Case]:
    for turn, dtype in enumerate(base.limits.dtypes if base.op.signature.casts_output else ()):
        if dtype.kind != "b":
            (case,) = _variants(base, _dtype(base, turn), (37, 300) if turn % 3 else (5, 13))
            yield replace(_laid_out(case, "dense", LAYOUTS[turn % 2 * (turn // 2 + 1)]), out_dtype=dtype)
            if dtype.kind == "u":  # which has no sign, so a kernel may just clear the output
                yield replace(_variants(base, dtype, (37, 300))[0], out_dtype=_dtype(base, turn))


def _edges(base: Case) -> Iterator[Case]:
    kind = cases_of(base.op)
    for length in (*EDGES, *_MULTIPLES):
        for turn, sizes in enumerate(kind.tiled(length)[:2]):
            if turn == 0 or length in _SECOND_EDGES:
                dtype = _dtype(base, scatter(length) + turn, length)
                yield kind.sized(base, dtype, sizes, 1, scatter(length, turn) % 12)


def _pairs(base: Case, levels: int, strided: bool) -> Iterator[Case]:
    """An orthogonal array: as `levels` is prime, each two factors meet in each pair of their levels."""
    kind = cases_of(base.op)
    for row, column in product(range(levels), repeat=2):
        width, first, second, third, values, variant, rank, *layouts = (
            (row + factor * column) % levels if factor < levels else column for factor in range(10)
        )
        draft = replace(base, values=kind.values[values] if values < len(kind.values) else "mixed")
        dtype = _dtype(base, width, row, column)
        lows = [SIZE_CLASSES[level % 7] for level in (first, second, third)]
        # Two classes that are too large to meet each meet the other factors in a case of their own.
        apart = [[lows[0], 1, lows[2]], [1, *lows[1:]]] * strided
        for each in [lows] if lows[0] * lows[1] <= PAIR_ELEMENTS else apart:
            sizes = _draw_sizes(scatter(base.seed, levels, row, column), each, _RANKS[rank] > 2)
            case = kind.sized(draft, dtype, sizes, _RANKS[rank], variant)
            yield _laid_out(case, *(_PAIRED_LAYOUTS[layout] for layout in layouts)) if strided else case


def _draw_sizes(number: int, lows: Sequence[int], in_several_axes: bool) -> Sizes:
    """A size from each of the classes that start at `lows`. Each seed gives other ones."""

    def draw(position: int, room: int) -> int:
        low, chance = lows[position], scatter(number, position)
        high = min(SIZE_CLASSES[SIZE_CLASSES.index(low) + 1] - 1, room)
        if high <= low:
            return high
        high = max(high >> chance % 3, low)  # as many small ones as large ones
        size = low + chance // 16 % (high - low + 1)
        # Half of them are round, since a tile is.
        step = max(low // 16, 12 if in_several_axes else 1) if chance % 2 or in_several_axes else 1
        return size // step * step if size // step * step >= low else size

    first = draw(0, PAIR_ELEMENTS // lows[1])
    second = draw(1, PAIR_ELEMENTS // first)
    return Sizes(first, second, draw(2, PAIR_ELEMENTS // second))


def _large(base: Case) -> Iterator[Case]:
    """For each width, two large sizes at once. Then the cases that are past what float32 counts."""
    kind = cases_of(base.op)
    for width in sorted({dtype.itemsize for dtype in base.limits.dtypes}):
        choices = [dtype for dtype in base.limits.dtypes if dtype.itemsize == width]
        choices = [dtype for dtype in choices if dtype.kind != "b"] or choices
        elements = max(_LARGE_BYTES // width, _LARGE_ELEMENTS)
        for turn, first in enumerate((8200, 66_001, 33)):
            sizes = Sizes(first, elements // first, (300, 5, 7)[turn])
            variant = (0, 0, 3, 1)[(turn + width) % 4]
            yield kind.sized(base, choices[turn % len(choices)], sizes, 1 + turn % 2, variant)
    yield from kind.huge(base, _narrowest(base), PAST_FLOAT32)
    if base.op.kind == "elementwise":
        # Floats and integers have routes of their own. On each of 16 cores, 16 bits cannot count the blocks.
        integers = [dtype for dtype in base.limits.dtypes if dtype.kind in "iu" and dtype.itemsize == 4]
        yield from (next(kind.huge(base, dtype, PAST_FLOAT32)) for dtype in (_dtype(base, 0), *integers[:1]))


def _long_and_strided(base: Case) -> Iterator[Case]:
    """More elements at one stride than 16 bits count, in every tensor."""
    kind = cases_of(base.op)
    for turn, sizes in enumerate(dict.fromkeys(kind.tiled(800_011))):
        sizes = sizes._replace(second=min(sizes.second, 2)) if sizes.first > 3 else sizes
        case = kind.sized(base, _dtype(base, turn), sizes, 1, turn)
        yield _laid_out(case, *["transposed" if turn else "stepped"] * 2, "stepped")


def _longest_axes(base: Case, most: int) -> Iterator[Case]:
    """Each length at `max_axis` exactly."""
    kind, longest = cases_of(base.op), base.limits.max_axis
    if longest < NO_LONGEST_AXIS and longest <= most:
        for turn, dtype in enumerate(base.limits.dtypes if longest <= PAIR_ELEMENTS else [_narrowest(base)]):
            for sizes in (Sizes(longest, 2, 3), Sizes(3, longest, 2), Sizes(9, 2, longest)):
                yield kind.sized(base, dtype, sizes, 1, turn % 2 * 3)


def aimed(base: Case, tiles: Sequence[int], cores: Sequence[int]) -> Iterator[Case]:
    """Lengths below, at and above one, two and three tiles, on one core and on all, and a short last core."""
    kind = cases_of(base.op)
    for tile, count in product(tiles, {1, *cores}):
        for tiles_each, step in product((1, 2, 3), (-1, 0, 1)):
            yield from _around(base, tile * count * tiles_each, step)
        for short in (tile * (count - 1) + 1, tile * count - tile // 2, 2 * tile * (count - 1) + tile):
            yield from _around(base, short, 0)
        # A tile may also be filled with whole rows or slices.
        for turn, part in enumerate((2, 4)):
            if tile % part == 0:
                yield kind.sized(base, _dtype(base, turn), Sizes(2 * part * count, tile // part, 50))


def _around(base: Case, length: int, step: int) -> Iterator[Case]:
    kind = cases_of(base.op)
    for turn in range(2 if length > PAIR_ELEMENTS // 8 else 4):
        dtype = _dtype(base, turn, length)
        # Where only whole blocks are allowed, the next length is a block away.
        for near in {length + step, length + step * base.limits.block(dtype)}:
            for sizes in dict.fromkeys(kind.tiled(near)) if near > 0 else ():
                small = (
                    sizes._replace(second=1) if near > PAIR_ELEMENTS // 8 and sizes.first == near else sizes
                )
                yield kind.sized(base, dtype, small, 1, turn % 2 * 3)


def of_shapes(base: Case, shapes: Sequence[Shape]) -> Iterator[Case]:
    """The user's shapes with each dtype, kind of values, choice of attributes and layout."""
    kind = cases_of(base.op)
    hard = ("landmarks", *kind.values[:4])
    for shape in shapes:

        def drafts(dtype: DType, values: str = "mixed", shape: Shape = shape) -> list[Case]:
            variants = kind.variants(replace(base, values=values), Spec(dtype, shape))
            return [case for case in variants if not kind.traits(case) & base.limits.without]

        pairs = [*product(base.limits.dtypes, hard)]
        pairs += [(_dtype(base, scatter(values)), values) for values in kind.values + kind.other_values[:3]]
        for dtype, values in pairs:
            variants = drafts(dtype, values)
            yield from _with_all_specials(variants[scatter(dtype.name, values) % max(len(variants), 1) :][:1])
        yield from drafts(_dtype(base, 0))
        for turn, layout in enumerate(ALL_LAYOUTS):
            for case in drafts(_dtype(base, turn))[:1]:
                yield _laid_out(case, layout, ALL_LAYOUTS[-turn], layout)
