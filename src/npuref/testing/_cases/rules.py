"""The rules that say which calls to make of any op. docs/cases.md gives them in words."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, cycle, islice, permutations, product

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import DType, Shape
from ..._ops.attributes import AttrType
from ..._ops.matching import Lengths
from ..._ops.signature import bare
from . import values
from .case import Case
from .drawing import MOST_DRAWN, Drawing, Wish
from .fitting import counting_names, fitted
from .inputs import kinds_of_values
from .layouts import ALL_LAYOUTS, LAYOUTS
from .sizing import fewest_lengths, ways_to_read

#: Past the whole numbers that float32 holds. Its last position is odd, so float32 misses that.
PAST_FLOAT32 = (1 << 24) + 4100
PAST_INT32 = (1 << 31) + 4100
#: At, above and below each power of two that a block, a tile or a narrow counter may be, and between them.
EDGES = sorted({edge for bits in range(3, 17) for edge in (2**bits, 2**bits + 1, 2**bits - 1, 3 << bits - 2)})
# As in a batch of rows in a language model.
_MODEL_SIZES = ((48, 32768), (72, 20000), (128, 8192), (256, 4096))
# More bytes than 16 bits count in blocks of 32.
_PAST_BLOCKS = (1 << 21) + 4100
# For each name, so that the next one gets its turn.
_MOST_WITH_SEVERAL_AXES = 1000
# Neighbouring axes differ in length, so that mixing them up shows.
_EIGHT_AXES = (3, 2, 4, 3, 2, 3, 2, 5)


class Rules(Drawing):
    def at_random(self) -> Iterator[Wish]:
        while True:
            yield self.any_wish()

    def landmarks(self) -> Iterator[Case | None]:
        """Each dtype's. Integers have few hard values, so theirs try ranks and layouts too."""
        calls = []
        for dtype in self.limits.dtypes:
            count, layout = len(values.landmarks(dtype)) + 37, self.dealer.one_of(LAYOUTS[1:], "landmarks")
            last = self.dealer.one_of(((7,), (5, 7), (2, 3, 2, 5), (3, 1)), "landmark axes")
            axes, layout = (
                ((count,), "dense")
                if dtypes.is_float(dtype)
                else ((count // math.prod(last) + 1, *last), layout)
            )
            calls.append(self.call(Wish(self._for_each_of(axes), dtype, "landmarks", layout, short=6)))
        yield from calls
        # Where the limits leave too little room, several cases share the specials.
        for case in filter(None, calls):
            room = min(spec.size for spec in (case.tensors[self.signature.data[0]], *case.output_specs)) or 1
            count = len(values.specials(case.dtype))
            yield from (
                replace(case, values=kind) for kind in values.SPECIALS[:count:room] if room < 4 * count
            )

    def pairs_of_dtypes(self) -> Iterator[Wish]:
        """Each dtype's landmarks with each dtype that an attribute can give, since each pair is a kernel."""
        for name in (name for name, kind in self.signature.types.items() if kind is AttrType.DTYPE):
            for dtype, other in product(self.limits.dtypes, map(dtypes.parse, dtypes.ALL)):
                lengths = self._for_each_of((len(values.landmarks(dtype)) + 37,))
                yield Wish(lengths, dtype, "landmarks", short=6, attrs={name: other})

    def _for_each_of(self, axes: Shape) -> Lengths:
        """Lengths with which so many values each reach an output."""
        names = (self.stars or self.signature.names)[:1]
        for index, role in self.signature.indexes.items():
            names = [role.into, *counting_names(self.template, index)[:1]]
        return {name: axes if name in self.stars else (math.prod(axes),) for name in names}

    def hard_values(self) -> list[Wish]:
        """Each kind of values in rows of four lengths, and each dtype in long rows."""
        floats = [dtype for dtype in self.limits.dtypes if dtypes.is_float(dtype)] or self.limits.dtypes
        main = self.signature.names_in(self.signature.data[0]) or [""]
        along = next((role.name for role in self.signature.axes.values()), main[-1])
        wishes = [Wish(self._pair(main[0], 9, along, 4100), dtype) for dtype in self.limits.dtypes]
        for kind in kinds_of_values(self.signature)[1:]:
            dealt = [(length, self.dealer.one_of(floats, "float")) for length in (7, 67, 4500)]
            for length, dtype in [*dealt, (1500, self._usual()[-1])]:  # float32 gets every kind
                wishes.append(Wish(self._pair(main[0], 9, along, length), dtype, kind))
        return self.dealer.shuffled(wishes)

    def each_layout(self) -> Iterator[Wish]:
        """For all tensors at once. Those whose elements share memory come first: no landmarks have them."""
        ways = list(ways_to_read(self.signature, (3, 7, 70))) or [{}]
        for layout in ALL_LAYOUTS[:0:-1]:
            lengths, dtype = self.dealer.one_of(ways, "ways"), self.dealer.one_of(self._usual(), "usual")
            yield Wish(lengths, dtype, layout=layout, short=37)

    def corners(self) -> list[Wish]:
        """Each limit exactly; then a scalar, empty and tiny tensors, axes of length 1, and the high ranks."""
        signature, limits, names = self.signature, self.limits, self.signature.names
        reaching = [
            Wish({name: (most,)}, self._narrowest(), short=1)
            for name, most in product(names[::-1], (limits.max_elements, limits.max_axis))
            if most <= 2 * PAST_FLOAT32
        ]
        scalar = fewest_lengths(signature)
        tiny = [Wish({name: (length,)}, short=3) for length, name in product((0, 2, 1), names[::-1])]
        deep = [
            Wish(lengths, layout=None)
            for rank in range(limits.max_rank, max(limits.max_rank - 4, 0), -1)
            for lengths in self.dealer.shuffled(list(ways_to_read(signature, _EIGHT_AXES[-rank:])))
        ]
        others = [
            Wish(scalar, limits.dtypes[0], "specials"),
            Wish({}, layout="offset", short=3),
            *tiny[1:],
            *deep[1:],
        ]
        others += [Wish({name: (1,)}, layout="oddunit", short=3) for name in names if name not in self.stars]
        for name in self.stars:
            others += [Wish({name: axes}, layout="oddunit", short=3) for axes in ((37, 1), (1, 6, 1, 5, 1))]
            others += [Wish({name: axes}, short=3) for axes in ((2, 0, 3), _EIGHT_AXES)]
        first = [*reaching[:2], Wish(scalar, limits.dtypes[0]), *deep[:1], *tiny[:1]]
        return [*first, *reaching[2:], *self.dealer.shuffled(others)]

    def edges(self) -> Iterator[Wish]:
        """One name at a length where a tile may end. Then also each name that shares no tensor with it."""
        names, tensors = self.signature.names or [""], self.signature.words.values()
        for with_others in (False, True):
            for length in self.dealer.shuffled(EDGES):
                # Each name comes at, above and below a power of two, both short and long.
                is_short = length < 4096
                name = self.dealer.one_of(names, "name at an edge", length % 4, is_short)
                beside = {bare(word) for words in tensors if {name, f"*{name}"} & {*words} for word in words}
                long = [name, *(other for other in names if with_others and other not in beside)]
                layout = self.dealer.one_of(("dense", None), "edge")
                yield Wish(dict.fromkeys(long, (length,)), layout=layout, has_optional_axes=is_short)

    def several_axes(self) -> Iterator[Wish]:
        """For an op that does not treat its axes as one: it broadcasts, or moves elements along them."""
        for name in self._shaped_names():
            drawn = self._with_several_axes(name)
            yield from chain.from_iterable(zip(self._with_listed_axes(name), drawn))
            yield from islice(drawn, _MOST_WITH_SEVERAL_AXES)
        while any(role.longer for role in self.signature.tensor_roles.values()):
            yield self.any_wish()._replace(layout="dense", has_other_lengths=True)

    def ways_to_broadcast(self) -> list[Wish]:
        """Each two inputs as a square, a row or a column, and each data input as each special alone."""
        signature, wishes = self.signature, []
        inputs = [name for name, role in signature.tensor_roles.items() if role.broadcasts]
        row, column, square = [False, True], [True, False], [True, True]
        for star in self.stars:
            having = [name for name in inputs if star in signature.names_in(name)]
            for pair, masks in product(
                permutations(having, 2), ((row, column), (row, square), (column, square))
            ):
                wishes.append(Wish({star: (67, 67)}, masks=dict(zip(pair, masks))))
            for name, kind in product((name for name in having if name in signature.data), values.SPECIALS):
                dtype, mask = self.dealer.one_of(self._usual(), "one element"), [False] * self.dealer.below(2)
                wishes.append(Wish({star: (131,)}, dtype, kind, masks={name: mask}))
        return self.dealer.shuffled(wishes)

    def _shaped_names(self) -> list[str]:
        signature = self.signature
        broadcast = [name for name, role in signature.tensor_roles.items() if role.broadcasts]
        shaped = signature.whole.union(*map(signature.names_in, broadcast))
        return [name for name in self.stars if name in shaped]

    def _with_several_axes(self, name: str) -> Iterator[Wish]:
        """One or two long axes, among a few short ones."""
        dealer = self.dealer
        while True:
            edge, other = dealer.one_of(EDGES, "edge among others"), dealer.one_of(EDGES[:28], "other edge")
            axes = list(
                dealer.one_of(((edge,), (edge,), (other, 70), (300, 260), *_MODEL_SIZES[::3]), "long axes")
            )
            for _ in range(dealer.one_of((0, 1, 1, 2, 3), "short axes") or int(len(axes) == 1)):
                place = dealer.one_of((0, dealer.below(len(axes) + 1)), "short axis")
                axes.insert(
                    place,
                    dealer.one_of((1, 2, 3, 2, 5, 16, 37) if math.prod(axes) < 50_000 else (2, 3), "beside"),
                )
            dtype = self.dtype()
            yield Wish(
                {name: tuple(axes)}, dtype, self.values(dtype), most=MOST_DRAWN, has_other_lengths=True
            )

    def _with_listed_axes(self, name: str) -> Iterator[Wish]:
        """Each dtype as one row, as one column and as a matrix, and large images at several ranks."""
        for rank, dtype in product((4, 5, 3, 6), self._usual()):
            yield Wish(
                {name: (*(2, 3, 2, 2)[: rank - 2], 256, 260)}, dtype, most=MOST_DRAWN, has_other_lengths=True
            )
        for axes, dtype in product(((67, 131), (1, 1030), (1030, 1)), self.limits.dtypes):
            yield Wish({name: axes}, dtype, "landmarks", has_other_lengths=True)

    def large(self) -> list[Wish]:
        """Chance is too thin among large tensors, so they are listed."""
        names = self.signature.names
        pairs = list(permutations(names, 2)) or [(name, name) for name in names]
        # Each ordered pair of names at a model's sizes in each usual dtype, and both large at once.
        wishes = [
            Wish(self._pair(one, few, other, many), dtype, short=16, most=MOST_DRAWN)
            for (one, other), (few, many), dtype in product(pairs, _MODEL_SIZES, self._usual())
        ]
        wishes += [Wish(self._pair(one, 2100, other, 768), short=16, most=MOST_DRAWN) for one, other in pairs]
        # Each name long while all others have length 1, two long axes of one name, and each dtype once.
        wishes += [Wish({name: (200_003,)}, self._usual()[0], short=1) for name in names]
        for name, axes in product(self.stars, ((300, 300), (32768, 48))):
            wishes.append(Wish({name: axes}, short=16, most=MOST_DRAWN))
        for dtype, (one, other) in zip(self.limits.dtypes, cycle(self._neighbours())):
            wishes.append(
                Wish(self._pair(one, 33, other, 70_001), dtype, short=16, most=_PAST_BLOCKS * 9 // 8)
            )
        # Large strides between a few long rows.
        for one, other in self._neighbours():
            wishes.append(Wish(self._pair(one, 2, other, _PAST_BLOCKS), layout="spaced"))
        # A short run should have each name long, dense and strided, so those come first.
        first = []
        for name, beside in zip(names, names[-1:] + names):
            first.append(Wish(self._pair(beside, 5, name, 200_003), short=3))
            first.append(Wish({name: (800_011,)}, layout="stepped"))
        # Then large strides between the elements of a row.
        for one, other in self._neighbours():
            first.append(Wish(self._pair(one, 70_001, other, 3), layout="transposed"))
        return first + self.dealer.shuffled(wishes)

    def huge(self, length: int = PAST_FLOAT32) -> list[Wish]:
        """Each name alone at this length. The cheapest comes in wider dtypes too, which have other routes."""
        alone = [Wish({name: (length,)}, self._narrowest()) for name in self.signature.names]
        alone.sort(key=lambda wish: case.nbytes if (case := self.call(wish)) else math.inf)
        wider = [dtype for dtype in self.limits.dtypes if dtype in ("float32", "int32")]
        return [*(wish._replace(dtype=dtype) for wish in alone[:1] for dtype in wider[::-1]), *alone]

    def past_int32(self) -> Iterator[Case | None]:
        """Axes and offsets past 2^31, where memory allows, and every float32 pattern."""
        dtype, rows = self._narrowest(), PAST_INT32 // 4096 + 1
        alone = [wish for wish in self.huge(PAST_INT32) if wish.dtype == dtype]
        wishes = [wish._replace(index_dtype=index) for index in self.index_dtypes[::-1] for wish in alone]
        wishes += [Wish(self._pair(one, 4096, other, rows), dtype) for one, other in self._neighbours()]
        affordable = [
            case for case in self.calls(wishes) if case and case.nbytes < 2.5 * PAST_INT32 * dtype.itemsize
        ]
        yield from affordable
        for case, layout in product(affordable[:1], ("stepped", "broadcast")):
            yield fitted(replace(case, layouts={self.signature.data[0]: layout}))
        if part := self.call(Wish(self._for_each_of((values.FLOAT32_PART,)), np.dtype(np.float32), short=3)):
            yield from (replace(part, values=kind) for kind in values.FLOAT32_PARTS)

    def aimed(self, tiles: Sequence[int], cores: Sequence[int]) -> Iterator[Wish]:
        """Below, at and above one, two and three tiles, on one core and on all, and a short last core."""
        widths = {dtype.itemsize: dtype for dtype in [*self.limits.dtypes[::-1], *self.usual_dtypes[::-1]]}
        shaped = self._shaped_names()
        for tile, count in product(tiles, sorted({1, *cores})):
            for name, dtype in product(self.signature.names, widths.values()):
                block = self.limits.block(dtype)  # where only whole blocks are allowed, the next is so far
                lengths = {
                    tile * count * times + step for times in (1, 2, 3) for step in (0, 1, -1, block, -block)
                }
                lengths |= {tile * (count - 1) + 1, tile * count - tile // 2, tile * (2 * count - 1)}
                is_usual = dtype.itemsize in (2, 4) or len(widths) < 3
                for length in sorted(lengths):
                    if length > 0 and (is_usual or length < MOST_DRAWN // 16):
                        yield Wish({name: (length,)}, dtype)
                        if name in shaped and is_usual:
                            for axes in ((3, length), (length, 3)):
                                yield Wish({name: axes}, dtype, has_other_lengths=True)
            # A tile may also be filled with whole rows or slices.
            for part, (one, other) in product((2, 4), self._neighbours()):
                if tile % part == 0:
                    yield Wish(self._pair(one, 2 * part * count, other, tile // part))

    def on_shapes(self, shapes: Sequence[Shape]) -> Iterator[Case | None]:
        """Each of the user's shapes with ordinary values, then each dtype's landmarks, and then anything."""

        def first_call(
            shapes: Sequence[Shape], dtypes: Sequence[DType], kind: str, layout: str | None
        ) -> Case | None:
            for shape, dtype in product(shapes, dtypes):
                ways = self.dealer.shuffled(list(ways_to_read(self.signature, shape)))
                for case in self.calls(Wish(lengths, dtype, kind, layout) for lengths in ways):
                    if case and case.shape == shape:
                        return case
            return None

        yield from (first_call([shape], self.limits.dtypes, "mixed", "dense") for shape in shapes)
        largest_first = sorted(shapes, key=math.prod, reverse=True)
        yield from (first_call(largest_first, [dtype], "landmarks", "dense") for dtype in self.limits.dtypes)
        while True:
            dtype, specials = self.dtype(), self.dealer.one_of(values.SPECIALS, "specials")
            kind = self.values(dtype) if self.dealer.below(4) else specials
            yield first_call([self.dealer.one_of(shapes, "shape")], [dtype], kind, None)

    def _neighbours(self) -> list[tuple[str, str]]:
        """The names that may be the first and the last axis of a matrix in some input."""
        rows = map(self.signature.names_in, self.signature.inputs)
        return list(dict.fromkeys(pair for names in rows for pair in zip(names, names[1:] or names)))

    def _usual(self) -> Sequence[DType]:
        return self.usual_dtypes or [self.dtype()]

    def _narrowest(self) -> DType:
        return min(self.limits.dtypes, key=lambda dtype: (dtype.kind == "b", dtype.itemsize))

    def _pair(self, one: str, length: int, other: str, other_length: int) -> Lengths:
        if one == other:
            return {one: (length, other_length) if one in self.stars else (other_length,)}
        return {one: (length,), other: (other_length,)}
