"""Drawing one call of any op, from the names of its axes and the roles of its parameters."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from random import Random
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar

from ..._base import dtypes, targets
from ..._base.dtypes import DType, name_of
from ..._ops.attributes import Attrs
from ..._ops.matching import Lengths, shape_of
from ..._ops.signature import bare
from .case import Case
from .fitting import counting_names
from .inputs import kinds_of_values
from .layouts import ALL_LAYOUTS
from .limits import NO_LIMIT
from .sizing import Masks, fewest_axes, sized, with_dtypes

T = TypeVar("T")

#: Most kernels are for these, so each is drawn as often as four others.
USUAL_DTYPES = ("float16", "bfloat16", "float32")
#: A drawn tensor has at most this many elements. Larger ones are listed.
MOST_DRAWN = 1 << 21
_RANKS = (1, 2, 3, 2, 4, 3, 5, 2, 6, 3, 7, 4, 8)
_SHORT = (2, 3, 5, 16, 37)
# The limits or the op may refuse what was drawn.
_ATTEMPTS = 12


class Dealer:
    """Deals each choice as cards from a shuffled deck, so that all options come before any comes again."""

    def __init__(self, seed: int) -> None:
        self._random, self._decks = Random(f"seed {seed}"), dict[object, list[int]]()

    def one_of(self, options: Sequence[T], *deck_name: object) -> T:
        deck = self._decks.setdefault((len(options), *deck_name), [])
        deck += [] if deck else self.shuffled(range(len(options)))
        return options[deck.pop()]

    def below(self, limit: int) -> int:
        return self._random.randrange(limit)

    def shuffled(self, items: Sequence[T]) -> list[T]:
        left = list(items)
        return [left.pop(self.below(len(left))) for _ in items]


class Wish(NamedTuple):
    """What a rule asks of a call. What is None is drawn, and so are the other attributes."""

    #: Any other name gets one `short` axis, or none if it needs none and does not have optional axes.
    lengths: Lengths
    dtype: DType | None = None
    values: str = "mixed"
    #: For all the tensors. If it is drawn, so are broadcasting and the outputs' dtypes.
    layout: str | None = "dense"
    short: int | None = None
    has_optional_axes: bool = False
    index_dtype: DType | None = None
    #: Elements in a tensor.
    most: int = NO_LIMIT
    #: Whether some input is broadcast, or is longer than its names, if the op allows that.
    has_other_lengths: bool = False
    masks: Masks = MappingProxyType({})
    attrs: Attrs = MappingProxyType({})


class Drawing:
    def __init__(self, template: Case, dealer: Dealer) -> None:
        self.template, self.dealer = template, dealer
        self.signature, self.limits = template.op.signature, template.limits
        self.stars = [name for name in self.signature.names if name in self.signature.stars]
        self.usual_dtypes = [dtype for dtype in self.limits.dtypes if name_of(dtype) in USUAL_DTYPES]
        allowed = targets.INDEX_SUPPORT[self.limits.target]
        usual = [dtypes.parse(name) for name in ("int32", "int64") if name in allowed]
        self.index_dtypes = usual if self.limits.index_dtype is None else [self.limits.index_dtype]

    def calls(self, wishes: Iterable[Wish | Case | None]) -> Iterator[Case | None]:
        return (self.call(each) if isinstance(each, Wish) else each for each in wishes)

    def call(self, wish: Wish) -> Case | None:
        """The nearest within the limits. None if the limits or the op allow none."""
        for _ in range(_ATTEMPTS):
            dtype, lengths = wish.dtype or self.dtype(), self.all_lengths(wish)
            case = with_dtypes(
                self.template, dtype, wish.index_dtype or self.dealer.one_of(self.index_dtypes, "index")
            )
            if wish.layout is None:
                case = replace(case, layouts=self.layouts(), out_dtypes=self.out_dtypes())
            else:
                case = replace(case, layouts=dict.fromkeys(self.signature.tensors, wish.layout))
            masks = (
                self._masks(lengths, wish.has_other_lengths)
                if wish.has_other_lengths or not wish.layout
                else {}
            )
            pick = partial(self.attribute, dtype, wish.attrs)
            found = sized(replace(case, values=wish.values), lengths, pick, wish.masks or masks, wish.most)
            if found and not _wastes_its_inputs(found):
                return found
        return None

    def any_wish(self, fewest: int = 2, most: int = MOST_DRAWN) -> Wish:
        """A volume, even in its logarithm, is shared among the axes in parts that are often very unequal."""
        signature, dealer, dtype = self.signature, self.dealer, self.dtype()
        volume_bits = dealer.one_of(range(fewest.bit_length() - 1, most.bit_length()), "volume")
        power = dealer.one_of((3, 3, 0), "how unequal")
        weights = {
            name: [1 + dealer.below(10) ** power for _ in range(rank)] for name, rank in self._ranks().items()
        }
        heaviest = max(
            sum(sum(weights.get(name, ())) for name in signature.names_in(tensor))
            for tensor in signature.words
        )
        lengths = {
            name: tuple(self._near(volume_bits * weight // heaviest) for weight in each)
            for name, each in weights.items()
        }
        return Wish(lengths, dtype, self.values(dtype), None, most=most)

    def _ranks(self) -> dict[str, int]:
        signature, dealer = self.signature, self.dealer
        ranks = {name: fewest_axes(signature, name) for name in signature.names}
        main = signature.names_in(signature.data[0])
        stars = [name for name in main if name in signature.stars]
        spare = dealer.one_of(_RANKS, "rank") - sum(ranks[name] for name in main)
        for name in dealer.shuffled(stars)[1:]:
            share = dealer.one_of(range(max(spare, 0) + 1), "axes of", name)
            ranks[name], spare = ranks[name] + share, spare - share
            stars.remove(name)
        ranks |= {name: ranks[name] + max(spare, 0) for name in stars}
        others = [name for name in signature.names if name in signature.stars and name not in main]
        return ranks | {
            name: max(dealer.one_of((1, 1, 1, 1, 2, 2, 3, 0, 4, 7), "other rank"), ranks[name])
            for name in others
        }

    def _near(self, bits: int) -> int:
        """A length of about this many bits: at a power of two, beside it, round in another way, or any."""
        power, other = 1 << bits, (1 << bits) + self.dealer.below(1 << bits)
        if bits < 2:
            return self.dealer.one_of((1, 2, 3, 2, 3, 4, 5), "short length")
        near = (power, power + 1, power - 1, power * 3 // 4, other // 32 * 32 or other, other, other)
        return self.dealer.one_of(near, "roundness")

    def all_lengths(self, wish: Wish) -> Lengths:
        signature, lengths = self.signature, dict(wish.lengths)
        counting = {index: counting_names(self.template, index) for index in signature.indexes}

        def size(names: Iterable[str]) -> int:
            return math.prod(math.prod(lengths.get(name, ())) for name in names)

        for name in (name for name in signature.names if name not in wish.lengths):
            beside = max(size(names) for names in map(signature.names_in, signature.words) if name in names)
            length = wish.short or max(
                min(self.dealer.one_of(_SHORT, "short"), MOST_DRAWN // max(beside, 1)), 2
            )
            is_needed = fewest_axes(signature, name) or any(name in names for names in counting.values())
            lengths[name] = (
                (length,) if is_needed or (wish.has_optional_axes and self.dealer.below(2)) else ()
            )
        for index, role in signature.indexes.items():  # unique coordinates need as many places
            if role.unique and lengths[role.into] and 0 < size([role.into]) < size(counting[index]):
                first, *rest = lengths[role.into]
                lengths[role.into] = (first * -(-size(counting[index]) // size([role.into])), *rest)
        return lengths

    def dtype(self) -> DType:
        return self.dealer.one_of([*self.usual_dtypes * 3, *self.limits.dtypes], "dtype")

    def values(self, dtype: DType) -> str:
        """Half the time those on which a wrong address shows best."""
        kinds = kinds_of_values(self.signature)
        return self.dealer.one_of(kinds[:1] * len(kinds) + kinds[1:], "values", dtypes.is_float(dtype))

    def layout(self, tensor: str) -> str:
        return self.dealer.one_of(ALL_LAYOUTS[1:], "layout of", tensor)

    def layouts(self) -> dict[str, str]:
        """For no tensor, for one, or for all."""
        tensors = self.signature.tensors
        one = (self.dealer.one_of(tensors, "strided tensor"),)
        return {name: self.layout(name) for name in self.dealer.one_of(((), one, one, tensors), "strided")}

    def out_dtypes(self) -> dict[str, DType]:
        op, limits = self.template.op, self.limits
        return {
            name: dtype
            for name in self.signature.outs
            if name in op.tensor_support and limits.takes_other_dtypes
            if self.dealer.one_of((False, False, True), "has another dtype")
            if name_of(dtype := self.dealer.one_of(limits.dtypes, "dtype of", name))
            != self.signature.tensor_roles[name].dtype
        }

    def attribute(self, dtype: DType, wanted: Attrs, name: str, allowed: Sequence[Any]) -> Any:
        """Each of a few values meets each dtype. Of many, those at the ends come most often."""
        if name in wanted:
            return wanted[name]
        if len(allowed) <= len(dtypes.ALL):
            return self.dealer.one_of(allowed, name, dtype)
        early, anywhere = (self.dealer.below(min(len(allowed), most)) for most in (100, NO_LIMIT))
        return allowed[self.dealer.one_of((0, 1, early, early, anywhere, anywhere, -2, -1), name)]

    def _masks(self, lengths: Lengths, always: bool) -> dict[str, Sequence[bool]]:
        """Half the time inputs are broadcast. One of them has each axis in full."""
        signature, dealer, masks = self.signature, self.dealer, dict[str, Sequence[bool]]()
        for star in self.stars:
            having = [name for name in signature.inputs if star in signature.names_in(name)]
            may = [name for name in having if signature.tensor_roles[name].broadcasts]
            if len(may) and (always or dealer.one_of((0, 1), "is broadcast")):
                owners = [having[dealer.below(len(having))] for _ in lengths[star]]
                for name in may:
                    mask = [owner == name or dealer.below(3) == 0 for owner in owners]
                    masks[name] = mask[dealer.below([*mask, True].index(True) + 1) :]
        return masks | dict(self._longer_axes(lengths, always))

    def _longer_axes(self, lengths: Lengths, always: bool) -> Iterator[tuple[str, Sequence[bool]]]:
        """Half the time, an input that may be longer is so along one axis that another input has too."""
        signature = self.signature
        for name in (name for name in signature.inputs if signature.tensor_roles[name].longer):
            shared = {
                each for other in signature.inputs if other != name for each in signature.names_in(other)
            }
            names = [bare(word) for word in signature.words[name] for _ in shape_of([word], lengths)]
            axes = [axis for axis, each in enumerate(names) if each in shared]
            is_longer = self.dealer.one_of((False, True, *[True] * 2 * always), "is longer", name)
            if axes and is_longer:
                longer = axes[self.dealer.below(len(axes))]
                yield name, [axis != longer for axis in range(len(names))]


def _wastes_its_inputs(case: Case) -> bool:
    """As when an attribute makes the outputs empty."""
    return min(spec.size for spec in case.specs) > 100 and not all(spec.size for spec in case.output_specs)
