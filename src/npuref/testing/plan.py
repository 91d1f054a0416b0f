"""What a case is before it has data, and the sizes and shapes that the cases of all ops draw on."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle

from .._base.dtypes import Array, DType, Shape
from .._base.tensors import Spec
from .._ops.op import Attrs
from .stream import Stream

LEVELS = ("quick", "standard", "full")
QUICK, STANDARD, FULL = range(3)


@dataclass(frozen=True)
class Plan:
    label: str
    specs: tuple[Spec, ...]
    #: Gives the dense inputs.
    build: Callable[[Stream, Plan], Sequence[Array]]
    attrs: Attrs = field(default_factory=dict)
    #: The lowest level that has this case.
    level: int = STANDARD
    #: For the inputs and then the outputs. Those left out are dense.
    layouts: tuple[str, ...] = ()
    #: For an op whose `out` may have another dtype than its result.
    out_dtype: DType | None = None

    @property
    def is_dense(self) -> bool:
        return set(self.layouts) <= {"dense"}

    def layout(self, position: int) -> str:
        return self.layouts[position] if position < len(self.layouts) else "dense"


#: Below, at and above each power of two that a block, a tile or a narrow counter may be.
EDGES = tuple(sorted({(1 << power) + step for power in range(1, 17) for step in (-1, 0, 1)}))
#: Tiles that are no power of two, and splits over 20, 24, 40 or 48 cores, divide some of these.
MULTIPLES = (24, 40, 48, 96, 192, 1000, 1536, 6000, 12288, 46080, 98304)
PRIMES = (97, 1009, 10007, 100003)
#: A larger tensor repeats this many values or tuples: a prime, so that no misplaced tile lines up.
POOL = 100_003
#: Past the whole numbers that float32 holds. Its last position is odd, so float32 misses that.
PAST_FLOAT32 = (1 << 24) + 4100
PAST_INT32 = (1 << 31) + 4100
#: The full level has every float32 pattern, in pieces of this many.
PIECE = 1 << 24

EMPTY_SHAPES = ((0,), (0, 3), (3, 0), (2, 0, 3), (1, 2, 1, 2, 0, 2, 1, 2))
UNIT_SHAPES = ((1, 1), (1, 37), (37, 1), (5, 1, 7), (1, 6, 1, 5, 1), (1,) * 8)


def shape_of_rank(rank: int) -> Shape:
    """A small shape whose neighbouring axes differ in length, so that mixing them up shows."""
    return {1: (37,), 2: (6, 11), 3: (5, 4, 7)}.get(rank) or (3, 2, 4, 3, 2, 3, 2, 5)[-rank:]


def level_of(quick: bool) -> int:
    return QUICK if quick else STANDARD


def narrowest(choices: Sequence[DType]) -> DType:
    """The dtype for a huge case. Bool comes last, since it hides half of all mistakes."""
    return min(choices, key=lambda dtype: (dtype.kind == "b", dtype.itemsize))


def in_turn(choices: Sequence[DType]) -> Iterator[DType]:
    """The dtypes over and over, in a cycle whose length shares no factor with the sweeps' own rhythms."""
    turns = list(choices)
    while len(turns) % 2 == 0 or len(turns) % 3 == 0:
        turns.append(turns[len(turns) - len(choices)])
    return cycle(turns)


def float32_pieces(choices: Sequence[DType]) -> Iterator[tuple[DType, int]]:
    return ((dtype, piece) for dtype in choices if dtype == "float32" for piece in range(2**32 // PIECE))
