"""The rules that make the built-in cases of any op. docs/cases.md gives them in words.

They take turns, so that any first part of the sequence has some cases from each.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice, permutations, product
from typing import Optional

import numpy as np

from ..._base import dtypes
from ..._base.dtypes import DType, Shape
from ..._ops.matching import Lengths, choices, known_values
from . import values
from .case import Case
from .drawing import MOST_DRAWN, Dealer, Drawing
from .fitting import counting_names, fitted
from .inputs import kinds_of_values
from .sizing import fewest_axes, resized, ways_to_read, with_dtypes

#: None stands for a call that the limits or the op do not allow.
Calls = Iterator[Optional[Case]]

#: Past the whole numbers that float32 holds. Its last position is odd, so float32 misses that.
PAST_FLOAT32 = (1 << 24) + 4100
PAST_INT32 = (1 << 31) + 4100
#: At, above and below each power of two that a block, a tile or a narrow counter may be, and between them.
EDGES = sorted(
    {
        length
        for power in (1 << bits for bits in range(3, 17))
        for length in (power, power + 1, power - 1, power * 3 // 4)
    }
)
# As in a batch of rows in a language model.
_MODEL_SIZES = ((48, 32768), (72, 20000), (128, 8192), (256, 4096))
# Over the 32-byte blocks that 16 bits count, also in a tensor of bytes.
_PAST_16_BITS_OF_BLOCKS = (1 << 21) + 4100
_IN_A_ROW = 5
# A rule that gives nothing new so many times in a row has run out.
_MOST_MISSES = 200


def sequence(template: Case, shapes: Sequence[Shape] = ()) -> Iterator[Case]:
    """Distinct cases, without end unless the limits leave only a few. `shapes` are the main input's."""
    rules = Rules(template, Dealer(template.seed))
    # Each rule with its share of the cases, for as long as it has any.
    shares = {rules.on_shapes(shapes): 1.0} if shapes else {
        rules.landmarks(): 16.0,
        rules.corners(): 4,
        rules.anything(): 10,
        rules.large(): 8,
        rules.edges(): 7,
        rules.in_a_row(): 6,
        rules.hard_values(): 4,
        rules.huge(): 1.5,
    }  # fmt: skip
    given, seen = dict.fromkeys(shares, 0), set[str]()
    waiting = {rule: _new_runs(rule, seen) for rule in shares}
    while waiting:
        rule = min(waiting, key=lambda rule: (given[rule] + 0.5) / shares[rule])
        run = next(waiting[rule], [])
        given[rule] += len(run)
        yield from run
        if not run:
            del waiting[rule]


def _new_runs(calls: Iterable[Case | list[Case] | None], seen: set[str]) -> Iterator[list[Case]]:
    """Calls in a row stay together, up to the first that has been seen."""
    misses = 0
    for each in calls:
        run = []
        for case in each if isinstance(each, list) else [each]:
            if not case or case.id in seen:
                break
            seen.add(case.id)
            run.append(case)
        misses = 0 if run else misses + 1
        if run:
            yield run
        elif misses > _MOST_MISSES:
            return


class Rules(Drawing):
    def anything(self) -> Calls:
        while True:
            yield self.any_call()

    def landmarks(self) -> Calls:
        """Each dtype's. Where the limits leave too little room, several cases share the specials."""
        calls = [
            self.call(self._for_each_of(len(values.landmarks(dtype)) + 37), dtype, "landmarks")
            for dtype in self.limits.dtypes
        ]
        yield from calls
        for case in filter(None, calls):
            room, count = (
                min(case.tensors[name].size for name in (self.signature.data[0], *self.signature.outputs)),
                len(values.specials(case.dtype)),
            )
            yield from (
                replace(case, values=kind)
                for kind in values.SPECIALS[: count * (room < 4 * count) : room or 1]
            )

    def _for_each_of(self, count: int) -> Lengths:
        """Lengths with which so many values each reach an output."""
        signature = self.signature
        names = [
            name
            for index, role in signature.indexes.items()
            for name in (role.into, *counting_names(self.template, index)[:1])
        ]
        stars = [name for name in signature.names if name in signature.stars]
        return self.beside(dict.fromkeys(names or stars[:1] or signature.names[:1], (count,)), short=6)

    def hard_values(self) -> Calls:
        """Each dtype on a long axis and with strides, and each kind of values on short and long axes."""
        floats = [dtype for dtype in self.limits.dtypes if dtypes.is_float(dtype)] or self.limits.dtypes
        wanted = [(dtype, "mixed", 4100, "dense") for dtype in self.limits.dtypes]
        wanted += [(dtype, "mixed", 13, "transposed") for dtype in self.limits.dtypes]
        for kind, length in product(kinds_of_values(self.signature)[1:], (7, 67, 4500)):
            wanted.append((self.dealer.one_of(floats, "float"), kind, length, "dense"))
        main = self.signature.names_in(self.signature.data[0])
        along = [role.name for role in self.signature.axes.values()] or main[-1:]
        for dtype, kind, length, layout in self.dealer.shuffled(wanted):
            yield self.call(
                self.beside(self._pair(main[0], 9, along[0], length)) if main else self.beside({}),
                dtype,
                kind,
                layout,
            )

    def corners(self) -> Calls:
        """Each limit exactly, and then scalars, empty tensors and axes of length 1."""
        signature, limits = self.signature, self.limits
        stars = [name for name in signature.names if name in signature.stars]
        for name, most in product(signature.names[::-1], (limits.max_elements, limits.max_axis)):
            if most <= 2 * PAST_FLOAT32:
                yield self.call(self.beside({name: (most,)}, short=1), self._narrowest())
        fewest = {name: (3,) * fewest_axes(signature, name) for name in signature.names}
        scalar = fewest | {role.name: () for role in signature.axes.values() if role.scalar}
        wanted = [partial(self.call, scalar, values="specials"), partial(self.call, fewest, layout="offset")]
        for name in stars:
            wanted += [partial(self.call, self.beside({name: axes}, 3), layout=layout) for axes, layout in (
                ((3, 2, 4, 3, 2, 3, 2, 5)[-limits.max_rank :], "dense"), ((2, 0, 3), "dense"), ((37, 1), "oddunit"), ((1, 6, 1, 5, 1), "oddunit"),
            )]  # fmt: skip
        for name, length in product(signature.names, (0, 1, 2)):
            wanted.append(partial(self.call, self.beside({name: (length,)}, optional=True)))
        yield from (make() for make in wanted)

    def edges(self) -> Calls:
        """One name at a length where a tile may end."""
        for length in self.dealer.shuffled(EDGES) + self.dealer.shuffled(EDGES):
            name = self.dealer.one_of(self.signature.names or [""], "name at an edge")
            yield self.call(
                self.beside({name: (length,)}, optional=length < 4096),
                layout=self.dealer.one_of(("dense", "dense", None), "edge"),
            )

    def large(self) -> Calls:
        """Chance is too thin among large tensors, so they are listed."""
        names, stars = (
            self.signature.names,
            [name for name in self.signature.names if name in self.signature.stars],
        )
        twice = [(name, name) for name in stars]
        pairs = list(permutations(names, 2)) or twice
        wanted = []
        # Each ordered pair of names at a model's sizes, in each usual dtype.
        for (one, other), (few, many), dtype in product(pairs, _MODEL_SIZES, self.usual_dtypes or [None]):
            wanted.append(
                partial(self.call, self.beside(self._pair(one, few, other, many), 16), dtype, most=MOST_DRAWN)
            )
        # The same for two axes of one name, and each dtype once.
        for (name, _), (few, many) in product(twice, _MODEL_SIZES[:: len(names) + 1]):
            for axes in ((few, many), (many, few), (300, 300)):
                wanted.append(partial(self.call, self.beside({name: axes}, 16), layout=None, most=MOST_DRAWN))
        for dtype, (one, other) in zip(self.limits.dtypes, cycle(self.dealer.shuffled(pairs))):
            lengths = self.beside(self._pair(one, 33, other, 70_001), 16)
            wanted.append(partial(self.call, lengths, dtype, most=_PAST_16_BITS_OF_BLOCKS * 9 // 8))
        # Large strides: between a few long rows, and between the elements of one.
        for one, other in self._neighbours():
            wanted.append(
                partial(
                    self.call,
                    self.beside(self._pair(one, 2, other, _PAST_16_BITS_OF_BLOCKS)),
                    layout="spaced",
                )
            )
            wanted.append(
                partial(self.call, self.beside(self._pair(one, 70_001, other, 3)), layout="transposed")
            )
        wanted += [partial(self.call, self.beside({name: (800_011,)}), layout="stepped") for name in names]
        yield from (make() for make in self.dealer.shuffled(wanted))

    def _neighbours(self) -> list[tuple[str, str]]:
        """The names that may be the first and the last axis of a matrix in some tensor."""
        rows = [self.signature.names_in(tensor) for tensor in self.signature.inputs]
        pairs = [pair for names in rows for pair in zip(names, names[1:] or names)]
        return list(dict.fromkeys(pairs))

    def huge(self, length: int = PAST_FLOAT32) -> Calls:
        """Each name alone at this length. The cheapest comes in wider dtypes too, which have other routes."""
        alone = {name: self.beside({name: (length,)}) for name in self.signature.names}
        calls = {name: case for name in alone if (case := self.call(alone[name], self._narrowest()))}
        by_cost = sorted(calls, key=lambda name: calls[name].nbytes)
        wider = [
            dtype for dtype in self.limits.dtypes if dtype in ("float32", "int32") and length == PAST_FLOAT32
        ]
        yield from (calls[name] for name in by_cost[:1])
        yield from (self.call(alone[name], dtype) for name in by_cost[:1] for dtype in wider[:1])
        yield from (calls[name] for name in by_cost[1:])
        yield from (self.call(alone[name], dtype) for name in by_cost[:1] for dtype in wider[1:])

    def _narrowest(self) -> DType:
        return min(self.limits.dtypes, key=lambda dtype: (dtype.kind == "b", dtype.itemsize))

    def _pair(self, one: str, length: int, other: str, other_length: int) -> Lengths:
        if one == other:
            return {one: (length, other_length) if one in self.signature.stars else (other_length,)}
        return {one: (length,), other: (other_length,)}

    def in_a_row(self) -> Iterator[list[Case]]:
        """Calls that each differ from the last in one thing, for a plan that is cached under too short a key."""
        signature = self.signature
        changes = [self._other_values, self._other_dtype, self._dtype_of_the_same_width]
        changes += [self._other_index_dtype] * bool(signature.indexes)
        changes += [self._other_out_dtypes] * any(
            name in self.template.op.tensor_support for name in signature.outs
        )
        changes += [partial(self._other_length, name) for name in signature.names]
        changes += [partial(self._other_order, name) for name in signature.names if name in signature.stars]
        changes += [partial(self._other_attribute, name) for name in signature.attributes]
        changes += [partial(self._other_layout, name) for name in signature.tensors]
        while True:
            # In a cube, another `dim` changes no shape.
            side, ranks = self.dealer.one_of((8, 12, 17), "side"), self.any_lengths(2)
            lengths = {name: (side,) * (min(len(axes), 2) or 1) for name, axes in ranks.items()}
            if self.dealer.one_of((False, True), "is no cube"):
                lengths = {
                    name: tuple(2 + self.dealer.below(20) for _ in axes) for name, axes in lengths.items()
                }
            run = [case] if (case := self.call(self._with_room_for_unique(lengths), most=1 << 16)) else []
            for _ in range(2 * _IN_A_ROW if run else 0):
                changed = self.dealer.one_of(changes, "change")(run[-1])
                if (changed := changed and fitted(replace(changed, follows=True))) and all(
                    changed.id != each.id for each in run
                ):
                    run.append(changed)
                if len(run) > _IN_A_ROW:
                    break
            yield run

    def _other_values(self, case: Case) -> Case | None:
        return replace(case, values="again" if case.values == "mixed" else "mixed")

    def _other_dtype(self, case: Case) -> Case | None:
        return with_dtypes(case, self.dtype())

    def _dtype_of_the_same_width(self, case: Case) -> Case | None:
        others = [
            dtype
            for dtype in self.limits.dtypes
            if dtype.itemsize == case.dtype.itemsize and dtype != case.dtype
        ]
        return with_dtypes(case, self.dealer.one_of(others or [case.dtype], "same width", case.dtype))

    def _other_index_dtype(self, case: Case) -> Case | None:
        others = [
            dtype
            for dtype in self.index_dtypes
            if dtype != case.tensors[next(iter(self.signature.indexes))].dtype
        ]
        return with_dtypes(case, case.dtype, others[0]) if others else None

    def _other_out_dtypes(self, case: Case) -> Case | None:
        return replace(case, out_dtypes=self.out_dtypes() or self.out_dtypes())

    def _other_length(self, name: str, case: Case) -> Case | None:
        first, *rest = case.form.lengths[name] or (1,)
        return resized(
            case, {**case.form.lengths, name: (first + self.dealer.one_of((1, 7, -1), "step"), *rest)}
        )

    def _other_order(self, name: str, case: Case) -> Case | None:
        return resized(case, {**case.form.lengths, name: case.form.lengths[name][::-1]})

    def _other_attribute(self, name: str, case: Case) -> Case | None:
        known = known_values(self.signature, case.form.lengths, case.specs, case.attributes)
        allowed = (
            range(len(case.shape))
            if name in self.signature.axes
            else choices(case.op.name, self.signature, name, known)
        )
        others = [value for value in islice(allowed, 1000) if value != case.attributes[name]]
        return (
            replace(case, attributes={**case.attributes, name: others[self.dealer.below(len(others))]})
            if others
            else None
        )

    def _other_layout(self, name: str, case: Case) -> Case | None:
        return replace(
            case, layouts={**case.layouts, name: "dense" if name in case.layouts else self.layout(name)}
        )

    def on_shapes(self, shapes: Sequence[Shape]) -> Calls:
        """The user's shapes by turns: with each dtype's landmarks, and then with anything."""

        def call(shape: Shape, dtype: DType, kind: str, layout: str | None) -> Case | None:
            for lengths in self.dealer.shuffled(list(ways_to_read(self.signature, shape))):
                case = self.call({**self.beside(lengths), **lengths}, dtype, kind, layout)
                if case and case.shape == shape:
                    return case
            return None

        # With ordinary values first, on which a wrong address shows.
        for shape in shapes:
            yield next(
                filter(None, (call(shape, dtype, "mixed", "dense") for dtype in self.limits.dtypes)), None
            )
        for dtype in self.limits.dtypes:
            largest_first = sorted(shapes, key=math.prod, reverse=True)
            yield next(
                filter(None, (call(shape, dtype, "landmarks", "dense") for shape in largest_first)), None
            )
        while True:
            dtype = self.dtype()
            kind = (
                self.dealer.one_of(values.SPECIALS, "specials")
                if self.dealer.below(4) == 0
                else self.values(dtype)
            )
            yield call(self.dealer.one_of(shapes, "shape"), dtype, kind, None)

    def past_int32(self) -> Calls:
        """Axes and offsets past 2^31, where memory allows, and every float32 pattern."""
        calls = list(self.huge(PAST_INT32))
        calls += [
            self.call(self.beside(self._pair(one, 4096, other, PAST_INT32 // 4096 + 1)), self._narrowest())
            for one, other in self._neighbours()
        ]
        affordable = [case for case in calls if case and case.nbytes < 2.5 * PAST_INT32 * case.dtype.itemsize]
        yield from affordable
        for case, layout in product(affordable[:1], ("stepped", "broadcast")):
            yield fitted(replace(case, layouts={self.signature.data[0]: layout}))
        if np.float32 in self.limits.dtypes:
            rows = {role.name: (3,) for role in self.signature.axes.values() if not self.signature.indexes}
            part = self.call({**self._for_each_of(values.FLOAT32_PART), **rows}, np.dtype(np.float32))
            yield from (part and replace(part, values=kind) for kind in values.FLOAT32_PARTS)

    def aimed(self, tiles: Sequence[int], cores: Sequence[int]) -> Calls:
        """Lengths below, at and above one, two and three tiles, on one core and on all, and a short last core."""
        widths = {dtype.itemsize: dtype for dtype in [*self.limits.dtypes[::-1], *self.usual_dtypes[::-1]]}
        for tile, count, name, dtype in product(
            tiles, sorted({1, *cores}), self.signature.names, widths.values()
        ):
            # Where only whole blocks are allowed, the next length is a block away.
            steps = {0, 1, -1, self.limits.block(dtype), -self.limits.block(dtype)}
            lengths = {tile * count * tiles_each + step for tiles_each in (1, 2, 3) for step in steps}
            lengths |= {tile * (count - 1) + 1, tile * count - tile // 2, tile * (2 * count - 1)}
            for length in sorted(lengths):
                if length > 0 and (length < MOST_DRAWN // 16 or dtype.itemsize in (2, 4) or len(widths) < 3):
                    yield self.call(self.beside({name: (length,)}), dtype)
        # A tile may also be filled with whole rows or slices.
        for tile, count, part, (one, other) in product(
            tiles, sorted({1, *cores}), (2, 4), self._neighbours()
        ):
            if tile % part == 0:
                yield self.call(self.beside(self._pair(one, 2 * part * count, other, tile // part)))
